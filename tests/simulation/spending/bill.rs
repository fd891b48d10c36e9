//! The provider's own count, and how much of it Baton could know.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use serde_json::Value;

use crate::clock::DAY;
use crate::objects::{Name, Object};

/// The model never writes more tokens than this in one answer.
pub const OUTPUT_CAP: u64 = 400;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub each_user: u64,
    pub everyone: u64,
    pub all_visitors: u64,
}

/// A scope is the people who share one limit.
#[derive(Clone, Debug)]
pub enum Scope {
    User(String),
    Visitors,
    Everyone,
}

impl Scope {
    pub fn all_of(subject: &str) -> Vec<Self> {
        let all = [Self::User(subject.to_owned()), Self::Visitors, Self::Everyone];
        all.into_iter().filter(|scope| scope.includes(subject)).collect()
    }

    pub fn includes(&self, subject: &str) -> bool {
        match self {
            Self::User(own) => own == subject,
            Self::Visitors => subject.starts_with("visitor:"),
            Self::Everyone => true,
        }
    }

    pub fn limit(&self, limits: Limits) -> u64 {
        match self {
            Self::User(_) => limits.each_user,
            Self::Visitors => limits.all_visitors,
            Self::Everyone => limits.everyone,
        }
    }
}

/// A line is one request that a conversation meant to send.
#[derive(Debug)]
pub struct Line {
    pub subject: String,
    pub conversation: Name,
    /// This names the turn, and the request within it.
    pub request: String,
    pub sent_at: u64,
    pub limits: Limits,
    /// Baton stated this estimate of the input before it sent the request.
    pub estimate: u64,
    /// The request carries an attachment that the estimate knows only by its size.
    pub has_new_attachment: bool,
    /// Baton hangs up on a probe at its first words.
    pub is_probe: bool,
    /// The standby ledger allowed the request, and could not know that the budget was already passed.
    pub was_lent_blindly: bool,
    pub outcome: RefCell<Outcome>,
    pub is_over: Cell<bool>,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// The provider charges this, whatever Baton hears of it.
    pub billed: u64,
    /// Baton read that the request was refused, or could not be sent.
    pub was_refused: bool,
    /// Baton was still reading after the turn had let go of the request.
    pub was_measured: bool,
    pub output_read: u64,
    /// These are the last figures that Baton read.
    pub figures_read: Option<u64>,
    /// Baton let go of the request while the provider still had figures to give.
    pub was_abandoned: bool,
    /// The conversation lost its memory before what it had read was durable.
    pub was_forgotten: bool,
    /// It is now known whether that happened.
    pub is_settled: bool,
}

impl Line {
    pub fn day(&self) -> u64 {
        self.sent_at / DAY
    }

    /// Gives the least and the most that Baton may count for the request.
    pub fn fair_count(&self) -> (u64, u64) {
        let outcome = self.outcome.borrow();
        let estimate = self.estimate + outcome.output_read;
        // An attachment's request is read on after Stop, and what was counted at the time is never taken back.
        let at_stop = if outcome.was_measured { estimate } else { 0 };
        match outcome.figures_read {
            _ if outcome.was_forgotten => (0, estimate.max(outcome.billed)),
            _ if outcome.was_refused => (0, at_stop),
            Some(figures) => (figures, figures.max(at_stop)),
            None if outcome.output_read > 0 => (estimate, estimate),
            None => (0, estimate),
        }
    }

    /// Gives the most that Baton may have counted by now, if the conversation should yet turn out to have forgotten.
    pub fn most_so_far(&self) -> u64 {
        let outcome = self.outcome.borrow();
        if outcome.is_settled { self.fair_count().1 } else { (self.estimate + outcome.output_read).max(outcome.billed) }
    }

    /// Gives what the request cost, leaving out whatever it used beyond its estimate and Baton could not know.
    pub fn foreseen_cost(&self) -> u64 {
        self.fair_count().0.min(self.outcome.borrow().billed).min(self.estimate + OUTPUT_CAP)
    }
}

#[derive(Default)]
pub struct Bill(pub RefCell<Vec<Rc<Line>>>);

impl Bill {
    /// Gives the request that the conversation has stored as being under way, if there is one.
    pub fn stored_request(object: &Object, sent_at: u64, limits: Limits) -> Option<Line> {
        let record = object.rows("conversation").pop().filter(|_| !object.is_ledger())?;
        let row = serde_json::from_slice::<Value>(
            object.disk.borrow().current.rows.get(&format!("turn/{}", record["latest_turn"]))?,
        );
        let row = row.unwrap();
        let request =
            ["asking", "probing", "summarising"].iter().find_map(|phase| row["turn"]["phase"][phase].get(1))?;
        Some(Line {
            subject: record["owner"]["subject"].as_str().unwrap().to_owned(),
            conversation: object.name.clone(),
            request: format!("{} {}", row["turn"]["id"], request["number"]),
            sent_at,
            limits,
            estimate: request["input_tokens"].as_u64().unwrap(),
            has_new_attachment: false,
            is_probe: row["turn"]["phase"]["probing"].is_array(),
            was_lent_blindly: false,
            outcome: RefCell::default(),
            is_over: false.into(),
        })
    }

    pub fn lines(&self, scope: &Scope) -> Vec<Rc<Line>> {
        self.0.borrow().iter().filter(|line| scope.includes(&line.subject)).cloned().collect()
    }
}
