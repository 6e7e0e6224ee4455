//! The shell rules through their public API. Every command here is data and is never run.
#![allow(clippy::unwrap_used)]

mod config;
mod everyday;
mod labelled;
mod limits;
mod properties;

use std::path::Path;

use threadwright_policy::{Assessment, Policy, PolicyConfig};

fn workspace() -> &'static Path {
    Path::new("/workspace")
}

/// Judges with the defaults for a sandbox.
fn check(command: &str) -> Assessment {
    Policy::new(&PolicyConfig::default(), true).unwrap().check_command(command, workspace())
}
