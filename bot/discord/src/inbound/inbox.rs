//! Brings people's messages to the host in the order written, those from a gap in the gateway included.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serenity::all::{ChannelId, Message, MessageId, MessageType, RoleId};
use tokio::sync::Semaphore;

use super::mentions::Names;
use super::{feedback, reading};
use crate::bot::Bot;
use crate::directory::roles_of;
use crate::history;
use crate::rest::{Failure, code, persistently};

/// Events can overtake each other, so a message waits this long for earlier ones.
const SETTLE: Duration = Duration::from_millis(250);
/// Leaves most of the rate limit to cards and results.
const CATCH_UPS_AT_ONCE: usize = 4;

/// A person's message, with their roles.
struct InboundMessage {
    message: Message,
    roles: Vec<RoleId>,
}

/// What waits in one channel. A task works on it for as long as it is in the map.
#[derive(Default)]
struct Lane {
    letters: BTreeMap<MessageId, InboundMessage>,
    /// History after this id must be read before anything newer is heard.
    gap_after: Option<u64>,
    /// Whether all of that history is heard, and not only what addresses the bot.
    hears_all: bool,
}

pub(super) struct Inbox {
    bot: Arc<Bot>,
    lanes: Mutex<HashMap<ChannelId, Lane>>,
    catching_up: Semaphore,
}

impl Inbox {
    pub fn new(bot: Arc<Bot>) -> Arc<Self> {
        Arc::new(Self { bot, lanes: Mutex::default(), catching_up: Semaphore::new(CATCH_UPS_AT_ONCE) })
    }

    pub fn add(self: &Arc<Self>, message: Message) {
        if is_by_a_person(&message) {
            let roles = message.member.as_ref().map(|member| member.roles.clone()).unwrap_or_default();
            self.change(message.channel_id, |lane| {
                drop(lane.letters.insert(message.id, InboundMessage { message, roles }))
            });
        }
    }

    /// Has the host's recent threads read from where it last heard something.
    pub async fn catch_up(self: &Arc<Self>) -> threadwright_host::Result<()> {
        for (address, last_heard) in self.bot.host.threads_to_catch_up().await? {
            let Ok(thread) = address.parse::<ChannelId>() else { continue };
            let from = last_heard.and_then(|id| id.parse().ok()).unwrap_or(thread.get());
            self.read_after(thread, from);
        }
        Ok(())
    }

    pub fn read_after(self: &Arc<Self>, thread: ChannelId, from: u64) {
        self.change(thread, |lane| {
            lane.gap_after = Some(lane.gap_after.map_or(from, |it| it.min(from)));
            lane.hears_all = true;
        });
    }

    /// Has the messages that address the bot read.
    pub fn read_calls_after(self: &Arc<Self>, channel: ChannelId, from: u64) {
        self.change(channel, |lane| lane.gap_after = lane.gap_after.or(Some(from)));
    }

    pub fn is_empty(&self) -> bool {
        self.lanes.lock().is_empty()
    }

    fn change(self: &Arc<Self>, channel: ChannelId, change: impl FnOnce(&mut Lane)) {
        match self.lanes.lock().entry(channel) {
            Entry::Occupied(lane) => change(lane.into_mut()),
            Entry::Vacant(lane) => {
                change(lane.insert(Lane::default()));
                self.bot.spawn(self.clone().work(channel));
            }
        }
    }

    async fn work(self: Arc<Self>, channel: ChannelId) {
        loop {
            tokio::time::sleep(SETTLE).await;
            let Lane { mut letters, gap_after, hears_all } = {
                let mut lanes = self.lanes.lock();
                match lanes.remove(&channel) {
                    Some(lane) if lane.gap_after.is_some() || !lane.letters.is_empty() => {
                        lanes.insert(channel, Lane::default());
                        lane
                    }
                    _ => return,
                }
            };
            if let Some(from) = gap_after {
                let _turn = self.catching_up.acquire().await;
                match persistently(|| self.missed(channel, from, hears_all)).await {
                    Ok(missed) => {
                        letters.extend(missed.into_iter().map(|letter| (letter.message.id, letter)))
                    }
                    Err(failure) if failure.code() == Some(code::UNKNOWN_CHANNEL) => {
                        super::logged(self.bot.host.thread_deleted(&channel.to_string()).await);
                    }
                    Err(failure) if !hears_all && failure.code() == Some(code::MISSING_ACCESS) => {}
                    Err(failure) => tracing::warn!("cannot catch up on the channel {channel}: {failure}"),
                }
            }
            for InboundMessage { message, roles } in letters.values() {
                super::logged(reading::hear(&self.bot, message, roles).await);
            }
        }
    }

    async fn missed(
        &self,
        channel: ChannelId,
        from: u64,
        hears_all: bool,
    ) -> Result<Vec<InboundMessage>, Failure> {
        let rest = &self.bot.rest;
        let user = self.bot.user().await?;
        let mut messages = history::after(rest, channel, from).await?;
        // The bot's reply may be the only record of a message that was turned away.
        let replies =
            messages.iter().filter(|message| message.author.id == user && feedback::is_verdict(message));
        let turned_away: HashSet<MessageId> =
            replies.filter_map(|reply| reply.message_reference.as_ref()?.message_id).collect();
        messages.retain(|message| is_by_a_person(message) && !turned_away.contains(&message.id));
        if messages.is_empty() {
            return Ok(Vec::new());
        }

        // History names neither the server nor the writer's roles.
        let Some(guild) = self.bot.directory.room(rest, channel).await?.guild else {
            return Ok(messages
                .into_iter()
                .map(|message| InboundMessage { message, roles: Vec::new() })
                .collect());
        };
        let names = Names::for_messages(&self.bot, Some(guild), &messages.iter().collect::<Vec<_>>()).await?;
        messages.retain(|message| self.bot.serves(Some(guild)) && (hears_all || names.is_addressed(message)));
        let mut members = HashMap::new();
        let mut letters = Vec::new();
        for mut message in messages {
            let author = message.author.id;
            let roles = match members.entry(author) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(roles_of(rest, guild, author).await?),
            };
            message.guild_id = Some(guild);
            letters.extend(roles.clone().map(|roles| InboundMessage { message, roles }));
        }
        Ok(letters)
    }
}

fn is_by_a_person(message: &Message) -> bool {
    !(message.author.bot || message.author.system || message.webhook_id.is_some())
        && matches!(message.kind, MessageType::Regular | MessageType::InlineReply)
}
