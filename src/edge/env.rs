//! Reads the Worker's bindings.

use std::cell::Cell;
use std::rc::Rc;

use wasm_bindgen::prelude::*;
use worker::Env;
use worker::js_sys::{Array, JSON, Object};

use crate::config::Bindings;
use crate::deployment::Deployment;

thread_local! {
    static LOADED: Cell<Option<(JsValue, Bindings, Rc<Deployment>)>> = const { Cell::new(None) };
}

/// The configuration is loaded once for the isolate, and again if a deploy changes the bindings under it.
pub fn deployment(env: &Env) -> Rc<Deployment> {
    let env: &JsValue = env.as_ref();
    let (bindings, deployment) = match LOADED.take() {
        Some((known, bindings, deployment)) if known == *env => (bindings, deployment),
        loaded => {
            let bindings = read(env);
            let unchanged = loaded.filter(|(_, known, _)| *known == bindings).map(|(_, _, deployment)| deployment);
            let deployment = unchanged.unwrap_or_else(|| Rc::new(Deployment::new(&bindings)));
            (bindings, deployment)
        }
    };
    LOADED.set(Some((env.clone(), bindings, deployment.clone())));
    deployment
}

fn read(env: &JsValue) -> Bindings {
    let plain_prototype = Object::get_prototype_of(&Object::new());
    let mut bindings = Bindings::default();
    for entry in Object::entries(env.unchecked_ref()).iter().map(JsValue::unchecked_into::<Array>) {
        let name = entry.get(0).as_string().unwrap_or_default();
        let value = entry.get(1);
        let is_data = !value.is_function()
            && (!value.is_object() || Array::is_array(&value) || Object::get_prototype_of(&value) == plain_prototype);
        let text = is_data.then(|| JSON::stringify(&value).ok()?.as_string()).flatten();
        match text.and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok()) {
            // An object of methods has no JSON of its own.
            Some(value) if value != serde_json::json!({}) || name.starts_with("AGENT_") => {
                bindings.values.insert(name, value);
            }
            _ => bindings.resources.push(name),
        }
    }
    bindings
}
