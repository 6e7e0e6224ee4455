//! Threadwright's Discord surface, and the only crate that names serenity.
//!
//! [`serve`] runs a [`Host`] on Discord: its commands become slash commands, its places channels and threads,
//! and its cards messages with buttons.

mod application;
mod bot;
mod checkup;
mod config;
mod directory;
mod error;
mod exchange;
mod gateway;
mod history;
mod inbound;
mod lenient;
mod outbound;
mod render;
mod rest;
#[cfg(test)]
mod tests;
mod transcription;

use std::pin::pin;
use std::sync::Arc;

use threadwright_host::{Host, Result};
use tokio_util::sync::CancellationToken;

pub use application::{Application, Named};
use bot::Bot;
pub use checkup::checkup;
pub use config::DiscordConfig;
use error::DiscordError;
pub use inbound::EVERYDAY as EVERYDAY_COMMANDS;
use rest::Rest;
use transcription::Transcriber;

/// Starts the host on Discord and runs it until `stop`, or until a fault that needs a person, such as a
/// refused token. Outages are waited out. The host is shut down before this returns.
pub async fn serve(host: Host, config: DiscordConfig, stop: CancellationToken) -> Result<()> {
    let outcome = run(&host, config, stop).await;
    if !host.is_stopping() {
        host.shutdown().await;
    }
    outcome
}

async fn run(host: &Host, mut config: DiscordConfig, stop: CancellationToken) -> Result<()> {
    let token = host.secret("the Discord token", &config.token_source())?;
    config.ca_file = config.ca_file.map(|path| host.config().resolve(&path));
    let bot = Arc::new(Bot {
        host: host.clone(),
        rest: Rest::new(&config, &token)?,
        guilds: config.guilds,
        slash_commands: config.slash_commands,
        registered: Default::default(),
        attached: Default::default(),
        transcriber: config.transcription.map(|config| Transcriber::new(host, config)).transpose()?,
        directory: Default::default(),
        clicked: Default::default(),
        hinted: Default::default(),
        unread_threads: Default::default(),
        awaiting_result: Default::default(),
        user: Default::default(),
        ended: CancellationToken::new(),
    });
    let _end_tasks = bot.ended.clone().drop_guard();

    // Discord is asked the way while the host starts. A start that fails uses up none of the day's sessions.
    let (sender, events) = tokio::sync::mpsc::unbounded_channel();
    let started = CancellationToken::new();
    let mut gateway = pin!(gateway::run(&bot.rest, sender, host.presence(), &started));
    let mut starting = pin!(host.start(bot.clone()));
    tokio::select! {
        outcome = &mut starting => outcome?,
        Err(error) = &mut gateway => return starting.await.and(Err(error.into())),
    }
    started.cancel();
    bot.spawn(inbound::run(bot.clone(), events));
    tokio::select! {
        Err(error) = &mut gateway => return Err(error.into()),
        () = bot.rest.token_refused.cancelled() => return Err(DiscordError::BadToken.into()),
        () = stop.cancelled() => {}
    }
    // The gateway stays open meanwhile, so that people are told why their commands are not taken.
    let mut shutdown = pin!(host.shutdown());
    tokio::select! {
        () = &mut shutdown => {}
        _ = gateway => shutdown.await,
    }
    Ok(())
}
