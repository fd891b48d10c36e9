//! Opens an exchange with a model. If the server refuses the form of the request, this tries the quirks that the
//! refusal hints at, and remembers the dialect that works. The engine sees all of that as one request.

use baton_engine::{Ask, Question};
use baton_protocol::time::SECOND;
use baton_provider::dialect::{self, Dialect, Quirk};
use baton_provider::fault::Fault;
use baton_provider::writer::RequestBody;

use super::definition::Assistant;
use super::prompts;
use crate::config::agent::Route;
use crate::upstream::exchange::Exchange;
use crate::upstream::post;

/// A large request takes time to send and to read, so its first event is given a second more for each of these.
const BYTES_A_SECOND: u64 = 100_000;

/// If the server would not begin to answer, the exchange comes with the fault.
pub async fn open(assistant: &Assistant, route: &Route, ask: Ask) -> Result<(Exchange, Option<Fault>), Fault> {
    if let Question::Rejoin(response_id) = ask.question {
        return Ok((Exchange::rejoin(assistant.host.clone(), route.provider.clone(), response_id), None));
    }
    let encode = |dialect: &Dialect| prompts::encode(assistant, route, dialect, &ask.question);
    let mut dialect = assistant.deployment.dialects.of(route);
    let mut tried: Vec<Quirk> = Vec::new();
    let mut first_refusal = None;
    loop {
        let mut exchange = exchange(assistant, route, &ask, encode(&dialect)?);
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

fn exchange(assistant: &Assistant, route: &Route, ask: &Ask, body: RequestBody) -> Exchange {
    let provider = &route.provider;
    let time_to_read = SECOND * u32::try_from(body.length() / BYTES_A_SECOND).unwrap_or(u32::MAX);
    let is_background = assistant.settings.is_background && matches!(ask.question, Question::Step { .. });
    let request = post(provider, body, assistant.files.as_ref());
    let exchange = Exchange::new(assistant.host.clone(), provider.clone(), request, is_background);
    if provider.api.rules().acknowledges_requests() && !ask.is_last_chance {
        exchange.expecting_first_event_within(provider.first_event_timeout.saturating_add(time_to_read))
    } else {
        exchange
    }
}
