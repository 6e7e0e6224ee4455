//! Threadwright's terminal surface, for people and for scripts.

mod attached;
mod interactive;
mod json;
mod letter;
mod session;
mod stdio;

pub use attached::{attach, serve_attached};
pub use interactive::run_interactive;
pub use json::run_json;
