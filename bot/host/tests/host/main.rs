//! The host through its front door: small plugins on one side, and a chat that can fail on the other.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod agents;
mod binding;
mod cards;
mod clock;
mod config;
mod containment;
mod damage;
mod gate;
mod holds;
mod invoking;
mod outbox;
mod plugins;
mod restart;
mod secrets;
mod store;
mod support;
mod surfaces;
