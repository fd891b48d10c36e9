//! A trap, such as running out of memory, kills every task in the isolate without a word to their clients. A watch
//! ends one request or object at that moment, so that its clients connect again.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

use baton_engine::RestartCause;
use wasm_bindgen::handler;
use wasm_bindgen::prelude::*;
use worker::js_sys::Promise;

// This cannot be Rust, since the instance is dead by the time that it acts.
#[wasm_bindgen(inline_js = r#"
/** This maps each watch's number to the function that tells it of a trap. */
const watches = new Map();
/** This holds the ids of the objects that were reset because of other work's trap. */
const bystanders = new Set();

// The runtime runs what follows a promise in the request that made the promise, whoever resolves it.
function nextTrap(number) {
  return new Promise((resolve) => watches.set(number, resolve));
}

export function announceTrap(culprit) {
  console.error(JSON.stringify({ event: "error", code: "unavailable", cause: "the wasm trapped" }));
  for (const [number, resolve] of watches) resolve({ isCulprit: number === culprit });
  watches.clear();
}

export function unwatch(number) {
  watches.delete(number);
}

/** Resetting the object breaks its streams, so their readers connect again, and the first of them resumes the turn. */
export function watchObject(number, state) {
  nextTrap(number).then(({ isCulprit }) => {
    if (!isCulprit) bystanders.add(String(state.id));
    try {
      state.abort("the wasm trapped");
    } catch {
      // It always throws.
    }
  });
  return bystanders.size > 0 && bystanders.delete(String(state.id));
}

/** The request is also kept alive if its client leaves. Otherwise its task would never end, or free its memory. */
export function watchRequest(number, context, response) {
  const trapped = nextTrap(number).then(() => Promise.reject(new Error("the wasm trapped")));
  const outcome = Promise.race([response, trapped]);
  context.waitUntil(outcome.catch(() => undefined));
  return outcome;
}
"#)]
extern "C" {
    #[wasm_bindgen(js_name = announceTrap)]
    fn announce_trap(culprit: u32);
    fn unwatch(number: u32);
    #[wasm_bindgen(js_name = watchObject)]
    fn watch_object(number: u32, state: &JsValue) -> bool;
    #[wasm_bindgen(js_name = watchRequest)]
    fn watch_request(number: u32, context: &JsValue, response: &Promise) -> Promise;
}

const NOBODY: u32 = 0;

thread_local! {
    static LAST_NUMBER: Cell<u32> = const { Cell::new(NOBODY) };
    /// This is the number of the watch whose task is being polled.
    static RUNNING: Cell<u32> = const { Cell::new(NOBODY) };
}

fn on_trap() {
    // This replaces the handler of the `worker` crate, which only has the next call make a new instance.
    handler::schedule_reinit();
    announce_trap(RUNNING.get());
}

pub struct Watch(u32);

impl Watch {
    pub fn new() -> Self {
        handler::set_on_abort(on_trap);
        LAST_NUMBER.set(LAST_NUMBER.get().checked_add(1).unwrap_or(NOBODY + 1));
        Self(LAST_NUMBER.get())
    }

    /// Resets the object at the next trap, and says why it was last reset.
    pub fn over_object(&self, state: &JsValue) -> RestartCause {
        if watch_object(self.0, state) { RestartCause::Neighbour } else { RestartCause::Unknown }
    }

    /// Gives a promise of the response, which a trap rejects.
    pub fn over_request(&self, context: &JsValue, response: &Promise) -> Promise {
        watch_request(self.0, context, response)
    }

    /// Runs a task so that a trap within it is blamed on this watch's request or object.
    pub fn run<F: Future>(&self, task: F) -> impl Future<Output = F::Output> + use<F> {
        let number = self.0;
        async move {
            let mut task = pin!(task);
            poll_fn(|context| {
                let outer = RUNNING.replace(number);
                let polled = task.as_mut().poll(context);
                RUNNING.set(outer);
                polled
            })
            .await
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        unwatch(self.0);
    }
}
