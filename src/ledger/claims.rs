//! A claim is on tokens that a conversation is about to reserve. Claims are kept in memory, since they concern only
//! requests that are under way.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use baton_protocol::usage::Tokens;

use super::lease::HeldLease;

#[derive(Default)]
pub struct Claims {
    recalls: Cell<u32>,
    total: Cell<Tokens>,
    asks: RefCell<Vec<Weak<Ask>>>,
}

/// While a claim exists, a recall leaves the conversation its tokens. It lasts until the turn has them as a reservation.
pub struct Claim {
    claims: Rc<Claims>,
    recalls_before: u32,
    pub tokens: Tokens,
    pub(super) lease: Option<HeldLease>,
}

/// An ask is a claim on which the ledgers have yet to decide.
pub(super) struct Ask {
    pub id: String,
    tokens: Tokens,
    /// The operator's ledger has been told that these tokens are not needed unless it grants them as an advance.
    pub depends_on_advance: Cell<bool>,
}

impl Claim {
    /// If a recall has come since the lease was asked for, the lender has taken back all but the claim.
    pub fn lease(&self) -> Option<HeldLease> {
        self.lease.filter(|_| self.claims.recalls.get() == self.recalls_before)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claims.total.update(|total| total - self.tokens);
    }
}

impl Claims {
    pub fn total(&self) -> Tokens {
        self.total.get()
    }

    /// Gives the part of the total that no ledger has granted yet.
    pub(super) fn asked_for(&self) -> Tokens {
        self.asks.borrow().iter().filter_map(Weak::upgrade).fold(Tokens::ZERO, |sum, ask| sum + ask.tokens)
    }

    /// Claims tokens that the conversation's lease already covers.
    pub fn claim(self: &Rc<Self>, tokens: Tokens) -> Claim {
        self.total.update(|total| total + tokens);
        Claim { claims: self.clone(), recalls_before: self.recalls.get(), tokens, lease: None }
    }

    /// Claims tokens that the conversation is about to ask for.
    pub(super) fn ask(self: &Rc<Self>, id: String, tokens: Tokens) -> (Claim, Rc<Ask>) {
        let (ask, mut asks) = (Rc::new(Ask { id, tokens, depends_on_advance: false.into() }), self.asks.borrow_mut());
        asks.retain(|earlier| earlier.strong_count() > 0);
        asks.push(Rc::downgrade(&ask));
        (self.claim(tokens), ask)
    }

    /// Notes a recall. If it was made to find room for an ask of this very conversation, this gives that ask's tokens,
    /// which must not stand in their own way.
    pub fn recall(&self, undecided: Option<&str>) -> Tokens {
        self.recalls.update(|recalls| recalls.wrapping_add(1));
        let ask = self.asks.borrow().iter().filter_map(Weak::upgrade).find(|ask| Some(ask.id.as_str()) == undecided);
        ask.inspect(|ask| ask.depends_on_advance.set(true)).map(|ask| ask.tokens).unwrap_or_default()
    }
}
