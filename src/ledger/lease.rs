//! A lease is a part of a budget that its holder may spend without asking. The operator's ledger lends to users'
//! ledgers, and those lend to conversations.
//!
//! A lender counts a lease as taken until it hears that the tokens were spent, or the holder gives them back, or the
//! lease has long lapsed. So a lost or repeated message can only make it count too much, and a recall corrects that.

use std::collections::BTreeMap;

use baton_protocol::time::{Duration, Instant, MINUTE, SECOND, milliseconds};
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use crate::config::budget::Limits;

const USABLE_FOR: Duration = MINUTE.saturating_mul(15);
/// A lease is lent on while it is usable, and a request that begins at the last moment may run for an hour.
pub const COUNTED_FOR: Duration = MINUTE.saturating_mul(90);
/// Leases that lapse within one such period are added up, so that a lender's sums stay small.
const LAPSE_PERIOD: Duration = MINUTE.saturating_mul(10);
/// A holder that has said it needs all of its lease is not asked again for this long.
const BELIEVED_FOR: Duration = SECOND.saturating_mul(5);

/// This is the holder's side of a lease.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct HeldLease {
    /// The holder's total spending, over its whole life, may rise to this.
    ceiling: Tokens,
    until: Instant,
    /// The lease is void once the budget has been changed from this.
    limits: Limits,
}

impl HeldLease {
    /// `spent` is the total that the lender was told of, and `asked_at` is when.
    pub fn new(spent: Tokens, granted: Tokens, limits: Limits, asked_at: Instant) -> Self {
        Self { ceiling: spent + granted, until: asked_at + USABLE_FOR, limits }
    }

    pub fn left(&self, spent: Tokens, limits: Limits, now: Instant) -> Tokens {
        if limits == self.limits && now < self.until { self.ceiling - spent } else { Tokens::ZERO }
    }

    pub fn or_if_larger(self, older: Self, now: Instant) -> Self {
        if older.left(self.ceiling, self.limits, now) > Tokens::ZERO { older } else { self }
    }
}

/// This is the lender's side of a lease.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Loan {
    unspent: Tokens,
    /// When it was last heard from, the holder needed this much for requests that were under way.
    needed: Tokens,
    heard_at: Instant,
    lapses_at: Instant,
    /// This counts the grants, so that the reply to a recall cannot undo a later one.
    grants: u32,
}

impl Loan {
    pub fn unspent(&self, now: Instant) -> Tokens {
        if now < self.lapses_at { self.unspent } else { Tokens::ZERO }
    }

    pub fn heard_at(&self) -> Instant {
        self.heard_at
    }

    pub fn is_worth_recalling(&self, now: Instant) -> bool {
        let needed = if now < self.heard_at + BELIEVED_FOR { self.needed } else { Tokens::ZERO };
        self.unspent(now) > needed
    }

    /// A grant never lowers a loan, because its holder may be using an earlier one.
    pub fn granted(self, tokens: Tokens, needed: Tokens, now: Instant) -> Self {
        let lapses_at = Instant((now + COUNTED_FOR).0.next_multiple_of(milliseconds(LAPSE_PERIOD)));
        Self {
            unspent: self.unspent(now).max(tokens),
            needed,
            heard_at: now,
            lapses_at,
            grants: self.grants.wrapping_add(1),
        }
    }

    pub fn after_spending(self, tokens: Tokens) -> Self {
        Self { unspent: self.unspent - tokens, needed: self.needed - tokens, ..self }
    }

    /// `recalled` is the loan as it was when the recall was sent. A holder that did not reply keeps it all.
    pub fn after_recall(self, recalled: &Self, still_needed: Option<Tokens>, now: Instant) -> Self {
        // The count of grants begins again if a loan is removed and made anew.
        if (self.grants, self.heard_at) != (recalled.grants, recalled.heard_at) {
            return self;
        }
        let unspent = self.unspent.min(still_needed.unwrap_or(self.unspent));
        Self { unspent, needed: unspent, heard_at: now, ..self }
    }
}

/// This is the sum of a lender's loans, so that a grant need not read them all.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outstanding(BTreeMap<Instant, Tokens>);

impl Outstanding {
    pub fn total(&self, now: Instant) -> Tokens {
        self.0.iter().filter(|(lapses_at, _)| now < **lapses_at).fold(Tokens::ZERO, |sum, (_, tokens)| sum + *tokens)
    }

    pub fn replace(&mut self, old: &Loan, new: &Loan, now: Instant) {
        self.0.entry(old.lapses_at).and_modify(|sum| *sum = *sum - old.unspent);
        let sum = self.0.entry(new.lapses_at).or_default();
        *sum = *sum + new.unspent;
        self.0.retain(|lapses_at, tokens| now < *lapses_at && *tokens > Tokens::ZERO);
    }
}

/// A holder asks for this.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Wish {
    /// The request that waits for the lease is refused unless this much fits. It is zero if none waits.
    pub input: Tokens,
    /// That request reserves this much, with its answer.
    pub needed: Tokens,
    /// This much would spare the holder from asking again soon.
    pub wanted: Tokens,
    /// The holder's other requests have this much already, and the grant comes on top of it.
    pub held: Tokens,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortage {
    /// Too much has really been spent today.
    UsedUp,
    /// Only other holders stand in the way, and they may yet give some back.
    Busy,
}

/// This is how a budget stands for one holder.
#[derive(Clone, Copy)]
pub struct Room {
    /// This much has not been spent today.
    pub left: Tokens,
    /// Other holders have this much of it.
    pub lent: Tokens,
}

impl Room {
    pub fn new(limit: Option<Tokens>, spent: Tokens, lent: Tokens) -> Self {
        Self { left: limit.unwrap_or(Tokens(u64::MAX)) - spent, lent }
    }

    pub fn after_lending(self, tokens: Tokens) -> Self {
        Self { lent: self.lent + tokens, ..self }
    }

    pub fn free(self) -> Tokens {
        self.left - self.lent
    }

    /// More is lent than is left if the budget was lowered, or if a request used more than it had reserved.
    pub fn is_overdrawn(self) -> bool {
        self.lent > self.left
    }

    /// Gives the room of a holder who must keep to both budgets.
    pub fn within(self, other: Self) -> Self {
        let left = self.left.min(other.left);
        Self { left, lent: left - self.free().min(other.free()) }
    }

    /// A recall is worth its wait if the request is not yet sure of its whole reservation, and could be admitted.
    pub fn could_use_recall(self, wish: Wish) -> bool {
        wish.input > Tokens::ZERO && wish.input <= self.left && wish.needed > self.free()
    }

    /// A request whose input fits gets its whole reservation, so a budget is passed by at most one answer. Tokens
    /// that are only wanted come from a part of what is free, so leases shrink as the budget runs out.
    pub fn offer(self, wish: Wish, already_lent: Tokens, parts: u64) -> Result<Tokens, Shortage> {
        if wish.input > self.left {
            return Err(Shortage::UsedUp);
        } else if wish.input > self.free() {
            return Err(Shortage::Busy);
        }
        let spare = wish.wanted.min(Tokens(self.free().0 / parts));
        Ok(wish.needed.max(spare).max(already_lent.min(self.free())))
    }
}
