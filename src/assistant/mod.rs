//! An assistant is a configured agent at work in one conversation. It answers the engine's questions about the
//! agent, and carries out the engine's tasks. Real conversations, doctor and compare all use it.

mod asking;
mod definition;
mod generated_files;
mod late_usage;
mod opening;
mod prompts;
mod tasks;

pub use asking::Arrival;
pub use definition::Assistant;
pub use generated_files::NewFile;
pub use late_usage::LateUsage;
pub use opening::QuestionAgain;
pub use tasks::perform;
