//! Doctor and compare try an agent out. They run the engine of real turns in memory, and store nothing.

mod canned;
pub mod cases;
pub mod compare;
pub mod doctor;
mod finding;
mod probes;
mod rehearsal;
