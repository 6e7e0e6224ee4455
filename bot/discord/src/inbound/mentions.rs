//! Discord's markup for people, roles, channels and emoji, as the words that a reader sees.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serenity::all::{GuildId, Message, Role, User, UserId};

use crate::bot::Bot;
use crate::directory::{Directory, Roles};
use crate::rest::{Failure, persistently};

/// Code comes first, as nothing in it is markup. A mention takes the space after it along, in case it is removed.
static MARKUP: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)```.+?```|`[^`]+`|<(@&|@!?|#)(\d+)>([,:]? ?)|<a?(:\w+:)\d+>").ok());

pub(super) struct Names<'a> {
    directory: &'a Directory,
    user: UserId,
    roles: Roles,
}

impl<'a> Names<'a> {
    /// Knows the names in these messages, and in what they reply to or forward.
    pub async fn for_messages(
        bot: &'a Bot,
        guild: Option<GuildId>,
        messages: &[&Message],
    ) -> Result<Self, Failure> {
        let names_a_role = |message: &Message| {
            let forwards = message.message_snapshots.iter().map(|forward| &forward.content);
            let replied = message.referenced_message.as_ref().map(|replied| &replied.content);
            !message.mention_roles.is_empty()
                || forwards.chain(replied).chain([&message.content]).any(|it| it.contains("<@&"))
        };
        let roles = match guild.filter(|_| messages.iter().copied().any(names_a_role)) {
            Some(guild) => persistently(|| bot.directory.roles(&bot.rest, guild)).await.unwrap_or_default(),
            None => Roles::default(),
        };
        Ok(Self { directory: &bot.directory, user: bot.user().await?, roles })
    }

    /// Whether a message mentions the bot or replies to it. Its own role counts, which clients list under its name.
    pub fn is_addressed(&self, message: &Message) -> bool {
        let mut written = MARKUP.iter().flat_map(|markup| markup.captures_iter(&message.content));
        message.mentions_user_id(self.user)
            || message.referenced_message.as_ref().is_some_and(|replied| replied.author.id == self.user)
            || message.mention_roles.iter().any(|role| self.roles.get(role).is_some_and(|it| self.is_own(it)))
            || written.any(|found| self.is_the_bot(&found))
    }

    /// Who wrote a message, for a quote of it.
    pub fn author(&self, message: &Message) -> String {
        let name = crate::render::one_line(message.author.display_name(), 80);
        match message.author.id == self.user {
            true => format!("{name} (this bot)"),
            false if message.author.bot || message.webhook_id.is_some() => format!("{name} (a bot)"),
            false => name,
        }
    }

    /// A person's own words, without their mentions of the bot.
    pub fn own_words(&self, message: &Message) -> String {
        self.rewrite(&message.content, &message.mentions, true).trim().to_owned()
    }

    pub fn readable(&self, text: &str, mentioned: &[User]) -> String {
        self.rewrite(text, mentioned, false)
    }

    fn is_own(&self, role: &Role) -> bool {
        role.tags.bot_id == Some(self.user)
    }

    fn is_the_bot(&self, found: &Captures) -> bool {
        match (found.get(1).map(|sigil| sigil.as_str()), found.get(2).map(|id| id.as_str())) {
            (Some("@&"), Some(id)) => {
                id.parse().ok().and_then(|id| self.roles.get(&id)).is_some_and(|it| self.is_own(it))
            }
            (Some("@" | "@!"), Some(id)) => id.parse::<u64>() == Ok(self.user.get()),
            _ => false,
        }
    }

    fn rewrite(&self, text: &str, mentioned: &[User], drop_the_bot: bool) -> String {
        let replace = |found: &Captures| {
            let (Some(sigil), Some(id)) = (found.get(1), found.get(2).map(|id| id.as_str())) else {
                return found.get(4).map_or(&found[0], |emoji| emoji.as_str()).to_owned();
            };
            if drop_the_bot && self.is_the_bot(found) {
                return String::new();
            }
            let name = match sigil.as_str() {
                "#" => id.parse().ok().and_then(|id| self.directory.known(id)).map(|room| room.name),
                "@&" => id.parse().ok().and_then(|id| self.roles.get(&id)).map(|role| role.name.clone()),
                _ => mentioned
                    .iter()
                    .find(|user| user.id.to_string() == id)
                    .map(|it| it.display_name().to_owned()),
            };
            format!("{}{}{}", &sigil.as_str()[..1], name.as_deref().unwrap_or(id), &found[3])
        };
        MARKUP.as_ref().map_or(text.into(), |markup| markup.replace_all(text, replace)).into_owned()
    }
}
