//! Threadwright's terminal surface, for people and for scripts.

mod json;
mod session;
mod stdio;

pub use json::run_json;
