//! What can be tapped in a message: commands, and links to other messages.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serenity::all::{ChannelId, CommandId, GuildId};

/// The slash command through which all others are reached.
pub(crate) const MORE: &str = "more";

#[derive(Clone, Default)]
pub(crate) struct Links {
    /// For each command that the text names, the name and the id of the slash command that reaches it.
    pub commands: HashMap<String, (String, CommandId)>,
    /// Elsewhere a plain word such as `status` may be a file or a branch.
    pub names_only_commands: bool,
    /// Whether a link to a thread is short, for where its name would only repeat the text beside it.
    pub has_short_places: bool,
    /// The servers of the channels that are linked to.
    pub guilds: HashMap<ChannelId, GuildId>,
}

impl Links {
    /// If this code begins with a command's name: what to tap, and what is left to show as code.
    pub(super) fn command<'a>(&self, code: &'a str) -> Option<(String, &'a str)> {
        let (name, arguments) = code.split_once(' ').unwrap_or((code, ""));
        let is_surely_one = self.names_only_commands || name.contains('_') || code == "help";
        let (slash, id) = self.commands.get(name).filter(|_| is_surely_one)?;
        Some((format!("</{slash}:{id}>"), if slash == name { arguments } else { code }))
    }

    pub(super) fn short_place(&self, channel: &str) -> Option<String> {
        let channel: ChannelId = channel.parse().ok()?;
        let guild = self.guilds.get(&channel).filter(|_| self.has_short_places)?;
        Some(format!("[Go there](https://discord.com/channels/{guild}/{channel})"))
    }

    pub(super) fn message(&self, channel: &str, message: &str) -> Option<String> {
        let channel: ChannelId = channel.parse().ok()?;
        let message: u64 = message.parse().ok()?;
        let guild = self.guilds.get(&channel).map_or("@me".to_owned(), GuildId::to_string);
        Some(format!("https://discord.com/channels/{guild}/{channel}/{message}"))
    }
}

/// The same for a message's Markdown whether or not its commands could be tapped, which just after a start they cannot.
pub(crate) fn gist(markdown: &str) -> String {
    static TAPS: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(&format!(r"</{MORE}:\d+>|</([\w-]+):\d+>|[` ]")).ok());
    TAPS.as_ref().map_or(markdown.into(), |taps| taps.replace_all(markdown, "$1")).into_owned()
}
