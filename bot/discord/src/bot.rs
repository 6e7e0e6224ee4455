//! What the two directions share.

use std::num::NonZeroU64;
use std::sync::Arc;

use dashmap::DashMap;
use parking_lot::Mutex;
use serenity::all::{ChannelId, GuildId, InteractionId, UserId};
use threadwright_host::Host;
use tokio::sync::{Notify, OnceCell};
use tokio_util::sync::CancellationToken;

use crate::exchange::Exchange;
use crate::rest::{Failure, Rest};

pub(crate) struct Bot {
    pub host: Host,
    pub rest: Rest,
    pub guilds: Vec<NonZeroU64>,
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

    /// Runs work that is dropped when the surface ends.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(work));
    }
}
