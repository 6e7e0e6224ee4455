//! Small pieces of wording that several messages share.

pub(crate) mod account;
pub(crate) mod ending;
pub(crate) mod findings;
mod job;
pub(crate) mod summary;

use std::sync::LazyLock;

use regex::Regex;
use threadwright_host::words::shorten;
pub(crate) use threadwright_host::words::{count, span_of_time};
use threadwright_host::{Mention, Message, Person, Text, reveal_hidden};
use threadwright_shelf::{ChangeSet, FileKind, FileStatus};

/// What fits a phone's screen. More goes in a file.
const LONGEST_INLINE: usize = 1_200;
const LONGEST_QUOTE: usize = 2_000;
const MOST_COMMITS: usize = 8;
const MOST_FILES: usize = 12;

/// The first line, cut to `most` characters.
pub(crate) fn first_line(text: &str, most: usize) -> String {
    let text = text.trim();
    let line: String = text.chars().take_while(|c| !matches!(c, '\n' | '\r')).take(most).collect();
    reveal_hidden(line.trim_end()) + if line.len() < text.len() { "…" } else { "" }
}

pub(crate) fn without_colour(output: &str) -> String {
    static COLOUR: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").ok());
    COLOUR.as_ref().map_or(output.into(), |colour| colour.replace_all(output, "")).into_owned()
}

/// Closes someone's words with a full stop, so that more can follow them.
pub(crate) fn sentence(text: &str) -> String {
    let text = text.trim_end();
    format!("{text}{}", if text.ends_with(['.', '!', '?']) { "" } else { "." })
}

/// Mentions of these people. Whoever is at the terminal needs none.
pub(crate) fn pings<'a>(people: impl IntoIterator<Item = &'a Person>) -> Vec<Mention> {
    let remote = people.into_iter().filter(|person| person.id != Person::LOCAL);
    remote.map(|person| Mention::User(person.id.clone())).collect()
}

/// The first few of some names, as code.
pub(crate) fn names(names: &[String]) -> Text {
    const MOST: usize = 5;
    let mut text = Text::new();
    for (place, name) in names.iter().take(MOST).enumerate() {
        text = text.plain(if place == 0 { "" } else { ", " }).code(first_line(name, 80));
    }
    if names.len() > MOST { text.plain(format!(" and {} more", names.len() - MOST)) } else { text }
}

/// Such as "finding 2", or "findings 1, 2 and 4".
pub(crate) fn numbered(thing: &str, numbers: impl IntoIterator<Item = impl ToString>) -> String {
    let mut numbers: Vec<_> = numbers.into_iter().map(|number| number.to_string()).collect();
    let last = numbers.pop().unwrap_or_default();
    if numbers.is_empty() {
        format!("{thing} {last}")
    } else {
        format!("{thing}s {} and {last}", numbers.join(", "))
    }
}

/// Sets someone's words apart in a text for a model.
pub(crate) fn quoted_lines(text: &str) -> String {
    text.lines().map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

pub(crate) fn tokens(tokens: u64) -> String {
    match tokens {
        ..1_000 => format!("{tokens} tokens"),
        1_000..1_000_000 => format!("{:.1}k tokens", tokens as f64 / 1e3),
        _ => format!("{:.1}M tokens", tokens as f64 / 1e6),
    }
}

/// Adds text that a person approves: inline if short, and else its start with all of it attached.
pub(crate) fn show_whole(mut message: Message, language: &str, whole: &str, file: &str) -> Message {
    if whole.len() <= LONGEST_INLINE && whole.lines().count() <= 30 {
        message.text = message.text.block(language, whole);
        return message;
    }
    let lines: Vec<_> = whole[..whole.floor_char_boundary(600)].lines().take(12).collect();
    let note = format!("That is only the start. All {} bytes are in {file}.", whole.len());
    message.text = message.text.block(language, lines.join("\n")).strong(note);
    message.file(file, reveal_hidden(whole))
}

/// As much of a text as is quoted.
pub(crate) fn start_of(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(LONGEST_QUOTE)];
    format!("{shown}{}", if shown.len() < text.len() { "…" } else { "" })
}

/// Adds someone's words as a quote, with all of them attached if they are long.
pub(crate) fn show_quoted(mut message: Message, whole: &str, file: &str) -> Message {
    let shown = &whole[..whole.floor_char_boundary(LONGEST_QUOTE)];
    message.text = message.text.quote(shown);
    if shown.len() == whole.len() {
        return message;
    }
    message.text = message.text.plain(format!("The rest is in {file}."));
    message.file(file, whole)
}

/// The last few lines that say something, each cut to what a phone shows in a line or two.
pub(crate) fn last_lines(output: &str, most: usize) -> String {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = lines[lines.len().saturating_sub(most)..].iter().map(|line| shorten(line.trim_end(), 120));
    shown.collect::<Vec<_>>().join("\n")
}

/// Adds a program's output: its end, with all of it attached if that is more.
pub(crate) fn show_output(mut message: Message, output: &str, file: &str) -> Message {
    let output = output.trim_end();
    if output.is_empty() {
        return message;
    }
    let end = &output[output.ceil_char_boundary(output.len().saturating_sub(LONGEST_INLINE))..];
    let lines: Vec<_> = end.lines().collect();
    let shown = &lines[lines.len().saturating_sub(15)..];
    message.text = message.text.block("", shown.join("\n"));
    if end.len() < output.len() || shown.len() < lines.len() { message.file(file, output) } else { message }
}

pub(crate) fn totals(changes: &ChangeSet) -> String {
    let commits = count(changes.commits.len(), "commit");
    let files = count(changes.files.len(), "file");
    format!("{commits}, {files}, +{} -{}", changes.added, changes.removed)
}

pub(crate) fn commit_list(changes: &ChangeSet) -> Text {
    Text::new().block("", commit_lines(changes))
}

pub(crate) fn commit_lines(changes: &ChangeSet) -> String {
    let skipped = changes.commits.len().saturating_sub(MOST_COMMITS);
    let earlier = (skipped > 0).then(|| format!("({} before these)", count(skipped, "commit")));
    let listed = changes.commits.iter().skip(skipped);
    let listed = listed.map(|commit| format!("{} {}", commit.sha.short(), first_line(&commit.subject, 72)));
    earlier.into_iter().chain(listed).collect::<Vec<_>>().join("\n")
}

pub(crate) fn file_lines(changes: &ChangeSet) -> String {
    let listed = changes.files.iter().take(MOST_FILES).map(|file| {
        let mark = match file.status {
            FileStatus::Added => 'A',
            FileStatus::Deleted => 'D',
            FileStatus::Renamed => 'R',
            _ => 'M',
        };
        let size = match file.kind {
            FileKind::Text => format!("+{} -{}", file.added, file.removed),
            FileKind::Binary => "binary".to_owned(),
            _ => "too large to compare".to_owned(),
        };
        let from = file.old_path.as_ref().map(|old| format!("{} → ", short_path(old))).unwrap_or_default();
        format!("{mark} {from}{} {size}", short_path(&file.path))
    });
    let more = changes.files.len().saturating_sub(MOST_FILES);
    let more = (more > 0).then(|| format!("(and {} more)", count(more, "file")));
    listed.chain(more).collect::<Vec<_>>().join("\n")
}

/// Keeps the end, where the name is.
pub(crate) fn short_path(path: &str) -> String {
    match path.ceil_char_boundary(path.len().saturating_sub(70)) {
        0 => path.to_owned(),
        cut => format!("…{}", &path[cut..]),
    }
}
