//! What browsers and operators send and receive, and the small types that every other crate shares.
//!
//! This crate does no I/O. Doc comments on its public types become the descriptions in `docs/openapi.json`.

pub mod admin;
pub mod ai_sdk;
pub mod decimal;
pub mod digest;
pub mod encoder;
pub mod encoding;
pub mod error;
pub mod event;
pub mod fold;
pub mod identity;
pub mod ids;
pub mod json;
pub mod lexer;
pub mod limits;
pub mod native;
pub mod policy;
pub mod raw;
pub mod replies;
pub mod requests;
pub mod surrogates;
pub mod time;
pub mod usage;
pub mod verify;
