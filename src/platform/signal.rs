//! Lets tasks wait for a change.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

/// A signal wakes every task of one object that waits for its state to change.
#[derive(Default)]
pub struct Signal {
    version: Cell<u64>,
    waiting: Cell<Vec<Waker>>,
}

impl Signal {
    pub fn notify(&self) {
        self.version.set(self.version.get() + 1);
        self.waiting.take().into_iter().for_each(Waker::wake);
    }

    /// Resolves at the first `notify` after this call.
    pub fn next(&self) -> impl Future<Output = ()> + Unpin + '_ {
        let seen = self.version.get();
        poll_fn(move |context| {
            if self.version.get() != seen {
                return Poll::Ready(());
            }
            let mut waiting = self.waiting.take();
            if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            self.waiting.set(waiting);
            Poll::Pending
        })
    }
}
