//! Finds the output Item that an event is about. Servers leave out the index, change the id from event to event,
//! and send whole Items twice.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::output::{Header, Output, read};
use crate::assembly::Assembly;
use crate::call_identity::{self, Mention};
use crate::fault::Fault;

/// An event says this much of the Item that it is about.
pub struct Address<'a> {
    pub kind: &'a str,
    pub index: Option<u64>,
    pub id: Cow<'a, str>,
}

/// Each output's place in the list is its slot.
#[derive(Default)]
pub struct Outputs(Vec<Output>);

pub struct Reconciled {
    /// Each Item is here once, in the order of the response.
    pub outputs: Vec<Output>,
    /// This counts the calls that only the stream had, or only the final list.
    pub inconsistent_calls: usize,
}

impl Outputs {
    pub fn of_kind(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Output> {
        self.0.iter().filter(move |output| output.kind == kind)
    }

    pub fn find(&self, Address { kind, index, id }: &Address) -> Option<&Output> {
        if index.is_some() {
            return self.of_kind(kind).rfind(|output| output.index == *index);
        }
        let named = self.of_kind(kind).rfind(|output| output.has_id(id));
        named.or_else(|| self.of_kind(kind).rfind(|output| !output.is_finished()))
    }

    pub fn find_mut(&mut self, address: &Address) -> Option<&mut Output> {
        let slot = self.find(address)?.slot;
        self.0.get_mut(slot)
    }

    pub fn find_or_add(&mut self, address: &Address, assembly: &mut Assembly) -> Result<&mut Output, Fault> {
        let slot = self.find(address).map(|output| output.slot);
        self.get_or_add(slot, address.kind, address.index, assembly)
    }

    fn get_or_add(
        &mut self,
        slot: Option<usize>,
        kind: &str,
        index: Option<u64>,
        assembly: &mut Assembly,
    ) -> Result<&mut Output, Fault> {
        let slot = slot.map_or_else(|| assembly.open_slot(), Ok)?;
        if slot == self.0.len() {
            self.0.push(Output::new(slot, index, kind));
        }
        self.0.get_mut(slot).ok_or_else(|| Fault::garbled("an event names no Item"))
    }

    fn calls(&self) -> impl Iterator<Item = Mention<'_>> {
        self.0.iter().filter_map(Output::mention)
    }

    fn open_calls(&self) -> impl Iterator<Item = Mention<'_>> {
        self.calls().filter(|call| call.arguments.is_none())
    }

    /// With no index to go by, a call that has no id is shown at once, since it is more likely new than a repeat.
    fn may_repeat_a_call(&self, header: &Header, index: Option<u64>) -> bool {
        let call = header.mention(self.0.len(), index, None);
        let is_identified = !call.id.is_empty() || index.is_some();
        header.awaits_answer() && is_identified && self.calls().any(|earlier| call.may_repeat(&earlier))
    }

    pub fn open(&mut self, header: &Header, index: Option<u64>, assembly: &mut Assembly) -> Result<(), Fault> {
        let is_opened_again = |output: &&Output| match output.id.as_str() {
            "" => index.is_some() && output.index == index,
            id => id == header.id() && (output.is_finished() || output.index == index),
        };
        let earlier = self.of_kind(&header.kind).rfind(is_opened_again).filter(|_| !header.awaits_answer());
        let earlier = earlier.map(|output| output.slot);
        let may_be_repeat = earlier.is_some() || self.may_repeat_a_call(header, index);

        let output = self.get_or_add(earlier, &header.kind, index, assembly)?;
        output.index = index;
        output.may_be_repeat = may_be_repeat;
        output.begin(header, assembly)
    }

    pub fn close(&mut self, raw: &RawValue, index: Option<u64>, assembly: &mut Assembly) -> Result<(), Fault> {
        let header: Header = read(Some(raw))?;
        let opened = if header.awaits_answer() {
            self.opening_of(&header, index)
        } else {
            self.find(&Address { kind: &header.kind, index, id: header.id().into() }).map(|output| output.slot)
        };
        let may_be_repeat = opened.is_none() && self.may_repeat_a_call(&header, index);
        let output = self.get_or_add(opened, &header.kind, index, assembly)?;
        output.may_be_repeat |= may_be_repeat;
        output.finish(&header, raw, assembly)
    }

    /// Several calls may be open at once, so the id is trusted before the place.
    fn opening_of(&self, header: &Header, index: Option<u64>) -> Option<usize> {
        let closing = header.mention(self.0.len(), index, None);
        let is_new_id = self.calls().all(|call| call.id != closing.id);
        let tests: [&dyn Fn(&Mention) -> bool; 4] = [
            &|call| call.id == closing.id && call.index == index,
            &|call| call.id == closing.id && !call.id.is_empty(),
            &|call| is_new_id && call.index == index && index.is_some(),
            &|call| is_new_id && (call.id.is_empty() || closing.id.is_empty()),
        ];
        tests.into_iter().find_map(|is_opening| self.open_calls().find(is_opening)).map(|call| call.key)
    }

    /// Either the stream or the final list may lack an Item, so the reply is their union.
    pub fn reconcile(mut self, listed: &[&RawValue], assembly: &mut Assembly) -> Result<Reconciled, Fault> {
        let headers = listed.iter().map(|raw| read(Some(raw))).collect::<Result<Vec<Header>, _>>()?;
        let calls = self.reconcile_calls(&headers)?;
        let mut unlisted: Vec<_> = self.0.iter().filter(|it| it.mention().is_none()).map(|it| it.slot).collect();
        let twins = self.claim_twins(&headers, &mut unlisted);

        let mut order = Vec::new();
        for (place, ((header, raw), twin)) in headers.iter().zip(listed).zip(twins).enumerate() {
            let slot = match calls.listed.iter().find(|call| call.key == place) {
                Some(call) => call.streamed,
                // The list has the same call twice.
                None if header.awaits_answer() => continue,
                None => twin,
            };
            let output = self.get_or_add(slot, &header.kind, None, assembly)?;
            output.finish(header, raw, assembly)?;
            order.push(output.slot);
        }
        unlisted.extend(&calls.only_streamed);
        unlisted.sort_by_key(|slot| (self.0.get(*slot).and_then(|output| output.index), *slot));

        let mut outputs: Vec<_> = self.0.into_iter().map(Some).collect();
        let only_listed = calls.listed.iter().filter(|call| call.streamed.is_none()).count();
        Ok(Reconciled {
            outputs: order.into_iter().chain(unlisted).filter_map(|slot| outputs.get_mut(slot)?.take()).collect(),
            inconsistent_calls: only_listed + calls.only_streamed.len(),
        })
    }

    fn reconcile_calls(&self, headers: &[Header]) -> Result<call_identity::Agreement, Fault> {
        let calls = headers.iter().enumerate().filter(|(_, header)| header.awaits_answer());
        let calls: Vec<_> = calls.map(|(place, header)| (place, header, header.arguments())).collect();
        let listed =
            calls.iter().map(|(place, header, arguments)| header.mention(*place, Some(*place as u64), Some(arguments)));
        call_identity::reconcile(&call_identity::distinct(self.calls())?, &call_identity::distinct(listed)?)
    }

    /// Pairs each listed Item with a streamed one from `unclaimed`: by id where it can, and otherwise by kind and order.
    fn claim_twins(&self, headers: &[Header], unclaimed: &mut Vec<usize>) -> Vec<Option<usize>> {
        unclaimed.sort_by_key(|slot| self.0.get(*slot).and_then(|output| output.index));
        let tests: [fn(&Output, &Header) -> bool; 2] = [|output, header| output.has_id(header.id()), |_, _| true];
        let mut twins = vec![None; headers.len()];
        for is_twin in tests {
            for (header, twin) in headers.iter().zip(&mut twins).filter(|(_, twin)| twin.is_none()) {
                let fits =
                    |slot: &usize| self.0.get(*slot).is_some_and(|it| it.kind == header.kind && is_twin(it, header));
                *twin = unclaimed.iter().position(fits).map(|at| unclaimed.remove(at));
            }
        }
        twins
    }
}
