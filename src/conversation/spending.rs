//! Joins a conversation's record to the ledgers: what it tells them, and what it may spend without asking.

use baton_engine::{Agent, Turn};
use baton_protocol::time::Instant;
use baton_protocol::usage::Tokens;

use super::state::State;
use super::stored::record::Record;
use crate::config::agent::{self, Instructions};
use crate::ledger::borrowing;
use crate::ledger::claims::{Claim, Claims};
use crate::ledger::{Presence, Statement};

/// Gives what is left of the conversation's lease.
pub fn leased(state: &State, now: Instant) -> Tokens {
    let Ok(assistant) = &state.assistant else { return Tokens::ZERO };
    state.record.lease.left(state.record.usage.total_tokens, assistant.agent.fields.budget.limits(), now)
}

/// Gives what the running turn has set aside for its request.
pub fn reserved(state: &State) -> Tokens {
    state.latest_turn().and_then(|turn| turn.work.reservation).unwrap_or_default()
}

/// Gives what the conversation needs for the requests that are under way, or are about to be.
pub fn held(state: &State, claims: &Claims) -> Tokens {
    reserved(state) + claims.total()
}

/// Estimates the input of a turn's first request as the engine will, as far as that can be known before the turn.
pub fn first_input(agent: &agent::Agent, context: Tokens, message: Tokens) -> Tokens {
    let instructions = match &agent.fields.instructions {
        Instructions::Text(text) => Tokens::in_bytes(text.len()),
        Instructions::Kv { .. } => Tokens::ZERO,
    };
    context.max(instructions) + message
}

/// A turn of many steps renews its lease as it goes, so that no step has to wait for it.
pub fn is_lease_running_out(state: &State, now: Instant) -> bool {
    let reserved = reserved(state);
    leased(state, now) < reserved + reserved
}

/// Makes a statement that asks for nothing.
pub fn statement(record: &Record, open_turn: Option<&Turn>, presence: Presence) -> Statement {
    let listing = record.listing(open_turn.is_some().into());
    Statement { user: record.owner.clone(), listing, presence, lease: None, upload: None }
}

/// Makes the statement ask for a request with this much input, if the agent has a budget.
pub fn asking_for(statement: Statement, agent: &agent::Agent, input: Tokens, held: Tokens) -> Statement {
    let wish = agent.settings().reserved_output.map(|output| borrowing::wish(input, output, held));
    Statement { lease: wish.map(|wish| (agent.fields.budget.limits(), wish)), ..statement }
}

/// Makes the statement renew the lease for the requests that are likely to come next.
pub fn renewing(statement: Statement, state: &State) -> Statement {
    let Ok(assistant) = &state.assistant else { return statement };
    let context = state.latest_turn().map(|turn| turn.context.tokens).unwrap_or_default();
    let wish = assistant.settings().reserved_output.map(|output| borrowing::wish_for_later(context, output));
    Statement { lease: wish.map(|wish| (assistant.agent.fields.budget.limits(), wish)), ..statement }
}

/// The lender counts the old lease as well as the new, so the conversation may keep whichever is the better.
pub fn keep_lease(record: &mut Record, claim: &Claim, now: Instant) {
    if let Some(lease) = claim.lease() {
        record.lease = lease.or_if_larger(record.lease, now);
    }
}
