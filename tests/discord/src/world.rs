//! Everything that Discord knows: guilds, people, channels and what was said in them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::faults::Faults;
use crate::gateway::Gateway;
use crate::interaction::Exchange;
use crate::limits::{Limits, Meter};
use crate::{BOT, BOT_ROLE, Call, GENERAL, GUILD, Message};

const DISCORD_EPOCH_MS: u64 = 1_420_070_400_000;

/// A permission that the bot holds in every channel until a test revokes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Permission {
    AddReactions = 6,
    ViewChannel = 10,
    SendMessages = 11,
    EmbedLinks = 14,
    AttachFiles = 15,
    ReadMessageHistory = 16,
    CreatePublicThreads = 35,
    CreatePrivateThreads = 36,
    SendMessagesInThreads = 38,
    PinMessages = 51,
}

pub(crate) const GRANTED: u64 = 377_957_239_872 | 1 << 51;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Text = 0,
    Dm = 1,
    Thread = 11,
    Forum = 15,
}

#[derive(Clone, Default)]
pub(crate) struct Channel {
    pub id: u64,
    pub kind: Kind,
    pub name: String,
    pub guild: Option<u64>,
    pub parent: Option<u64>,
    pub recipient: Option<u64>,
    pub archived: bool,
    pub locked: bool,
    pub archive_minutes: u64,
    pub requires_tag: bool,
    /// A forum's tags. Their ids count from 1.
    pub available_tags: Vec<String>,
    pub applied_tags: Vec<u64>,
    /// Those whom the bot has added to it.
    pub added: BTreeSet<u64>,
    /// Who is in it, if it is a private thread.
    pub members: Option<BTreeSet<u64>>,
    pub revoked: u64,
    pub messages: BTreeMap<u64, Message>,
    /// The last message that `next_message` gave out.
    pub seen: u64,
}

pub(crate) struct User {
    pub name: String,
    pub bot: bool,
    pub roles: Vec<u64>,
}

#[derive(Default)]
pub(crate) struct World {
    pub limits: Limits,
    pub meter: Meter,
    pub faults: Faults,
    pub gateway: Gateway,
    pub guilds: Vec<u64>,
    /// The ids at which the bot joined the guilds that it has not always been in.
    pub joined: HashMap<u64, u64>,
    pub mentionable_roles: BTreeSet<u64>,
    pub users: HashMap<u64, User>,
    /// Those who are in no guild any more.
    pub left: BTreeSet<u64>,
    pub channels: BTreeMap<u64, Channel>,
    /// Registered commands by guild; `None` is the global scope.
    pub commands: HashMap<Option<u64>, Vec<Value>>,
    /// Files that came with interactions.
    pub uploads: Vec<crate::File>,
    pub exchanges: BTreeMap<u64, Exchange>,
    pub calls: HashMap<Call, usize>,
    pub violations: Vec<String>,
    last_id: u64,
}

impl World {
    pub fn new(limits: Limits, gateway_url: String) -> Self {
        let mut world =
            Self { limits, gateway: Gateway::new(gateway_url), guilds: vec![GUILD], ..Self::default() };
        world.users.insert(BOT, User { name: "bot".into(), bot: true, roles: Vec::new() });
        let general =
            Channel { id: GENERAL, name: "general".into(), guild: Some(GUILD), ..Channel::default() };
        world.channels.insert(GENERAL, general);
        world
    }

    /// A snowflake for the present moment, greater than every earlier one.
    pub fn new_id(&mut self) -> u64 {
        let now = chrono::Utc::now().timestamp_millis() as u64;
        self.last_id = ((now - DISCORD_EPOCH_MS) << 22).max(self.last_id + 1);
        self.last_id
    }

    #[track_caller]
    pub fn channel(&self, id: u64) -> &Channel {
        self.channels.get(&id).unwrap_or_else(|| panic!("there is no channel {id}"))
    }

    #[track_caller]
    pub fn channel_mut(&mut self, id: u64) -> &mut Channel {
        self.channels.get_mut(&id).unwrap_or_else(|| panic!("there is no channel {id}"))
    }

    /// The bot's permissions; a thread takes its parent's.
    pub fn permissions(&self, channel: &Channel) -> u64 {
        let inherited = channel.parent.and_then(|id| self.channels.get(&id)).map_or(0, |it| it.revoked);
        if channel.members.as_ref().is_some_and(|members| !members.contains(&BOT)) {
            return 0;
        }
        GRANTED & !channel.revoked & !inherited
    }

    pub fn may(&self, channel: u64, permission: Permission) -> bool {
        self.permissions(self.channel(channel)) & 1 << permission as u64 != 0
    }

    /// Adds a message to its channel, which unarchives a thread, and tells the gateway.
    pub fn add_message(&mut self, message: Message) {
        let id = message.channel;
        if message.private_to.is_none() {
            if self.channel(id).archived {
                self.change_thread(id, |thread| thread.archived = false);
            }
            self.emit_message("MESSAGE_CREATE", &message);
        }
        self.channel_mut(id).messages.insert(message.id, message);
    }

    pub fn change_thread(&mut self, id: u64, change: impl FnOnce(&mut Channel)) {
        assert_eq!(self.channel(id).kind, Kind::Thread, "channel {id} is not a thread");
        change(self.channel_mut(id));
        self.emit("THREAD_UPDATE", self.channel_json(self.channel(id)));
    }

    pub fn direct_channel(&mut self, user: u64) -> u64 {
        if let Some(channel) = self.channels.values().find(|it| it.recipient == Some(user)) {
            return channel.id;
        }
        let id = self.new_id();
        let name = format!("dm-{}", self.users[&user].name);
        self.channels
            .insert(id, Channel { id, name, kind: Kind::Dm, recipient: Some(user), ..Channel::default() });
        id
    }

    pub fn user_json(&self, id: u64) -> Value {
        let user = &self.users[&id];
        json!({"id": id.to_string(), "username": user.name, "discriminator": "0", "avatar": null, "bot": user.bot})
    }

    pub fn member_json(&self, id: u64) -> Value {
        let own = (id == BOT).then_some(&BOT_ROLE);
        let roles: Vec<_> = self.users[&id].roles.iter().chain(own).map(u64::to_string).collect();
        json!({"user": self.user_json(id), "roles": roles, "deaf": false, "mute": false, "flags": 0,
               "joined_at": timestamp(0)})
    }

    pub fn channel_json(&self, channel: &Channel) -> Value {
        let mut value = json!({"id": channel.id.to_string(), "type": channel.kind as u8});
        if let Some(user) = channel.recipient {
            value["recipients"] = json!([self.user_json(user)]);
        }
        if let Some(guild) = channel.guild {
            value["guild_id"] = guild.to_string().into();
            value["name"] = channel.name.clone().into();
            value["flags"] = if channel.requires_tag { 16 } else { 0 }.into();
            let tag =
                |(id, name): (u64, &String)| json!({"id": id.to_string(), "name": name, "moderated": false});
            value["available_tags"] = (1..).zip(&channel.available_tags).map(tag).collect();
            value["applied_tags"] = channel.applied_tags.iter().map(u64::to_string).collect();
            // What a test has revoked is denied to the bot's role.
            value["permission_overwrites"] = json!([{"id": BOT_ROLE.to_string(), "type": 0, "allow": "0", "deny": channel.revoked.to_string()}]);
            // Its category, unless it is a thread.
            value["parent_id"] = "105".into();
        }
        if channel.members.is_some() {
            value["type"] = 12.into();
        }
        if let Some(last) = channel.messages.values().rfind(|it| it.private_to.is_none()) {
            value["last_message_id"] = last.id.to_string().into();
        }
        if let Some(parent) = channel.parent {
            value["parent_id"] = parent.to_string().into();
            value["owner_id"] = BOT.to_string().into();
            value["message_count"] = channel.messages.len().into();
            value["thread_metadata"] = json!({
                "archived": channel.archived, "locked": channel.locked,
                "auto_archive_duration": channel.archive_minutes, "archive_timestamp": timestamp(channel.id),
            });
        }
        value
    }

    /// `@everyone`, which has the guild's id, the bot's own role, and each that someone has.
    pub fn roles_json(&self, guild: u64) -> Value {
        let role = |id: u64| {
            json!({"id": id.to_string(), "name": format!("role-{id}"), "color": 0, "hoist": false, "position": 1,
                   "colors": {"primary_color": 0, "secondary_color": null, "tertiary_color": null},
                   "managed": false, "mentionable": self.mentionable_roles.contains(&id), "permissions": "0"})
        };
        let mut own = role(BOT_ROLE);
        (own["name"], own["managed"], own["tags"]) =
            (json!("bot"), json!(true), json!({"bot_id": BOT.to_string()}));
        own["permissions"] = GRANTED.to_string().into();
        let held: BTreeSet<u64> = self.users.values().flat_map(|it| it.roles.clone()).collect();
        let mut everyone = role(guild);
        everyone["name"] = "@everyone".into();
        held.into_iter().map(role).chain([own, everyone]).collect()
    }

    /// A guild's channels, or its active threads.
    pub fn channels_json(&self, guild: u64, threads: bool) -> Vec<Value> {
        let listed =
            |it: &&Channel| it.guild == Some(guild) && it.parent.is_some() == threads && !it.archived;
        self.channels.values().filter(listed).map(|it| self.channel_json(it)).collect()
    }

    pub fn guild_json(&self, id: u64) -> Value {
        json!({
            "id": id.to_string(), "name": format!("guild {id}"), "owner_id": "1", "verification_level": 0,
            "default_message_notifications": 0, "explicit_content_filter": 0, "roles": self.roles_json(id), "emojis": [],
            "features": [], "mfa_level": 0, "system_channel_flags": 0, "premium_tier": 0,
            "preferred_locale": "en-US", "nsfw_level": 0, "stickers": [], "premium_progress_bar_enabled": false,
            "joined_at": timestamp(self.joined.get(&id).copied().unwrap_or(0)), "large": false, "member_count": self.users.len(), "voice_states": [],
            "members": [self.member_json(BOT)], "channels": self.channels_json(id, false),
            "threads": self.channels_json(id, true), "presences": [], "stage_instances": [],
            "guild_scheduled_events": [],
        })
    }
}

/// The moment at which a snowflake was made.
pub(crate) fn timestamp(id: u64) -> String {
    chrono::DateTime::from_timestamp_millis(((id >> 22) + DISCORD_EPOCH_MS) as i64).unwrap().to_rfc3339()
}

/// A JSON array's items; none for anything else.
pub(crate) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string's text; empty for anything else.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An id written as a string or a number.
pub(crate) fn id_of(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())
}
