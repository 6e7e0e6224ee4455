//! A strict, stateful stand-in for Discord on loopback: REST over TLS, a gateway, and people to talk as.
//!
//! ```no_run
//! # async fn conversation() {
//! use discord_standin::{Discord, GENERAL};
//!
//! let discord = Discord::start();
//! // Start the bot with `discord.config()` in its config and `TOKEN` in DISCORD_TOKEN.
//! let owner = discord.person(200, "owner", &[]);
//! let reply = owner.run(GENERAL, "repo_task", &[("repo", "acme/app"), ("task", "fix it")]).await;
//! let thread = discord.wait_for_thread("acme/app").await;
//! let card = discord.wait_for(thread, "[Approve]").await;
//! owner.press(&card, "Approve").await;
//! println!("{reply}\n{}", discord.show(thread));
//! discord.assert_no_violations();
//! # }
//! ```
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod admin;
mod checks;
mod faults;
mod gateway;
mod interaction;
mod limits;
mod message;
mod observe;
mod person;
mod rest;
mod server;
mod spec;
mod transcriber;
mod view;
mod world;

pub use faults::{Call, Fault};
pub use interaction::{Form, Interaction};
pub use limits::Limits;
pub use message::{File, Message};
pub use observe::Thread;
pub use person::{Draft, Person};
pub use server::Discord;
pub use transcriber::Transcriber;
pub use world::Permission;

/// The only bot token that the stand-in accepts.
pub const TOKEN: &str = "standin.bot-token.for-loopback-only";
/// The bot's user id, which is also its application id.
pub const BOT: u64 = 900;
/// The role that Discord made for the bot, under the bot's name.
pub const BOT_ROLE: u64 = 905;
/// The guild that exists from the start.
pub const GUILD: u64 = 100;
/// The text channel `#general` in [`GUILD`].
pub const GENERAL: u64 = 110;
