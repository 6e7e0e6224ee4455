//! The seam between the host and a chat system.
//!
//! Outward, the host calls a [`Surface`] from its outbox, one call at a time per place, and retries by itself.
//! Inward, a surface makes a caller with [`Host::caller`](crate::Host::caller) and then uses
//! [`admit`](crate::Host::admit), [`press`](crate::Host::press), [`answer`](crate::Host::answer),
//! [`complete`](crate::Host::complete) and [`hear`](crate::Host::hear).
//!
//! One surface [starts](crate::Host::start) the host, and more can [attach](crate::Host::attach) to it.
//!
//! An *address* is the surface's own name for a channel or thread; a *receipt* is its own name for a posted
//! message. The host stores both and reads neither.

use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::{CardId, CardState, Choice, Message, Person, PlaceId};

/// Shows the host's messages to people.
#[async_trait]
pub trait Surface: Send + Sync + 'static {
    /// A lasting name. A place belongs to the surface that first used it, and its messages wait for that one.
    fn name(&self) -> &'static str;

    /// What the host and its config put before this surface's ids of people, roles and channels, such as `slack:`.
    /// No two chat services may have the same.
    fn id_prefix(&self) -> &'static str {
        ""
    }

    /// Whether this is one ordered stream with no history, like a terminal. Messages then go out one at a
    /// time, progress is not slowed, and open cards are posted again at each start. Only here is `local` an owner.
    fn is_stream(&self) -> bool {
        false
    }

    /// Whether it can hear people now.
    fn is_connected(&self) -> bool {
        true
    }

    /// Opens a thread and returns its address. [`Failure::Refused`] makes the host use the parent instead.
    async fn open_thread(&self, thread: &Thread) -> Result<String, Failure>;

    /// Is told of a thread that the host came to know late, so that people may have written there unheard.
    fn thread_known_late(&self, _address: &str) {}

    /// Posts a message and returns its receipt.
    async fn post(&self, delivery: &Delivery) -> Result<String, Failure>;

    /// Replaces the text and buttons of a posted message.
    async fn edit(&self, receipt: &str, delivery: &Delivery) -> Result<(), Failure>;

    /// The roles that a person has now, where they spoke at this address. None, if they have left.
    async fn roles_now(&self, person: &Person, _address: &str) -> Result<Vec<String>, Failure> {
        Ok(person.roles.clone())
    }

    /// Shows a word or two on how a thread's work stands, as a forum's tag does. Best effort.
    async fn label(&self, _address: &str, _label: &str) -> Result<(), Failure> {
        Ok(())
    }

    /// Shows for a few seconds that the bot is writing. Best effort.
    async fn show_typing(&self, _address: &str) {}

    /// Tidies a thread away. Best effort.
    async fn archive(&self, _address: &str) -> Result<(), Failure> {
        Ok(())
    }
}

/// A thread to open.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thread {
    /// The host's id for it.
    pub place: PlaceId,
    /// The address to open it under, which may itself be a thread or a DM.
    pub parent: String,
    /// Its name, of any length.
    pub title: String,
    /// When it was asked for.
    pub created_at: DateTime<Utc>,
    /// Whether an earlier try may have worked unseen, so that the surface should look before it makes one.
    pub maybe_open: bool,
    /// The id of the person who asked for it in a private thread. It is then private too, with them in it, or refused.
    pub guest: Option<String>,
    /// The id of the person who asked for it, who should be a member.
    pub asker: Option<String>,
    /// The receipt of a message at `parent` to start it from.
    pub starter: Option<String>,
}

/// One message on its way out.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Delivery {
    /// The host's id for the place.
    pub place: PlaceId,
    /// Where it goes.
    pub address: String,
    /// What sort of message it is.
    pub kind: Kind,
    /// What it says, with secrets already redacted.
    pub message: Message,
    /// 16 characters, the same on every try of one post and different for every other.
    pub nonce: String,
    /// When it was stored.
    pub created_at: DateTime<Utc>,
    /// Whether an earlier try may have worked unseen, so that the surface should look at history first.
    pub maybe_sent: bool,
    /// The receipt of the last message known to be posted in this place, results aside. An earlier try of
    /// this one can only stand after it.
    pub after: Option<String>,
    /// An open card's choices, in the order of its buttons.
    pub choices: Vec<Choice>,
}

/// The sorts of message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Something said once.
    Message,
    /// A status that is edited in place. Versions may be skipped.
    Progress,
    /// The one result of a command.
    Result {
        /// What the surface passed to [`Admitted::run`](crate::Admitted::run), perhaps before a restart.
        request: String,
        /// The command's name.
        command: String,
        /// Whether it succeeded.
        ok: bool,
        /// Whether only the caller may see it. Where that cannot be done any more, the surface drops it.
        private: bool,
    },
    /// A card. It is edited when it settles.
    Card {
        /// Its id.
        id: CardId,
        /// `hold`, `push`, `question` or a plugin's own.
        kind: String,
        /// The names of its choices, in the order of its buttons.
        choices: Vec<String>,
        /// Whether and how it has settled.
        state: CardState,
    },
}

/// Why a surface could not do as asked. The texts are shown to people, so they hold no token.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A passing fault. The host tries again for as long as it takes, and keeps the place's order.
    #[error("{why}")]
    Retry {
        /// What happened.
        why: String,
        /// The least time to wait, if known.
        after: Option<Duration>,
    },
    /// The surface will not take it, as for a missing permission or a locked thread. After a few tries a card
    /// is void, and anything else is offered to the parent place or kept for later.
    #[error("{0}")]
    Refused(String),
    /// The thread or channel no longer exists. A thread's messages and open cards move to its parent.
    #[error("{0}")]
    PlaceGone(String),
    /// The message was deleted or can no longer be edited. Progress and open cards are posted afresh.
    #[error("the message can no longer be edited")]
    MessageGone,
}

/// Spells out what a terminal would obey, or what could start a line unseen or turn text around. Unlike
/// [`reveal_hidden`](crate::reveal_hidden), it leaves the joiners that emoji and many scripts need.
pub fn escape_controls(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_unicode()),
            _ if c.is_control() => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
}
