//! What Tab offers, and the hint of the arguments still to come.

use rustyline::completion::Pair;
use threadwright_host::surface::escape_controls;
use threadwright_host::{ArgKind, Command, Host, Suggestion};

use super::screen::Screen;
use super::typed::{find, first_word};
use crate::session::{MAIN, Origin};
use threadwright_host::typed::{self as arguments, Given};

/// The place that a line names, and the rest of it.
pub(super) fn split_place(line: &str) -> (&str, &str) {
    let (first, rest) = first_word(line);
    first.strip_prefix('#').map_or((MAIN, line.trim()), |place| (place, rest))
}

/// The command in these whole words and its arguments so far, unless long text has begun.
fn command_so_far<'a>(host: &'a Host, words: &str) -> Option<(&'a Command, Given)> {
    let (word, rest) = first_word(split_place(words).1);
    let is_speech = words.trim_start().starts_with('#') && !word.starts_with('/');
    let command = find(host, word).filter(|_| !is_speech)?;
    let given = arguments::read(command, rest).ok()?;
    let in_long_text =
        command.args().iter().any(|arg| arg.kind() == ArgKind::LongText && given.contains_key(arg.name()));
    (!in_long_text).then_some((command, given))
}

/// Such as `<task> [base]`, after a space.
pub(super) fn arguments_to_come(host: &Host, line: &str) -> Option<String> {
    let (command, given) = command_so_far(host, line).filter(|_| line.ends_with(' '))?;
    let names = arguments::unfilled(command, &given).map(|arg| match arg.is_required() {
        true => format!("<{}>", arg.name()),
        false => format!("[{}]", arg.name()),
    });
    Some(names.collect::<Vec<_>>().join(" "))
}

/// Where the word that ends `line` starts, and what could stand there.
pub(super) async fn candidates(host: &Host, screen: &Screen, line: &str) -> (usize, Vec<Pair>) {
    let words = line.trim_end_matches(|c: char| !c.is_whitespace());
    let word = &line[words.len()..];
    let matching = |options: Vec<String>| {
        let options = options.into_iter().filter(|option| option.starts_with(word));
        options
            .map(|option| Pair {
                display: escape_controls(option.trim_end()),
                replacement: escape_controls(&option),
            })
            .collect()
    };
    let is_first = words.trim().is_empty();
    let pairs = if is_first && word.starts_with('#') {
        matching(screen.places().iter().map(|place| format!("#{place} ")).collect())
    } else if split_place(words).1.is_empty() {
        let slash = if is_first && !word.starts_with('/') { "" } else { "/" };
        matching(host.commands().map(|command| format!("{slash}{} ", command.name())).collect())
    } else if let Some((command, given)) = command_so_far(host, words) {
        let values = values(host, split_place(words).0, command, &given, word).await;
        let names = arguments::unfilled(command, &given).filter(|arg| !arg.is_required());
        if values.is_empty() {
            matching(names.map(|arg| format!("{}=", arg.name())).collect())
        } else {
            values
        }
    } else {
        Vec::new()
    };
    (words.len(), pairs)
}

async fn values(host: &Host, place: &str, command: &Command, given: &Given, word: &str) -> Vec<Pair> {
    let next = || arguments::unfilled(command, given).next().map(|arg| (arg, word));
    let Some((arg, typed)) = arguments::named(command, word).or_else(next) else { return Vec::new() };
    let Ok(caller) = Origin::local(place).caller(host).await else {
        return Vec::new();
    };
    let name = &word[..word.len() - typed.len()];
    let pair = |Suggestion { value, label, .. }| Pair {
        replacement: format!("{name}{} ", escape_controls(&arguments::quote(&value))),
        display: escape_controls(&if label.contains(&value) { label } else { format!("{value}: {label}") })
            .replace('\n', " "),
    };
    let suggestions = host.complete(&caller, command.name(), arg.name(), typed, &given.clone().into()).await;
    suggestions.into_iter().map(pair).collect()
}
