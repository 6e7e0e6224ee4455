//! Cards: stored questions for people, each settled once.
//!
//! A *wait* card belongs to whoever awaits it; asking the same again under its key returns the stored answer.
//! An *action* card names a handler, which runs after it settles, even across a restart.

mod action;
mod answer;
mod record;
mod upkeep;

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use upkeep::{has_work, run_handlers, watch_deadlines};

use crate::{Audience, ButtonStyle, Caller, Mention, Message, Person, PlaceId, Tier, Via};

/// A card's id, which stays the same across restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CardId(pub(crate) i64);

impl fmt::Display for CardId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for CardId {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        let number = text.trim().trim_start_matches('#').parse().map(Self);
        number.map_err(|_| crate::Error::user("That is not a card's id. `card_list` shows the open cards."))
    }
}

/// Marks the messages that show a card again, with its buttons.
pub(crate) fn copy_tag(card: CardId) -> String {
    format!("card:{card}:copies")
}

/// One way to answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Choice {
    /// What scripts call it, such as `approve`.
    pub name: String,
    /// What its button says.
    pub label: String,
    /// How its button looks.
    pub style: ButtonStyle,
    /// If it takes a note, what to ask for, such as "Reason".
    pub note: Option<String>,
    /// Whether it cannot be chosen without that note.
    pub needs_note: bool,
}

impl Choice {
    /// The name of [`Self::approve`].
    pub const APPROVE: &'static str = "approve";

    /// A plain choice.
    pub fn new(name: impl Into<String>, label: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            label: label.into(),
            style: ButtonStyle::Plain,
            note: None,
            needs_note: false,
        }
    }

    /// Yes.
    pub fn approve() -> Self {
        Self::new(Self::APPROVE, "Approve").style(ButtonStyle::Go)
    }

    /// No, with an optional reason.
    pub fn decline() -> Self {
        Self { note: Some("Reason".into()), ..Self::new("decline", "Decline").style(ButtonStyle::Stop) }
    }

    /// Sets how its button looks.
    #[must_use]
    pub fn style(self, style: ButtonStyle) -> Self {
        Self { style, ..self }
    }

    /// Makes it a written answer, asked for with this prompt.
    #[must_use]
    pub fn written(self, prompt: impl Into<String>) -> Self {
        Self { note: Some(prompt.into()), needs_note: true, ..self }
    }
}

/// Who may answer a card. It is resolved at each press, against the config of that moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approvers {
    group: Group,
    except: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Group {
    Fixed(Audience),
    Named { name: String, subject: String },
}

impl Approvers {
    /// Everyone at this tier or above.
    pub fn tier(tier: Tier) -> Self {
        Self { group: Group::Fixed(Audience::tier(tier)), except: Vec::new() }
    }

    /// This person, and the owners.
    pub(crate) fn person_or_owner(person: &Person) -> Self {
        let audience = Audience::user(&person.id).or(&Audience::tier(Tier::Owner));
        Self { group: Group::Fixed(audience), except: Vec::new() }
    }

    /// Whoever the [`Registry::audience`](crate::Registry::audience) of this name gives for `subject`.
    pub fn named(name: &str, subject: &str) -> Self {
        Self {
            group: Group::Named { name: name.to_owned(), subject: subject.to_owned() },
            except: Vec::new(),
        }
    }

    /// Leaves a person out, beside any who are already, so that the answer comes from someone else.
    #[must_use]
    pub fn except(mut self, person: &Person) -> Self {
        self.except.push(person.id.clone());
        self
    }
}

/// A person's answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Answer {
    /// The name of their choice.
    pub choice: String,
    /// Who they are.
    pub by: Person,
    /// What they wrote with it.
    pub note: Option<String>,
}

/// Where a card stands. Only `Answered` can ever mean yes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CardState {
    /// Waiting for a person.
    Open,
    /// Someone who may answer did.
    Answered(Answer),
    /// Nobody answered in time.
    Expired,
    /// It no longer applies, or could not be posted.
    Void {
        /// The reason, as a sentence.
        why: String,
    },
}

/// A card to open.
#[derive(Clone, Debug)]
pub struct NewCard {
    key: String,
    kind: String,
    place: PlaceId,
    message: Message,
    choices: Vec<Choice>,
    approvers: Approvers,
    handler: Option<String>,
    payload: Value,
    is_described_by_data: bool,
    present: Option<Mention>,
}

impl NewCard {
    /// An Approve-or-Decline card for owners. The message must show, or attach, the whole of what is approved; its
    /// [tag](Message::tag) becomes the card's.
    ///
    /// `key` makes opening it idempotent, as long as its action is the same. That is its kind, choices, payload,
    /// data, files, code and quotes; and its other words too, if it has neither payload nor data.
    pub fn new(key: impl Into<String>, kind: &str, place: &PlaceId, message: Message) -> Self {
        Self {
            key: key.into(),
            kind: kind.to_owned(),
            place: place.clone(),
            message,
            choices: vec![Choice::approve(), Choice::decline()],
            approvers: Approvers::tier(Tier::Owner),
            handler: None,
            payload: Value::Null,
            is_described_by_data: false,
            present: None,
        }
    }

    /// Says that its [data](Message::data) and payload hold the whole action, uncut and unredacted. All else may
    /// then differ when it is asked again.
    #[must_use]
    pub fn described_by_data(self) -> Self {
        Self { is_described_by_data: true, ..self }
    }

    /// Says whose call it holds. Someone who has just typed or pressed is not pinged about it.
    #[must_use]
    pub(crate) fn raised_by(self, caller: &Caller) -> Self {
        Self { present: (caller.via == Via::Live).then(|| Mention::User(caller.person.id.clone())), ..self }
    }

    /// Replaces the choices.
    #[must_use]
    pub fn choices(self, choices: Vec<Choice>) -> Self {
        Self { choices, ..self }
    }

    /// Says who may answer.
    #[must_use]
    pub fn approvers(self, approvers: Approvers) -> Self {
        Self { approvers, ..self }
    }

    /// Has the [`Registry::card_handler`](crate::Registry::card_handler) of this name run once it settles.
    #[must_use]
    pub fn action(self, handler: &str, payload: Value) -> Self {
        Self { handler: Some(handler.to_owned()), payload, ..self }
    }
}

/// A stored card.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Card {
    /// Its id.
    pub id: CardId,
    /// `hold`, `push`, `question` or a plugin's own.
    pub kind: String,
    /// Where it is posted.
    pub place: PlaceId,
    /// What it asks.
    pub message: Message,
    /// The ways to answer.
    pub choices: Vec<Choice>,
    /// Where it stands.
    pub state: CardState,
    /// What its handler is given.
    pub payload: Value,
    /// When it expires if nobody answers.
    pub expires_at: DateTime<Utc>,
    approvers: Approvers,
    handler: Option<String>,
}
