//! Opens a conversation, and changes its title and the operator's own settings for it.

use std::rc::Rc;

use baton_protocol::admin::{ConversationSettings, PointerRecord};
use baton_protocol::error::{Code, Error, Result};
use baton_protocol::json::{self, wire_name};
use baton_protocol::limits;
use baton_protocol::replies::ConversationSummary;
use baton_protocol::requests::RenameRequest;

use super::driver::Driver;
use super::stored::outbox::Chore;
use super::stored::record::{OwnSettings, Record};
use super::{chores, spending};
use crate::command::Command;
use crate::config::agent::Agent;
use crate::ledger::Presence;

/// Gives the conversation's agent, which never changes. For a new conversation it gives the one that is asked for.
pub fn choose_agent(driver: &Driver, asked: Option<&str>, is_usable: impl Fn(&Agent) -> bool) -> Result<Rc<Agent>> {
    let config = &driver.services.deployment.config;
    let current = driver.look(|state| {
        if state.record.is_deleted() {
            return Err(Code::ConversationDeleted.because("This conversation is being deleted. Use a new id."));
        }
        driver.services.agent(&state.record).cloned()
    })?;
    match current.transpose()? {
        // The Worker has checked its own configuration, but during a deploy this object may have another.
        None => config.ensure_valid().and_then(|()| config.agent(asked, is_usable).cloned()),
        Some(agent) if asked.is_none() || config.agent(asked, is_usable)?.name == agent.name => Ok(agent),
        Some(agent) => {
            Err(Code::AgentMismatch.because(format!("This conversation is with the agent \"{}\".", agent.name)))
        }
    }
}

/// Gives None if the conversation exists. Otherwise it must be listed with its user before it holds anything, so that
/// erasing the user cannot miss it. The caller must hold the gate.
pub fn record_if_new(driver: &Driver, command: &Command, agent: &Agent) -> Result<Option<Record>> {
    if driver.look(|_| ())?.is_some() {
        return Ok(None);
    }
    let now = driver.services.host.now();
    let mut record = Record::new(command.owner.identity.clone(), command.conversation_id.clone(), &agent.name, now);
    record.remember_periods(agent);
    Ok(Some(record))
}

pub async fn rename(driver: &Rc<Driver>, RenameRequest { title }: RenameRequest) -> Result<ConversationSummary> {
    let title = title.split_whitespace().take(limits::TITLE_CHARS).collect::<Vec<_>>().join(" ");
    if !(1..=limits::TITLE_CHARS).contains(&title.chars().count()) {
        return Err(Error::invalid(format!("A `title` has 1 to {} characters.", limits::TITLE_CHARS)));
    }
    let summary = driver.commit(|change| {
        let record = change.state.record.edit();
        record.title = Some(title);
        record.revise(change.now);
        Ok(record.summary())
    })?;
    // The client's next request is likely to be for the list, which should show the new title.
    driver.until_idle(Chore::UpdateLedger).await;
    Ok(summary)
}

pub async fn replace(driver: &Rc<Driver>, command: &Command, settings: ConversationSettings) -> Result<PointerRecord> {
    let _gate = driver.gate.lock().await;
    let agent = choose_agent(driver, settings.agent.as_deref(), |_| true)?;
    check(&settings, &agent)?;
    if let Some(record) = record_if_new(driver, command, &agent)? {
        driver.tell_ledger(|| Ok(spending::statement(&record, None, Presence::New))).await?;
        driver.create(record);
    }
    driver.commit(|change| {
        let record = change.state.record.edit();
        let instructions = settings.instructions.filter(|text| !text.trim().is_empty());
        record.settings = OwnSettings { instructions, tools: settings.tools };
        record.note_activity(&agent, change.now);
        record.revise(change.now);
        record.schedule_publication(change.now);
        change.state.assistant = change.services.assistant(record);
        Ok(())
    })?;
    chores::pointer_record(driver, Some(&agent)).await
}

fn check(settings: &ConversationSettings, agent: &Agent) -> Result<()> {
    if settings.instructions.as_ref().is_some_and(|text| text.len() > limits::SETTINGS_INSTRUCTIONS_BYTES) {
        let limit = limits::SETTINGS_INSTRUCTIONS_BYTES;
        return Err(Code::TooLarge.because(format!("`instructions` may be at most {limit} bytes.")));
    }
    for (name, policy) in &settings.tools {
        let problem = match agent.toolbox.0.iter().find(|(tool, _)| tool.name == *name) {
            None => Err("the agent has no such tool".to_owned()),
            Some((_, widest)) if policy < widest => {
                Err(format!("the agent's policy is \"{}\", and cannot be widened", wire_name(widest)))
            }
            Some((tool, _)) => tool.ensure_enforceable(*policy),
        };
        problem.map_err(|problem| Error::invalid(format!("tools.{}: {problem}.", json::cut(name, 64))))?;
    }
    Ok(())
}
