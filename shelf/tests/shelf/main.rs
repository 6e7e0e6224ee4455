//! The shelf through its public API, with real git and git-lfs.
//!
//! Every remote is a folder or a loopback server that the test made, and git sees only the test's own config.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod adding;
mod bundles;
mod changes;
mod clones;
mod damage;
mod fetching;
mod forks;
mod lfs;
mod network;
mod operator;
mod purging;
mod pushing;
mod server;
mod sources;
mod submodules;
mod support;
mod tidying;
mod tokens;
