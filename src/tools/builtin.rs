//! Tools written in Rust. To add one, write a file like `current_time.rs` and list it here.

use super::builtin_source::Builtin;
use super::{calculator, current_time};

pub static BUILTINS: &[Builtin] = &[calculator::TOOL, current_time::TOOL];
