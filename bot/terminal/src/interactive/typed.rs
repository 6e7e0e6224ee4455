//! What a typed line means.

use std::sync::Arc;

use serde_json::Value;
use threadwright_host::{Choice, Command, File, Host};

use super::screen::Screen;
use crate::session::{Ask, MAIN};
use threadwright_host::typed as arguments;

pub(super) enum Typed {
    Ask { place: String, ask: Ask },
    Show(Arc<File>),
    Save(Arc<File>, String),
    Attach(String),
    Manual,
    Exit,
}

pub(super) fn read(line: &str, host: &Host, screen: &Screen) -> Result<Typed, String> {
    let (first, rest) = first_word(line);
    let ask_in = |place: &str, ask| Typed::Ask { place: place.to_owned(), ask };
    if let Some(place) = first.strip_prefix('#') {
        let (word, _) = first_word(rest);
        let ask = match word {
            _ if place.is_empty() || word.is_empty() => {
                return Err(
                    "To speak in a place, put your words after its name: `#job-3 also update the docs`."
                        .into(),
                );
            }
            // Only a known command, since words for a worker may well start with a path.
            _ if word.starts_with('/') && find(host, word).is_some() => command(host, rest)?,
            // Nobody says just `job_review` to a worker.
            _ if word == rest.trim() && word.contains('_') && find(host, word).is_some() => {
                command(host, rest)?
            }
            _ => say(rest),
        };
        return Ok(ask_in(place, ask));
    }
    if find(host, first).is_none() {
        match first.trim_start_matches('/') {
            "exit" | "quit" if rest.is_empty() => return Ok(Typed::Exit),
            "attach" => return Ok(Typed::Attach(arguments::unquoted(rest))),
            "?" => return Ok(Typed::Manual),
            _ => {}
        }
        if let Some((letter, number)) = key(first) {
            return use_key(letter, number, rest, screen);
        }
        if !first.starts_with('/') && !first.contains('_') && !rest.is_empty() {
            return Ok(ask_in(MAIN, say(line.trim())));
        }
    }
    Ok(ask_in(MAIN, command(host, line)?))
}

fn say(text: &str) -> Ask {
    Ask::Say { text: text.to_owned(), files: Vec::new() }
}

/// The first word, and what follows the space after it.
pub(super) fn first_word(line: &str) -> (&str, &str) {
    let line = line.trim();
    line.split_once(char::is_whitespace).map_or((line, ""), |(word, rest)| (word, rest.trim_start()))
}

pub(super) fn find<'a>(host: &'a Host, word: &str) -> Option<&'a Command> {
    host.commands().find(|command| command.name().eq_ignore_ascii_case(word.trim_start_matches('/')))
}

/// The letter and number of a key such as `y`, `n3` or `b12`.
pub(super) fn key(word: &str) -> Option<(char, &str)> {
    let letter = word.chars().next()?.to_ascii_lowercase();
    let number = word.get(1..)?;
    match letter {
        'y' if word.eq_ignore_ascii_case("yes") => Some((letter, "")),
        'n' if word.eq_ignore_ascii_case("no") => Some((letter, "")),
        _ if !number.bytes().all(|digit| digit.is_ascii_digit()) => None,
        'y' | 'n' => Some((letter, number)),
        'b' | 'a' if !number.is_empty() => Some((letter, number)),
        _ => None,
    }
}

fn use_key(letter: char, number: &str, words: &str, screen: &Screen) -> Result<Typed, String> {
    let note = (!words.is_empty()).then(|| words.to_owned());
    let unknown =
        |what: &str| format!("No {what} has the key `{letter}{number}`. Keys last until you leave.");
    match letter {
        'a' => {
            let file = screen.file(number).ok_or_else(|| unknown("recent attachment"))?;
            let path = arguments::unquoted(words);
            Ok(if path.is_empty() { Typed::Show(file) } else { Typed::Save(file, path) })
        }
        'b' => {
            let (button, place) = screen.button(number).ok_or_else(|| unknown("button"))?;
            Ok(Typed::Ask { place, ask: Ask::Press { button, note } })
        }
        _ => {
            let card = match (number, screen.open_cards().as_slice()) {
                ("", []) => return Err("No card is open.".into()),
                // A sentence such as "yes but not on main" must not approve anything.
                ("", [only]) if letter == 'y' && note.is_some() => {
                    return Err(format!("To approve card {only}, type `y` alone."));
                }
                ("", [only]) => *only,
                ("", [first, ..]) => {
                    return Err(format!("Several cards are open. Say which, as in `{letter}{first}`."));
                }
                _ => number.parse().map_err(|_| unknown("card"))?,
            };
            let choice = if letter == 'y' { Choice::approve() } else { Choice::decline() }.name;
            Ok(Typed::Ask { place: MAIN.to_owned(), ask: Ask::Answer { card, choice, note } })
        }
    }
}

/// An unknown command goes to the gate too, which names the nearest.
fn command(host: &Host, line: &str) -> Result<Ask, String> {
    let (word, rest) = first_word(line);
    let (name, args) = match find(host, word) {
        Some(command) => (command.name(), arguments::read(command, rest)?.into()),
        None => (word.trim_start_matches('/'), Value::Null),
    };
    Ok(Ask::Command { name: name.to_owned(), args, files: Vec::new() })
}
