//! How anyone's text gets onto a page: without secrets, with hidden characters spelled out, and escaped.

use std::sync::LazyLock;

use askama::Template;
use askama::filters::HtmlSafe;
use chrono::{DateTime, Utc};
use regex::Regex;
pub(crate) use threadwright_host::words::span_of_time;
use threadwright_host::{Redactor, Span, Text, Tone, reveal_hidden};

/// Longer text loses its middle. A diff's lines never do.
pub(crate) const LONGEST_TEXT: usize = 60_000;

static COLOUR_CODES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[mK]").ok());

/// Runs of text, each with the classes that style it.
#[derive(Default, Template)]
#[template(
    ext = "html",
    source = r#"{% for (class, text) in runs %}{% if class.is_empty() %}{{ text }}{% else %}<span class="{{ class }}">{{ text }}</span>{% endif %}{% endfor %}"#
)]
pub(crate) struct Words {
    runs: Vec<(String, String)>,
}

impl HtmlSafe for Words {}

impl Words {
    /// Adds text that is redacted already.
    pub fn push(&mut self, class: &str, text: &str) {
        let mut start = 0;
        for (at, c) in text.char_indices().filter(|(_, c)| !matches!(c, ' '..='~')) {
            let end = at + c.len_utf8();
            let shown = reveal_hidden(&text[at..end]);
            if shown != text[at..end] {
                self.push_run(class, &text[start..at]);
                // Marked, so that it differs from an escape that someone typed.
                self.push_run("revealed", &shown);
                start = end;
            }
        }
        self.push_run(class, &text[start..]);
    }

    fn push_run(&mut self, class: &str, text: &str) {
        match self.runs.last_mut() {
            _ if text.is_empty() => {}
            Some((last, run)) if last == class => run.push_str(text),
            _ => self.runs.push((class.to_owned(), text.to_owned())),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }
}

/// Text with its parts set apart.
#[derive(Default, Template)]
#[template(
    ext = "html",
    source = r#"{% for (class, words) in parts %}<span class="{{ class }}">{{ words }}</span>{% endfor %}"#
)]
pub(crate) struct Prose {
    parts: Vec<(&'static str, Words)>,
}

impl HtmlSafe for Prose {}

/// Makes text fit to show. It redacts before it cuts, or half a secret would be left.
pub(crate) struct Ink(Redactor);

impl Ink {
    pub fn new(redactor: Redactor) -> Self {
        Self(redactor)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.redact(text)
    }

    pub fn words(&self, text: &str) -> Words {
        bounded(&self.redact(text).replace("\r\n", "\n"))
    }

    /// The first line, cut to `most` characters, and whether that is all.
    pub fn first_line(&self, text: &str, most: usize) -> (Words, bool) {
        let text = self.redact(text.trim());
        let line: String = text.lines().next().unwrap_or_default().chars().take(most).collect();
        let is_whole = line.len() == text.len();
        (bounded(&(line + if is_whole { "" } else { "…" })), is_whole)
    }

    /// What a program printed, without its colours.
    pub fn output(&self, text: &str) -> Words {
        let plain = COLOUR_CODES.as_ref().map_or(text.into(), |codes| codes.replace_all(text, ""));
        self.words(plain.trim_end())
    }

    /// Text whose `backticked` words and fenced blocks are code. No other Markdown is read, so it has no links.
    pub fn prose(&self, text: &str) -> Prose {
        let text = self.redact(text.trim()).replace("\r\n", "\n");
        if text.len() > LONGEST_TEXT {
            return Prose { parts: vec![("plain", bounded(&text))] };
        }
        let mut prose = Prose::default();
        for (index, piece) in text.split("```").enumerate() {
            if index % 2 == 1 {
                let is_language =
                    |word: &str| word.len() <= 12 && word.bytes().all(|c| c.is_ascii_lowercase());
                let code = piece.split_once('\n').filter(|(first, _)| is_language(first));
                prose.parts.push(("block", bounded(code.map_or(piece, |(_, code)| code).trim_end())));
            } else {
                prose.parts.extend(self.text(&Text::prose(piece.trim_matches('\n'))).parts);
            }
        }
        prose
    }

    pub fn text(&self, text: &Text) -> Prose {
        let part = |span: &Span| match span {
            Span::Plain(text) => Some(("plain", self.words(text))),
            Span::Strong(text) => Some(("strong", self.words(text))),
            Span::Code(text) => Some(("code", self.words(text))),
            Span::Block { text, .. } => Some(("block", self.words(text))),
            Span::Quote(text) => Some(("quote", self.words(text))),
            Span::Person { name, .. } => Some(("strong", self.words(name))),
            _ => None,
        };
        let mut parts: Vec<_> = text.spans().iter().filter_map(part).collect();
        // Such text may be meant to follow other text.
        if let Some((_, first)) = parts.first_mut().and_then(|(_, words)| words.runs.first_mut()) {
            *first = first.trim_start_matches('\n').to_owned();
        }
        Prose { parts }
    }
}

fn bounded(text: &str) -> Words {
    let mut words = Words::default();
    if text.len() <= LONGEST_TEXT {
        words.push("", text);
        return words;
    }
    let head = text.floor_char_boundary(LONGEST_TEXT / 2);
    let tail = text.ceil_char_boundary(text.len() - LONGEST_TEXT / 2);
    words.push("", &text[..head]);
    words.push("gap", &format!("{} left out", count(tail - head, "byte")));
    words.push("", &text[tail..]);
    words
}

/// A time, which the script rewrites in the reader's zone.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"<time datetime="{{ self.0.format("%Y-%m-%dT%H:%M:%SZ") }}">{{ self.0.format("%-d %b, %H:%M UTC") }}</time>"#
)]
pub(crate) struct Moment(pub DateTime<Utc>);

impl HtmlSafe for Moment {}

pub(crate) fn tone_class(tone: Tone) -> &'static str {
    match tone {
        Tone::Working => "working",
        Tone::Good => "good",
        Tone::Attention => "attention",
        Tone::Bad => "bad",
        _ => "neutral",
    }
}

/// With commas between thousands.
pub(crate) fn number(value: u64) -> String {
    match value {
        ..1_000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1_000), value % 1_000),
    }
}

pub(crate) fn count(value: usize, thing: &str) -> String {
    format!("{} {thing}{}", number(value as u64), if value == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_is_the_only_markdown() {
        let prose = Ink::new(Redactor::default()).prose("Run `a`:\n```sh\nb\n```\n[c](d) **e**");
        let parts: Vec<_> = prose.parts.iter().map(|(class, words)| format!("{class} {words}")).collect();
        assert_eq!(parts, ["plain Run ", "code a", "plain :", "block b", "plain [c](d) **e**"]);
    }

    #[test]
    fn a_secret_is_gone_wherever_text_is_cut_or_coloured() {
        let redactor = Redactor::default();
        redactor.learn("hunter-2000-secret");
        let ink = Ink::new(redactor);
        let long =
            format!("{}hunter-2000-secret{}", "é".repeat(LONGEST_TEXT / 4 - 4), "é".repeat(LONGEST_TEXT));
        assert!(!ink.words(&long).to_string().contains("hunter"));
        assert!(ink.prose(&long).to_string().contains("bytes left out"));
        assert_eq!(ink.first_line("a hunter-2000-secret", 9).0.to_string(), "a [redact…");
        assert_eq!(ink.output("\x1b[1;31mhunter\x1b[0m-2000-secret\r\n").to_string(), "[redacted]");
    }
}
