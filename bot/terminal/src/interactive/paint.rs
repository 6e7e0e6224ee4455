//! Text as a terminal shows it. Every escape sequence in the output is written here, and none is anyone else's.

use chrono::Local;
use threadwright_host::surface::escape_controls;
use threadwright_host::{File, Span, Text, Tone, reveal_hidden};

use crate::session::MAIN;

pub(super) const BOLD: &str = "1";
pub(super) const DIM: &str = "2";
pub(super) const KEY: &str = "1;35";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const BLUE: &str = "34";
const CYAN: &str = "36";

#[derive(Clone, Copy)]
pub(super) struct Paint {
    pub colour: bool,
}

impl Paint {
    /// Anyone's text, on one line and in one style.
    pub(super) fn styled(self, style: &str, text: &str) -> String {
        let text = escape_controls(text).replace('\n', " ");
        if self.colour && !style.is_empty() && !text.is_empty() {
            format!("\x1b[{style}m{text}\x1b[0m")
        } else {
            text
        }
    }

    pub(super) fn lines(self, text: &Text) -> Vec<String> {
        let mut out = String::new();
        for span in text.spans() {
            let inline = |style: &str, text: &str| {
                escape_controls(text)
                    .split('\n')
                    .map(|line| self.styled(style, line))
                    .collect::<Vec<_>>()
                    .join("\n")
            };
            let apart = |margin: &str, text: &str| {
                let lead = if out.is_empty() || out.ends_with('\n') { "" } else { "\n" };
                let lines = text
                    .lines()
                    .map(|line| format!("{}{}\n", self.styled(DIM, margin), escape_controls(line)));
                format!("{lead}{}", lines.collect::<String>())
            };
            let shown = match span {
                Span::Plain(text) => escape_controls(text),
                Span::Strong(text) => inline(BOLD, text),
                Span::Code(text) if self.colour => inline(CYAN, &reveal_hidden(text)),
                Span::Code(text) => format!("`{}`", reveal_hidden(text)),
                Span::Block { text, .. } => apart("│ ", &reveal_hidden(text)),
                Span::Quote(text) => apart("> ", text),
                Span::Person { name, .. } => self.styled(BOLD, &format!("@{name}")),
                Span::Role(id) => self.styled(BOLD, &format!("role {id}")),
                Span::Place(address) | Span::Posted { place: address, .. } => {
                    self.styled(BLUE, &format!("#{address}"))
                }
                Span::Time(at) => at.with_timezone(&Local).format("%Y-%m-%d %H:%M").to_string(),
                Span::Link { label, url } => {
                    format!("{}: {}", escape_controls(label), self.styled(BLUE, url))
                }
                _ => String::new(),
            };
            out.push_str(&shown);
        }
        out.trim_end().lines().map(str::to_owned).collect()
    }

    /// One message. Only its first line starts at the margin, so nothing in it can pass for another message.
    pub(super) fn frame(self, tone: Tone, place: &str, lines: &[String]) -> String {
        let Some((first, rest)) = lines.split_first() else { return String::new() };
        let mark = match tone {
            Tone::Working => self.styled(DIM, "·"),
            Tone::Good => self.styled(GREEN, "✓"),
            Tone::Attention => self.styled(YELLOW, "!"),
            Tone::Bad => self.styled(RED, "✗"),
            _ => "•".to_owned(),
        };
        let place = if place == MAIN { String::new() } else { self.styled(BLUE, &format!("#{place} ")) };
        let rest = rest.iter().map(|line| format!("  {line}").trim_end().to_owned() + "\n");
        format!("{mark} {place}{first}\n{}", rest.collect::<String>())
    }

    /// Something that the terminal says by itself.
    pub(super) fn notice(self, tone: Tone, text: &Text) -> String {
        self.frame(tone, MAIN, &self.lines(text))
    }

    pub(super) fn file(self, file: &File) -> String {
        let is_diff = file.name.ends_with(".diff") || file.name.ends_with(".patch");
        let text = reveal_hidden(&String::from_utf8_lossy(&file.bytes));
        let lines = text.lines().map(|line| {
            let style = match line.chars().next().filter(|_| is_diff) {
                Some('+') => GREEN,
                Some('-') => RED,
                Some('@') => CYAN,
                _ => "",
            };
            self.styled(DIM, "│ ") + &self.styled(style, line)
        });
        let lines: Vec<String> = [self.styled(BOLD, &file.name)].into_iter().chain(lines).collect();
        self.frame(Tone::Neutral, MAIN, &lines)
    }
}
