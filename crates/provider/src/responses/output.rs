//! One output Item of a response, from its first event to its final form.

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use crate::assembly::Assembly;
use crate::call_identity::Mention;
use crate::fault::Fault;
use crate::image_sieve;
use crate::item::Native;
use crate::reply::{Callee, Change, Channel, Part, Reply, RequestedCall};
use baton_protocol::json::{self, array_at, string_at};

const HOSTED: [&str; 4] = ["web_search", "file_search", "code_interpreter", "image_generation"];

/// These fields identify an Item. Their types are left open, since an unknown Item may use the names for anything.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Header {
    #[serde(rename = "type")]
    pub kind: String,
    id: Value,
    call_id: Value,
    name: Value,
    arguments: Value,
    phase: Value,
    server_label: Value,
    approval_request_id: Value,
}

pub fn read<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Result<T, Fault> {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).ok_or_else(|| Fault::garbled("an event lacks a field"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Header {
    pub fn id(&self) -> &str {
        text(&self.id)
    }

    /// An output names its call by this id. A request for approval has no `call_id`, and its own id serves.
    pub fn call_id(&self) -> &str {
        Some(text(&self.call_id)).filter(|id| !id.is_empty()).unwrap_or(self.id())
    }

    fn name(&self) -> &str {
        json::cut(text(&self.name), 128)
    }

    pub fn arguments(&self) -> String {
        if self.arguments.is_null() { String::new() } else { json::plain(&self.arguments) }
    }

    pub fn mention<'a>(&'a self, key: usize, index: Option<u64>, arguments: Option<&'a str>) -> Mention<'a> {
        Mention { key, id: self.call_id(), item_id: self.id(), index, name: self.name(), arguments }
    }

    fn callee(&self) -> Option<Callee> {
        let name = self.name().to_owned();
        match self.kind.as_str() {
            "function_call" => Some(Callee::Function(name)),
            "mcp_call" | "mcp_approval_request" => Some(Callee::Mcp { server: text(&self.server_label).into(), name }),
            kind => kind.strip_suffix("_call").filter(|it| HOSTED.contains(it)).map(|it| Callee::Hosted(it.into())),
        }
    }

    pub fn awaits_answer(&self) -> bool {
        matches!(self.kind.as_str(), "function_call" | "mcp_approval_request")
    }
}

pub struct Output {
    pub slot: usize,
    pub index: Option<u64>,
    pub kind: String,
    pub id: String,
    /// This is set if the Item is a call that Baton will have to answer.
    call: Option<RequestedCall>,
    /// The server has sent, or may be sending, this Item before, so nothing is shown until its final form is known.
    pub may_be_repeat: bool,
    pub channel: Channel,
    pub summary_part: Option<u64>,
    announced: bool,
    annotations: usize,
    /// Reasoning may be nothing but an id, which only a provider that stored it can take back.
    is_only_an_id: bool,
    raw: Option<Box<RawValue>>,
    parts: Vec<Part>,
}

impl Output {
    pub fn new(slot: usize, index: Option<u64>, kind: &str) -> Self {
        Self {
            slot,
            index,
            kind: kind.to_owned(),
            id: String::new(),
            call: None,
            may_be_repeat: false,
            channel: Channel::Answer,
            summary_part: None,
            announced: false,
            annotations: 0,
            is_only_an_id: false,
            raw: None,
            parts: Vec::new(),
        }
    }

    /// llama.cpp gives a call no id of its own, and its deltas name the `call_id`.
    pub fn has_id(&self, id: &str) -> bool {
        !id.is_empty() && (self.id == id || self.call.as_ref().is_some_and(|call| call.provider_id == id))
    }

    /// Gives None unless the Item is a call that Baton will have to answer.
    pub fn mention(&self) -> Option<Mention<'_>> {
        let RequestedCall { callee, provider_id, arguments } = self.call.as_ref()?;
        let arguments = self.is_finished().then_some(arguments.as_str());
        Some(Mention {
            key: self.slot,
            id: provider_id,
            item_id: &self.id,
            index: self.index,
            name: callee.name(),
            arguments,
        })
    }

    pub fn is_finished(&self) -> bool {
        self.raw.is_some()
    }

    pub fn is_running(&self) -> bool {
        self.announced && !self.is_finished()
    }

    pub fn begin(&mut self, header: &Header, assembly: &mut Assembly) -> Result<(), Fault> {
        self.id = header.id().to_owned();
        if header.phase == "commentary" && assembly.heard(self.slot, Channel::Answer) == 0 {
            self.channel = Channel::Commentary;
        }
        let Some(callee) = header.callee() else { return Ok(()) };
        if !header.awaits_answer() {
            let approval = header.approval_request_id.as_str().map(str::to_owned);
            return self.announce(Change::HostedStarted { callee, approval }, assembly);
        }
        let (known_id, known_arguments) = self.call.take().map(|call| (call.provider_id, call.arguments)).unzip();
        let or_known = |new: String, known: Option<String>| known.filter(|_| new.is_empty()).unwrap_or(new);
        self.call = Some(RequestedCall {
            callee: callee.clone(),
            provider_id: or_known(header.call_id().to_owned(), known_id),
            arguments: or_known(header.arguments(), known_arguments),
        });
        if self.may_be_repeat { Ok(()) } else { self.announce(Change::CallStarted(callee), assembly) }
    }

    /// Some servers give a call's arguments only in this event, and leave them out of its Item.
    pub fn note_arguments(&mut self, arguments: &str) {
        if let Some(call) = self.call.as_mut().filter(|call| call.arguments.is_empty()) {
            call.arguments = arguments.to_owned();
        }
    }

    fn announce(&mut self, start: Change, assembly: &mut Assembly) -> Result<(), Fault> {
        if std::mem::replace(&mut self.announced, true) { Ok(()) } else { assembly.push(self.slot, start) }
    }

    pub fn annotate(&mut self, annotation: &Value, assembly: &mut Assembly) -> Result<(), Fault> {
        self.annotations += 1;
        if string_at(annotation, "/type") == "container_file_citation" {
            let [container, file, filename] =
                ["/container_id", "/file_id", "/filename"].map(|at| string_at(annotation, at).to_owned());
            self.parts.push(Part::ContainerFile { container, file, filename });
        }
        assembly.cite(self.slot, annotation)
    }

    /// This may be called again with the terminal event's copy. A call then takes that form, since the server knows
    /// it by the ids that are there. Any other Item keeps its first.
    pub fn finish(&mut self, header: &Header, raw: &RawValue, assembly: &mut Assembly) -> Result<(), Fault> {
        if self.is_finished() && self.call.is_none() {
            return Ok(());
        }
        self.begin(header, assembly)?;
        let item = || read::<Value>(Some(raw));
        match (self.kind.as_str(), header.callee()) {
            ("message", _) => self.finish_message(&item()?, assembly)?,
            ("reasoning", _) => self.finish_reasoning(&item()?, assembly)?,
            _ if header.awaits_answer() && self.may_be_repeat => {}
            _ if header.awaits_answer() => {
                let arguments = self.call.as_ref().map(|call| call.arguments.as_str());
                assembly.complete(self.slot, Channel::Arguments, arguments.unwrap_or_default())?;
            }
            (_, Some(callee)) => return self.finish_hosted(&callee, read(Some(raw))?, assembly),
            _ => {}
        }
        self.raw = Some(raw.to_owned());
        Ok(())
    }

    fn finish_message(&mut self, item: &Value, assembly: &mut Assembly) -> Result<(), Fault> {
        let content = array_at(item, "/content");
        let joined = |field| content.iter().map(|part| string_at(part, field)).collect::<String>();
        assembly.complete(self.slot, self.channel, &joined("/text"))?;
        assembly.complete(self.slot, Channel::Refusal, &joined("/refusal"))?;
        let annotations = content.iter().flat_map(|part| array_at(part, "/annotations"));
        annotations.skip(self.annotations).try_for_each(|annotation| self.annotate(annotation, assembly))
    }

    fn finish_reasoning(&mut self, item: &Value, assembly: &mut Assembly) -> Result<(), Fault> {
        let (summary, content) = (array_at(item, "/summary"), array_at(item, "/content"));
        self.is_only_an_id = content.is_empty() && string_at(item, "/encrypted_content").is_empty();
        if assembly.heard(self.slot, Channel::Reasoning) > 0 {
            return Ok(());
        }
        let parts: Vec<_> =
            if summary.is_empty() { content } else { summary }.iter().map(|it| string_at(it, "/text")).collect();
        assembly.delta(self.slot, Channel::Reasoning, &parts.join("\n\n"))
    }

    fn finish_hosted(
        &mut self,
        callee: &Callee,
        mut item: Map<String, Value>,
        assembly: &mut Assembly,
    ) -> Result<(), Fault> {
        self.take_images(&mut item, assembly);
        let field = |name: &str| item.get(name).filter(|value| !value.is_null() && !json::too_deep(value)).cloned();
        let fields =
            |names: &[&str]| names.iter().filter_map(|name| Some(((*name).to_owned(), field(name)?))).collect();
        let failed =
            field("error").is_some() || matches!(field("status").as_ref().map(text), Some("failed" | "incomplete"));
        let (arguments, output) = match callee {
            Callee::Mcp { name, .. } => {
                let [arguments, output] = [field("arguments"), field("output").or(field("error"))];
                let [arguments, output] =
                    [arguments, output].map(|value| value.as_ref().map(json::plain).unwrap_or_default());
                let shown = (json::foreign_or_string(&arguments), json::foreign_or_string(&output));
                self.parts.push(Part::Ran { name: name.clone(), arguments, output });
                shown
            }
            _ => {
                let arguments =
                    field("action").unwrap_or_else(|| Value::Object(fields(&["queries", "code", "revised_prompt"])));
                (arguments, field("results").or(field("outputs")).unwrap_or_default())
            }
        };
        self.raw = to_raw_value(&item).ok();
        assembly.push(self.slot, Change::HostedFinished { arguments, output: (!failed).then_some(output) })
    }

    /// Images become files, so that no Item holds megabytes.
    fn take_images(&mut self, item: &mut Map<String, Value>, assembly: &mut Assembly) {
        if self.kind == "image_generation_call"
            && item.get("result").is_some_and(Value::is_string)
            && let Some(Value::String(base64)) = item.shift_remove("result")
        {
            let media_type = format!("image/{}", item.get("output_format").and_then(Value::as_str).unwrap_or("png"));
            let number = image_sieve::number_in(&base64).unwrap_or_else(|| assembly.add_image(media_type, base64));
            self.parts.push(Part::Image { number, native_index: Some(0) });
        }
        let Some(Value::Array(outputs)) = item.get_mut("outputs") else { return };
        outputs.retain(|output| {
            let inline = string_at(output, "/url").strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
            let image = |(kind, data): (&str, &str)| Part::Image {
                number: assembly.add_image(kind.into(), data.into()),
                native_index: None,
            };
            self.parts.extend(inline.map(image));
            inline.is_none()
        });
    }

    pub fn can_be_replayed(&self, reply: &Reply) -> bool {
        self.is_finished() && (reply.stored || !self.is_only_an_id)
    }

    pub fn add_to(mut self, reply: &mut Reply, assembly: &mut Assembly) -> Result<(), Fault> {
        match self.call.take() {
            Some(call) if self.is_finished() => {
                self.announce(Change::CallStarted(call.callee.clone()), assembly)?;
                assembly.complete(self.slot, Channel::Arguments, &call.arguments)?;
                self.parts.push(Part::Call(call));
            }
            Some(_) if reply.incomplete.is_none() => {
                return Err(Fault::garbled("the response completed without finishing one of its calls"));
            }
            None if self.kind == "message" => self.parts.insert(0, Part::Said(assembly.said(self.slot))),
            _ => {}
        }
        for mut part in self.parts {
            if let Part::Image { native_index: Some(index), .. } = &mut part {
                *index = reply.native.len();
            }
            reply.parts.push((self.slot, part));
        }
        reply.item_types.push(json::cut(&self.kind, 64).to_owned());
        reply.native.extend(self.raw.map(|raw| Native { raw, result: None }));
        Ok(())
    }
}
