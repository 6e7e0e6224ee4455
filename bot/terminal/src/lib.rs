//! Threadwright's terminal surface, for people and for scripts.

mod interactive;
mod json;
mod letter;
mod session;
mod stdio;

pub use interactive::run_interactive;
pub use json::run_json;
