//! The built binary, used as people use it: real git, real sandboxes, and stand-ins for Discord and the model.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod authority;
mod isolation;
mod jobs;
mod main_job;
mod pushing;
mod reports;
mod restart;
mod shelf;
mod support;
mod worker;
