//! Looking at Discord, and waiting for it to show something. A wait that runs out prints the channel.

use std::time::Duration;

use crate::world::{Channel, World, items, text};
use crate::{BOT, Call, Discord, Message};

/// A thread as it was when the test looked.
#[derive(Clone, Debug, PartialEq)]
pub struct Thread {
    /// Its channel id.
    pub id: u64,
    /// The channel or forum that it is under.
    pub parent: u64,
    /// Its name.
    pub name: String,
    /// Whether it is archived.
    pub archived: bool,
    /// Minutes of silence after which Discord archives it.
    pub archive_minutes: u64,
    /// Its tags, if it is a forum post.
    pub tags: Vec<String>,
    /// Those whom the bot has added to it.
    pub added: Vec<u64>,
}

impl World {
    fn thread(&self, channel: &Channel) -> Option<Thread> {
        let parent = channel.parent?;
        let tag = |id: &u64| self.channel(parent).available_tags[*id as usize - 1].clone();
        Some(Thread {
            id: channel.id,
            parent,
            name: channel.name.clone(),
            archived: channel.archived,
            archive_minutes: channel.archive_minutes,
            tags: channel.applied_tags.iter().map(tag).collect(),
            added: channel.added.iter().copied().collect(),
        })
    }

    fn messages(&self, channel: u64) -> impl Iterator<Item = &Message> {
        self.channels.get(&channel).into_iter().flat_map(|it| it.messages.values())
    }

    fn bot_messages(&self, channel: u64) -> impl Iterator<Item = Message> {
        self.messages(channel).filter(|it| it.author == BOT && !it.is_loading()).map(|it| self.look_at(it))
    }
}

impl Discord {
    pub(crate) async fn try_wait<T>(
        &self,
        within: Duration,
        look: impl Fn(&World) -> Option<T>,
    ) -> Option<T> {
        let mut changed = self.shared.changed.subscribe();
        let found = async {
            loop {
                if let Some(found) = self.shared.read(&look) {
                    return found;
                }
                let _ = changed.changed().await;
            }
        };
        tokio::time::timeout(within, found).await.ok()
    }

    pub(crate) async fn wait<T>(
        &self,
        what: &str,
        channel: Option<u64>,
        look: impl Fn(&World) -> Option<T>,
    ) -> T {
        let patience = self.shared.read(|world| world.limits.patience);
        self.try_wait(patience, look).await.unwrap_or_else(|| {
            let shown = channel.map_or_else(|| self.show_all(), |id| self.show(id));
            panic!(
                "waited {patience:?} for {what}. Discord shows:\n{shown}\nviolations: {:#?}",
                self.violations()
            )
        })
    }

    /// Waits until a bot is on the gateway.
    pub async fn wait_until_connected(&self) {
        self.wait("the bot to connect", None, |world| world.gateway.connected().then_some(())).await;
    }

    /// Waits until no bot is on the gateway. Call it between killing one and talking to the next.
    pub async fn wait_until_disconnected(&self) {
        self.wait("the bot to disconnect", None, |world| (!world.gateway.connected()).then_some(())).await;
    }

    /// Waits for the bot's next message in a channel: each call gives the one after the last call's.
    pub async fn next_message(&self, channel: u64) -> Message {
        let next = |world: &World| world.bot_messages(channel).find(|it| it.id > world.channel(channel).seen);
        let message = self.wait("the bot's next message", Some(channel), next).await;
        self.shared.write(|world| world.channel_mut(channel).seen = message.id);
        message
    }

    /// Waits until a message of the bot's in the channel shows `needle`, and gives the first that does.
    pub async fn wait_for(&self, channel: u64, needle: &str) -> Message {
        self.wait_for_match(channel, &format!("a message that shows {needle:?}"), |it| it.contains(needle))
            .await
    }

    /// Waits until a message of the bot's in the channel passes a test; `what` names it in a failure.
    pub async fn wait_for_match(&self, channel: u64, what: &str, test: impl Fn(&Message) -> bool) -> Message {
        self.wait(what, Some(channel), |world| world.bot_messages(channel).find(&test)).await
    }

    /// Waits until this very message shows `needle`.
    pub async fn wait_for_edit(&self, message: &Message, needle: &str) -> Message {
        let what = format!("an edit that shows {needle:?}");
        self.wait_for_match(message.channel, &what, |it| it.id == message.id && it.contains(needle)).await
    }

    /// Waits for a thread whose name includes `needle`, and gives the id of the newest.
    pub async fn wait_for_thread(&self, needle: &str) -> u64 {
        let find = |world: &World| {
            world
                .channels
                .values()
                .rfind(|it| it.parent.is_some() && it.name.contains(needle))
                .map(|it| it.id)
        };
        self.wait(&format!("a thread named like {needle:?}"), None, find).await
    }

    /// Waits until the bot has made this many calls of a kind in all.
    pub async fn wait_for_calls(&self, call: Call, count: usize) {
        let reached = |world: &World| (world.calls.get(&call).copied().unwrap_or(0) >= count).then_some(());
        self.wait(&format!("{count} calls of {call:?}"), None, reached).await;
    }

    /// The message as it is now, unless it was deleted.
    pub fn message(&self, message: &Message) -> Option<Message> {
        let find = |world: &World| {
            Some(world.look_at(world.channels.get(&message.channel)?.messages.get(&message.id)?))
        };
        self.shared.read(find)
    }

    /// Everyone's messages in a channel, oldest first, private ones included.
    pub fn messages(&self, channel: u64) -> Vec<Message> {
        self.shared.read(|world| world.messages(channel).map(|it| world.look_at(it)).collect())
    }

    /// A channel as people see it.
    pub fn show(&self, channel: u64) -> String {
        self.shared.read(|world| world.render_channel(channel))
    }

    /// Every channel as people see it.
    pub fn show_all(&self) -> String {
        self.shared.read(World::render_everything)
    }

    /// Every thread, oldest first.
    pub fn threads(&self) -> Vec<Thread> {
        self.shared.read(|world| world.channels.values().filter_map(|it| world.thread(it)).collect())
    }

    /// Waits until the bot's custom status says this.
    pub async fn wait_for_presence(&self, words: &str) {
        let shown = |world: &World| (world.gateway.presence == words).then_some(());
        self.wait(&format!("the status {words:?}"), None, shown).await;
    }

    /// The commands that a client lists in a channel, as `/name required optional?`.
    pub fn commands(&self, channel: u64) -> Vec<String> {
        let usage = |command: &serde_json::Value| {
            let options = items(&command["options"]).iter().map(|option| {
                format!(" {}{}", text(&option["name"]), if option["required"] == true { "" } else { "?" })
            });
            format!("/{}{}", text(&command["name"]), options.collect::<String>())
        };
        self.shared.read(|world| {
            world.offered(channel).into_iter().filter(|it| it["type"] == 1).map(usage).collect()
        })
    }

    /// Who is in a thread, if it is private.
    pub fn members(&self, thread: u64) -> Option<Vec<u64>> {
        self.shared.read(|world| Some(world.channel(thread).members.clone()?.into_iter().collect()))
    }

    /// How many calls of a kind have arrived, failed ones included.
    pub fn calls(&self, call: Call) -> usize {
        self.shared.read(|world| world.calls.get(&call).copied().unwrap_or(0))
    }

    /// How many sessions have begun.
    pub fn identifies(&self) -> usize {
        self.shared.read(|world| world.gateway.identifies)
    }

    /// How many times a session was resumed.
    pub fn resumes(&self) -> usize {
        self.shared.read(|world| world.gateway.resumes)
    }

    /// How many 429s the bot earned by going too fast. A restarted bot may earn some blamelessly.
    pub fn provoked_rate_limits(&self) -> usize {
        self.shared.read(|world| world.meter.provoked)
    }

    /// What the bot has done that a correct one never would.
    pub fn violations(&self) -> Vec<String> {
        self.shared.read(|world| {
            let within = world.limits.answer_within;
            let missed = world.exchanges.values().filter(|it| it.answer.is_none() && !it.excused);
            let missed = missed.filter(|it| it.started.elapsed() > within);
            let missed =
                missed.map(|it| format!("no answer within {within:?} to an interaction of type {}", it.kind));
            world.violations.iter().cloned().chain(missed).collect()
        })
    }

    /// Panics if there are any [`Self::violations`].
    #[track_caller]
    pub fn assert_no_violations(&self) {
        let violations = self.violations();
        assert!(violations.is_empty(), "the bot broke Discord's rules: {violations:#?}");
    }
}
