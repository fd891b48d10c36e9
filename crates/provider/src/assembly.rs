//! Collects one response as it streams, for any API.

use std::collections::BTreeMap;

use baton_protocol::ids::ResponseId;
use serde_json::Value;

use crate::fault::Fault;
use crate::markers::MarkerFilter;
use crate::reply::{Change, Channel, InlineImage, Reply, Update};
use crate::think_tags::{Sorted, ThinkFilter};
use baton_protocol::event::Source;
use baton_protocol::limits;
use baton_protocol::usage::{Tokens, Usage};

#[derive(Default)]
struct Slot {
    text: String,
    is_commentary: bool,
    refusal: String,
    thoughts: ThinkFilter,
    markers: MarkerFilter,
    /// This counts the bytes that arrived on each channel, before any were filtered out.
    heard: BTreeMap<Channel, usize>,
}

#[derive(Default)]
pub struct Assembly {
    slots: Vec<Slot>,
    /// The reader has not yet taken these. Neighbouring deltas are joined.
    pub updates: Vec<Update>,
    /// The reader has not yet taken these either. It stores each at once, so that many are never in memory together.
    pub images: Vec<InlineImage>,
    image_count: usize,
    pub streamed_bytes: usize,
    pub response_id: Option<ResponseId>,
    pub stored: bool,
    /// A background response is resumed from the number of its last event.
    pub sequence: Option<u64>,
    /// A server may ignore where it was asked to resume, and send the events up to this number again.
    pub resumed_after: Option<u64>,
    /// These are the last figures that the provider gave, and how many bytes had streamed by then.
    usage: Option<(Usage, usize)>,
    calls: usize,
}

impl Assembly {
    /// Ignores an id that is empty, or too long to be one.
    pub fn note_response_id(&mut self, id: Option<String>) {
        if let Some(id) = id.filter(|id| (1..=256).contains(&id.len())) {
            self.response_id = Some(ResponseId::new(id));
        }
    }

    pub fn open_slot(&mut self) -> Result<usize, Fault> {
        if self.slots.len() >= limits::REPLY_ITEMS {
            return Err(Fault::invalid(format!("the response has more than {} Items", limits::REPLY_ITEMS)));
        }
        self.slots.push(Slot::default());
        Ok(self.slots.len() - 1)
    }

    pub fn push(&mut self, slot: usize, change: Change) -> Result<(), Fault> {
        self.calls += usize::from(matches!(change, Change::CallStarted(_)));
        if self.calls > limits::CALLS_PER_STEP {
            return Err(Fault::invalid(format!("the response has more than {} calls", limits::CALLS_PER_STEP)));
        } else if let Change::Citation(source) = &change {
            self.count([&source.url, &source.title, &source.filename].into_iter().flatten().map(String::len).sum())?;
        }
        self.updates.push(Update { slot, change });
        Ok(())
    }

    /// Gives the number by which the reply's part refers to the image.
    pub fn add_image(&mut self, media_type: String, base64: String) -> usize {
        self.images.push(InlineImage { media_type, base64 });
        self.image_count += 1;
        self.image_count - 1
    }

    /// Counts bytes towards the limit on a reply, whether or not they are shown.
    pub fn count(&mut self, bytes: usize) -> Result<(), Fault> {
        self.streamed_bytes += bytes;
        if self.streamed_bytes > limits::REPLY_BYTES {
            return Err(Fault::invalid(format!("the response is longer than {} bytes", limits::REPLY_BYTES)));
        }
        Ok(())
    }

    pub fn delta(&mut self, slot: usize, channel: Channel, delta: &str) -> Result<(), Fault> {
        self.count(delta.len())?;
        let Some(own) = self.slots.get_mut(slot) else { return Ok(()) };
        *own.heard.entry(channel).or_default() += delta.len();
        if channel == Channel::Answer && !own.thoughts.is_done() {
            let sorted = own.thoughts.push(delta);
            self.show_sorted(slot, &sorted);
        } else {
            self.show(slot, channel, delta);
        }
        Ok(())
    }

    fn show_sorted(&mut self, slot: usize, Sorted { reasoning, answer }: &Sorted) {
        self.show(slot, Channel::Reasoning, reasoning);
        self.show(slot, Channel::Answer, answer);
    }

    fn show(&mut self, slot: usize, channel: Channel, delta: &str) {
        let Some(own) = self.slots.get_mut(slot).filter(|_| !delta.is_empty()) else { return };
        let shown = match channel {
            Channel::Answer | Channel::Commentary => {
                let before = own.text.len();
                own.is_commentary = channel == Channel::Commentary;
                own.markers.push(delta, &mut own.text);
                own.text.get(before..).unwrap_or_default()
            }
            Channel::Refusal => {
                own.refusal.push_str(delta);
                delta
            }
            Channel::Reasoning | Channel::Arguments => delta,
        };
        match self.updates.last_mut() {
            _ if shown.is_empty() => {}
            Some(Update { slot: last, change: Change::Delta(on, text) }) if (*last, *on) == (slot, channel) => {
                text.push_str(shown);
            }
            _ => self.updates.push(Update { slot, change: Change::Delta(channel, shown.to_owned()) }),
        }
    }

    pub fn heard(&self, slot: usize, channel: Channel) -> usize {
        self.slots.get(slot).and_then(|own| own.heard.get(&channel)).copied().unwrap_or_default()
    }

    /// Streams whatever of `whole` no delta has brought: some servers send few deltas, or none.
    pub fn complete(&mut self, slot: usize, channel: Channel, whole: &str) -> Result<(), Fault> {
        self.delta(slot, channel, whole.get(self.heard(slot, channel)..).unwrap_or_default())?;
        let held = self.slots.get_mut(slot).map(|own| own.thoughts.release()).unwrap_or_default();
        self.show_sorted(slot, &held);
        let unclosed = self.slots.get_mut(slot).map(|own| own.markers.release()).unwrap_or_default();
        self.show(slot, channel, &unclosed);
        Ok(())
    }

    /// Gives all that the user saw of a message.
    pub fn said(&self, slot: usize) -> String {
        self.slots.get(slot).map(|own| format!("{}{}", own.text, own.refusal)).unwrap_or_default()
    }

    pub fn cite(&mut self, slot: usize, annotation: &Value) -> Result<(), Fault> {
        let text = |name: &str| annotation.get(name)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        let url = text("url").filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        let source = match (url, text("type").as_deref()) {
            (Some(url), _) => Source { url: Some(url), title: text("title"), filename: None },
            (None, Some("file_citation")) => Source { filename: text("filename"), ..Source::default() },
            _ => return Ok(()),
        };
        self.push(slot, Change::Citation(source))
    }

    pub fn note_usage(&mut self, usage: &Value) {
        self.usage = read_usage(usage).map(|usage| (usage, self.streamed_bytes)).or(self.usage);
    }

    /// Gives the provider's last figures, with an estimate for what has streamed since.
    pub fn usage_so_far(&self) -> Option<Usage> {
        let (mut usage, counted_bytes) = self.usage?;
        if self.streamed_bytes > counted_bytes {
            usage += Usage::estimate(Tokens::ZERO, Tokens::in_bytes(self.streamed_bytes - counted_bytes));
        }
        Some(usage)
    }

    pub fn reply(&self) -> Reply {
        Reply {
            id: self.response_id.clone(),
            stored: self.stored,
            usage: self.usage.map(|(usage, _)| usage),
            text: self.slots.iter().filter(|slot| !slot.is_commentary).map(|slot| slot.text.as_str()).collect(),
            refusal: self.slots.iter().map(|slot| slot.refusal.as_str()).collect(),
            ..Reply::default()
        }
    }
}

/// Reads usage under the names of either of OpenAI's APIs.
fn read_usage(usage: &Value) -> Option<Usage> {
    /// This is far beyond any model, and low enough that sums stay exact in JavaScript.
    const MOST: u64 = 1 << 32;
    let count = |pointers: [&str; 2]| {
        pointers.iter().find_map(|at| usage.pointer(at)?.as_u64()).map(|count| Tokens(count.min(MOST)))
    };
    let input_tokens = count(["/input_tokens", "/prompt_tokens"])?;
    let output_tokens = count(["/output_tokens", "/completion_tokens"])?;
    let cached = count(["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens"]);
    let reasoning = count(["/output_tokens_details/reasoning_tokens", "/completion_tokens_details/reasoning_tokens"]);
    let total_tokens = count(["/total_tokens"; 2]).unwrap_or_default().max(input_tokens + output_tokens);
    let cached_tokens = cached.unwrap_or_default();
    let reasoning_tokens = reasoning.unwrap_or_default();
    // Zeros stand in for "not counted" on some servers, and would make the request free.
    let usage = Usage { input_tokens, output_tokens, total_tokens, cached_tokens, reasoning_tokens, estimated: false };
    Some(usage).filter(|usage| usage.total_tokens > Tokens::ZERO)
}
