//! Slash and right-click commands, derived from the host's and written only when they differ from what Discord has.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use serenity::all::{
    self as discord, CommandOptionType, CommandType, GuildId, InstallationContext, InteractionContext,
};
use threadwright_host::{Arg, ArgKind, Command};

use super::forms;
use crate::bot::Bot;
use crate::render::MORE;
use crate::rest::{Failure, persistently};

const MOST_COMMANDS: usize = 100;
const MOST_ON_MESSAGES: usize = 15;
/// With more commands than this, only the everyday ones are listed.
const MOST_BY_DEFAULT: usize = 20;
/// The commands that are slash commands of their own, whatever the config says.
pub const EVERYDAY: [&str; 14] = [
    "help",
    "status",
    "usage",
    "repo_add",
    "repo_list",
    "repo_task",
    "repo_ask",
    "repo_run",
    "repo_report",
    "repo_push",
    "job_list",
    "job_show",
    "job_cancel",
    "card_list",
];
/// The option for a file, on commands that take material.
pub(super) const FILE: &str = "attachment";
/// Changes come in bursts, and Discord rations writes.
const GATHER_CHANGES: Duration = Duration::from_millis(500);

/// Keeps one scope up to date: a server, or with `None` direct messages.
pub(super) async fn keep_up(bot: Arc<Bot>, scope: Option<GuildId>) {
    loop {
        let changed = bot.host.commands_changed();
        register(&bot, scope).await;
        changed.await;
        tokio::time::sleep(GATHER_CHANGES).await;
    }
}

fn at_most(most: usize, what: &str, mut commands: Vec<Value>) -> Vec<Value> {
    if commands.len() > most {
        let left_out: Vec<Value> = commands.drain(most..).map(|it| it["name"].clone()).collect();
        tracing::warn!("Discord takes {most} {what}, so these are left out: {}", json!(left_out));
    }
    commands
}

/// The commands that get a slash command of their own.
fn listed(bot: &Bot) -> Vec<&Command> {
    let all: Vec<&Command> = bot.host.commands().collect();
    let is_configured = |name: &str| {
        bot.slash_commands.iter().any(|wanted| match wanted.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => wanted == name,
        })
    };
    let all_fit = all.len() <= MOST_BY_DEFAULT;
    let is_listed = |name: &str| name != MORE && (all_fit || EVERYDAY.contains(&name) || is_configured(name));
    let mut listed: Vec<&Command> = all.into_iter().filter(|command| is_listed(command.name())).collect();
    listed.sort_by_key(|command| !EVERYDAY.contains(&command.name()));
    listed
}

async fn register(bot: &Bot, scope: Option<GuildId>) {
    let mut on_messages = Vec::new();
    for label in bot.host.commands().filter_map(Command::message_label) {
        let definition = json!({ "type": CommandType::Message, "name": label.trim() });
        if !on_messages.contains(&definition) {
            on_messages.push(definition);
        }
    }
    let mut wanted =
        at_most(MOST_COMMANDS - 1, "commands", listed(bot).into_iter().map(definition).collect());
    if wanted.len() < bot.host.commands().count() {
        wanted.push(super::more::definition());
    }
    wanted.extend(at_most(MOST_ON_MESSAGES, "commands on messages", on_messages));
    for definition in wanted.iter_mut().filter(|_| scope.is_none()) {
        // Otherwise every server would list these, and the configured ones would list each command twice.
        definition["contexts"] = json!([InteractionContext::BotDm]);
        definition["integration_types"] = json!([InstallationContext::Guild]);
    }
    let place = scope.map_or("direct messages".to_owned(), |guild| format!("the server {guild}"));
    match persistently(|| update(bot, scope, &wanted)).await {
        Ok(registered) => {
            let slash = registered.into_iter().filter(|command| command.kind == CommandType::ChatInput);
            bot.registered.insert(scope, slash.map(|command| (command.name, command.id)).collect());
            tracing::info!("slash commands are up to date for {place}");
        }
        Err(failure) => {
            bot.registered.entry(scope).or_default();
            tracing::error!(
                "cannot register the commands for {place} ({failure}). Invite the bot again with the \
                 applications.commands scope, and restart"
            );
        }
    }
}

async fn update(
    bot: &Bot,
    scope: Option<GuildId>,
    wanted: &[Value],
) -> Result<Vec<discord::Command>, Failure> {
    let rest = &bot.rest;
    let http = &bot.rest.http;
    let registered = match scope {
        Some(guild) => rest.once(http.get_guild_commands(guild)).await?,
        None => rest.once(http.get_global_commands()).await?,
    };
    let present: Vec<Value> = registered.iter().map(|command| json!(command)).collect();
    if present.len() == wanted.len() && wanted.iter().all(|it| present.iter().any(|has| covers(has, it))) {
        return Ok(registered);
    }
    match scope {
        Some(guild) => rest.once(http.create_guild_commands(guild, &wanted)).await,
        None => rest.once(http.create_global_commands(&wanted)).await,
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

fn definition(command: &Command) -> Value {
    let mut options: Vec<Value> = command.args().iter().map(option).collect();
    options.sort_by_key(|option| option["required"] == false);
    if forms::takes_files(command) {
        let about = "A screenshot or another file to go with it";
        options.push(json!({ "type": CommandOptionType::Attachment, "name": FILE, "description": about }));
    }
    json!({ "name": command.name(), "description": command.description().trim(), "options": options })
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
        "required": arg.is_required() && !forms::asks_for(arg),
        "autocomplete": arg.has_suggestions() && arg.kind() != ArgKind::Flag,
    })
}
