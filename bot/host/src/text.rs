//! Text as spans. No span is markup: a surface escapes each, so anyone's words stay words.

use std::fmt::{self, Write};

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{Person, PlaceId};

/// One run of text. `Block` and `Quote` stand on lines of their own; a surface adds the breaks they lack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Span {
    /// Shown literally, line breaks included.
    Plain(String),
    /// Shown literally, in bold.
    Strong(String),
    /// Inline code, with hidden characters revealed.
    Code(String),
    /// A code block, with hidden characters revealed.
    Block {
        /// A hint for highlighting, such as `sh`; may be empty.
        language: String,
        /// The content.
        text: String,
    },
    /// Someone else's words, perhaps Markdown, set apart so that they cannot pass for the bot's.
    Quote(String),
    /// Names a person without pinging them.
    Person {
        /// Their id.
        id: String,
        /// Their name when this was written.
        name: String,
    },
    /// Names a role, by id, without pinging it.
    Role(String),
    /// A link to a place. By the time a surface sees it, it holds that surface's address.
    Place(String),
    /// A moment, shown in the reader's terms where the surface can.
    Time(DateTime<Utc>),
    /// A link of the bot's own, which no surface previews. It is not redacted, so it may hold a token.
    Link {
        /// What it says.
        label: String,
        /// An `http` or `https` address.
        url: String,
    },
    /// A link to a message in a place.
    Posted {
        /// The place, as in [`Self::Place`].
        place: String,
        /// The surface's name for the message.
        receipt: String,
    },
    /// The rest of this line is small print.
    Small,
    /// Ends a row, which began after the previous one or at the last blank line. The message's button with this index
    /// belongs beside it. A surface that cannot do that shows the button with the others.
    Beside(usize),
}

/// The body of a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text(pub(crate) Vec<Span>);

impl Text {
    /// No text yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A sentence whose `backticked` words are shown as code.
    pub fn prose(sentence: &str) -> Self {
        if !sentence.matches('`').count().is_multiple_of(2) {
            return Self::from(sentence);
        }
        let pieces = sentence.split('`').enumerate().filter(|(_, piece)| !piece.is_empty());
        pieces.fold(
            Self::new(),
            |text, (n, piece)| if n % 2 == 0 { text.plain(piece) } else { text.code(piece) },
        )
    }

    /// The spans, in order.
    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// Whether there is nothing to show.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn with(mut self, span: Span) -> Self {
        self.0.push(span);
        self
    }

    /// Adds literal text.
    #[must_use]
    pub fn plain(self, text: impl Into<String>) -> Self {
        self.with(Span::Plain(text.into()))
    }

    /// Adds bold text.
    #[must_use]
    pub fn strong(self, text: impl Into<String>) -> Self {
        self.with(Span::Strong(text.into()))
    }

    /// Adds inline code.
    #[must_use]
    pub fn code(self, text: impl Into<String>) -> Self {
        self.with(Span::Code(text.into()))
    }

    /// Adds a code block.
    #[must_use]
    pub fn block(self, language: &str, text: impl Into<String>) -> Self {
        self.with(Span::Block { language: language.to_owned(), text: text.into() })
    }

    /// Adds someone else's words.
    #[must_use]
    pub fn quote(self, text: impl Into<String>) -> Self {
        self.with(Span::Quote(text.into()))
    }

    /// Names a person.
    #[must_use]
    pub fn person(self, person: &Person) -> Self {
        self.with(Span::Person { id: person.id.clone(), name: person.name.clone() })
    }

    /// Names a role.
    #[must_use]
    pub fn role(self, id: &str) -> Self {
        self.with(Span::Role(id.to_owned()))
    }

    /// Links to a place.
    #[must_use]
    pub fn place(self, place: &PlaceId) -> Self {
        self.with(Span::Place(place.to_string()))
    }

    /// Adds a moment.
    #[must_use]
    pub fn time(self, at: DateTime<Utc>) -> Self {
        self.with(Span::Time(at))
    }

    /// Links to a web page. Never make one of someone else's words: a label hides where it leads.
    #[must_use]
    pub fn link(self, label: impl Into<String>, url: impl Into<String>) -> Self {
        self.with(Span::Link { label: label.into(), url: url.into() })
    }

    /// Starts a line of small print.
    #[must_use]
    pub fn small(self) -> Self {
        self.line().with(Span::Small)
    }

    /// Adds more text.
    #[must_use]
    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    /// Starts a new line, unless the text is empty or a block has just ended one.
    #[must_use]
    pub fn line(self) -> Self {
        match self.0.last() {
            None | Some(Span::Block { .. } | Span::Quote(_)) => self,
            Some(_) => self.plain("\n"),
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self::new().plain(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::new().plain(text)
    }
}

/// Plain text, for scripts and logs.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = String::new();
        for span in &self.0 {
            let mut set_apart = |prefix: &str, text: &str| {
                if !out.is_empty() && !out.ends_with('\n') {
                    out.push('\n');
                }
                text.lines().try_for_each(|line| writeln!(out, "{}", format!("{prefix}{line}").trim_end()))
            };
            match span {
                Span::Block { text, .. } => set_apart("    ", &reveal_hidden(text))?,
                Span::Quote(text) => set_apart("> ", text)?,
                Span::Plain(text) | Span::Strong(text) => out.push_str(text),
                Span::Code(text) => write!(out, "`{}`", reveal_hidden(text))?,
                Span::Person { name, .. } => write!(out, "@{name}")?,
                Span::Role(id) => write!(out, "role {id}")?,
                Span::Small | Span::Beside(_) => {}
                Span::Place(address) | Span::Posted { place: address, .. } => write!(out, "#{address}")?,
                Span::Time(at) => write!(out, "{}", at.format("%Y-%m-%d %H:%M UTC"))?,
                Span::Link { label, url } => write!(out, "{label}: {url}")?,
            }
        }
        f.write_str(out.trim_end())
    }
}

/// Spells out control, invisible and direction-changing characters as `\u{..}`, keeping tabs and line feeds.
pub fn reveal_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let hidden = (c.is_control() && c != '\n' && c != '\t')
            || (c.is_whitespace() && !c.is_ascii())
            || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
                | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}' | '\u{feff}'
                | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}');
        if hidden {
            shown.extend(c.escape_unicode());
        } else {
            shown.push(c);
        }
    }
    shown
}
