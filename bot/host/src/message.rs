//! What the bot says, in a form that any surface can show.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{CardId, Mention, PlaceId, Span, Text};

/// The mood of a message, which surfaces show as colour.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tone {
    /// Information.
    #[default]
    Neutral,
    /// Something is under way.
    Working,
    /// Something went well.
    Good,
    /// Something needs a person.
    Attention,
    /// Something failed.
    Bad,
}

/// How a button looks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ButtonStyle {
    /// Nothing special.
    #[default]
    Plain,
    /// The way forward.
    Go,
    /// Stops or refuses something.
    Stop,
}

/// A button. A press passes the same gate as a typed command, at the presser's own tier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Button {
    /// What it says.
    pub label: String,
    /// How it looks.
    pub style: ButtonStyle,
    /// What a surface hands to [`Host::press`](crate::Host::press): at most 64 ASCII characters, set when
    /// the message is stored.
    pub id: String,
    /// The heading of the menu that it is an entry of, where a surface has menus.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub menu: Option<String>,
    /// Whether its result takes the place of its message, if only the presser sees that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_place: bool,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Action {
    Command { name: String, args: Value, pins: Map<String, Value>, approves: Option<String> },
    Choice { card: CardId, choice: String },
}

impl Button {
    /// A button that runs a command with these arguments. If they leave out a required long text, whoever
    /// presses it is asked for that.
    pub fn command(label: impl Into<String>, name: &str, args: Value) -> Self {
        let action = Action::Command { name: name.to_owned(), args, pins: Map::new(), approves: None };
        Self::new(label.into(), action)
    }

    pub(crate) fn new(label: String, action: Action) -> Self {
        Self { label, style: ButtonStyle::Plain, id: String::new(), menu: None, is_in_place: false, action }
    }

    /// Makes it an entry of the menu with this heading.
    #[must_use]
    pub fn in_menu(self, heading: impl Into<String>) -> Self {
        Self { menu: Some(heading.into()), ..self }
    }

    /// Has its result [take the place](Self::is_in_place) of its message, as when a page is turned.
    #[must_use]
    pub fn in_place(self) -> Self {
        Self { is_in_place: true, ..self }
    }

    /// Sets how it looks.
    #[must_use]
    pub fn style(mut self, style: ButtonStyle) -> Self {
        self.style = style;
        self
    }

    /// Hands the command a fact that nobody can type; see [`Call::pin`](crate::Call::pin).
    #[must_use]
    pub fn pin(mut self, name: &str, value: impl Into<Value>) -> Self {
        if let Action::Command { pins, .. } = &mut self.action {
            pins.insert(name.to_owned(), value.into());
        }
        self
    }

    /// Makes a press count as the answer to one hold rule's card, for someone who may answer that card.
    /// The message must show all that the card would.
    #[must_use]
    pub fn approving(mut self, rule: &str) -> Self {
        if let Action::Command { approves, .. } = &mut self.action {
            *approves = Some(rule.to_owned());
        }
        self
    }
}

/// An attachment.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct File {
    /// Its name, with no folder.
    pub name: String,
    /// Its content.
    pub bytes: Vec<u8>,
}

/// One thing said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Message {
    /// A heading. Cards, reports and progress have one, and surfaces frame them as the host's own.
    pub title: Option<String>,
    /// The mood.
    pub tone: Tone,
    /// The body.
    pub text: Text,
    /// Buttons, in order.
    pub buttons: Vec<Button>,
    /// Attachments. An edit leaves them as they were and does not carry them.
    #[serde(skip)]
    pub files: Vec<File>,
    /// The only people and roles that it pings, and only when first posted.
    pub pings: Vec<Mention>,
    /// The same facts for scripts.
    pub data: Value,
    /// Whether a surface should pin it in its place.
    pub is_pinned: bool,
    /// Whether it is a result that only repeats what its caller has just been shown, so a surface may leave it out.
    pub is_repetition: bool,
    pub(crate) tag: Option<String>,
    /// The thread that it is about.
    pub(crate) thread: Option<PlaceId>,
    pub(crate) starts_thread: bool,
}

/// The title and the text, plainly.
impl std::fmt::Display for Message {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.title {
            Some(title) => write!(f, "{title}\n{}", self.text),
            None => self.text.fmt(f),
        }
    }
}

impl Message {
    /// A message with this body.
    pub fn new(text: impl Into<Text>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the heading.
    #[must_use]
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Sets the mood.
    #[must_use]
    pub fn tone(mut self, tone: Tone) -> Self {
        self.tone = tone;
        self
    }

    /// Adds a button. Labels within a message must differ.
    #[must_use]
    pub fn button(mut self, button: Button) -> Self {
        self.buttons.push(button);
        self
    }

    /// Ends a [row](Span::Beside) of the text so far, and puts a button beside it.
    #[must_use]
    pub fn beside(mut self, button: Button) -> Self {
        self.text = self.text.with(Span::Beside(self.buttons.len()));
        self.button(button)
    }

    /// Has it [pinned](Self::is_pinned).
    #[must_use]
    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    /// Marks it as a [repetition](Self::is_repetition).
    #[must_use]
    pub fn repetition(self) -> Self {
        Self { is_repetition: true, ..self }
    }

    /// Says that it is about this thread, so that a reply to it is [heard as meant for there](crate::Heard::about).
    #[must_use]
    pub fn about(self, thread: &PlaceId) -> Self {
        Self { thread: Some(thread.clone()), ..self }
    }

    /// Like [`Self::about`], and has the thread start from it if that is not open yet.
    /// [`Tx::restate`](crate::Tx::restate) changes it later.
    #[must_use]
    pub fn starts(self, thread: &PlaceId) -> Self {
        Self { starts_thread: true, ..self.about(thread) }
    }

    /// Attaches a file.
    #[must_use]
    pub fn file(mut self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.files.push(File { name: name.into(), bytes: bytes.into() });
        self
    }

    /// Pings someone.
    #[must_use]
    pub fn ping(mut self, mention: Mention) -> Self {
        self.pings.push(mention);
        self
    }

    /// Sets the facts for scripts.
    #[must_use]
    pub fn data(mut self, data: Value) -> Self {
        self.data = data;
        self
    }

    /// Names what its buttons act on, so that [`Tx::retire`](crate::Tx::retire) can take them away.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tag = Some(tag.into());
        self
    }
}
