//! The connections to providers. What is said over them is the `baton-provider` crate's business.

pub mod dialects;
pub mod exchange;
pub mod outages;
mod requests;
pub mod stored;

pub use requests::post;
