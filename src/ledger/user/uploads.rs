//! Holds room in a user's storage from when an upload is allowed until its conversation reports the files. A hold
//! lapses, since the conversation may never store them, and may not even come to exist.

use std::collections::BTreeMap;

use baton_protocol::ids::ConversationId;
use baton_protocol::time::{Duration, Instant, MINUTE};
use serde::{Deserialize, Serialize};

use crate::ledger::message::Upload;
use crate::ledger::rows::Listing;

const HELD_FOR: Duration = MINUTE.saturating_mul(3);

#[derive(Default, Serialize, Deserialize)]
pub struct Uploads(BTreeMap<ConversationId, Hold>);

#[derive(Serialize, Deserialize)]
struct Hold {
    upload: Upload,
    stored_before: u64,
    until: Instant,
}

impl Uploads {
    /// A conversation admits one message at a time, so its new upload replaces its last.
    pub fn held_for_others(&self, id: &ConversationId, now: Instant) -> u64 {
        self.0.iter().filter(|(other, hold)| *other != id && now < hold.until).map(|(_, hold)| hold.upload.bytes).sum()
    }

    pub fn hold(&mut self, listing: &Listing, upload: Upload, now: Instant) {
        self.0.insert(
            listing.entry.id.clone(),
            Hold { upload, stored_before: listing.file_bytes, until: now + HELD_FOR },
        );
    }

    /// Ends the holds that have lapsed, and the one whose files this listing includes.
    pub fn hear(&mut self, listing: &Listing, now: Instant) {
        let is_reported = |hold: &Hold| listing.file_bytes > hold.stored_before || listing.turns >= hold.upload.turn;
        self.0.retain(|id, hold| now < hold.until && !(*id == listing.entry.id && is_reported(hold)));
    }

    pub fn release(&mut self, id: &ConversationId) {
        self.0.remove(id);
    }
}
