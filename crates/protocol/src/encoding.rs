//! The one list of the protocols that a browser can speak.

use serde::{Deserialize, Serialize};

use crate::ai_sdk::chunks::{Chunks, HasFile};
use crate::ai_sdk::messages;
use crate::encoder::Encoder;
use crate::replies::History;
use crate::{json, native};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    Events,
    LastEvent,
    UseChat { reset_step: bool },
}

/// A reader that joins a turn from its start is sent what has already happened in one of these ways.
#[derive(Clone, Copy, PartialEq)]
pub enum CatchUp {
    EveryEvent,
    /// Deltas are joined and discarded steps are left out, for a client that cannot take text back.
    Folded,
    LastEventOnly,
}

impl Encoding {
    pub fn encoder(self, has_file: HasFile) -> Box<dyn Encoder> {
        match self {
            Self::Events => Box::new(native::Events),
            Self::LastEvent => Box::new(native::LastEvent),
            Self::UseChat { reset_step } => Box::new(Chunks::new(reset_step, has_file)),
        }
    }

    pub fn catch_up(self) -> CatchUp {
        match self {
            Self::Events => CatchUp::EveryEvent,
            Self::LastEvent => CatchUp::LastEventOnly,
            Self::UseChat { .. } => CatchUp::Folded,
        }
    }

    /// Writes a page of history as JSON. Links to files begin with `base_url`.
    pub fn history(self, history: History, base_url: &str) -> String {
        match self {
            Self::Events | Self::LastEvent => json::text(&history),
            Self::UseChat { .. } => json::text(&messages::of_history(history, base_url)),
        }
    }
}
