//! Keeps to daily token budgets. Each request to a provider first reserves an estimate, and then settles what it used.

use baton_engine::Reservation;
use baton_protocol::error::{Code, Result};
use baton_protocol::identity::Identity;
use baton_protocol::usage::Tokens;

use super::client::{ask, name_for_user};
use super::message::Message;
use crate::config::agent::Agent;
use crate::platform::Host;

/// An agent's budget is split over ledgers, so that no one object sees every turn of a busy agent.
const TOKENS_PER_SHARD: u64 = 500_000;
const MAX_SHARDS: u64 = 16;
/// This much is reserved for the answer when the agent sets no limit on its length.
const ASSUMED_OUTPUT: Tokens = Tokens(2048);

pub async fn reserve(host: &dyn Host, agent: &Agent, user: &Identity, input: Tokens) -> Result<Reservation> {
    let limit_names = agent.primary.provider.api.rules().output_limit_params();
    let output_limit = limit_names.iter().find_map(|name| agent.primary.params.get(*name)?.as_u64());
    let tokens = input + output_limit.map_or(ASSUMED_OUTPUT, Tokens);
    let mut reservation = Reservation { id: host.nonce(), agent: agent.name.clone(), ledgers: Vec::new(), tokens };

    if let Some(limit) = agent.fields.budget.user_daily_tokens {
        reserve_in_any(host, &mut reservation, vec![name_for_user(user)], Tokens(limit), "Your").await?;
    }
    if let Some(limit) = agent.fields.budget.daily_tokens {
        let count = (limit / TOKENS_PER_SHARD).clamp(1, MAX_SHARDS);
        let [first, ..] = host.random();
        let shards = (0..count).map(|offset| format!("agent:{}:{}", agent.name, (u64::from(first) + offset) % count));
        let reserved =
            reserve_in_any(host, &mut reservation, shards.collect(), Tokens(limit / count), "This agent's").await;
        if let Err(refusal) = reserved {
            release(host, reservation).await;
            return Err(refusal);
        }
    }
    Ok(reservation)
}

async fn reserve_in_any(
    host: &dyn Host,
    reservation: &mut Reservation,
    ledgers: Vec<String>,
    limit: Tokens,
    whose: &str,
) -> Result<()> {
    let Reservation { id, agent, tokens, .. } = reservation.clone();
    let message = Message::Reserve { agent, reservation: id, tokens, limit };
    let mut soonest = u64::MAX;
    for name in ledgers {
        let Some(retry_after_seconds) = ask::<Option<u64>>(host, &name, &message).await? else {
            reservation.ledgers.push(name);
            return Ok(());
        };
        soonest = soonest.min(retry_after_seconds);
    }
    Err(Code::BudgetExceeded.because(format!("{whose} token budget for today is used up.")).retry_after(soonest))
}

/// Settling twice counts the tokens only once.
pub async fn settle(host: &dyn Host, reservation: &Reservation) -> Result<()> {
    let Reservation { id, agent, tokens, ledgers } = reservation.clone();
    let message = Message::Settle { agent, reservation: id, tokens };
    for name in ledgers {
        ask::<()>(host, &name, &message).await?;
    }
    Ok(())
}

/// Gives back a reservation whose request will not be sent. If that fails, the reservation lapses by itself.
pub async fn release(host: &dyn Host, reservation: Reservation) {
    settle(host, &Reservation { tokens: Tokens::ZERO, ..reservation }).await.ok();
}
