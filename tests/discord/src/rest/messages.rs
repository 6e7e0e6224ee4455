//! Posting, editing and reading channel messages.

use serde_json::Value;

use super::{Incoming, Outcome, Refusal, refuse};
use crate::Permission::{self, *};
use crate::message::{COMPONENTS_V2, EPHEMERAL, LOADING, pings};
use crate::world::{Channel, Kind, World, id_of, items, text};
use crate::{BOT, File, Message, checks};

impl World {
    pub(super) fn visible(&self, id: u64) -> Outcome<&Channel> {
        let channel = self.channels.get(&id).ok_or(refuse(404, 10003, "Unknown Channel"))?;
        if self.may(id, ViewChannel) { Ok(channel) } else { Err(refuse(403, 50001, "Missing Access")) }
    }

    pub(super) fn need(&self, channel: u64, permission: Permission) -> Outcome<()> {
        if self.may(channel, permission) { Ok(()) } else { Err(refuse(403, 50013, "Missing Permissions")) }
    }

    pub(super) fn need_for_body(&self, channel: u64, body: &Value, files: &[File]) -> Outcome<()> {
        if !items(&body["embeds"]).is_empty() {
            self.need(channel, EmbedLinks)?;
        }
        if files.is_empty() { Ok(()) } else { self.need(channel, AttachFiles) }
    }

    /// The message that a channel route names. Ephemeral ones cannot be reached that way.
    pub(super) fn addressed(&self, request: &Incoming) -> Outcome<&Message> {
        let message = self.visible(request.id(0))?.messages.get(&request.id(1));
        message.filter(|it| it.private_to.is_none()).ok_or(unknown_message())
    }

    /// A new message of the bot's, not yet in its channel.
    pub(super) fn compose(&mut self, channel: u64, body: &Value, files: &[File]) -> Outcome<Message> {
        let blank = Message { id: self.new_id(), channel, author: BOT, ..Message::default() };
        self.written(blank, body, files)
    }

    /// Applies a body to a message: fields left out stay, and `attachments` lists every file to keep.
    fn written(&mut self, mut message: Message, body: &Value, files: &[File]) -> Outcome<Message> {
        checks::message(body, files)?;
        let allowed = &body["allowed_mentions"];
        if allowed.is_null() {
            self.violations.push(format!("a send or edit without allowed_mentions: {body}"));
        }
        if let Some(content) = body.get("content") {
            message.content = text(content).trim().to_owned();
        }
        if let Some(embeds) = body.get("embeds") {
            message.embeds = items(embeds).to_vec();
        }
        if let Some(rows) = body.get("components") {
            message.rows = items(rows).to_vec();
        }
        if let Some(kept) = body.get("attachments") {
            message.files.retain(|file| items(kept).iter().any(|it| id_of(&it["id"]) == Some(file.id)));
        }
        for file in files {
            message.files.push(File { id: self.new_id(), ..file.clone() });
        }
        // Whether a message is private never changes, and one that is made of components stays so.
        let lasting = message.flags & (EPHEMERAL | COMPONENTS_V2);
        message.flags = (body["flags"].as_u64().unwrap_or(message.flags) | lasting) & !LOADING;
        if message.flags & COMPONENTS_V2 == 0 {
            checks::rows(&message.rows)?;
        } else if message.content.is_empty() && message.embeds.is_empty() {
            checks::layout(&message.rows)?;
        } else {
            return Err("a message that is made of components has content or embeds".to_owned().into());
        }
        let is_silent_role = |ping: &String| {
            let role = ping.strip_prefix("<@&").and_then(|it| it.strip_suffix('>')?.parse().ok());
            role.is_some_and(|role| !self.mentionable_roles.contains(&role))
        };
        let said = format!("{} {}", message.content, Value::from(message.rows.clone()));
        message.pings.extend(pings(&said, allowed).into_iter().filter(|ping| !is_silent_role(ping)));
        let parts = message.content.len() + message.embeds.len() + message.rows.len() + message.files.len();
        if parts == 0 {
            return Err(refuse(400, 50006, "Cannot send an empty message").blamed("an empty message"));
        }
        if message.files.len() > 10 {
            return Err(refuse(400, 30015, "Too many attachments").blamed("more than 10 files"));
        }
        Ok(message)
    }

    pub(super) fn rewrite(&mut self, message: Message, body: &Value, files: &[File]) -> Outcome {
        if message.private_to.is_none() {
            self.unfrozen(message.channel)?;
        }
        let edits = message.edits + usize::from(!message.is_loading());
        let message = Message { edits, ..self.written(message, body, files)? };
        if message.private_to.is_none() {
            self.emit_message("MESSAGE_UPDATE", &message);
        }
        let value = self.message_json(&message, true);
        self.channel_mut(message.channel).messages.insert(message.id, message);
        Ok(value)
    }

    fn unfrozen(&self, channel: u64) -> Outcome<()> {
        match self.channel(channel) {
            Channel { archived: true, .. } => Err(refuse(400, 50083, "Thread is archived")),
            Channel { locked: true, .. } => Err(locked()),
            _ => Ok(()),
        }
    }

    pub(crate) fn remove_message(&mut self, channel: u64, id: u64) {
        let removed = self.channel_mut(channel).messages.remove(&id);
        if removed.is_some_and(|it| it.private_to.is_none()) {
            let mut data = serde_json::json!({"id": id.to_string(), "channel_id": channel.to_string()});
            if let Some(guild) = self.channel(channel).guild {
                data["guild_id"] = guild.to_string().into();
            }
            self.emit("MESSAGE_DELETE", data);
        }
    }

    pub(super) fn download(&self, request: &Incoming) -> Option<Vec<u8>> {
        let posted = self.channels.get(&request.id(0))?.messages.values().flat_map(|it| &it.files);
        let mut files = posted.chain(&self.uploads);
        request.query.get("hm")?;
        files.find(|it| it.id == request.id(1)).map(|it| it.bytes.clone())
    }
}

pub(super) fn locked() -> Refusal {
    refuse(403, 160005, "Thread is locked")
}

pub(super) fn unknown_message() -> Refusal {
    refuse(404, 10008, "Unknown Message")
}

pub(super) fn post(world: &mut World, request: &Incoming) -> Outcome {
    let (id, body) = (request.id(0), &request.body);
    let channel = world.visible(id)?;
    match channel.kind {
        Kind::Forum => return Err(refuse(400, 40058, "Cannot send a message in a forum channel")),
        Kind::Thread if channel.locked => return Err(locked()),
        Kind::Thread => world.need(id, SendMessagesInThreads)?,
        Kind::Text | Kind::Dm => world.need(id, SendMessages)?,
    }
    world.need_for_body(id, body, &request.files)?;
    let reference = &body["message_reference"];
    let replied = id_of(&reference["message_id"]).and_then(|it| channel.messages.get(&it));
    if !reference.is_null() && !world.may(id, ReadMessageHistory) {
        return Err(refuse(400, 160002, "Cannot reply without permission to read message history"));
    }
    if !reference.is_null() && replied.is_none() && reference["fail_if_not_exists"] != false {
        return Err(refuse(400, 50035, "Invalid Form Body"));
    }
    let replied = replied.map(|it| (it.id, it.author));

    let mut message = world.compose(id, body, &request.files)?;
    message.nonce = body.get("nonce").filter(|it| !it.is_null()).cloned();
    if body["enforce_nonce"] == true && message.nonce.is_some() {
        let life = world.limits.nonce_life.as_millis() as u64;
        let oldest = message.id.saturating_sub(life << 22);
        // A nonce belongs to its author, whatever the channel.
        let mut recent = world.channels.values().flat_map(|it| it.messages.range(oldest..));
        if let Some((_, first)) = recent.find(|it| it.1.nonce == message.nonce) {
            return Ok(world.message_json(first, true));
        }
    }
    if let Some((replied, author)) = replied {
        (message.kind, message.reply_to) = (19, Some(replied));
        let allowed = &body["allowed_mentions"];
        if allowed.is_null() || allowed["replied_user"] == true {
            message.pings.insert(format!("<@{author}>"));
        }
    }
    let value = world.message_json(&message, true);
    world.add_message(message);
    Ok(value)
}

pub(super) fn edit(world: &mut World, request: &Incoming) -> Outcome {
    let message = world.addressed(request)?.clone();
    if message.author != BOT {
        return Err(refuse(403, 50005, "Not the author").blamed("an edit of someone else's message"));
    }
    if message.old {
        return Err(refuse(429, 30046, "Maximum number of edits to messages older than 1 hour reached"));
    }
    world.need_for_body(message.channel, &request.body, &request.files)?;
    world.rewrite(message, &request.body, &request.files)
}

pub(super) fn get(world: &mut World, request: &Incoming) -> Outcome {
    let message = world.addressed(request)?;
    world.need(message.channel, ReadMessageHistory)?;
    Ok(world.message_json(message, world.limits.message_content))
}

pub(super) fn delete(world: &mut World, request: &Incoming) -> Outcome {
    if world.addressed(request)?.author != BOT {
        return Err(refuse(403, 50013, "Missing Permissions").blamed("deleting someone else's message"));
    }
    if let Channel { archived: true, locked: true, .. } = world.channel(request.id(0)) {
        return Err(locked());
    }
    world.remove_message(request.id(0), request.id(1));
    Ok(Value::Null)
}

pub(super) fn react(world: &mut World, request: &Incoming) -> Outcome {
    let Message { id, channel, .. } = *world.addressed(request)?;
    world.need(channel, AddReactions)?;
    world.unfrozen(channel)?;
    let reactions = &mut world.channel_mut(channel).messages.get_mut(&id).unwrap().reactions;
    if !reactions.contains(&request.params[2]) {
        reactions.push(request.params[2].clone());
    }
    Ok(Value::Null)
}

pub(super) fn pin(world: &mut World, request: &Incoming) -> Outcome {
    let Message { id, channel, .. } = *world.addressed(request)?;
    world.need(channel, PinMessages)?;
    world.channel_mut(channel).messages.get_mut(&id).unwrap().is_pinned = true;
    Ok(Value::Null)
}

pub(super) fn show_typing(world: &mut World, request: &Incoming) -> Outcome {
    world.visible(request.id(0)).map(|_| Value::Null)
}

/// A page of history, newest first. Nonces are not kept in it.
pub(super) fn history(world: &mut World, request: &Incoming) -> Outcome {
    let channel = world.visible(request.id(0))?;
    let number = |name: &str| request.query.get(name).and_then(|it| it.parse::<u64>().ok());
    let (limit, before, after) = (number("limit").unwrap_or(50) as usize, number("before"), number("after"));
    if !(1..=100).contains(&limit) || (before.is_some() && after.is_some()) || number("around").is_some() {
        return Err(format!("an unsupported history query: {:?}", request.query).into());
    }
    let readable = world.may(channel.id, ReadMessageHistory);
    let public = channel.messages.values().filter(|it| readable && it.private_to.is_none());
    let mut page: Vec<_> = match after {
        Some(after) => public.filter(|it| it.id > after).take(limit).collect(),
        None => public.rev().filter(|it| before.is_none_or(|before| it.id < before)).take(limit).collect(),
    };
    page.sort_by_key(|it| std::cmp::Reverse(it.id));
    Ok(page.iter().map(|it| world.message_json(it, world.limits.message_content)).collect())
}
