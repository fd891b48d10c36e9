//! A conversation's side of the budget: how it gets a lease, and what it tells a lender that recalls one.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use baton_protocol::error::{Code, Error, Result};
use baton_protocol::time::{DAY, Duration, Instant, SECOND};
use baton_protocol::usage::Tokens;
use futures::future::{Either, maybe_done, select};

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
pub fn wish(input: Tokens, output: Tokens) -> Wish {
    let needed = input + output;
    Wish { input, needed, wanted: SMALLEST_LEASE.max(needed + needed + needed) }
}

/// Asks for enough for the next requests, while none is waiting.
pub fn wish_for_later(input: Tokens, output: Tokens) -> Wish {
    Wish { wanted: wish(input, output).wanted, ..Wish::default() }
}

/// A conversation keeps this in memory, since it concerns only requests to ledgers that are under way.
#[derive(Default)]
pub struct Borrower {
    recalls: Cell<u32>,
    claimed: Cell<Tokens>,
}

/// While a claim exists, a recall leaves the conversation its tokens. It lasts until the turn has them as a reservation.
pub struct Claim {
    borrower: Rc<Borrower>,
    recalls_before: u32,
    pub tokens: Tokens,
    lease: Option<HeldLease>,
}

impl Claim {
    /// If a recall has come since the lease was asked for, the lender has taken back all but the claim.
    pub fn lease(&self) -> Option<HeldLease> {
        self.lease.filter(|_| self.borrower.recalls.get() == self.recalls_before)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.borrower.claimed.update(|claimed| claimed - self.tokens);
    }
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

impl Borrower {
    /// Claims tokens that the conversation's lease already covers, or that it is about to ask for.
    pub fn claim(self: &Rc<Self>, tokens: Tokens) -> Claim {
        self.claimed.update(|claimed| claimed + tokens);
        Claim { borrower: self.clone(), recalls_before: self.recalls.get(), tokens, lease: None }
    }

    /// Notes a recall, and gives what is claimed in spite of it.
    pub fn recall(&self) -> Tokens {
        self.recalls.update(|recalls| recalls.wrapping_add(1));
        self.claimed.get()
    }

    /// Sends a statement to the user's ledger, and gets what it asks for.
    pub async fn state(
        self: &Rc<Self>,
        host: &dyn Host,
        deployment: &Deployment,
        statement: Statement,
    ) -> Result<Claim> {
        let give_up_at = host.now() + WAIT_FOR_ROOM;
        let mut pause = SECOND / 4;
        loop {
            match self.ask_once(host, deployment, &statement).await {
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
        self: &Rc<Self>,
        host: &dyn Host,
        deployment: &Deployment,
        statement: &Statement,
    ) -> Result<Claim, Refusal> {
        let (limits, wish) = statement.lease.unwrap_or_default();
        let mut claim = self.claim(wish.needed);
        let (user, agent, asked_at) = (&statement.user, &statement.listing.entry.agent, host.now());

        // Asking both ledgers at once makes one wait of two, for a user whose ledger probably holds no lease.
        let may_need_advance = wish.needed > Tokens::ZERO && limits.has_shared();
        let mut advance = pin!(maybe_done(advance(host, statement, limits, wish)));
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
            Verdict::Granted(granted) => granted,
            Verdict::NeedsAdvance(allowed) => {
                deployment.leaseholders.forget(user, agent);
                advance.as_mut().await;
                allowed.min(advance.take_output().unwrap_or(Err(Refusal::Busy))?)
            }
        };
        if !statement.is_urgent() && granted > Tokens::ZERO {
            deployment.leaseholders.note(user, agent, asked_at);
        }
        claim.lease = Some(HeldLease::new(statement.listing.usage.total_tokens, granted, limits, asked_at));
        Ok(claim)
    }
}

async fn advance(host: &dyn Host, statement: &Statement, limits: Limits, wish: Wish) -> Result<Tokens, Refusal> {
    let Statement { user, listing, .. } = statement;
    let request = AdvanceRequest {
        agent: listing.entry.agent.clone(),
        limits,
        kind: user.kind,
        conversation_key: user.conversation_key(&listing.entry.id),
        spent: listing.usage.total_tokens,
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
