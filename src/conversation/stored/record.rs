//! The record is all of a conversation that belongs to no one turn. It does not grow with the conversation's length.

use std::collections::BTreeMap;

use baton_protocol::identity::Identity;
use baton_protocol::ids::{ConversationId, TurnNumber};
use baton_protocol::policy::Policy;
use baton_protocol::replies::ConversationSummary;
use baton_protocol::time::{Duration, Instant};
use baton_protocol::usage::Usage;
use baton_provider::server::StoredResponse;
use serde::{Deserialize, Serialize};

use super::outbox::{Chore, Outbox};
use crate::config::agent::Agent;
use crate::ledger::{HeldLease, ListEntry, Listing};
use crate::platform::store::FORMAT;

/// KV takes one write a second for each key.
pub const KV_WRITE_GAP: Duration = Duration::from_millis(1050);

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub owner: Identity,
    pub id: ConversationId,
    /// This agent takes the conversation's next step.
    pub agent: String,
    pub title: Option<String>,
    pub created_at: Instant,
    pub updated_at: Instant,
    /// The revision rises with each change that the user's list or KV should show.
    pub revision: u64,
    /// This is the turn that began last. It is the only one that can be open.
    pub latest_turn: TurnNumber,
    /// Until the conversation has a branch, history need not look for any.
    pub has_branches: bool,
    pub usage: Usage,
    pub lease: HeldLease,
    pub file_bytes: u64,
    /// These are here, and not on a turn, so that branching cannot undo them.
    pub settings: OwnSettings,
    pub outbox: Outbox,
    pub publication: Publication,
    pub lifetime: Lifetime,
    pub tombstone: Option<Tombstone>,
}

/// The operator set these for this one conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnSettings {
    pub instructions: Option<String>,
    pub tools: BTreeMap<String, Policy>,
}

/// This is what is known of the pointer record in KV, where a write that seemed to fail can still land later.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Publication {
    pub written_at: Instant,
    /// KV last confirmed a write of this revision.
    pub revision: u64,
    /// Until this time a late write of an older revision could replace that one, so it is written again then.
    pub repeat_at: Instant,
    /// Until this time a write whose result was never learned may still land.
    pub in_doubt_until: Instant,
}

/// This is what is needed to delete and erase on time, even while the agent's configuration cannot be read.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lifetime {
    /// `retention_days` is counted from this time.
    pub idle_since: Instant,
    /// When the agent was last seen, it kept an idle conversation for this long.
    pub retention_period: Option<Duration>,
    /// When the agent was last seen, it erased a turn's text this long after the turn.
    pub erasure_delay: Option<Duration>,
    /// The text of every turn up to this one has been erased.
    pub erased_through: TurnNumber,
    /// The agent has been missing from a valid configuration at every look since this time.
    pub agent_missing_since: Option<Instant>,
    /// The agent has not been seen since the migration from format 1, which did not record its periods.
    pub are_periods_guessed: bool,
}

/// A deleted conversation keeps only this, until its copies elsewhere are gone too.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tombstone {
    pub deleted_at: Instant,
    /// These have yet to be deleted at their providers.
    pub responses: Vec<StoredResponse>,
}

impl Record {
    pub fn new(owner: Identity, id: ConversationId, agent: &str, now: Instant) -> Self {
        Self {
            format: FORMAT,
            owner,
            id,
            agent: agent.to_owned(),
            title: None,
            created_at: now,
            updated_at: now,
            revision: 0,
            latest_turn: TurnNumber::START,
            has_branches: false,
            usage: Usage::default(),
            lease: HeldLease::default(),
            file_bytes: 0,
            settings: OwnSettings::default(),
            outbox: Outbox::default(),
            publication: Publication::default(),
            lifetime: Lifetime { idle_since: now, ..Lifetime::default() },
            tombstone: None,
        }
    }

    /// The key names the conversation's object, and its record in KV.
    pub fn key(&self) -> String {
        self.owner.conversation_key(&self.id)
    }

    pub fn is_deleted(&self) -> bool {
        self.tombstone.is_some()
    }

    fn list_entry(&self) -> ListEntry {
        let Self { created_at, updated_at, .. } = *self;
        ListEntry { id: self.id.clone(), agent: self.agent.clone(), title: self.title.clone(), created_at, updated_at }
    }

    pub fn summary(&self) -> ConversationSummary {
        self.list_entry().into()
    }

    /// A turn counts only once it has ended, so that its start changes no usage.
    pub fn listing(&self, open_turns: u32) -> Listing {
        let turns = self.latest_turn.0.saturating_sub(open_turns).into();
        Listing {
            entry: self.list_entry(),
            revision: self.revision,
            turns,
            usage: self.usage,
            file_bytes: self.file_bytes,
        }
    }

    /// Notes a change that the user's ledger must be told of.
    pub fn revise(&mut self, now: Instant) {
        self.revision += 1;
        self.outbox.schedule(Chore::UpdateLedger, now);
    }

    pub fn free_file_bytes(&mut self, bytes: u64, now: Instant) {
        if bytes > 0 {
            self.file_bytes = self.file_bytes.saturating_sub(bytes);
            self.revise(now);
        }
    }

    pub fn schedule_publication(&mut self, now: Instant) {
        self.outbox.schedule(Chore::Publish, now.max(self.publication.written_at + KV_WRITE_GAP));
    }

    /// Starts the period of retention afresh. The next statement moves the conversation to the top of its user's list.
    pub fn note_activity(&mut self, agent: &Agent, now: Instant) {
        self.updated_at = now;
        self.restart_retention(Some(agent), now);
        self.revision += 1;
    }

    pub fn restart_retention(&mut self, agent: Option<&Agent>, idle_since: Instant) {
        self.lifetime.idle_since = idle_since;
        if let Some(agent) = agent {
            self.remember_periods(agent);
        }
        if let Some(at) = self.expires_at() {
            self.outbox.schedule(Chore::Expire, at);
        }
    }

    pub fn remember_periods(&mut self, agent: &Agent) {
        self.lifetime.retention_period = agent.retention_period();
        self.lifetime.erasure_delay = agent.erasure_delay();
        self.lifetime.agent_missing_since = None;
        self.lifetime.are_periods_guessed = false;
    }

    pub fn expires_at(&self) -> Option<Instant> {
        self.lifetime.retention_period.map(|period| self.lifetime.idle_since + period)
    }
}
