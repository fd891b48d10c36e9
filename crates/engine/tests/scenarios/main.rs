//! Short stories of one conversation, played on the engine in virtual time. To pin a bug down, add one.
#![cfg(test)]

mod agent;
mod calls;
mod chat;
mod large_transcripts;
mod refusals;
mod repairs;
mod replaced_turns;
mod restarts;
mod time;
