//! Finds the channels in which someone may have called the bot while it was away.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use serenity::all::{ChannelId, ChannelType, Guild, MessageId};
use threadwright_host::{Host, Result, Tier};

use super::inbox::Inbox;
use super::welcome::{direct_channel, users_of};
use crate::bot::Bot;
use crate::history::id_before;

/// The moment up to which every message has been heard.
const HEARD_UNTIL: &str = "discord:heard_until";
const LONGEST_GAP: TimeDelta = TimeDelta::days(7);
/// A dead connection is noticed within two heartbeats.
const MAY_BE_DEAF_FOR: TimeDelta = TimeDelta::minutes(2);
const MOST_PEOPLE: usize = 50;

/// The id after which messages may have been missed.
#[derive(Clone, Copy)]
pub(super) struct Gap(u64);

impl Gap {
    /// There is none before the first session.
    pub async fn find(host: &Host) -> Result<Option<Self>> {
        let Some(until) = host.mark(HEARD_UNTIL).await? else {
            return host.set_mark(HEARD_UNTIL, Utc::now()).await.map(|()| None);
        };
        Ok(Some(Self(id_before(until.max(Utc::now() - LONGEST_GAP)))))
    }

    /// For a time when the bot hears, and has nothing left to read.
    pub async fn close(host: &Host) -> Result<()> {
        let until = Utc::now() - MAY_BE_DEAF_FOR;
        match host.mark(HEARD_UNTIL).await? {
            Some(known) if known > until => Ok(()),
            _ => host.set_mark(HEARD_UNTIL, until).await,
        }
    }

    pub fn read_server(self, inbox: &Arc<Inbox>, guild: &Guild) {
        let channels = guild.channels.values().chain(&guild.threads);
        for channel in channels.filter(|channel| channel.kind != ChannelType::Forum) {
            self.read(inbox, channel.id, channel.last_message_id);
        }
    }

    /// Discord lists no direct messages for a bot, so it asks for those of the people in the config.
    pub async fn read_direct_messages(self, bot: Arc<Bot>, inbox: Arc<Inbox>) {
        for user in users_of(&bot, Tier::Member).into_iter().take(MOST_PEOPLE) {
            if let Ok(channel) = direct_channel(&bot, user).await {
                self.read(&inbox, channel.id, channel.last_message_id);
            }
        }
    }

    fn read(self, inbox: &Arc<Inbox>, channel: ChannelId, last: Option<MessageId>) {
        if last.is_some_and(|last| last.get() > self.0) {
            inbox.read_calls_after(channel, self.0);
        }
    }
}
