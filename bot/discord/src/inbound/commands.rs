//! Slash commands, derived from the host's and written only when they differ from what Discord has.

use std::sync::Arc;

use serde_json::{Value, json};
use serenity::all::{CommandOptionType, GuildId, InstallationContext, InteractionContext};
use threadwright_host::{Arg, ArgKind, Command};

use crate::bot::Bot;
use crate::rest::{Failure, persistently};

const MOST_COMMANDS: usize = 100;

/// Brings one scope up to date: a server, or with `None` direct messages.
pub(super) async fn register(bot: Arc<Bot>, scope: Option<GuildId>) {
    let mut wanted: Vec<Value> = bot.host.commands().map(|command| definition(command, scope)).collect();
    if wanted.len() > MOST_COMMANDS {
        let left_out: Vec<Value> = wanted.drain(MOST_COMMANDS..).map(|it| it["name"].clone()).collect();
        tracing::warn!("Discord takes {MOST_COMMANDS} commands, so these are left out: {}", json!(left_out));
    }
    let place = scope.map_or("direct messages".to_owned(), |guild| format!("the server {guild}"));
    match persistently(|| update(&bot, scope, &wanted)).await {
        Ok(()) => tracing::info!("slash commands are up to date for {place}"),
        Err(failure) => tracing::error!(
            "cannot register the commands for {place} ({failure}). Invite the bot again with the \
             applications.commands scope, and restart"
        ),
    }
}

async fn update(bot: &Bot, scope: Option<GuildId>, wanted: &[Value]) -> Result<(), Failure> {
    let (rest, http) = (&bot.rest, &bot.rest.http);
    let present = match scope {
        Some(guild) => rest.once(http.get_guild_commands(guild)).await?,
        None => rest.once(http.get_global_commands()).await?,
    };
    let present: Vec<Value> = present.iter().map(|command| json!(command)).collect();
    if present.len() == wanted.len() && wanted.iter().all(|it| present.iter().any(|has| covers(has, it))) {
        return Ok(());
    }
    match scope {
        Some(guild) => rest.once(http.create_guild_commands(guild, &wanted)).await.map(drop),
        None => rest.once(http.create_global_commands(&wanted)).await.map(drop),
    }
}

/// Whether `present` says all that `wanted` does. Discord adds fields of its own.
fn covers(present: &Value, wanted: &Value) -> bool {
    match (present, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| covers(&present[key], value)),
        (Value::Array(present), Value::Array(wanted)) => {
            present.len() == wanted.len() && present.iter().zip(wanted).all(|(a, b)| covers(a, b))
        }
        _ => present == wanted,
    }
}

fn definition(command: &Command, scope: Option<GuildId>) -> Value {
    let mut options: Vec<Value> = command.args().iter().map(option).collect();
    options.sort_by_key(|option| option["required"] == false);
    let mut definition =
        json!({ "name": command.name(), "description": command.description().trim(), "options": options });
    if scope.is_none() {
        // Otherwise every server would list these, and the configured ones would list each command twice.
        definition["contexts"] = json!([InteractionContext::BotDm]);
        definition["integration_types"] = json!([InstallationContext::Guild]);
    }
    definition
}

fn option(arg: &Arg) -> Value {
    let kind = match arg.kind() {
        ArgKind::Integer => CommandOptionType::Integer,
        ArgKind::Flag => CommandOptionType::Boolean,
        _ => CommandOptionType::String,
    };
    json!({
        "type": kind,
        "name": arg.name(),
        "description": arg.description().trim(),
        // Leaving long text out is how people ask for the form.
        "required": arg.is_required() && arg.kind() != ArgKind::LongText,
        "autocomplete": arg.has_suggestions() && arg.kind() != ArgKind::Flag,
    })
}
