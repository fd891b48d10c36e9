//! A timer as a future.
//!
//! `worker::Delay` is not used. It traps if the runtime refuses a timer, and a trap would hit every conversation in
//! the isolate.

use baton_protocol::time::Duration;
use futures::channel::oneshot;
use wasm_bindgen::prelude::*;

/// `setTimeout` takes a signed 32-bit number, and a longer wait would wrap around and end at once.
const LONGEST: Duration = Duration::from_millis(i32::MAX as u64);

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = setTimeout, catch)]
    fn set_timeout(callback: &JsValue, milliseconds: f64) -> Result<JsValue, JsValue>;
    #[wasm_bindgen(js_name = clearTimeout, catch)]
    fn clear_timeout(handle: &JsValue) -> Result<(), JsValue>;
}

/// Dropping a timer clears it, so that its callback is never called after being freed.
struct Timer {
    handle: JsValue,
    _callback: Closure<dyn FnMut()>,
}

impl Drop for Timer {
    fn drop(&mut self) {
        clear_timeout(&self.handle).ok();
    }
}

/// The time counts from this call. If the runtime refuses the timer, the sleep ends at once.
pub fn sleep(duration: Duration) -> impl Future<Output = ()> {
    let (sender, fired) = oneshot::channel();
    let callback: Closure<dyn FnMut()> = Closure::once(move || sender.send(()).unwrap_or_default());
    let handle = set_timeout(callback.as_ref(), duration.min(LONGEST).as_millis() as f64);
    let timer = handle.map(|handle| Timer { handle, _callback: callback });
    async move {
        fired.await.ok();
        drop(timer);
    }
}
