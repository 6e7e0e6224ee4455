//! Channels, and opening and changing threads.

use serde_json::{Value, json};

use super::messages::locked;
use super::{Incoming, Outcome, refuse};
use crate::Permission::{CreatePrivateThreads, CreatePublicThreads, SendMessages, SendMessagesInThreads};
use crate::world::{Channel, Kind, World, id_of, items, text};
use crate::{Message, checks};

pub(super) fn channel(world: &mut World, request: &Incoming) -> Outcome {
    Ok(world.channel_json(world.visible(request.id(0))?))
}

pub(super) fn active(world: &mut World, request: &Incoming) -> Outcome {
    if !world.guilds.contains(&request.id(0)) {
        return Err(refuse(403, 50001, "Missing Access"));
    }
    Ok(json!({"threads": world.channels_json(request.id(0), true), "members": []}))
}

/// Opens a thread: from a message, from nothing, or as a forum post.
pub(super) fn open(world: &mut World, request: &Incoming) -> Outcome {
    let (parent, body) = (request.id(0), &request.body);
    let Channel { kind, guild, requires_tag, .. } = *world.visible(parent)?;
    let known = "name type auto_archive_duration rate_limit_per_user invitable applied_tags message";
    checks::fields("the thread", body, known)?;
    checks::length("a thread's name", &body["name"], 1..=100)?;
    let archive_minutes = body["auto_archive_duration"].as_u64().unwrap_or(1440);
    if ![60, 1440, 4320, 10080].contains(&archive_minutes) {
        return Err(format!("{archive_minutes} is not an auto_archive_duration").into());
    }

    let mut first = None;
    let id = match (kind, request.params.len() > 1) {
        (Kind::Text, true) => {
            world.need(parent, CreatePublicThreads)?;
            let id = world.addressed(request)?.id;
            if world.channels.contains_key(&id) {
                return Err(refuse(400, 160004, "A thread has already been created for this message"));
            }
            id
        }
        (Kind::Text, false) if body["type"] == 12 => {
            world.need(parent, CreatePrivateThreads)?;
            world.new_id()
        }
        (Kind::Text, false) if body["type"] != 11 => {
            return Err("a thread with no type, which Discord would make private".to_owned().into());
        }
        (Kind::Text, false) => {
            world.need(parent, CreatePublicThreads)?;
            world.new_id()
        }
        (Kind::Forum, false) => {
            world.need(parent, SendMessages)?;
            world.need_for_body(parent, &body["message"], &request.files)?;
            if requires_tag && items(&body["applied_tags"]).is_empty() {
                return Err(refuse(400, 40067, "A tag is required to create a forum post in this channel"));
            }
            let message = world.compose(parent, &body["message"], &request.files)?;
            first.insert(Message { channel: message.id, ..message }).id
        }
        _ => return Err(refuse(400, 50024, "Cannot execute action on this channel type")),
    };
    let name = text(&body["name"]).trim().to_owned();
    let thread = Channel {
        id,
        kind: Kind::Thread,
        name,
        guild,
        parent: Some(parent),
        archive_minutes,
        applied_tags: tags(world, parent, body)?,
        members: (body["type"] == 12).then(|| [crate::BOT].into()),
        ..Channel::default()
    };
    let value = world.channel_json(&thread);
    world.channels.insert(id, thread);
    world.emit("THREAD_CREATE", value.clone());
    if let Some(message) = first {
        world.add_message(message);
    }
    Ok(value)
}

fn tags(world: &World, forum: u64, body: &Value) -> Outcome<Vec<u64>> {
    let known = 1..=world.channel(forum).available_tags.len() as u64;
    let tags = items(&body["applied_tags"]).iter().map(|tag| id_of(tag).filter(|id| known.contains(id)));
    Ok(tags.collect::<Option<_>>().ok_or("a tag that the forum does not have".to_owned())?)
}

pub(super) fn change(world: &mut World, request: &Incoming) -> Outcome {
    let (id, body) = (request.id(0), &request.body);
    let thread = world.visible(id)?;
    checks::fields("the change", body, "name archived locked auto_archive_duration applied_tags")?;
    if thread.kind != Kind::Thread || body["locked"] == true {
        return Err(refuse(403, 50013, "Missing Permissions"));
    }
    if thread.locked {
        return Err(locked());
    }
    if thread.archived && body["archived"] != false {
        return Err(refuse(400, 50083, "Thread is archived"));
    }
    if !body["name"].is_null() {
        checks::length("a thread's name", &body["name"], 1..=100)?;
    }
    let tags = tags(world, thread.parent.unwrap(), body)?;
    world.change_thread(id, |thread| {
        if !body["applied_tags"].is_null() {
            thread.applied_tags = tags;
        }
        thread.archived = body["archived"].as_bool().unwrap_or(thread.archived);
        thread.name = body["name"].as_str().unwrap_or(&thread.name).to_owned();
    });
    Ok(world.channel_json(world.channel(id)))
}

pub(super) fn add_member(world: &mut World, request: &Incoming) -> Outcome {
    let (id, user) = (request.id(0), request.id(1));
    if world.visible(id)?.archived {
        return Err(refuse(400, 50083, "Thread is archived"));
    }
    world.need(id, SendMessagesInThreads)?;
    if !world.users.contains_key(&user) || world.left.contains(&user) {
        return Err(refuse(404, 10007, "Unknown Member"));
    }
    world.channel_mut(id).added.insert(user);
    if let Some(members) = &mut world.channel_mut(id).members {
        members.insert(user);
    }
    Ok(Value::Null)
}
