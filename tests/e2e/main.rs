//! The built binary, used as people use it: real git, real sandboxes, and stand-ins for Discord and the model.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod account;
mod acp;
mod attaching;
mod authority;
mod chatting;
mod checks;
mod cli;
mod cluster;
mod commits;
mod conversation;
mod costs;
mod crash;
mod demo;
mod discord;
mod environments;
mod evidence;
mod isolation;
mod jobs;
mod knowledge;
mod landing;
mod left_behind;
mod lifecycle;
mod main_job;
mod manual;
mod mcp;
mod mirrors;
mod odd_git;
mod operating;
mod own_plugin;
mod phone;
mod projects;
mod provisions;
mod pulls;
mod pushing;
mod reports;
mod restart;
mod review;
mod rooms;
mod schedules;
mod shelf;
mod skills;
mod snapshots;
mod stored;
mod submodules;
mod support;
mod talking;
mod tutorial;
mod upkeep;
mod web;
mod worker;
mod worker_tools;
mod workflows;

/// The program that `support` runs.
fn program() -> std::path::PathBuf {
    env!("CARGO_BIN_EXE_threadwright").into()
}
