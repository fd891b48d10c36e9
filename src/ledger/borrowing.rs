//! A conversation's side of the budget: how it gets a lease.

use std::pin::pin;
use std::rc::Rc;

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::time::{DAY, Duration, Instant, SECOND};
use baton_protocol::usage::Tokens;
use futures::future::{Either, maybe_done, select};

use super::claims::{Claim, Claims};
use super::client;
use super::lease::{HeldLease, Shortage, Wish};
use super::message::{AdvanceRequest, Statement, Verdict};
use crate::config::budget::Limits;
use crate::deployment::Deployment;
use crate::platform::Host;

/// A request waits this long for other people's requests to end, if their reservations are all that is in its way.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(10);
const SMALLEST_LEASE: Tokens = Tokens(12_000);

/// A lease covers about three requests of this size, so that a turn with a round of tools need not ask.
pub fn wish(input: Tokens, output: Tokens, held: Tokens) -> Wish {
    let needed = input + output;
    Wish { input, needed, wanted: SMALLEST_LEASE.max(needed + needed + needed), held }
}

/// Asks for enough for the next requests, while none is waiting.
pub fn wish_for_later(input: Tokens, output: Tokens) -> Wish {
    Wish { wanted: wish(input, output, Tokens::ZERO).wanted, ..Wish::default() }
}

enum Refusal {
    Final(Error),
    Busy,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

/// Sends a statement to the user's ledger, and gets what it asks for. The statement is made afresh for each try,
/// because the conversation may go on spending in between.
pub async fn state(
    host: &dyn Host,
    deployment: &Deployment,
    claims: &Rc<Claims>,
    statement: impl Fn() -> Result<Statement>,
) -> Result<Claim> {
    let give_up_at = host.now() + WAIT_FOR_ROOM;
    let mut pause = SECOND / 4;
    loop {
        match ask_once(host, deployment, claims, &statement()?).await {
            Ok(claim) => return Ok(claim),
            Err(Refusal::Final(error)) => return Err(error),
            Err(Refusal::Busy) if host.now() + pause < give_up_at => host.sleep(pause).await,
            Err(Refusal::Busy) => {
                let message = "Other answers are using what is left of the token budget. Try again shortly.";
                return Err(Code::BudgetExceeded.because(message).retry_after(WAIT_FOR_ROOM.as_secs()));
            }
        }
        pause = (pause * 2).min(3 * SECOND);
    }
}

async fn ask_once(
    host: &dyn Host,
    deployment: &Deployment,
    claims: &Rc<Claims>,
    statement: &Statement,
) -> Result<Claim, Refusal> {
    let (limits, wish) = statement.lease.unwrap_or_default();
    // Another ask may yet be refused, so the new lease must not cover it.
    let already_granted = wish.held - claims.asked_for();
    let (mut claim, ask) = claims.ask(host.nonce(), wish.needed);
    let (user, agent, asked_at) = (&statement.user, &statement.listing.entry.agent, host.now());

    // Asking both ledgers at once makes one wait of two, for a user whose ledger probably holds no lease. A message
    // that is too large for any user must not tie up the budget that they share.
    let is_within_reach = limits.each_user.is_none_or(|limit| wish.input <= limit);
    let may_need_advance = wish.needed > Tokens::ZERO && limits.has_shared() && is_within_reach;
    let mut advance = pin!(maybe_done(advance(host, &ask.id, statement, limits, wish)));
    let mut verdict = pin!(client::state(host, statement));
    let verdict = if may_need_advance && !deployment.leaseholders.includes(user, agent, asked_at) {
        match select(&mut verdict, &mut advance).await {
            Either::Left((verdict, _)) => verdict,
            Either::Right(_) => verdict.await,
        }
    } else {
        verdict.await
    };

    let granted = match verdict? {
        Verdict::Noted => return Ok(claim),
        Verdict::OverQuota => return Err(over_quota(statement).into()),
        Verdict::Short(shortage) => return Err(refusal(shortage, "Your", asked_at)),
        Verdict::Granted(granted) if !ask.depends_on_advance.get() => granted,
        Verdict::Granted(allowed) | Verdict::NeedsAdvance(allowed) => {
            deployment.leaseholders.forget(user, agent);
            advance.as_mut().await;
            allowed.min(advance.take_output().unwrap_or(Err(Refusal::Busy))?)
        }
    };
    if !statement.is_urgent() && granted > Tokens::ZERO {
        deployment.leaseholders.note(user, agent, asked_at);
    }
    claim.lease =
        Some(HeldLease::new(statement.listing.usage.total_tokens, already_granted + granted, limits, asked_at));
    Ok(claim)
}

async fn advance(
    host: &dyn Host,
    id: &str,
    Statement { user, listing, .. }: &Statement,
    limits: Limits,
    wish: Wish,
) -> Result<Tokens, Refusal> {
    let request = AdvanceRequest {
        id: id.to_owned(),
        agent: listing.entry.agent.clone(),
        limits,
        user_key: user.key(),
        kind: user.kind,
        conversation_id: listing.entry.id.clone(),
        wish,
    };
    match client::advance(host, &request).await {
        Ok(offer) => offer.map_err(|shortage| refusal(shortage, "This agent's", host.now())),
        Err(error) => Ok(client::draw_from_standby(host, &request).await?.ok_or(error)?),
    }
}

fn refusal(shortage: Shortage, whose: &str, now: Instant) -> Refusal {
    if shortage == Shortage::Busy {
        return Refusal::Busy;
    }
    let message = format!("{whose} token budget for today is used up, or has too little left for this message.");
    Code::BudgetExceeded.because(message).retry_after(DAY.as_secs() - now.unix_seconds() % DAY.as_secs()).into()
}

fn over_quota(statement: &Statement) -> Error {
    let quota_mb = statement.upload.map(|upload| upload.quota_mb).unwrap_or_default();
    Code::TooLarge.because(format!("Your files may take {quota_mb} MB in all. Delete a conversation to make room."))
}
