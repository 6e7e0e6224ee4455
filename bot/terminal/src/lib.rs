//! Threadwright's terminal surface, for people and for scripts.

mod attached;
mod interactive;
mod json;
mod letter;
mod session;
mod stdio;

pub use attached::{attach, serve_attached};
pub use interactive::run_interactive;
#[doc(hidden)]
pub use json::lines::{Content, Event, InputLine};
pub use json::run_json;
