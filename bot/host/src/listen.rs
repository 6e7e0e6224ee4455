//! What people write outside commands. Each message is acted on once, however often a surface brings it.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use rusqlite::{OptionalExtension, params};
use serde_json::Value;

use crate::error::contain;
use crate::plugin::{Hook, hook};
use crate::{Caller, Choice, Host, Message, PlaceId, Registry, Result, Text, Tx, Upload};

/// How far back, and over how many threads, a surface catches up after a gap.
const CATCH_UP_WINDOW: TimeDelta = TimeDelta::days(7);
const CATCH_UP_THREADS: u32 = 200;
/// A reply to an older message than the last so many about threads is heard as any other.
const REMEMBERED_SUBJECTS: i64 = 100_000;
const ASSENTS: [&str; 14] = [
    "y",
    "yes",
    "yep",
    "yeah",
    "yes please",
    "ok",
    "okay",
    "sure",
    "approve",
    "approved",
    "go",
    "go ahead",
    "do it",
    "lgtm",
];

/// A message from a person, offered to each plugin's listener until one takes it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Heard {
    /// Who wrote it, and where.
    pub caller: Caller,
    /// What they wrote.
    pub text: String,
    /// Whether it is meant for the bot beyond doubt: a mention, a reply to it, a DM or the terminal.
    pub is_addressed: bool,
    /// The files that came with it.
    pub files: Vec<Upload>,
    /// Whether the surface has put other people's words in the text, such as a message that it replies to.
    pub has_quotes: bool,
    /// The thread that it is meant for: that which the message that it replies to is about, or else its own place.
    pub about: PlaceId,
    host: Host,
    id: Option<String>,
}

/// A message for [`Host::hear_message`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InboundMessage {
    /// The surface's id for it, if it can come twice.
    pub id: Option<String>,
    /// What the person wrote, with what they replied to or forwarded set apart as quotes.
    pub text: String,
    /// See [`Heard::is_addressed`].
    pub is_addressed: bool,
    /// The files that came with it.
    pub files: Vec<Upload>,
    /// See [`Heard::has_quotes`].
    pub has_quotes: bool,
    /// The receipt of the message that it replies to.
    pub replies_to: Option<String>,
}

/// What became of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hearing {
    /// A plugin stored it and will act on it.
    Taken,
    /// A plugin replied that it will not act on it.
    Answered,
    /// It was not for the bot.
    Ignored,
    /// It had been heard before.
    Repeated,
}

impl Heard {
    /// Acts on the message and marks it heard in one transaction, unless it was heard before.
    pub async fn commit(
        &self,
        act: impl FnOnce(&Tx<'_>) -> Result<Hearing> + Send + 'static,
    ) -> Result<Hearing> {
        let place = self.caller.place.clone();
        let id = self.id.clone();
        self.host
            .write(move |tx| match id {
                Some(id)
                    if tx.execute("INSERT OR IGNORE INTO heard VALUES (?, ?)", params![place, id])? == 0 =>
                {
                    Ok(Hearing::Repeated)
                }
                _ => act(tx),
            })
            .await
    }

    /// Whether the writer's own words are one of these phrases, which are in lower case, and nothing came with them.
    pub fn says_only(&self, phrases: &[&str]) -> bool {
        // What the surface has quoted follows the person's own words.
        let words =
            if self.has_quotes { self.text.split("\n\n").next().unwrap_or_default() } else { &self.text };
        let words = words.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        phrases.contains(&words.as_str()) && self.files.is_empty()
    }

    /// Words never approve anything, and whoever says yes under a card must not be left thinking that they did.
    async fn point_to_approve(&self, replies_to: Option<String>) -> Result<Option<Hearing>> {
        if !self.says_only(&ASSENTS) {
            return Ok(None);
        }
        // In a channel much else is said, so there the card must be what the bot said last, or be replied to.
        let query = "SELECT cards.id FROM cards JOIN places ON places.id = cards.place
                     JOIN outbox ON outbox.key = 'card:' || cards.id
                     WHERE open AND (places.id = ?1 OR (in_parent AND parent = ?1))
                       AND (parent IS NOT NULL OR receipt IS NULL OR receipt IN (last_receipt, ?2))";
        let about = self.about.clone();
        let here = self.host.read(move |sql| {
            let mut query = sql.prepare(query)?;
            let ids = query.query_map(params![about, replies_to], |row| row.get(0))?;
            Ok(ids.collect::<Result<Vec<i64>, _>>()?)
        });
        let here = here.await?;
        let mut cards = self.host.open_cards().await?;
        cards.retain(|card| here.contains(&card.id.0) && self.host.may_answer(&self.caller, card));
        let takes_words = cards.iter().flat_map(|card| &card.choices).any(|choice| choice.needs_note);
        let approval = cards.iter().rev().find_map(|card| {
            Some((card, card.choices.iter().find(|choice| choice.name == Choice::APPROVE)?))
        });
        let Some((card, choice)) = approval.filter(|_| !takes_words) else { return Ok(None) };
        let text = Text::from("Words do not approve anything. Press ").strong(&choice.label);
        let text = text.plain(format!(" on card {}: ", card.id)).then(self.host.link_to(card).await?);
        let place = self.caller.place.clone();
        self.commit(move |tx| tx.post(&place, Message::new(text)).map(|()| Hearing::Answered)).await.map(Some)
    }
}

impl Tx<'_> {
    /// Remembers that a message which was posted is about this place, if that is a thread.
    pub(crate) fn note_subject(&self, receipt: &str, place: &PlaceId) -> Result<()> {
        let insert = "INSERT INTO subjects (receipt, thread) SELECT ?, id FROM places WHERE id = ? AND \
            parent IS NOT NULL";
        if self.prepare_cached(insert)?.execute(params![receipt, place])? == 1 {
            let oldest = self.last_insert_rowid() - REMEMBERED_SUBJECTS;
            self.prepare_cached("DELETE FROM subjects WHERE id < ?")?.execute([oldest])?;
        }
        Ok(())
    }
}

struct PlainMessages(Hook<Caller, Option<bool>>);

impl Registry {
    /// Says whether a message of this caller's that is not [addressed](Heard::is_addressed) would be taken, so that
    /// its files are fetched only then. `None` leaves it to the host, which says so of its own threads. One plugin
    /// can do this.
    pub fn plain_messages<F>(&mut self, decide: impl Fn(Caller) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Option<bool>>> + Send + 'static,
    {
        self.provide(Arc::new(PlainMessages(hook(decide))));
    }
}

impl Host {
    /// Whether a message is worth a download, a transcription or a reply: it is meant for the bot, and its writer
    /// may use some command.
    pub async fn attends_to(&self, caller: &Caller, is_addressed: bool) -> Result<bool> {
        let decided = match self.service::<PlainMessages>() {
            _ if is_addressed => Some(true),
            Some(plain) => contain(plain.0(caller.clone())).await?,
            None => None,
        };
        let is_meant = match decided {
            Some(is_meant) => is_meant,
            None => self.is_own_thread(caller).await?,
        };
        Ok(is_meant
            && (self.tier_of(&caller.person).is_some() || self.permits(caller, "help", &Value::Null).await))
    }

    /// Whether the message with this id has been dealt with.
    pub async fn has_heard(&self, caller: &Caller, id: &str) -> Result<bool> {
        let key = [caller.place.to_string(), id.to_owned()];
        self.read(move |sql| {
            Ok(sql.prepare_cached("SELECT 1 FROM heard WHERE place = ? AND message = ?")?.exists(key)?)
        })
        .await
    }

    /// Remembers a message that nobody took, or a catch-up would act on it if its writer has gained authority since.
    pub async fn pass_over(&self, caller: &Caller, id: &str, is_addressed: bool) -> Result<()> {
        if is_addressed || self.is_own_thread(caller).await? {
            let key = [caller.place.to_string(), id.to_owned()];
            self.write(move |tx| Ok(tx.execute("INSERT OR IGNORE INTO heard VALUES (?, ?)", key)?)).await?;
        }
        Ok(())
    }

    /// Offers a person's message to the plugins. `id` is the surface's id for it, if it can come twice.
    /// A surface never passes on what a bot or a webhook wrote.
    pub async fn hear(&self, caller: Caller, id: Option<String>, text: String) -> Result<Hearing> {
        self.hear_message(
            caller,
            InboundMessage { id, text, is_addressed: true, ..InboundMessage::default() },
        )
        .await
    }

    /// Like [`Self::hear`], for a surface that has files, or messages that may be meant for someone else.
    pub async fn hear_message(&self, caller: Caller, letter: InboundMessage) -> Result<Hearing> {
        let InboundMessage { id, text, is_addressed, files, has_quotes, replies_to } = letter;
        let about = self.subject_of(replies_to.clone()).await?.unwrap_or(caller.place.clone());
        let heard = Heard { caller, text, is_addressed, files, has_quotes, about, host: self.clone(), id };
        if let Some(hearing) = heard.point_to_approve(replies_to).await? {
            return Ok(hearing);
        }
        for listen in &self.plugins().listeners {
            match contain(listen(heard.clone())).await? {
                Hearing::Ignored => {}
                hearing => return Ok(hearing),
            }
        }
        if let Some(id) = &heard.id {
            self.pass_over(&heard.caller, id, is_addressed).await?;
        }
        Ok(Hearing::Ignored)
    }

    async fn subject_of(&self, receipt: Option<String>) -> Result<Option<PlaceId>> {
        let Some(receipt) = receipt else { return Ok(None) };
        let query = "SELECT thread FROM subjects WHERE receipt = ?";
        self.read(move |sql| Ok(sql.query_row(query, [receipt], |row| row.get(0)).optional()?)).await
    }

    /// Answers a message that only calls the bot with [how to begin](Self::introduction).
    pub async fn introduce(&self, caller: &Caller, id: &str) -> Result<()> {
        let place = caller.place.clone();
        let id = id.to_owned();
        let message = self.introduction();
        self.write(move |tx| {
            match tx.execute("INSERT OR IGNORE INTO heard VALUES (?, ?)", params![place, id])? {
                0 => Ok(()),
                _ => tx.post(&place, message),
            }
        })
        .await
    }

    /// Whether the caller is in a thread that the host opened.
    pub async fn is_own_thread(&self, caller: &Caller) -> Result<bool> {
        let place = caller.place.clone();
        let place = self.read(move |sql| crate::place::Place::load(sql, &place)).await?;
        Ok(place.is_some_and(|place| place.thread_of().is_some()))
    }

    /// The addresses of the host's recently active threads, each with the id of the message last heard there.
    /// A surface reads their history after a gap in its events.
    pub async fn threads_to_catch_up(&self) -> Result<Vec<(String, Option<String>)>> {
        let surface = self.surface_name();
        self.read(move |sql| {
            let mut query = sql.prepare(
                "SELECT address, (SELECT message FROM heard WHERE place = id ORDER BY rowid DESC LIMIT 1)
                 FROM places INDEXED BY places_by_activity
                 WHERE surface = ? AND active_at > ? AND parent IS NOT NULL AND address IS NOT NULL
                   AND NOT in_parent
                 ORDER BY active_at DESC LIMIT ?",
            )?;
            let recent = params![surface, Utc::now() - CATCH_UP_WINDOW, CATCH_UP_THREADS];
            Ok(query.query_map(recent, |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
        })
        .await
    }
}
