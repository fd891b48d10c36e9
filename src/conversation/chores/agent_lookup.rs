//! Chores run with nobody present, and some cannot be undone, so they must not mistake a typo for a removed agent.

use std::rc::Rc;

use baton_protocol::error::{Error, Result};
use baton_protocol::time::{DAY, Duration};

use crate::config::agent::Agent;
use crate::conversation::driver::Driver;

/// A misspelt variable name leaves a valid configuration without the agent. The operator has this long to notice.
const GONE_AFTER: Duration = DAY;

/// Gives None once the agent is gone for good. While that is in doubt it is an error, so that the chore is retried.
pub fn agent_unless_gone(driver: &Driver) -> Result<Option<Rc<Agent>>> {
    let config = &driver.services.deployment.config;
    let (agent, missing_since) = driver.read(|state| {
        Ok((config.agents.get(&state.record.agent).cloned(), state.record.lifetime.agent_missing_since))
    })?;
    if let Some(agent) = &agent {
        driver.note_progress(|record| record.remember_periods(agent))?;
        return Ok(Some(agent.clone()));
    }
    config.ensure_valid()?;
    let now = driver.services.host.now();
    let missing_since = missing_since.unwrap_or(now);
    driver.note_progress(|record| record.lifetime.agent_missing_since = Some(missing_since))?;
    if now < missing_since + GONE_AFTER {
        return Err(Error::unavailable("the conversation's agent is missing from the configuration"));
    }
    Ok(None)
}
