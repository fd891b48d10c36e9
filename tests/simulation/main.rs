//! Runs all of Baton but `src/edge/` natively, in virtual time, against a world that fails at random: the provider, the tools, KV,
//! storage, the connection, and the object itself after any write. A seed decides everything.
//!
//! One simulation follows a single conversation closely. The other, in `spending`, follows the budgets of many.
//!
//! `RUNS=100000 cargo test --profile simulation --test simulation` is the long run, and `SEED=7 RUNS=1` repeats one.
#![cfg(test)]

mod checks;
mod client;
mod clock;
mod configuration;
mod disk;
mod host;
mod large_users;
mod markers;
mod messages;
mod objects;
mod operator;
mod pipe;
mod provider;
mod retention;
mod run;
mod scripted;
mod seeds;
mod spending;
mod tools;
mod user;
mod world;

#[test]
fn no_conversation_is_lost_forked_or_stuck() {
    // A simulation that stopped reaching these would pass while proving nothing.
    let must_see = [
        "crash",
        "recovery",
        "write failed",
        "late KV write",
        "step.discarded",
        "turn.waiting",
        "completed",
        "incomplete max_steps",
        "incomplete content_filter",
        "refused",
        "cancelled user",
        "cancelled expired",
        "cancelled superseded",
        "cancelled disconnected",
        "failed input_rejected",
        "failed upstream_timeout",
        "tool unknown",
        "tool timeout",
        "tool denied",
        "MCP call ran",
        "context_rebuilt",
        "context_repaired",
        "context_compacted",
        "provider_fallback",
        "background resumed",
        "branch",
        "deleted",
        "stopped before the first token",
        "probe",
        "provider_retry",
        "withheld after a refusal",
        "withheld after a filter",
        "withheld after two failures",
        "edit",
        "regenerate",
        "retry went on from tool results",
        "note on calls left behind",
        "recorded result",
        "attachment",
        "text erased",
        "failed context_lost",
        "useChat repeated a message",
        "useChat replaced a turn by regenerate-message",
        "useChat replaced a turn by submit-message",
        "useChat answered a call",
        "budget refused a message",
        "failed budget_exceeded",
        "policy changed",
        "failed agent_disabled",
        "failed invalid_configuration",
        "fallback removed",
        "retention set",
        "retention shortened",
        "retention removed",
        "retention sweep",
        "agent misnamed",
        "deleted by retention",
    ];
    seeds::run_all(1000, run::run, &must_see);
}
