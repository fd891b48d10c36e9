//! Puts the tool calls of a Chat Completions response together from their fragments.

use baton_protocol::json::{self, string_at};
use serde_json::Value;

use super::request::tool_call;
use crate::assembly::Assembly;
use crate::call_identity::{self, Mention};
use crate::fault::Fault;
use crate::reply::{Callee, Change, Channel, Part, Reply, RequestedCall};

#[derive(Default)]
pub struct Calls(Vec<Call>);

#[derive(Default)]
struct Call {
    slot: usize,
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// This holds Gemini's thought signature, which must go back with the call.
    extra_content: Option<Value>,
    /// The server may be sending an earlier call again, so nothing is shown until the response has ended.
    may_be_repeat: bool,
    is_announced: bool,
}

impl Call {
    fn mention(&self) -> Mention<'_> {
        Mention {
            key: self.slot,
            id: &self.id,
            item_id: "",
            index: self.index,
            name: &self.name,
            arguments: Some(&self.arguments),
        }
    }

    /// A call that is whole cannot go on, so a fragment that opens one is another call, or the same one again.
    fn goes_on_with(&self, fragment: &Mention) -> bool {
        let arguments = fragment.arguments.unwrap_or_default();
        let begins_again = !fragment.name.is_empty() && (arguments.is_empty() || arguments.starts_with('{'));
        !(begins_again && self.is_whole())
    }

    fn is_whole(&self) -> bool {
        self.arguments.trim_end().ends_with('}') && json::foreign(&self.arguments).is_ok()
    }

    fn show(&mut self, assembly: &mut Assembly) -> Result<(), Fault> {
        if self.name.is_empty() {
            return Ok(());
        } else if !std::mem::replace(&mut self.is_announced, true) {
            assembly.push(self.slot, Change::CallStarted(Callee::Function(self.name.clone())))?;
        }
        assembly.complete(self.slot, Channel::Arguments, &self.arguments)
    }
}

impl Calls {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The index may be missing or the same for every call, and the id may change with each fragment. So a fragment
    /// that has a name must match in both, and one that has none goes to the call that it matches best.
    fn owner_of(&self, fragment: &Mention) -> Option<usize> {
        let last = |is_owner: &dyn Fn(&Call) -> bool| self.0.iter().rposition(is_owner);
        let has_same_id = |call: &Call| !fragment.id.is_empty() && call.id == fragment.id;
        let has_no_other_id = |call: &Call| has_same_id(call) || fragment.id.is_empty() || call.id.is_empty();
        let exact = last(&|call| call.index == fragment.index && has_no_other_id(call));
        if exact.is_some() || !fragment.name.is_empty() {
            return exact;
        }
        let is_open_there = |call: &Call| call.index == fragment.index.or(call.index) && !call.is_whole();
        last(&has_same_id).or_else(|| last(&is_open_there))
    }

    pub fn add(&mut self, json: &Value, assembly: &mut Assembly) -> Result<(), Fault> {
        let arguments = json.pointer("/function/arguments").filter(|it| !it.is_null()).map(json::plain);
        let mut fragment = Mention {
            key: 0,
            id: string_at(json, "/id"),
            item_id: "",
            index: json.get("index").and_then(Value::as_u64),
            name: json::cut(string_at(json, "/function/name"), 128),
            arguments: arguments.as_deref(),
        };
        let arguments = fragment.arguments.unwrap_or_default();
        if fragment.id.is_empty()
            && fragment.name.is_empty()
            && arguments.is_empty()
            && json.get("extra_content").is_none()
        {
            return Ok(());
        }
        let owner = self.owner_of(&fragment).and_then(|at| Some((at, self.0.get(at)?)));
        // Arguments that begin afresh under a known call are that call's, whether or not they repeat its name.
        let restated =
            owner.filter(|(_, call)| fragment.name.is_empty() && !call.id.is_empty() && arguments.starts_with('{'));
        let inherited = restated.map(|(_, call)| (call.id.clone(), call.name.clone(), call.index));
        if let Some((id, name, index)) = &inherited {
            fragment = Mention { id, name, index: *index, ..fragment };
        }
        let continued = owner.filter(|(_, call)| call.goes_on_with(&fragment)).map(|(at, _)| at);
        let place = continued.unwrap_or(self.0.len());
        if continued.is_none() {
            let may_be_repeat = self.0.iter().any(|call| fragment.may_repeat(&call.mention()));
            self.0.push(Call { slot: assembly.open_slot()?, index: fragment.index, may_be_repeat, ..Call::default() });
        }
        let Some(call) = self.0.get_mut(place) else { return Ok(()) };

        if call.id.is_empty() {
            call.id = fragment.id.to_owned();
        }
        if call.name.is_empty() {
            call.name = fragment.name.to_owned();
        }
        call.extra_content = json.get("extra_content").cloned().or(call.extra_content.take());
        call.arguments.push_str(arguments);
        if call.may_be_repeat || call.name.is_empty() { assembly.count(arguments.len()) } else { call.show(assembly) }
    }

    /// Adds each call to the reply once. Returns the calls in the form in which the server takes them back.
    pub fn add_to(mut self, reply: &mut Reply, assembly: &mut Assembly) -> Result<Vec<Value>, Fault> {
        let distinct = call_identity::distinct(self.0.iter().map(Call::mention))?;
        let has_usable_ids = call_identity::are_usable_ids(distinct.iter().map(|call| call.id));
        let slots: Vec<_> = distinct.iter().map(|call| call.key).collect();
        self.0.retain(|call| slots.contains(&call.slot));

        let mut natives = Vec::new();
        for mut call in self.0 {
            if call.name.is_empty() && reply.incomplete.is_none() {
                return Err(Fault::garbled("a tool call has no name"));
            }
            call.show(assembly)?;
            let Call { slot, id, name, arguments, extra_content, .. } = call;
            let provider_id = if has_usable_ids { id } else { format!("call{slot:05}") };
            let mut native = tool_call(&provider_id, &name, &arguments);
            native.extend(extra_content.map(|content| ("extra_content".to_owned(), content)));
            natives.push(native.into());
            reply.item_types.push("function_call".to_owned());
            let callee = Callee::Function(name);
            reply.parts.push((slot, Part::Call(RequestedCall { callee, provider_id, arguments })));
        }
        Ok(natives)
    }
}
