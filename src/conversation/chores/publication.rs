//! Publishes the pointer record to KV, as a copy for the operator and other Workers. No turn continues from it.

use baton_protocol::admin::{PointerRecord, PointerSummary};
use baton_protocol::error::{Error, Result};
use baton_protocol::json;
use baton_protocol::time::{Duration, Instant};

use super::agent_lookup::agent_unless_gone;
use crate::config::agent::Agent;
use crate::conversation::driver::Driver;
use crate::conversation::state::KV_DOUBT;
use crate::conversation::stored::record::KV_WRITE_GAP;
use crate::platform::store::FORMAT;
use crate::{instructions, pointers};

const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
const METADATA_BYTES: usize = 1024;

pub async fn pointer_record(driver: &Driver, agent: Option<&Agent>) -> Result<PointerRecord> {
    let of_agent = match agent {
        Some(agent) => driver.services.deployment.instructions.of_agent(&*driver.services.host, agent).await?,
        None => String::new(),
    };
    driver.read(|state| {
        let record = &state.record;
        let summary = PointerSummary {
            revision: record.revision,
            user: record.owner.clone(),
            conversation_id: record.id.clone(),
            agent: record.agent.clone(),
            response_id: state.latest_turn().and_then(|turn| turn.context.response_id()),
            created_at: record.created_at,
            updated_at: record.updated_at,
        };
        Ok(PointerRecord {
            format: FORMAT,
            summary,
            instructions: instructions::joined(&of_agent, record.settings.instructions.as_deref()),
            tools: agent.map(|agent| agent.toolbox.narrowed(&record.settings.tools).policies()).unwrap_or_default(),
        })
    })
}

/// Only one of these runs at a time, so a deletion always follows the write before it.
pub async fn publish(driver: &Driver) -> Result<Option<Instant>> {
    let host = &*driver.services.host;
    let record = driver.read(|state| Ok(state.record.clone()))?;
    let not_before = record.publication.written_at + KV_WRITE_GAP;
    if host.now() < not_before {
        return Ok(Some(not_before));
    }
    let key = pointers::key(&record.key());
    let (revision, write) = if record.is_deleted() {
        (record.revision, host.kv_delete(&key))
    } else {
        let pointer = pointer_record(driver, agent_unless_gone(driver)?.as_deref()).await?;
        (pointer.summary.revision, host.kv_put(&key, &json::text(&pointer), &metadata(&pointer.summary)))
    };

    let began_at = host.now();
    let written = host.within(WRITE_TIMEOUT, write).await;
    driver.note_progress(|record| {
        let publication = &mut record.publication;
        publication.written_at = host.now();
        match written {
            None => publication.in_doubt_until = host.now() + KV_DOUBT,
            // A write that comes into doubt later is of this revision or a newer one, so it cannot undo this one.
            Some(Ok(())) if publication.revision != revision => {
                publication.revision = revision;
                publication.repeat_at = publication.in_doubt_until;
            }
            Some(_) => {}
        }
    })?;
    written.unwrap_or_else(|| Err(Error::unavailable("a KV write timed out")))?;
    driver.read(|state| Ok(Some(state.record.publication.repeat_at).filter(|at| *at > began_at)))
}

/// The list of pointers is served from metadata, whose size KV limits.
fn metadata(summary: &PointerSummary) -> String {
    let mut summary = summary.clone();
    if json::text(&summary).len() > METADATA_BYTES {
        summary.response_id = None;
        summary.user.issuer.clear();
    }
    json::text(&summary)
}
