//! Routes about the application itself: its gateway, its commands and the members it can see.

use serde_json::{Value, json};

use super::{Incoming, Outcome, refuse};
use crate::world::{GRANTED, World, id_of, items};
use crate::{BOT, checks};

pub(super) fn gateway(world: &mut World, _: &Incoming) -> Outcome {
    Ok(json!({"url": world.gateway.url, "shards": world.limits.shards, "session_start_limit": {
        "total": 1000, "remaining": world.limits.session_starts, "max_concurrency": 1,
        "reset_after": world.limits.session_starts_reset.as_millis() as u64,
    }}))
}

fn scope(world: &World, request: &Incoming) -> Outcome<Option<u64>> {
    if request.id(0) != BOT {
        return Err(refuse(404, 10002, "Unknown Application").blamed("another application's id"));
    }
    match (request.params.len() > 1).then(|| request.id(1)) {
        Some(guild) if !world.guilds.contains(&guild) => Err(refuse(403, 50001, "Missing Access")),
        scope => Ok(scope),
    }
}

pub(super) fn commands(world: &mut World, request: &Incoming) -> Outcome {
    Ok(world.commands.get(&scope(world, request)?).cloned().unwrap_or_default().into())
}

pub(super) fn overwrite_commands(world: &mut World, request: &Incoming) -> Outcome {
    let scope = scope(world, request)?;
    checks::commands(&request.body)?;
    let mut stored = items(&request.body).to_vec();
    for command in &mut stored {
        drop_defaults(command);
        let id = world.new_id().to_string();
        let added = json!({"id": id, "version": id, "application_id": BOT.to_string(), "type": 1, "description": "",
                           "default_member_permissions": null, "nsfw": false, "integration_types": [0]});
        let command = command.as_object_mut().ok_or("a command is not an object".to_owned())?;
        for (key, value) in added.as_object().unwrap() {
            command.entry(key).or_insert(value.clone());
        }
        if let Some(guild) = scope {
            command.insert("guild_id".into(), guild.to_string().into());
            command.remove("contexts");
        }
    }
    world.commands.insert(scope, stored.clone());
    Ok(stored.into())
}

/// Discord does not echo what it was sent, so a bot that compares naively would write at every start.
fn drop_defaults(value: &mut Value) {
    match value {
        Value::Array(list) => list.iter_mut().for_each(drop_defaults),
        Value::Object(map) => {
            map.retain(|_, it| !(it.is_null() || *it == false || *it == json!([]) || *it == json!({})));
            map.values_mut().for_each(drop_defaults);
        }
        _ => {}
    }
}

pub(super) fn member(world: &mut World, request: &Incoming) -> Outcome {
    if !world.guilds.contains(&request.id(0)) {
        return Err(refuse(404, 10004, "Unknown Guild"));
    }
    if !world.users.contains_key(&request.id(1)) || world.left.contains(&request.id(1)) {
        return Err(refuse(404, 10007, "Unknown Member"));
    }
    Ok(world.member_json(request.id(1)))
}

fn joined(world: &World, request: &Incoming) -> Outcome<u64> {
    Some(request.id(0)).filter(|id| world.guilds.contains(id)).ok_or(refuse(404, 10004, "Unknown Guild"))
}

pub(super) fn guilds(world: &mut World, _: &Incoming) -> Outcome {
    let brief = |id: &u64| {
        json!({"id": id.to_string(), "name": format!("guild {id}"), "icon": null, "owner": false,
               "permissions": GRANTED.to_string(), "features": []})
    };
    Ok(world.guilds.iter().map(brief).collect())
}

pub(super) fn guild(world: &mut World, request: &Incoming) -> Outcome {
    Ok(world.guild_json(joined(world, request)?))
}

/// Hidden channels are listed too.
pub(super) fn channels(world: &mut World, request: &Incoming) -> Outcome {
    Ok(world.channels_json(joined(world, request)?, false).into())
}

pub(super) fn direct_channel(world: &mut World, request: &Incoming) -> Outcome {
    let user = id_of(&request.body["recipient_id"]).filter(|id| world.users.contains_key(id));
    let id = world.direct_channel(user.ok_or(refuse(400, 50033, "Invalid Recipient(s)"))?);
    Ok(world.channel_json(world.channel(id)))
}
