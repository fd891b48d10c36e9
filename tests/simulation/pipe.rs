//! A connection: bytes one way, and either end can go.

use std::cell::RefCell;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use baton::platform::http::{Body, Source};
use baton_protocol::error::{Error, Result};

#[derive(Default)]
struct Shared {
    bytes: Vec<u8>,
    /// This is true once the connection has closed cleanly, and false once it has broken.
    end: Option<bool>,
    waker: Option<Waker>,
}

/// Dropped without `close`, it breaks the connection.
pub struct Writer(Rc<RefCell<Shared>>);
struct Reader(Rc<RefCell<Shared>>);

pub fn pipe() -> (Writer, Body) {
    let shared = Rc::<RefCell<Shared>>::default();
    (Writer(shared.clone()), Body(Box::new(Reader(shared))))
}

pub fn whole(bytes: &[u8]) -> Body {
    let (writer, body) = pipe();
    writer.write(bytes);
    writer.close();
    body
}

impl Writer {
    /// Gives false if the reader has gone.
    pub fn write(&self, bytes: &[u8]) -> bool {
        let mut shared = self.0.borrow_mut();
        shared.bytes.extend(bytes);
        shared.waker.take().into_iter().for_each(Waker::wake);
        Rc::strong_count(&self.0) > 1
    }

    pub fn close(self) {
        self.0.borrow_mut().end = Some(true);
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.0.borrow_mut().end.get_or_insert(false);
        self.write(&[]);
    }
}

impl Source for Reader {
    fn poll_gathered(&mut self, context: &mut Context, bytes: usize) -> Poll<()> {
        let mut shared = self.0.borrow_mut();
        shared.waker = Some(context.waker().clone());
        if shared.end.is_some() || shared.bytes.len() >= bytes { Poll::Ready(()) } else { Poll::Pending }
    }

    fn take(&mut self) -> Result<Option<Vec<u8>>> {
        let mut shared = self.0.borrow_mut();
        match (shared.bytes.is_empty(), shared.end) {
            (true, Some(true)) => Ok(None),
            (true, Some(false)) => Err(Error::unavailable("the connection broke")),
            _ => Ok(Some(std::mem::take(&mut shared.bytes))),
        }
    }
}
