//! Opens an exchange with a model. If the server refuses the form of the request, this tries the quirks that the
//! refusal hints at, and remembers the dialect that works. The engine sees all of that as one request.

use std::cell::Cell;

use baton_engine::{Ask, Question};
use baton_protocol::time::SECOND;
use baton_provider::dialect::{self, Dialect, Quirk};
use baton_provider::fault::Fault;
use baton_provider::writer::RequestBody;

use super::definition::Assistant;
use super::prompts;
use crate::allowance::Share;
use crate::allowance::outflow::Parcel;
use crate::config::agent::Route;
use crate::files;
use crate::upstream::exchange::Exchange;
use crate::upstream::post;

/// A large request takes time to send and to read, so its first event is given a second more for each of these.
const BYTES_A_SECOND: u64 = 100_000;

/// A question can be megabytes, so it is not kept once it is sent. If it is needed again, this gets it from the engine.
pub type QuestionAgain = Box<dyn Fn() -> Option<Question>>;

/// If the server would not begin to answer, the exchange comes with the fault.
pub async fn open(
    assistant: &Assistant,
    route: &Route,
    Ask { question, is_last_chance, .. }: Ask,
    question_again: &QuestionAgain,
) -> Result<(Exchange, Option<Fault>), Fault> {
    let provider = &route.provider;
    if let Question::Rejoin(response_id) = question {
        return Ok((Exchange::rejoin(assistant.tenant(), provider.clone(), response_id), None));
    }
    let is_background = assistant.settings.is_background && matches!(question, Question::Step { .. });
    let first_question = Cell::new(Some(question));
    let encode = |dialect: &Dialect| {
        let question = first_question.take().or_else(question_again).ok_or_else(Fault::disconnected)?;
        prompts::encode(assistant, route, dialect, &question)
    };
    let mut dialect = assistant.deployment.dialects.of(route);
    let mut tried: Vec<Quirk> = Vec::new();
    let mut first_refusal = None;
    loop {
        let share = assistant.tenant().firm_share();
        let body =
            encode_when_there_is_room(&share, || encode(&dialect).map(|body| parcel_of(assistant, body))).await?;
        let time_to_read = SECOND * u32::try_from(body.length() / BYTES_A_SECOND).unwrap_or(u32::MAX);
        let request = post(provider, body, share).await.map_err(|_| Fault::disconnected())?;
        let mut exchange = Exchange::new(assistant.tenant(), provider.clone(), request, is_background);
        if provider.api.rules().acknowledges_requests() && !is_last_chance {
            exchange = exchange.expecting_first_event_within(provider.first_event_timeout.saturating_add(time_to_read));
        }
        let Err(fault) = exchange.advance().await else {
            if !tried.is_empty() {
                assistant.deployment.dialects.remember(route, dialect);
            }
            return Ok((exchange, None));
        };

        let suspects = dialect::suspects(&fault);
        if suspects.is_empty() {
            return Ok((exchange, Some(fault)));
        }
        let refused = encode(&dialect)?;
        let changes_request = |quirk: &Quirk| encode(&dialect.toggled(*quirk)).is_ok_and(|body| body != refused);
        let Some(quirk) = suspects.into_iter().filter(|quirk| !tried.contains(quirk)).find(changes_request) else {
            // The later refusals are of Baton's guesses, so the first tells the operator most.
            return Ok((exchange, Some(first_refusal.unwrap_or(fault))));
        };
        first_refusal.get_or_insert(fault);
        tried.push(quirk);
        dialect = dialect.toggled(quirk);
    }
}

fn parcel_of(assistant: &Assistant, RequestBody { text, files }: RequestBody) -> Parcel {
    let enclose = |(at, file)| Some(files::enclose(assistant.files.as_ref()?, &file, at));
    Parcel { text, files: files.into_iter().filter_map(enclose).collect() }
}

/// Only the turn's own deadline ends this wait, since a fault would count against the model.
async fn encode_when_there_is_room(share: &Share, encode: impl Fn() -> Result<Parcel, Fault>) -> Result<Parcel, Fault> {
    loop {
        let size_of = |body: &Result<Parcel, Fault>| body.as_ref().map_or(0, Parcel::held_bytes);
        if let Ok(body) = share.make(|| Ok(encode()), size_of).await {
            return body;
        }
    }
}
