//! What the two directions share.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use dashmap::DashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use serenity::all::{Attachment, ChannelId, CommandId, GuildId, InteractionId, Message, MessageId, UserId};
use threadwright_host::{Host, Span, Text};
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::directory::Directory;
use crate::exchange::Exchange;
use crate::render::{Links, MORE, Part};
use crate::rest::{Failure, Rest};
use crate::transcription::Transcriber;

const REGISTERING: Duration = Duration::from_secs(3);

pub(crate) struct Bot {
    pub host: Host,
    pub rest: Rest,
    pub guilds: Vec<NonZeroU64>,
    pub slash_commands: Vec<String>,
    /// The ids of the slash commands in a server, or with `None` in direct messages.
    pub registered: DashMap<Option<GuildId>, HashMap<String, CommandId>>,
    /// Files that came with a slash command whose form is open.
    pub attached: DashMap<InteractionId, (Instant, Vec<Attachment>)>,
    pub transcriber: Option<Transcriber>,
    pub directory: Directory,
    /// Right-clicked messages whose forms are open. Without Message Content, only the click shows their text.
    pub clicked: DashMap<MessageId, (Instant, Message)>,
    /// When someone was last told why what they write in a channel does nothing.
    pub hinted: DashMap<(ChannelId, UserId), Instant>,
    /// Interactions whose command has no result yet. Their tokens are secrets, so a restart forgets them.
    pub awaiting_result: DashMap<InteractionId, Arc<Exchange>>,
    /// Threads whose history is to be read from the start, and the signal that there are some.
    pub unread_threads: (Mutex<Vec<ChannelId>>, Notify),
    pub user: OnceCell<UserId>,
    pub ended: CancellationToken,
}

impl Bot {
    /// Whether the bot acts in this server; `None` is a direct message.
    pub fn serves(&self, guild: Option<GuildId>) -> bool {
        guild.is_none_or(|guild| self.guilds.contains(&guild.into()))
    }

    /// The bot's own user id. The outbox can need it before the gateway has told it.
    pub async fn user(&self) -> Result<UserId, Failure> {
        let ask = async || Ok(self.rest.call(|| self.rest.http.get_current_user()).await?.id);
        self.user.get_or_try_init(ask).await.copied()
    }

    /// Gives a text that names a command a moment for that to be registered, as it is not yet just after a start.
    pub async fn await_commands(&self, channel: ChannelId, text: &Text) {
        let names_one = self.commands_in(text).next().is_some();
        let registered = async {
            let Ok(room) = self.directory.room(&self.rest, channel).await else { return };
            while self.serves(room.guild) && !self.registered.contains_key(&room.guild) {
                tokio::time::sleep(REGISTERING / 30).await;
            }
        };
        if names_one && self.rest.is_hearing.load(Ordering::Relaxed) {
            let _shown_as_code = tokio::time::timeout(REGISTERING, registered).await;
        }
    }

    fn commands_in<'a>(&self, text: &'a Text) -> impl Iterator<Item = &'a str> {
        let first_words = text.spans().iter().filter_map(|span| match span {
            Span::Code(code) => code.split(' ').next(),
            _ => None,
        });
        first_words.filter(|word| self.host.command(word).is_some())
    }

    /// What can be tapped in a text that is shown in this channel.
    pub fn links(&self, channel: ChannelId, text: &Text) -> Links {
        let guild_of = |channel| self.directory.known(channel).and_then(|room| room.guild);
        let linked = text.spans().iter().filter_map(|span| match span {
            Span::Place(place) | Span::Posted { place, .. } => place.parse().ok(),
            _ => None,
        });
        let ids = self.registered.get(&guild_of(channel));
        let tap = |name: &str| {
            let ids = ids.as_ref()?;
            let (slash, id) = ids.get_key_value(name).or(ids.get_key_value(MORE))?;
            Some((name.to_owned(), (slash.clone(), *id)))
        };
        Links {
            commands: self.commands_in(text).filter_map(tap).collect(),
            names_only_commands: false,
            has_short_places: false,
            guilds: linked.filter_map(|channel| Some((channel, guild_of(channel)?))).collect(),
        }
    }

    /// A short remark of the surface's own, for this channel.
    pub fn notice(&self, channel: ChannelId, text: &Text) -> Part {
        Part::notice(text, &self.links(channel, text))
    }

    /// Runs work that is dropped when the surface ends.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work.boxed()));
    }
}
