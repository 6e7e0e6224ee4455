//! The built binary, used as people use it: real git, real sandboxes, and stand-ins for Discord and the model.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod authority;
mod checks;
mod cli;
mod commits;
mod crash;
mod discord;
mod isolation;
mod jobs;
mod landing;
mod main_job;
mod odd_git;
mod own_plugin;
mod projects;
mod provisions;
mod pulls;
mod pushing;
mod reports;
mod restart;
mod review;
mod shelf;
mod stored;
mod support;
mod web;
mod worker;
