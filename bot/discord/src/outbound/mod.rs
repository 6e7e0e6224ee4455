//! The outbox's way to Discord. The host keeps the queue and retries; each call here is one careful try.

mod post;
mod requests;
mod tags;
mod thread;

use std::str::FromStr;

use async_trait::async_trait;
use serenity::all::{ChannelId, MessageId};
use threadwright_host::surface::{self, Delivery, Kind, Surface, Thread};
use threadwright_host::{CardState, Person};

use crate::bot::Bot;
use crate::directory::roles_of;
use crate::render::{self, Purpose, Setting};
use crate::rest::{Failure, Route, code};

#[async_trait]
impl Surface for Bot {
    fn name(&self) -> &'static str {
        "discord"
    }

    fn is_connected(&self) -> bool {
        self.rest.is_hearing.load(std::sync::atomic::Ordering::Relaxed)
    }

    async fn open_thread(&self, thread: &Thread) -> Result<String, surface::Failure> {
        let _turn = self.rest.turn(Route::OpenThread, channel_at(&thread.parent)?).await;
        Ok(thread::open(self, thread).await?.to_string())
    }

    fn thread_known_late(&self, address: &str) {
        self.unread_threads.0.lock().extend(channel_at(address));
        self.unread_threads.1.notify_one();
    }

    async fn post(&self, delivery: &Delivery) -> Result<String, surface::Failure> {
        Ok(post::post(self, delivery).await?.map(|id| id.to_string()).unwrap_or_default())
    }

    async fn edit(&self, receipt: &str, delivery: &Delivery) -> Result<(), surface::Failure> {
        let message = match receipt.parse::<MessageId>() {
            Ok(message) if !matches!(delivery.kind, Kind::Result { private: true, .. }) => message,
            _ => return Err(surface::Failure::MessageGone),
        };
        let channel = channel_at(&delivery.address)?;
        let rest = &self.rest;
        self.await_commands(channel, &delivery.message.text).await;
        let parts = render::parts(delivery, Purpose::Edit, &setting(self, channel, delivery));
        let part = parts.map_err(surface::Failure::Refused)?.into_iter().next().unwrap_or_default();
        let _turn = rest.turn(Route::Edit, channel).await;
        let send = || rest.once(part.edit(&rest.http, channel, message));
        let mut outcome = send().await;
        if let Err(Failure::Refused { code: code::ARCHIVED, .. }) = outcome {
            thread::set_archived(rest, channel, false).await?;
            outcome = send().await;
        }
        match outcome {
            Ok(_) => Ok(()),
            Err(Failure::Refused { code: code::UNKNOWN_MESSAGE, .. }) => Err(surface::Failure::MessageGone),
            Err(Failure::Refused { code: code::OLD_MESSAGE_EDITS, .. }) => {
                // The host posts these afresh, and the stale copy would mislead.
                if matches!(delivery.kind, Kind::Progress | Kind::Card { state: CardState::Open, .. })
                    && let Err(failure) = rest.call(|| rest.http.delete_message(channel, message, None)).await
                {
                    tracing::warn!("a message that takes no more edits could not be deleted: {failure}");
                }
                Err(surface::Failure::MessageGone)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn roles_now(&self, person: &Person, address: &str) -> Result<Vec<String>, surface::Failure> {
        // Someone who spoke at the terminal, or in a direct message, had no roles there.
        let (Ok(user), Ok(channel)) = (person.id.parse(), address.parse()) else { return Ok(Vec::new()) };
        let Some(guild) = self.directory.room(&self.rest, channel).await?.guild else {
            return Ok(Vec::new());
        };
        let roles = roles_of(&self.rest, guild, user).await?.filter(|_| self.serves(Some(guild)));
        Ok(roles.iter().flatten().map(ToString::to_string).collect())
    }

    async fn label(&self, address: &str, label: &str) -> Result<(), surface::Failure> {
        Ok(tags::set(self, channel_at(address)?, label).await?)
    }

    async fn show_typing(&self, address: &str) {
        if let Ok(channel) = channel_at(address) {
            let _best_effort = self.rest.minor(self.rest.http.broadcast_typing(channel)).await;
        }
    }

    async fn archive(&self, address: &str) -> Result<(), surface::Failure> {
        Ok(thread::set_archived(&self.rest, channel_at(address)?, true).await?)
    }
}

fn setting<'a>(bot: &'a Bot, channel: ChannelId, delivery: &Delivery) -> Setting<'a> {
    let mut links = bot.links(channel, &delivery.message.text);
    match &delivery.kind {
        // What a card asks about is shown exactly as it is.
        Kind::Card { .. } => links.commands = Default::default(),
        Kind::Result { command, .. } => links.names_only_commands = command == "help",
        _ => {}
    }
    Setting { guilds: &bot.guilds, links, largest_file: render::LARGEST_FILE }
}

fn channel_at(address: &str) -> Result<ChannelId, surface::Failure> {
    ChannelId::from_str(address)
        .map_err(|_| surface::Failure::Refused(format!("\"{address}\" is not the id of a Discord channel")))
}

impl From<Failure> for surface::Failure {
    fn from(failure: Failure) -> Self {
        let why = failure.to_string();
        match failure {
            Failure::Refused { code: code::UNKNOWN_CHANNEL, .. } => Self::PlaceGone(why),
            // A bad token is no fault of the message, which waits for the next start.
            Failure::Refused { status: 401, .. } | Failure::Unavailable(_) => {
                Self::Retry { why, after: None }
            }
            Failure::Paused(pause) => Self::Retry { why, after: Some(pause) },
            Failure::Refused { .. } => Self::Refused(why),
        }
    }
}
