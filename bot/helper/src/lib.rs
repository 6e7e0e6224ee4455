//! The helper: the first process inside a sandbox. It serves the host's requests, and exits at the end of its
//! input, taking every other process with it.
//!
//! The public modules are those that the host uses too.

mod commands;
mod confine;
mod files;
mod opens;
mod outcome;
mod processes;
mod renames;
mod serve;
pub mod tree;
mod watch;
pub mod wire;

pub use outcome::{Exit, Limit};
pub use processes::kill_descendants;
pub use serve::run;

/// The program's first argument inside bubblewrap. A user id to become may follow it.
pub const CONFINED: &str = "confined";
