//! Who may use an agent.

use baton_protocol::error::{Code, Result};
use baton_protocol::identity::{Caller, Kind};

use crate::config::agent::Agent;

pub fn ensure_may_use(caller: &Caller, agent: &Agent) -> Result<()> {
    if caller.identity.kind == Kind::Visitor && !agent.fields.visitors {
        Err(Code::Forbidden.because("Sign in to use this agent."))
    } else if !agent.fields.require.iter().all(|(path, wanted)| caller.has_claim(path, wanted)) {
        Err(Code::Forbidden.because("Your account lacks a claim that this agent requires."))
    } else {
        ensure_enabled(agent)
    }
}

pub fn ensure_enabled(agent: &Agent) -> Result<()> {
    if agent.fields.enabled { Ok(()) } else { Err(Code::AgentDisabled.because("This agent is switched off.")) }
}
