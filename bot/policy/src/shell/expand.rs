//! Works out what a word expands to, and judges the commands inside it on the way.

use super::walk::Walker;
use super::word::{Piece, Word};
use crate::args::{UNKNOWN, UNKNOWN_WORD};
use crate::paths::HOME;

// Markers that carry what was unquoted through to brace expansion and field splitting.
const OPEN: char = '\u{3}';
const COMMA: char = '\u{4}';
const CLOSE: char = '\u{5}';
/// Separates fields, also between the elements of a stored array.
pub(super) const SPLIT: &str = "\u{6}";
/// Keeps an empty quoted word from vanishing.
const KEEP: char = '\u{7}';
/// The name under which the output of `<( )` is remembered.
const PIPE_FOLDER: &str = "/dev/fd/pipe";

impl Walker<'_, '_> {
    /// The arguments that a word becomes.
    pub(super) fn fields(&mut self, word: &Word) -> Vec<String> {
        let mut pending = vec![self.expand(&word.pieces, false)];
        let mut fields = Vec::new();
        while let Some(text) = pending.pop() {
            match first_braces(&text) {
                Some((before, choices, after)) => {
                    for choice in choices.iter().rev() {
                        if self.spend(text.len() + 16) {
                            pending.push(format!("{before}{choice}{after}"));
                        }
                    }
                }
                None => fields.extend(text.split(SPLIT).filter(|field| !field.is_empty()).map(finish)),
            }
        }
        fields
    }

    /// A word as one string, as in an assignment.
    pub(super) fn text(&mut self, word: &Word) -> String {
        let text = self.expand(&word.pieces, true);
        let text = match word.pieces.first() {
            Some(Piece::Bare(bare)) if bare.contains("=~") => text.replacen("=~", &format!("={HOME}"), 1),
            _ => text,
        };
        if matches!(word.pieces.last(), Some(Piece::Array(_))) { text } else { text.replace(SPLIT, " ") }
    }

    fn expand(&mut self, pieces: &[Piece], quoted: bool) -> String {
        let mut out = String::new();
        let split = |value: String| if quoted { value } else { value.replace([' ', '\t', '\n'], SPLIT) };
        for piece in pieces {
            let value = match piece {
                Piece::Bare(text) if quoted => text.clone(),
                Piece::Bare(text) => text.chars().map(mark).collect(),
                Piece::Quoted(text) if quoted => text.clone(),
                Piece::Quoted(text) => format!("{KEEP}{text}"),
                Piece::DoubleQuoted(inner) => match (self.expand(inner, true), inner.as_slice()) {
                    (value, [Piece::Variable(name, _)]) if name == "@" && value.is_empty() => value,
                    (value, _) if quoted => value,
                    (value, _) => format!("{KEEP}{value}"),
                },
                Piece::Variable(name, modifier) => split(self.parameter(name, modifier)),
                Piece::Command(script) => split(
                    self.subshell(|walker| walker.script(script, None)).trim_end_matches('\n').to_owned(),
                ),
                Piece::Process(script) => {
                    let output = self.subshell(|walker| walker.script(script, Some(UNKNOWN_WORD)));
                    let path = format!("{PIPE_FOLDER}{}", self.files.len());
                    self.files.insert(path.clone(), output);
                    path
                }
                Piece::Array(words) => {
                    words.iter().flat_map(|word| self.fields(word)).collect::<Vec<_>>().join(SPLIT)
                }
                Piece::Unknown(inner) => {
                    self.expand(inner, true);
                    UNKNOWN_WORD.to_owned()
                }
            };
            if !self.spend(value.len()) {
                return UNKNOWN_WORD.to_owned();
            }
            out.push_str(&value);
        }
        out
    }

    fn parameter(&mut self, name: &str, modifier: &[Piece]) -> String {
        let modifier = self.expand(modifier, true);
        let value = self.variable(name);
        let operation = modifier.strip_prefix(':').unwrap_or(&modifier);
        if let Some(default) = operation.strip_prefix(['-', '=']) {
            let known = value.filter(|value| !value.is_empty() && value != UNKNOWN_WORD);
            return known.unwrap_or_else(|| home_expanded(default));
        }
        let Some(value) = value else { return UNKNOWN_WORD.to_owned() };
        let index = modifier.strip_prefix('[').and_then(|index| index.strip_suffix(']')?.parse().ok());
        let trimmed = match (modifier.strip_prefix('%'), modifier.strip_prefix('#'), index) {
            _ if matches!(modifier.as_str(), "" | "[@]" | "[*]") || operation.starts_with('?') => {
                Some(&*value)
            }
            (_, _, Some(index)) => value.split(SPLIT).nth(index),
            (Some("/"), ..) => Some(value.trim_end_matches('/')),
            (Some(suffix), ..) => value.strip_suffix(suffix),
            (_, Some(prefix), _) => value.strip_prefix(prefix),
            _ => None,
        };
        trimmed.unwrap_or(UNKNOWN_WORD).to_owned()
    }

    pub(super) fn variable(&self, name: &str) -> Option<String> {
        if let Some(value) = self.variables.get(name) {
            return Some(value.to_string());
        }
        if let Ok(position @ 1..) = name.parse::<usize>() {
            return Some(
                self.variables.get("@")?.split(SPLIT).nth(position - 1).unwrap_or_default().to_owned(),
            );
        }
        let in_home = |folder: &str| Some(format!("{HOME}/{folder}"));
        match name {
            "*" => self.variable("@").map(|all| all.replace(SPLIT, " ")),
            "PWD" => Some(self.scan.cwd.clone()),
            "HOME" => Some(HOME.to_owned()),
            "TMPDIR" | "TMP" | "TEMP" => Some("/tmp".to_owned()),
            "IFS" => Some(" ".to_owned()),
            "SHELL" | "BASH" => Some("/bin/bash".to_owned()),
            "XDG_CONFIG_HOME" => in_home(".config"),
            "XDG_DATA_HOME" => in_home(".local/share"),
            "XDG_CACHE_HOME" => in_home(".cache"),
            "CARGO_HOME" => in_home(".cargo"),
            _ => None,
        }
    }
}

fn mark(c: char) -> char {
    match c {
        '{' => OPEN,
        ',' => COMMA,
        '}' => CLOSE,
        _ => c,
    }
}

/// Turns a field's markers back into text.
fn finish(field: &str) -> String {
    let unmark = |c| match c {
        OPEN => Some('{'),
        COMMA => Some(','),
        CLOSE => Some('}'),
        KEEP => None,
        _ => Some(c),
    };
    let field = home_expanded(field);
    let field = if field.contains("=~/") { field.replacen("=~", &format!("={HOME}"), 1) } else { field };
    field.chars().filter_map(unmark).collect()
}

fn home_expanded(text: &str) -> String {
    match text.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{HOME}{rest}"),
        Some(rest) if rest.starts_with('+') => format!(".{}", &rest[1..]),
        Some(rest) if rest.starts_with(char::is_alphabetic) => format!("/home/{rest}"),
        _ => text.to_owned(),
    }
}

/// The first `{a,b}` or `{1..9}` to close, with the text on either side. A range is one unknown part.
fn first_braces(text: &str) -> Option<(&str, Vec<String>, &str)> {
    let mut open = None;
    for (at, c) in text.char_indices() {
        if c == OPEN {
            open = Some(at);
        } else if let Some(start) = open.take_if(|_| c == CLOSE) {
            let inner = &text[start + 1..at];
            let choices = match inner.split_once("..") {
                _ if inner.contains(COMMA) => inner.split(COMMA).map(str::to_owned).collect(),
                Some((from, to)) if from == to => vec![from.to_owned()],
                Some((from, _)) if !from.is_empty() && !inner.contains('/') => {
                    vec![format!("{from}{UNKNOWN}")]
                }
                _ => vec![format!("{{{inner}}}")],
            };
            return Some((&text[..start], choices, &text[at + 1..]));
        }
    }
    None
}
