//! `/more`, the slash command that reaches every command that has none of its own.

use serde_json::{Value, json};
use serenity::all::{AutocompleteChoice, CommandData, CommandOptionType};
use threadwright_host::typed::{self, Given};
use threadwright_host::{Caller, Host, Refusal};

use super::interactions::arguments;
use crate::render::{MORE, one_line};

const MOST_SUGGESTIONS: usize = 25;
const LONGEST_SUGGESTION: usize = 100;

pub(super) fn definition() -> Value {
    let text = CommandOptionType::String;
    json!({ "name": MORE, "description": "Run any other command", "options": [
        { "type": text, "name": "command", "description": "Type to search", "required": true, "autocomplete": true },
        { "type": text, "name": "arguments", "description": "Such as: 3, or job=3. Without them a form asks" },
    ] })
}

/// The command that was chosen, and its arguments if any were typed.
pub(super) async fn read(
    host: &Host,
    caller: &Caller,
    used: &CommandData,
) -> Result<(String, Option<Given>), Refusal> {
    let options = arguments(used);
    let option = |name: &str| options.get(name).and_then(Value::as_str).unwrap_or_default();
    // Someone may type the whole line where the name goes.
    let line = format!("{} {}", option("command"), option("arguments"));
    let (name, rest) = typed::split(&line);
    let Some(command) = host.command(name).filter(|_| !rest.trim().is_empty()) else {
        return Ok((name.to_owned(), None));
    };
    let implied = typed::with_implied(host, caller, command, rest).await;
    let given = typed::read(command, implied.as_deref().unwrap_or(rest)).map_err(Refusal::Invalid)?;
    Ok((name.to_owned(), Some(given)))
}

/// The commands that the caller may use, by their names first and then by their descriptions.
pub(super) async fn suggest(host: &Host, caller: &Caller, typed: &str) -> Vec<AutocompleteChoice> {
    let typed = typed.trim().trim_start_matches('/').to_lowercase();
    let has_words = |text: &str| typed.split_whitespace().all(|word| text.to_lowercase().contains(word));
    let mut found: Vec<_> =
        host.commands().filter(|it| has_words(&format!("{} {}", it.name(), it.description()))).collect();
    found.sort_by_key(|command| !has_words(command.name()));
    let mut choices = Vec::new();
    for command in found {
        if choices.len() < MOST_SUGGESTIONS && host.permits(caller, command.name(), &Value::Null).await {
            let label =
                one_line(&format!("{} · {}", command.name(), command.description()), LONGEST_SUGGESTION);
            choices.push(AutocompleteChoice::new(label, command.name()));
        }
    }
    choices
}
