//! A deterministic executor in virtual time. Each task belongs to a process, which can be killed.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use baton::platform::Pending;

/// This process runs everything but the objects.
pub const OUTSIDE: u32 = 0;

pub const HOUR: u64 = 3_600_000;
pub const DAY: u64 = 24 * HOUR;

type Queue = Arc<Mutex<VecDeque<u64>>>;

#[derive(Default)]
pub struct Clock {
    pub now: Cell<u64>,
    serial: Cell<u64>,
    tasks: RefCell<BTreeMap<u64, (u32, Pending<()>)>>,
    timers: RefCell<BTreeMap<(u64, u64), Option<Waker>>>,
    ready: Queue,
}

struct Wakes(u64, Queue);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.1.lock().unwrap().push_back(self.0);
    }
}

struct Timer(Rc<Clock>, (u64, u64));

impl Future for Timer {
    type Output = ();

    fn poll(self: std::pin::Pin<&mut Self>, context: &mut Context) -> Poll<()> {
        let mut timers = self.0.timers.borrow_mut();
        let Some(waker) = timers.get_mut(&self.1) else { return Poll::Ready(()) };
        *waker = Some(context.waker().clone());
        Poll::Pending
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.0.timers.borrow_mut().remove(&self.1);
    }
}

impl Clock {
    pub fn next_serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn sleep(self: &Rc<Self>, milliseconds: u64) -> Pending<()> {
        let key = (self.now.get() + milliseconds, self.next_serial());
        self.timers.borrow_mut().insert(key, None);
        Box::pin(Timer(self.clone(), key))
    }

    pub fn spawn(&self, process: u32, task: impl Future<Output = ()> + 'static) {
        let id = self.next_serial();
        self.tasks.borrow_mut().insert(id, (process, Box::pin(task)));
        self.ready.lock().unwrap().push_back(id);
    }

    /// Dropping a task may spawn another, which goes too.
    pub fn kill(&self, process: u32) {
        while self.count(process) > 0 {
            let killed: Vec<_> = self.tasks.borrow_mut().extract_if(.., |_, (own, _)| *own == process).collect();
            drop(killed);
        }
    }

    pub fn count(&self, process: u32) -> usize {
        self.tasks.borrow().values().filter(|(own, _)| *own == process).count()
    }

    /// Gives the time at which the next task will be polled.
    pub fn next_wake(&self) -> u64 {
        let timer = self.timers.borrow().keys().next().map(|(at, _)| *at);
        timer.filter(|_| self.ready.lock().unwrap().is_empty()).unwrap_or(self.now.get())
    }

    /// Polls one task, or else moves time on to the next timer. Gives false if there is neither.
    pub fn step(&self) -> bool {
        let next = self.ready.lock().unwrap().pop_front();
        let Some(id) = next else {
            let Some(((at, _), waker)) = self.timers.borrow_mut().pop_first() else { return false };
            self.now.set(at);
            waker.into_iter().for_each(Waker::wake);
            return true;
        };
        let task = self.tasks.borrow_mut().remove(&id);
        if let Some((process, mut task)) = task {
            let waker = Waker::from(Arc::new(Wakes(id, self.ready.clone())));
            if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
                self.tasks.borrow_mut().insert(id, (process, task));
            }
        }
        true
    }
}
