//! Who is calling, and what they may use.

pub mod jwks;
pub mod permission;
pub mod rate;
pub mod token;
