//! The agent, through its public API, against the scripted model in every wire format.

#![allow(clippy::unwrap_used, reason = "a failed set-up should fail its test")]

mod caching;
mod catalogue;
mod compaction;
mod config;
mod conversation;
mod dialects;
mod faults;
mod llama;
mod pictures;
mod prices;
mod quirks;
mod repairs;
mod replaying;
mod resuming;
mod schemas;
mod sdks;
mod secrets;
mod strictness;
mod stuck;
mod support;
