//! A trap, such as running out of memory, kills every task in the isolate. The isolate is then ended, so that every
//! client connects again. First, each conversation that was not to blame notes that, so its turn is not charged a crash.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;

use wasm_bindgen::handler;
use wasm_bindgen::prelude::*;

use crate::conversation::keys;

// This cannot be Rust, since the instance is dead by the time that it acts.
#[wasm_bindgen(inline_js = r#"
import { abortIsolate, waitUntil } from "cloudflare:workers";

const MS_FOR_NOTES_TO_BE_STORED = 250;
/** This maps each watch's number to the function that tells it of a trap. */
const watches = new Map();

export function announceTrap(culprit) {
  console.error(JSON.stringify({ event: "error", code: "unavailable", cause: "the wasm trapped" }));
  for (const [number, resolve] of watches) if (number !== culprit) resolve();
  const end = () => abortIsolate("the wasm trapped");
  try {
    waitUntil(scheduler.wait(MS_FOR_NOTES_TO_BE_STORED).then(end));
  } catch {
    // Outside a request, there is no way to wait.
    end();
  }
}

// Only an object's own context may touch its storage. The runtime runs what follows a promise where it was made.
export function watch(number, { kv }, recordKey, noteKey) {
  new Promise((resolve) => watches.set(number, resolve)).then(() => {
    if (kv.get(recordKey)) kv.put(noteKey, new Uint8Array());
  });
}

export function unwatch(number) {
  watches.delete(number);
}
"#)]
extern "C" {
    #[wasm_bindgen(js_name = announceTrap)]
    fn announce_trap(culprit: u32);
    fn watch(number: u32, storage: &JsValue, record_key: &str, note_key: &str);
    fn unwatch(number: u32);
}

const NOBODY: u32 = 0;

thread_local! {
    static LAST_NUMBER: Cell<u32> = const { Cell::new(NOBODY) };
    /// This is the number of the watch whose task is being polled.
    static RUNNING: Cell<u32> = const { Cell::new(NOBODY) };
}

/// A watch stands over one conversation's object.
pub struct Watch(u32);

impl Watch {
    pub fn over(storage: &worker::Storage) -> Self {
        // These replace the `worker` crate's handlers, which end the isolate before any note could be stored.
        console_error_panic_hook::set_once();
        handler::set_on_abort(|| announce_trap(RUNNING.get()));
        LAST_NUMBER.set(LAST_NUMBER.get().checked_add(1).unwrap_or(NOBODY + 1));
        watch(LAST_NUMBER.get(), storage.as_raw(), keys::RECORD, keys::BYSTANDER);
        Self(LAST_NUMBER.get())
    }

    /// Runs a task so that a trap within it is blamed on this watch's object.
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
