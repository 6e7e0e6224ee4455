//! Shows what the host found out, in chat and as plain text.

use threadwright_host::{Text, Tone};
use threadwright_jobs::Line;

use crate::words;

const MOST_NAMED: usize = 5;
/// Once the names have this many characters, a phone has seen enough of them.
const ROOM: usize = 120;

fn mark(line: &Line) -> &'static str {
    match line.tone {
        Tone::Good => "✓ ",
        Tone::Bad | Tone::Attention => "⚠ ",
        _ => "",
    }
}

/// The names that are shown, and the words for the rest.
fn names(line: &Line) -> (Vec<String>, String) {
    let mut shown = Vec::<String>::new();
    for name in line.names.iter().take(MOST_NAMED) {
        if shown.concat().len() < ROOM {
            shown.push(shortened(name));
        }
    }
    let more = line.count - shown.len();
    (shown, if more > 0 { format!(" and {more} more") } else { String::new() })
}

/// Long names of tests differ at their ends.
fn shortened(name: &str) -> String {
    let end = &name[name.ceil_char_boundary(name.len().saturating_sub(ROOM / 2))..];
    match name.len() > ROOM {
        true => words::first_line(name, ROOM / 2) + &words::first_line(end, ROOM),
        false => words::first_line(name, ROOM),
    }
}

pub(crate) fn show(text: Text, lines: &[Line]) -> Text {
    lines.iter().fold(text, |text, line| {
        let mut text = text.line().plain(mark(line)).then(Text::prose(&line.words));
        let (shown, more) = names(line);
        for (place, name) in shown.into_iter().enumerate() {
            text = text.plain(if place == 0 { ": " } else { ", " }).code(name);
        }
        text.plain(more)
    })
}

/// With code in backticks, which no name can close.
pub(crate) fn sentence(line: &Line) -> String {
    let (shown, more) = names(line);
    let shown: Vec<_> = shown.iter().map(|name| format!("`{}`", name.replace('`', "'"))).collect();
    if shown.is_empty() { line.words.clone() } else { format!("{}: {}{more}.", line.words, shown.join(", ")) }
}

pub(crate) fn marked_sentence(line: &Line) -> String {
    format!("{}{}", mark(line), sentence(line))
}
