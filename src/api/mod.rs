//! The Worker's routes. Each request is answered here, or is handed to its conversation's object.

mod admin;
mod cors;
mod entry;
mod params;
mod received;
pub mod routes;
mod user;
mod user_data;

pub use entry::handle;
pub use received::{Forward, Handling};
