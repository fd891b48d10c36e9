//! A cause says what can be done about a fault.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The same request may work in a moment.
    Transient,
    /// This provider will not do it; another might.
    Provider,
    /// It cannot continue from the response id.
    Chain,
    /// It refuses one of the Items that were replayed.
    Item,
    Overflow,
    Attachment,
    Policy,
    /// It names one of the messages or outputs that were sent.
    Input,
    /// It refuses the request, and does not say which part, or says so in words that Baton does not know.
    Unexplained,
    /// Nothing more may be tried.
    Halt,
}

impl Cause {
    /// The provider objects to something in the request, and only trying can show what.
    pub fn is_vague(self) -> bool {
        matches!(self, Self::Unexplained | Self::Item | Self::Input | Self::Policy)
    }
}
