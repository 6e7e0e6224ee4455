//! What Discord tells the bot, sorted to whoever acts on it.

mod clicked;
mod commands;
mod feedback;
mod forms;
mod gap;
mod inbox;
mod interactions;
mod mentions;
mod more;
mod parcel;
mod reading;
mod suggestions;
mod welcome;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use serenity::all::{Event, GuildId, InteractionId, Message, Ready};
use threadwright_host::Error;
use threadwright_host::surface::Surface;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio_util::sync::DropGuard;

use crate::bot::Bot;
use crate::gateway::RawEvent;
use crate::lenient;
pub use commands::EVERYDAY;
use gap::Gap;
use inbox::Inbox;

const REMEMBERED_INTERACTIONS: usize = 10_000;
const TIDY_EVERY: Duration = Duration::from_mins(5);
const NEEDED_EVENTS: [&str; 7] = [
    "READY",
    "GUILD_CREATE",
    "MESSAGE_DELETE_BULK",
    "INTERACTION_CREATE",
    "MESSAGE_CREATE",
    "MESSAGE_DELETE",
    "THREAD_DELETE",
];

struct Router {
    bot: Arc<Bot>,
    inbox: Arc<Inbox>,
    /// The scopes whose commands are being kept up to date; `None` is direct messages.
    registered: HashMap<Option<GuildId>, DropGuard>,
    seen: BTreeSet<InteractionId>,
    /// What was missed before this session, and when that began.
    gap: Option<Gap>,
    session_began: Instant,
}

/// Acts on events until there are no more. Nothing here waits for Discord, as an interaction may be next.
pub(crate) async fn run(bot: Arc<Bot>, mut events: UnboundedReceiver<RawEvent>) {
    let inbox = Inbox::new(bot.clone());
    let mut router = Router {
        bot: bot.clone(),
        inbox,
        registered: HashMap::new(),
        seen: BTreeSet::new(),
        gap: None,
        session_began: Instant::now(),
    };
    let mut tidy = tokio::time::interval(TIDY_EVERY);
    loop {
        tokio::select! {
            event = events.recv() => match event {
                Some(event) => router.route(event).await,
                None => return,
            },
            () = bot.unread_threads.1.notified() => {
                bot.unread_threads.0.lock().drain(..).for_each(|thread| router.inbox.read_after(thread, thread.get()));
            }
            _ = tidy.tick() => {
                bot.awaiting_result.retain(|_, exchange| exchange.is_alive());
                bot.clicked.retain(|_, (at, _)| at.elapsed() < clicked::KEPT_FOR);
                bot.attached.retain(|_, (at, _)| at.elapsed() < clicked::KEPT_FOR);
                bot.hinted.retain(|_, at| at.elapsed() < reading::HINT_LASTS);
                bot.rest.forget_spent_buckets().await;
                let has_caught_up = router.session_began.elapsed() > TIDY_EVERY && router.inbox.is_empty();
                if has_caught_up && bot.is_connected() && events.is_empty() {
                    logged(Gap::close(&bot.host).await);
                }
            }
        }
    }
}

impl Router {
    async fn route(&mut self, RawEvent { name, data }: RawEvent) {
        let bot = self.bot.clone();
        let host = self.bot.host.clone();
        let inner_data = data["data"].clone();
        let event = match lenient::parse(json!({ "t": name, "d": data })) {
            // serenity gives the first for any event that it fails to parse.
            Ok(Event::Unknown(_)) | Err(_) => {
                if NEEDED_EVENTS.contains(&name.as_str()) {
                    tracing::error!("a {name} event could not be read and was skipped: update Threadwright");
                }
                return;
            }
            Ok(event) => event,
        };
        bot.directory.note(&event);
        match event {
            Event::Ready(event) => self.begin_session(&event.ready).await,
            Event::GuildCreate(event) => {
                self.register(Some(event.guild.id));
                if let Some(gap) = self.gap.filter(|_| bot.serves(Some(event.guild.id))) {
                    gap.read_server(&self.inbox, &event.guild);
                }
                self.bot.spawn(welcome::arrive(bot, event.guild));
            }
            Event::GuildDelete(event) => drop(self.registered.remove(&Some(event.guild.id))),
            Event::InteractionCreate(event) if self.seen.insert(event.interaction.id()) => {
                if self.seen.len() > REMEMBERED_INTERACTIONS {
                    self.seen.pop_first();
                }
                self.bot.spawn(interactions::handle(bot, event.interaction, inner_data));
            }
            Event::MessageCreate(event)
                if bot.serves(event.message.guild_id) || self.is_called(&event.message) =>
            {
                self.inbox.add(event.message)
            }
            Event::MessageDelete(event) if bot.serves(event.guild_id) => {
                bot.spawn(async move { logged(host.message_deleted(&event.message_id.to_string()).await) });
            }
            Event::MessageDeleteBulk(event) if bot.serves(event.guild_id) => bot.spawn(async move {
                for id in event.ids {
                    logged(host.message_deleted(&id.to_string()).await);
                }
            }),
            Event::ThreadDelete(event) if bot.serves(Some(event.thread.guild_id)) => {
                bot.spawn(async move { logged(host.thread_deleted(&event.thread.id.to_string()).await) });
            }
            _ => {}
        }
    }

    fn is_called(&self, message: &Message) -> bool {
        self.bot.user.get().is_some_and(|user| message.mentions_user_id(*user))
    }

    /// Runs after every identify, which replays nothing.
    async fn begin_session(&mut self, ready: &Ready) {
        let _known_already = self.bot.user.set(ready.user.id);
        tracing::info!("connected to Discord as {}", ready.user.name);
        let invite = crate::application::invite_link(ready.application.id.get());
        if self.bot.guilds.is_empty() {
            tracing::warn!("`guilds` under [discord] is empty, so the bot serves direct messages only");
        }
        for guild in self.bot.guilds.clone().into_iter().map(GuildId::from) {
            if ready.guilds.iter().any(|joined| joined.id == guild) {
                self.register(Some(guild));
            } else {
                tracing::warn!("the bot is not in the server {guild}. Invite it: {invite}");
            }
        }
        self.register(None);
        logged(self.inbox.catch_up().await);
        self.session_began = Instant::now();
        logged(Gap::find(&self.bot.host).await.map(|gap| self.gap = gap));
        if let Some(gap) = self.gap {
            self.bot.spawn(gap.read_direct_messages(self.bot.clone(), self.inbox.clone()));
        }
    }

    fn register(&mut self, scope: Option<GuildId>) {
        if self.bot.serves(scope) && !self.registered.contains_key(&scope) {
            let left = self.bot.ended.child_token();
            tokio::spawn(left.clone().run_until_cancelled_owned(commands::keep_up(self.bot.clone(), scope)));
            self.registered.insert(scope, left.drop_guard());
        }
    }
}

fn logged(outcome: threadwright_host::Result<()>) {
    match outcome {
        Ok(()) | Err(Error::NotRunning) => {}
        Err(error) => tracing::error!(%error, "an event from Discord was not acted on"),
    }
}
