//! The outbox: the only way out to a surface. A row holds what a message should say now, so edits coalesce.

mod deliver;
mod dispatch;

use chrono::Utc;
use rusqlite::{OptionalExtension, params};

pub(crate) use deliver::Unfinished;
pub(crate) use dispatch::dispatch;

use crate::message::Action;
use crate::surface::Kind;
use crate::{Button, Card, Host, Json, Message, PlaceId, Result, Span, Text, Tone, Tx};

const ARCHIVE: &str = "archive";
const LABEL: &str = "label";

fn starter_key(thread: &PlaceId) -> String {
    format!("starts:{thread}")
}

fn random_name() -> String {
    let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
    format!("{:016x}", high ^ low)
}

fn class_of(kind: &Kind) -> &'static str {
    match kind {
        Kind::Message => "message",
        Kind::Progress => "progress",
        Kind::Result { .. } => "result",
        Kind::Card { .. } => "card",
    }
}

impl Tx<'_> {
    /// Says something. It is delivered at least once, in order, whatever happens to the process.
    pub fn post(&self, place: &PlaceId, message: Message) -> Result<()> {
        self.note_shown(place, None, &message)?;
        self.enqueue(place, &Kind::Message, None, message)
    }

    /// Posts a status, or edits the one that has this key. Only the latest version is sure to be shown.
    pub fn progress(&self, place: &PlaceId, key: &str, message: Message) -> Result<()> {
        self.enqueue(place, &Kind::Progress, Some(&format!("progress:{key}")), message)
    }

    /// Archives a thread once its messages are out, unless a card is open or new progress is shown in it by then.
    pub fn archive(&self, place: &PlaceId) -> Result<()> {
        self.insert(place, ARCHIVE, &Kind::Message, None, Message::default())
    }

    /// Changes the message that a thread [starts](Message::starts) from, and gives the thread a label where a surface
    /// has those. A stream cannot change what it has shown, so there this does nothing.
    pub fn restate(&self, thread: &PlaceId, label: &str, mut message: Message) -> Result<()> {
        if self.host.surface_of(self, thread)?.is_none_or(|surface| surface.is_stream()) {
            return Ok(());
        }
        let key = starter_key(thread);
        let query = "SELECT place, kind FROM outbox WHERE key = ?";
        if let Some((place, Json(kind))) = self.query_row(query, [&key], |row| row.try_into()).optional()? {
            message = message.starts(thread);
            self.enqueue(&place, &kind, Some(&key), message)?;
        }
        let key = format!("{LABEL}:{thread}");
        let label = Message::new(label);
        match self.prepare_cached("SELECT 1 FROM outbox WHERE key = ?")?.exists([&key])? {
            true => self.enqueue(thread, &Kind::Message, Some(&key), label),
            false => self.insert(thread, LABEL, &Kind::Message, Some(&key), label),
        }
    }

    /// Voids the open cards with this tag, and replaces the buttons of messages with it by the reason. Those no longer
    /// look like good news or a call to act.
    pub fn retire(&self, tag: &str, why: &str) -> Result<()> {
        self.void_cards(tag, why)?;
        self.annotate(tag, why, |message| {
            message.buttons.clear();
            message.tag = None;
            if matches!(message.tone, Tone::Good | Tone::Attention) {
                message.tone = Tone::Neutral;
            }
        })
    }

    /// Adds bad news to the messages with this tag. Their buttons still work.
    pub fn mark_failed(&self, tag: &str, why: &str) -> Result<()> {
        self.annotate(tag, why, |message| message.tone = Tone::Bad)
    }

    fn annotate(&self, tag: &str, sentence: &str, change: impl Fn(&mut Message)) -> Result<()> {
        let mut query =
            self.prepare_cached("SELECT id, message FROM outbox WHERE tag = ? AND class != 'card'")?;
        let tagged =
            query.query_map([tag], |row| Ok((row.get::<_, i64>(0)?, row.get::<_, Json<Message>>(1)?)))?;
        for (id, Json(mut message)) in tagged.collect::<Result<Vec<_>, _>>()? {
            change(&mut message);
            message.text = message.text.line().then(Text::prose(&self.host.redactor().redact(sentence)));
            self.execute(
                "UPDATE outbox SET message = ?, tag = ?, version = version + 1 WHERE id = ?",
                params![Json(&message), message.tag, id],
            )?;
            self.touched.outbox.set(true);
        }
        Ok(())
    }

    /// The key under which a new message becomes the one that its thread starts from, if it is the first to ask.
    fn claim_start(&self, message: &Message) -> Result<Option<String>> {
        let Some(key) = message.thread.as_ref().filter(|_| message.starts_thread).map(starter_key) else {
            return Ok(None);
        };
        let is_taken = self.prepare_cached("SELECT 1 FROM outbox WHERE key = ?")?.exists([&key])?;
        Ok((!is_taken).then_some(key))
    }

    pub(crate) fn enqueue(
        &self,
        place: &PlaceId,
        kind: &Kind,
        key: Option<&str>,
        mut message: Message,
    ) -> Result<()> {
        self.host.redactor().redact_message(&mut message);
        let mut query = self.prepare_cached("SELECT token FROM outbox WHERE key = ?")?;
        let Some(token) = query.query_row([key], |row| row.get::<_, String>(0)).optional()? else {
            return self.insert(place, class_of(kind), kind, key, message);
        };
        name_buttons(&mut message, &token)?;
        self.prepare_cached(
            "UPDATE outbox SET message = ?1, kind = ?2, tag = ?4, version = version + 1
             WHERE key = ?3 AND (message != ?1 OR kind != ?2)",
        )?
        .execute(params![Json(&message), Json(kind), key, message.tag])?;
        self.touched.outbox.set(true);
        Ok(())
    }

    fn insert(
        &self,
        place: &PlaceId,
        class: &str,
        kind: &Kind,
        key: Option<&str>,
        mut message: Message,
    ) -> Result<()> {
        self.ensure_channel(place)?;
        if *kind == Kind::Progress {
            // New work has begun there.
            self.execute(
                "DELETE FROM outbox WHERE sent_version < version AND place = ? AND class = ?",
                params![place, ARCHIVE],
            )?;
        }
        let start = self.claim_start(&message)?;
        let key = key.or(start.as_deref());
        let token = random_name();
        name_buttons(&mut message, &token)?;
        self.prepare_cached(
            "INSERT INTO outbox (place, class, kind, message, key, tag, token, nonce, due_at, created_at)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7, ?8, ?8)",
        )?
        .execute(params![
            place,
            class,
            Json(kind),
            Json(&message),
            key,
            message.tag,
            token,
            Utc::now()
        ])?;
        let id = self.last_insert_rowid();
        for file in &message.files {
            self.execute("INSERT INTO outbox_files VALUES (?, ?, ?)", params![id, file.name, file.bytes])?;
        }
        self.touched.outbox.set(true);
        Ok(())
    }

    /// Posts afresh those open cards whose outbox rows meet `condition`, which has one parameter.
    pub(crate) fn repost_open_cards(&self, condition: &'static str, value: &str) -> Result<()> {
        let mut query = self.prepare(&format!(
            "SELECT id FROM outbox WHERE key IN (SELECT 'card:' || id FROM cards WHERE open)
             AND receipt IS NOT NULL AND {condition}"
        ))?;
        let posted = query.query_map([value], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()?;
        posted.into_iter().try_for_each(|id| self.repost(id))
    }

    fn repost(&self, id: i64) -> Result<()> {
        self.execute(
            "UPDATE outbox SET receipt = NULL, address = NULL, nonce = ?1, version = version + 1, failures = 0,
                               refusals = 0, due_at = ?2, created_at = ?2
             WHERE id = ?3",
            params![random_name(), Utc::now(), id],
        )?;
        self.touched.outbox.set(true);
        Ok(())
    }
}

/// A button's id follows what it does rather than where it stands, so a press on an older version of the
/// message does the same thing or nothing.
fn name_buttons(message: &mut Message, token: &str) -> Result<()> {
    for button in &mut message.buttons {
        let meaning = serde_json::to_vec(&(&button.label, &button.action))?;
        // FNV-1a: it must not change between builds, and only has to tell one message's buttons apart.
        let hash = meaning.into_iter().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        });
        button.id = format!("{token}.{hash:016x}");
    }
    Ok(())
}

impl Host {
    /// Tells the host that someone deleted the message with this receipt. An open card is posted again.
    pub async fn message_deleted(&self, receipt: &str) -> Result<()> {
        let receipt = receipt.to_owned();
        self.write(move |tx| tx.repost_open_cards("receipt = ?", &receipt)).await
    }

    /// Tells the host that someone deleted the thread at this address. Its open cards move to the parent.
    pub async fn thread_deleted(&self, address: &str) -> Result<()> {
        let place = self.place_at(address).await?;
        self.write(move |tx| tx.repost_open_cards("place = ? AND class = 'card'", place.as_str())).await
    }

    /// The button with this id, if its message still has it.
    pub(crate) async fn button(&self, id: &str) -> Result<Option<Button>> {
        let id = id.to_owned();
        self.read(move |sql| {
            let token = id.split('.').next();
            let mut query = sql.prepare_cached("SELECT message, kind FROM outbox WHERE token = ?")?;
            let row = query.query_row([token], |row| Ok((row.get::<_, Json<Message>>(0)?, row.get(1)?)));
            let Some((Json(message), Json(kind))) = row.optional()? else { return Ok(None) };
            Ok(message.buttons.into_iter().find(|button| button.id == id).or(match kind {
                // A settled card has lost its buttons; its state tells a late presser why.
                Kind::Card { id: card, .. } => {
                    Some(Button::new(String::new(), Action::Choice { card, choice: String::new() }))
                }
                _ => None,
            }))
        })
        .await
    }

    /// A link to a card, or to its place until it is posted.
    pub async fn link_to(&self, card: &Card) -> Result<Text> {
        let key = format!("card:{}", card.id);
        let query = "SELECT receipt FROM outbox WHERE key = ?";
        let receipt =
            self.read(move |sql| Ok(sql.query_row(query, [key], |row| row.get(0)).optional()?)).await?;
        Ok(match receipt.flatten() {
            Some(receipt) => Text::new().with(Span::Posted { place: card.place.to_string(), receipt }),
            None => Text::new().place(&card.place),
        })
    }
}
