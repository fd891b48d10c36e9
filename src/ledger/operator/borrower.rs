//! A borrower is one user, as a pool sees them. One loan covers their ledger's lease, the advances to their
//! conversations, and whatever they have spent that the pool has not yet heard of.

use std::collections::BTreeMap;

use baton_protocol::identity::Kind;
use baton_protocol::ids::ConversationId;
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Tokens;
use serde::{Deserialize, Serialize};

use crate::ledger::client;
use crate::ledger::lease::Loan;
use crate::ledger::message::Advance;

/// An advance is used only if the user's ledger hears of it within one timeout, and a lease only if the bulletin that
/// asks for it arrives within another.
const IN_DOUBT_FOR: Duration = client::TIMEOUT.saturating_mul(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct Borrower {
    pub key: String,
    pub kind: Kind,
    pub loan: Loan,
    advances: Vec<Advance>,
}

impl Borrower {
    pub fn new(key: &str, kind: Kind) -> Self {
        Self { key: key.to_owned(), kind, loan: Loan::default(), advances: Vec::new() }
    }

    /// Gives the loan as it is with the advance. That may go unused, so it can be recalled at once.
    pub fn add_advance(&mut self, advance: Advance, now: Instant) -> Loan {
        let loan = self.loan.granted(self.loan.unspent(now) + advance.tokens, Tokens::ZERO, now);
        self.advances.retain(|earlier| now < earlier.at + IN_DOUBT_FOR);
        self.advances.push(advance);
        loan
    }

    /// Gives the advances that the user's ledger may not know of.
    pub fn advances_in_doubt(&self, now: Instant) -> BTreeMap<ConversationId, Tokens> {
        let mut sums = BTreeMap::<_, Tokens>::new();
        for advance in self.advances.iter().filter(|advance| now < advance.at + IN_DOUBT_FOR) {
            let sum = sums.entry(advance.conversation_id.clone()).or_default();
            *sum = *sum + advance.tokens;
        }
        sums
    }
}
