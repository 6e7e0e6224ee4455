//! What a server's administrators, and the passing of time, can do.

use serde_json::json;

use crate::world::{Channel, Kind, User, id_of, items};
use crate::{Discord, GUILD, Limits, Message, Permission, Person};

impl Discord {
    /// Adds a person with these roles. Calling it again for the same id changes their roles.
    pub fn person(&self, id: u64, name: &str, roles: &[u64]) -> Person {
        self.add_user(id, User { name: name.to_owned(), bot: false, roles: roles.to_vec() })
    }

    /// Adds another bot.
    pub fn other_bot(&self, id: u64, name: &str) -> Person {
        self.add_user(id, User { name: name.to_owned(), bot: true, roles: Vec::new() })
    }

    fn add_user(&self, id: u64, user: User) -> Person {
        self.shared.write(|world| world.users.insert(id, user));
        Person { discord: self.clone(), id }
    }

    /// Invites the bot to another guild, and returns that guild's one text channel.
    pub fn add_guild(&self, guild: u64) -> u64 {
        let channel = self.add(Channel { name: "lobby".into(), guild: Some(guild), ..Channel::default() });
        self.shared.write(|world| {
            world.guilds.push(guild);
            world.joined.insert(guild, channel);
            world.emit("GUILD_CREATE", world.guild_json(guild));
        });
        channel
    }

    /// Adds a text channel to [`GUILD`].
    pub fn add_channel(&self, name: &str) -> u64 {
        self.add(Channel { name: name.into(), guild: Some(GUILD), ..Channel::default() })
    }

    /// Adds a forum to [`GUILD`], perhaps one whose posts must have a tag.
    pub fn add_forum(&self, name: &str, requires_tag: bool) -> u64 {
        let (kind, guild) = (Kind::Forum, Some(GUILD));
        self.add(Channel { name: name.into(), kind, guild, requires_tag, ..Channel::default() })
    }

    /// Gives a forum these tags.
    pub fn set_tags(&self, forum: u64, names: &[&str]) {
        self.shared.write(|world| {
            world.channel_mut(forum).available_tags = names.iter().map(|&name| name.to_owned()).collect();
            world.emit("CHANNEL_UPDATE", world.channel_json(world.channel(forum)));
        });
    }

    /// Switches on "Allow anyone to @mention this role". Without that, the bot's pings of it notify nobody.
    pub fn allow_mentions(&self, role: u64) {
        self.shared.write(|world| {
            world.mentionable_roles.insert(role);
            let roles = world.roles_json(GUILD);
            let role = items(&roles)
                .iter()
                .find(|it| id_of(&it["id"]) == Some(role))
                .expect("someone to have the role");
            world.emit("GUILD_ROLE_UPDATE", json!({"guild_id": GUILD.to_string(), "role": role}));
        });
    }

    /// Adds a thread or forum post that a person opened.
    pub fn add_thread(&self, parent: u64, name: &str) -> u64 {
        let guild = self.shared.read(|world| world.channel(parent).guild);
        let (kind, parent) = (Kind::Thread, Some(parent));
        self.add(Channel {
            name: name.into(),
            kind,
            guild,
            parent,
            archive_minutes: 1440,
            ..Channel::default()
        })
    }

    /// Adds a private thread with these members, of whom the bot may be one.
    pub fn add_private_thread(&self, parent: u64, name: &str, members: &[u64]) -> u64 {
        let thread = self.add_thread(parent, name);
        self.shared
            .write(|world| world.channel_mut(thread).members = Some(members.iter().copied().collect()));
        thread
    }

    /// Adds a thread that a person started from this message.
    pub fn add_thread_from(&self, message: &Message, name: &str) -> u64 {
        let made = self.add_thread(message.channel, name);
        self.shared.write(|world| {
            let thread = Channel { id: message.id, ..world.channels.remove(&made).unwrap() };
            world.channels.insert(message.id, thread);
        });
        message.id
    }

    /// Has someone leave every guild.
    pub fn remove(&self, person: &Person) {
        self.shared.write(|world| world.left.insert(person.id));
    }

    fn add(&self, channel: Channel) -> u64 {
        self.shared.write(|world| {
            let id = world.new_id();
            world.channels.insert(id, Channel { id, ..channel });
            id
        })
    }

    /// Archives a thread.
    pub fn archive(&self, thread: u64) {
        self.shared.write(|world| world.change_thread(thread, |it| it.archived = true));
    }

    /// Locks or unlocks a thread.
    pub fn set_locked(&self, thread: u64, locked: bool) {
        self.shared.write(|world| world.change_thread(thread, |it| it.locked = locked));
    }

    /// Deletes a thread, or a channel with its threads.
    pub fn delete_channel(&self, id: u64) {
        self.shared.write(|world| {
            let channel = world.channel(id);
            let event = if channel.parent.is_some() { "THREAD_DELETE" } else { "CHANNEL_DELETE" };
            let mut data = world.channel_json(channel);
            data["last_message_id"] = json!(null);
            world.channels.retain(|_, it| it.id != id && it.parent != Some(id));
            world.emit(event, data);
        });
    }

    /// Deletes a message.
    pub fn delete_message(&self, message: &Message) {
        self.shared.write(|world| world.remove_message(message.channel, message.id));
    }

    /// Takes a permission from the bot in a channel and its threads.
    pub fn revoke(&self, channel: u64, permission: Permission) {
        self.shared.write(|world| world.channel_mut(channel).revoked |= 1 << permission as u64);
    }

    /// Gives a revoked permission back.
    pub fn grant(&self, channel: u64, permission: Permission) {
        self.shared.write(|world| world.channel_mut(channel).revoked &= !(1 << permission as u64));
    }

    /// Makes a message over an hour old with its edits used up, so that further ones get 30046.
    pub fn wear_out(&self, message: &Message) {
        self.shared.write(|world| {
            world.channel_mut(message.channel).messages.get_mut(&message.id).expect("the message").old = true;
        });
    }

    /// Lets the tokens of all interactions so far expire.
    pub fn expire_tokens(&self) {
        self.shared.write(|world| world.exchanges.values_mut().for_each(|it| it.expired = true));
    }

    /// Changes the limits from now on.
    pub fn change_limits(&self, change: impl FnOnce(&mut Limits)) {
        self.shared.write(|world| change(&mut world.limits));
    }
}
