//! Counts of tokens.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::is_default;

const BYTES_PER_TOKEN: usize = 4;

/// A count of tokens. Providers report these, so its arithmetic saturates and never overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline, description = "")]
pub struct Tokens(pub u64);

impl Tokens {
    pub const ZERO: Self = Self(0);

    /// Estimates the tokens in this much text.
    pub fn in_bytes(bytes: usize) -> Self {
        Self(bytes.div_ceil(BYTES_PER_TOKEN) as u64)
    }

    /// Estimates how much text these tokens stand for.
    pub fn as_bytes(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX).saturating_mul(BYTES_PER_TOKEN)
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Tokens {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl fmt::Display for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub input_tokens: Tokens,
    pub output_tokens: Tokens,
    pub total_tokens: Tokens,
    pub cached_tokens: Tokens,
    pub reasoning_tokens: Tokens,
    /// Some of it was counted by Baton, because the provider did not report it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub estimated: bool,
}

impl Usage {
    pub fn estimate(input_tokens: Tokens, output_tokens: Tokens) -> Self {
        let total_tokens = input_tokens + output_tokens;
        Self { input_tokens, output_tokens, total_tokens, estimated: true, ..Self::default() }
    }

    fn combine(self, other: Self, by: fn(Tokens, Tokens) -> Tokens) -> Self {
        Self {
            input_tokens: by(self.input_tokens, other.input_tokens),
            output_tokens: by(self.output_tokens, other.output_tokens),
            total_tokens: by(self.total_tokens, other.total_tokens),
            cached_tokens: by(self.cached_tokens, other.cached_tokens),
            reasoning_tokens: by(self.reasoning_tokens, other.reasoning_tokens),
            estimated: self.estimated || other.estimated,
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, Tokens::add);
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, Tokens::sub)
    }
}
