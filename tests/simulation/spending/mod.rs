//! Checks budgets and usage against the provider's own count, with many users and conversations in one world.

mod bill;
mod checks;
mod ledgers;
mod operator;
mod people;
mod provider;
mod run;

use crate::seeds;

/// A simulation that stopped reaching these would pass while proving nothing.
const MUST_SEE: &[&str] = &[
    "completed",
    "tool step",
    "stopped",
    "stopped during a reservation",
    "superseded",
    "deleted",
    "deleted during a request",
    "id used again",
    "crash",
    "write failed",
    "ledger restarted",
    "message lost",
    "message delayed",
    "reply lost",
    "reply delayed",
    "operator's ledger down",
    "standby lent",
    "lease recalled from a conversation",
    "lease recalled from a user",
    "lease lapsed",
    "user's budget used up",
    "shared budget used up",
    "budget busy",
    "refused within a turn",
    "signed-in user served after visitors were refused",
    "budget lowered",
    "budget raised",
    "budget passed",
    "request across midnight",
    "provider outage",
    "request refused",
    "request never received",
    "failed with figures",
    "failed without figures",
    "cut with running usage",
    "stopped attachment measured",
    "attachment rejected",
    "storage quota reached",
    "usage exact",
    "last of the budget admitted",
];

#[test]
fn spending_agrees_with_the_provider() {
    seeds::run_all(300, run::run, MUST_SEE);
}
