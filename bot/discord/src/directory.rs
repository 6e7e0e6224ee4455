//! What the bot knows of channels and roles. A message names neither its thread's parent nor what it mentions.

use std::collections::HashMap;
use std::sync::Arc;

use dashmap::DashMap;
use serenity::all::{
    Channel, ChannelId, ChannelType, Event, ForumTag, GuildChannel, GuildId, PartialChannel, Role, RoleId,
    User, UserId,
};
use threadwright_host::{Caller, Host, Mention, Person, Result};

use crate::rest::{Failure, Rest, code};

/// A channel or thread. The default is a direct message.
#[derive(Clone, Default)]
pub(crate) struct Room {
    pub guild: Option<GuildId>,
    pub name: String,
    /// The channel that it is a thread of.
    pub parent: Option<ChannelId>,
    pub is_private_thread: bool,
    /// The tags that its posts can have, if it is a forum.
    pub tags: Vec<ForumTag>,
}

impl Room {
    fn new(guild: GuildId, name: &str, kind: ChannelType, parent: Option<ChannelId>) -> Self {
        let is_private_thread = kind == ChannelType::PrivateThread;
        // The parent of anything else is its category.
        let is_thread =
            is_private_thread || matches!(kind, ChannelType::PublicThread | ChannelType::NewsThread);
        Self {
            guild: Some(guild),
            name: name.to_owned(),
            parent: parent.filter(|_| is_thread),
            is_private_thread,
            tags: Vec::new(),
        }
    }

    fn of(guild: GuildId, channel: &GuildChannel) -> Self {
        Self {
            tags: channel.available_tags.clone(),
            ..Self::new(guild, &channel.name, channel.kind, channel.parent_id)
        }
    }

    /// The caller for someone who speaks here.
    pub async fn caller(&self, host: &Host, at: ChannelId, user: &User, roles: &[RoleId]) -> Result<Caller> {
        let roles = roles.iter().map(RoleId::to_string).collect();
        let person = Person::new(user.id.to_string(), user.display_name(), roles);
        let mut caller = host.caller(person, &at.to_string()).await?;
        caller.venue.channel = self.parent.map(|parent| parent.to_string());
        caller.venue.is_private = self.is_private_thread || self.guild.is_none();
        Ok(caller)
    }
}

pub(crate) const ALLOW_MENTIONS: &str = "switch on \"Allow anyone to @mention this role\" in its settings";

pub(crate) type Roles = Arc<HashMap<RoleId, Role>>;

/// Filled from events, and by asking for what they have not told.
#[derive(Default)]
pub(crate) struct Directory {
    rooms: DashMap<ChannelId, Room>,
    roles: DashMap<GuildId, Roles>,
}

impl Directory {
    fn learn(&self, channel: &GuildChannel) -> Room {
        let room = Room::of(channel.guild_id, channel);
        self.rooms.insert(channel.id, room.clone());
        room
    }

    /// An interaction can come from a private thread that the bot is not in, and so may not ask about.
    pub fn learn_partial(&self, guild: GuildId, channel: &PartialChannel) {
        let name = channel.name.as_deref().unwrap_or_default();
        self.rooms.insert(channel.id, Room::new(guild, name, channel.kind, channel.parent_id));
    }

    pub fn note(&self, event: &Event) {
        match event {
            Event::GuildCreate(event) => {
                self.roles.remove(&event.guild.id);
                for channel in event.guild.channels.values().chain(&event.guild.threads) {
                    // Channels that come with their server do not name it.
                    self.rooms.insert(channel.id, Room::of(event.guild.id, channel));
                }
            }
            Event::ChannelCreate(event) => drop(self.learn(&event.channel)),
            Event::ChannelUpdate(event) => drop(self.learn(&event.channel)),
            Event::ThreadCreate(event) => drop(self.learn(&event.thread)),
            Event::ThreadUpdate(event) => drop(self.learn(&event.thread)),
            Event::ChannelDelete(event) => drop(self.rooms.remove(&event.channel.id)),
            Event::ThreadDelete(event) => drop(self.rooms.remove(&event.thread.id)),
            Event::GuildRoleCreate(event) => drop(self.roles.remove(&event.role.guild_id)),
            Event::GuildRoleUpdate(event) => drop(self.roles.remove(&event.role.guild_id)),
            _ => {}
        }
    }

    pub fn known(&self, channel: ChannelId) -> Option<Room> {
        self.rooms.get(&channel).map(|room| room.clone())
    }

    pub async fn room(&self, rest: &Rest, channel: ChannelId) -> Result<Room, Failure> {
        if let Some(room) = self.known(channel) {
            return Ok(room);
        }
        Ok(match rest.call(|| rest.http.get_channel(channel)).await? {
            Channel::Guild(channel) => self.learn(&channel),
            _ => self.rooms.entry(channel).or_default().clone(),
        })
    }

    pub async fn roles(&self, rest: &Rest, guild: GuildId) -> Result<Roles, Failure> {
        if let Some(roles) = self.roles.get(&guild).map(|roles| roles.clone()) {
            return Ok(roles);
        }
        let roles = rest.call(|| rest.http.get_guild_roles(guild)).await?;
        let roles: Roles = Arc::new(roles.into_iter().map(|role| (role.id, role)).collect());
        self.roles.insert(guild, roles.clone());
        Ok(roles)
    }
}

/// Someone's roles at this moment, or `None` if they have left.
pub(crate) async fn roles_of(
    rest: &Rest,
    guild: GuildId,
    user: UserId,
) -> Result<Option<Vec<RoleId>>, Failure> {
    match rest.call(|| rest.http.get_member(guild, user)).await {
        Err(failure) if failure.code() == Some(code::UNKNOWN_MEMBER) => Ok(None),
        member => Ok(Some(member?.roles)),
    }
}

/// Those of these roles that a ping does not notify, as is so by default.
pub(crate) fn unpingable<'a>(
    roles: &'a HashMap<RoleId, Role>,
    guild: GuildId,
    bot: UserId,
    pings: &[Mention],
) -> Vec<&'a Role> {
    let mut own = roles.values().filter(|role| role.tags.bot_id == Some(bot) || role.id.get() == guild.get());
    if own.any(|role| role.permissions.mention_everyone() || role.permissions.administrator()) {
        return Vec::new();
    }
    let pinged = pings.iter().filter_map(|ping| match ping {
        Mention::Role(id) => roles.get(&id.parse().ok()?),
        Mention::User(_) => None,
    });
    pinged.filter(|role| !role.mentionable && role.id.get() != guild.get()).collect()
}
