//! Values offered for an argument: while someone types, and in a form.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Map, Value};
use serenity::all::{AutocompleteChoice, CommandData, CommandOptionType};
use threadwright_host::{Caller, Command, Host, Suggestion};
use tokio::time::{Instant, timeout_at};

use super::interactions::arguments;
use crate::render::{MORE, one_line, width};

const LONGEST_SUGGESTION: usize = 100;
/// Discord's integers are those that JavaScript can hold.
const LARGEST_INTEGER: u64 = (1 << 53) - 1;
/// A form must be the first answer, so it cannot wait long.
const FORM_PATIENCE: Duration = Duration::from_millis(700);

pub(super) async fn while_typing(
    host: &Host,
    caller: &Caller,
    typing: &CommandData,
) -> Option<Vec<AutocompleteChoice>> {
    let focused = typing.autocomplete()?;
    if typing.name == MORE {
        return Some(super::more::suggest(host, caller, focused.value).await);
    }
    let others = Value::Object(arguments(typing));
    let found = host.complete(caller, &typing.name, focused.name, focused.value, &others).await;
    let choice = |Suggestion { value, label, .. }| {
        let label = one_line(if label.trim().is_empty() { &value } else { &label }, LONGEST_SUGGESTION);
        let value = match focused.kind {
            CommandOptionType::Integer => {
                Value::from(value.parse::<i64>().ok().filter(|it| it.unsigned_abs() <= LARGEST_INTEGER)?)
            }
            // Cut short, it would be another value.
            _ if width(&value) > LONGEST_SUGGESTION => return None,
            _ => Value::from(value),
        };
        Some(AutocompleteChoice::new(label, value))
    };
    Some(found.into_iter().filter_map(choice).collect())
}

/// The values for each argument that a call lacks.
pub(super) async fn for_form<'a>(
    host: &Host,
    caller: &Caller,
    command: &'a Command,
    given: &Map<String, Value>,
) -> HashMap<&'a str, Vec<String>> {
    let deadline = Instant::now() + FORM_PATIENCE;
    let others = Value::Object(given.clone());
    let mut offers = HashMap::new();
    for arg in command.args().iter().filter(|arg| arg.has_suggestions() && !given.contains_key(arg.name())) {
        let found =
            timeout_at(deadline, host.complete(caller, command.name(), arg.name(), "", &others)).await;
        offers.insert(arg.name(), found.into_iter().flatten().map(|it| it.value).collect());
    }
    offers
}
