//! One try at one outbox row, and what follows from how it went.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use dashmap::DashMap;
use futures::FutureExt;
use futures::future::BoxFuture;
use rusqlite::{Connection, OptionalExtension, ToSql, params};
use tokio::time::Instant;

use super::{ARCHIVE, LABEL, starter_key};
use crate::place::Place;
use crate::surface::{Delivery, Failure, Kind, Surface, Thread};
use crate::surfaces::owner_of;
use crate::{CardId, CardState, Choice, Error, File, Host, Json, Message, PlaceId, Result, Span, Text, Tx};

pub(super) const TRIES_WHEN_REFUSED: u32 = 4;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
/// Nobody can have written in a thread that opened this fast.
const PROMPT_OPENING: Duration = Duration::from_millis(200);
/// How long a thread waits for the message that it starts from, before it opens without.
const STARTER_PATIENCE: Duration = Duration::from_secs(5);
const KEPT_LISTINGS: u32 = 50;
const LONGEST_RETRY: Duration = Duration::from_secs(30);
const PARKED_RETRY: Duration = Duration::from_secs(300);

#[derive(Clone)]
struct Row {
    id: i64,
    place: PlaceId,
    class: String,
    kind: Kind,
    message: Message,
    nonce: String,
    version: i64,
    address: Option<String>,
    receipt: Option<String>,
    failures: u32,
    refusals: u32,
    created_at: DateTime<Utc>,
    choices: Vec<Choice>,
}

impl Row {
    fn due(sql: &Connection, id: i64) -> Result<Option<Self>> {
        Self::load(sql, "id = ? AND sent_version < version", id)
    }

    fn load(sql: &Connection, condition: &'static str, value: impl ToSql) -> Result<Option<Self>> {
        let mut query = sql.prepare_cached(&format!("SELECT * FROM outbox WHERE {condition}"))?;
        let row = query.query_row([value], |row| {
            Ok(Self {
                id: row.get("id")?,
                place: row.get("place")?,
                class: row.get("class")?,
                kind: row.get::<_, Json<_>>("kind")?.0,
                message: row.get::<_, Json<_>>("message")?.0,
                nonce: row.get("nonce")?,
                version: row.get("version")?,
                address: row.get("address")?,
                receipt: row.get("receipt")?,
                failures: row.get("failures")?,
                refusals: row.get("refusals")?,
                created_at: row.get("created_at")?,
                choices: Vec::new(),
            })
        });
        let Some(mut row) = row.optional()? else { return Ok(None) };
        if row.receipt.is_none() || row.is_open_card() {
            let mut query = sql.prepare_cached("SELECT name, bytes FROM outbox_files WHERE message = ?")?;
            let files =
                query.query_map([row.id], |file| Ok(File { name: file.get(0)?, bytes: file.get(1)? }))?;
            row.message.files = files.collect::<Result<_, _>>()?;
        }
        if let Kind::Card { id: card, state: CardState::Open, .. } = row.kind {
            let mut query = sql.prepare_cached("SELECT choices FROM cards WHERE id = ?")?;
            row.choices = query.query_row([card.0], |card| card.get::<_, Json<_>>(0))?.0;
        }
        Ok(Some(row))
    }

    fn is_open_card(&self) -> bool {
        matches!(self.kind, Kind::Card { state: CardState::Open, .. })
    }
}

/// Where a row now stands on the surface: its address and receipt.
type Posted = Option<(String, String)>;

pub(super) struct Deliverer<'a> {
    host: &'a Host,
    surface: &'a dyn Surface,
    /// The nonces of the rows that were [unfinished](Unfinished) at the start.
    inherited: HashSet<String>,
    /// When a row may be tried next, by its nonce. This is never the wall clock, which can be set back.
    not_before: DashMap<String, Instant>,
    /// Threads being opened. The flag says that a try has been made.
    opening: DashMap<PlaceId, Arc<tokio::sync::Mutex<bool>>>,
}

/// What an earlier host, or an earlier dispatcher, may have sent or opened without storing that it did.
pub(crate) struct Unfinished {
    nonces: HashSet<String>,
    threads: Vec<PlaceId>,
}

impl Unfinished {
    pub(crate) async fn load(host: &Host) -> Result<Self> {
        let surface = host.surface_name();
        host.read(move |sql| {
            let mut unsent =
                sql.prepare("SELECT nonce FROM outbox INDEXED BY outbox_due WHERE sent_version < version")?;
            let nonces = unsent.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
            let mut unopened = sql.prepare("SELECT id FROM places WHERE surface = ? AND address IS NULL")?;
            let threads = unopened.query_map([surface], |row| row.get(0))?.collect::<Result<_, _>>()?;
            Ok(Self { nonces, threads })
        })
        .await
    }
}

impl<'a> Deliverer<'a> {
    pub(super) fn new(host: &'a Host, surface: &'a dyn Surface, unfinished: Unfinished) -> Self {
        let tried = |thread| (thread, Arc::new(tokio::sync::Mutex::new(true)));
        let opening = unfinished.threads.into_iter().map(tried).collect();
        Self { host, surface, inherited: unfinished.nonces, not_before: DashMap::new(), opening }
    }

    /// How long the row with this nonce has yet to wait, if at all.
    pub(super) fn wait_for(&self, nonce: &str) -> Option<Duration> {
        self.not_before.get(nonce)?.checked_duration_since(Instant::now())
    }

    pub(super) async fn deliver(&self, id: i64) -> Result<()> {
        let Some(mut row) = self.host.read(move |sql| Row::due(sql, id)).await? else { return Ok(()) };
        // Left to rise, a panic over one message would stop every place's messages, at each try.
        let sent = AssertUnwindSafe(self.send(&mut row)).catch_unwind().await;
        let outcome =
            sent.unwrap_or_else(|_| Ok(Err(Failure::Refused("The bot could not show it.".into()))))?;
        let nonce = row.nonce.clone();
        let wait = match outcome {
            Ok(posted) => {
                let is_paced = row.kind == Kind::Progress && !self.surface.is_stream();
                self.host.write_retrying(move |tx| tx.mark_sent(&row, posted)).await?;
                is_paced.then_some(PROGRESS_INTERVAL)
            }
            Err(failure) => self.host.write_retrying(move |tx| tx.mark_undelivered(&row, &failure)).await?,
        };
        let now = Instant::now();
        self.not_before.retain(|_, at| *at > now);
        if let Some(at) = wait.and_then(|wait| now.checked_add(wait)) {
            self.not_before.insert(nonce, at);
        }
        Ok(())
    }

    async fn send(&self, row: &mut Row) -> Result<Result<Posted, Failure>> {
        if row.class == ARCHIVE {
            return self.archive(row).await;
        }
        if row.class == LABEL {
            return self.label(row).await;
        }
        let files = std::mem::take(&mut row.message.files);
        let files = if row.receipt.is_none() { files } else { Vec::new() };
        let mut message = Message { files, ..row.message.clone() };
        // The thread waits for the message that it starts from, so that can link to it only in an edit.
        let comes_first = row.receipt.is_none() && self.comes_before_its_thread(&message).await?;
        if comes_first {
            for span in message.text.0.iter_mut().filter(|span| matches!(span, Span::Place(_))) {
                *span = Span::Plain("…".into());
            }
        }
        for span in &mut message.text.0 {
            if let Span::Place(place) | Span::Posted { place, .. } = span {
                let id = PlaceId::channel(place.as_str());
                if self.is_elsewhere(&id).await? {
                    continue;
                }
                match self.address_of(id).await? {
                    Ok(address) => *place = address,
                    Err(failure) => return Ok(Err(failure)),
                }
            }
        }
        let address = match row.address.clone() {
            Some(address) => address,
            None => match self.address_of(row.place.clone()).await? {
                Ok(address) => address,
                Err(failure) => return Ok(Err(failure)),
            },
        };
        let place = self.place(&row.place).await?;
        let is_channel = place.as_ref().is_some_and(|place| place.parent.is_none());
        let delivery = Delivery {
            // A surface knows a channel by its address alone.
            place: if is_channel { PlaceId::channel(&address) } else { row.place.clone() },
            address,
            kind: row.kind.clone(),
            message,
            nonce: row.nonce.clone(),
            created_at: row.created_at,
            maybe_sent: row.failures > 0 || self.inherited.contains(&row.nonce),
            after: place.and_then(|place| place.last_receipt),
            choices: row.choices.clone(),
        };
        Ok(match &row.receipt {
            Some(receipt) => self.surface.edit(receipt, &delivery).await.map(|()| None),
            None => {
                let receipt = self.surface.post(&delivery).await;
                // What the surface found in history may be an older version.
                let may_be_old = delivery.maybe_sent && row.version > 1 && !self.surface.is_stream();
                if may_be_old || comes_first {
                    // An edit follows.
                    row.version -= 1;
                }
                receipt.map(|receipt| Some((delivery.address, receipt)))
            }
        })
    }

    async fn comes_before_its_thread(&self, message: &Message) -> Result<bool> {
        match message.thread.as_ref().filter(|_| message.starts_thread && !self.surface.is_stream()) {
            Some(thread) => Ok(self.place(thread).await?.is_some_and(|place| place.address.is_none())),
            None => Ok(false),
        }
    }

    /// The receipt of the message that a thread starts from, if that stands at `parent` or soon will.
    async fn starter(&self, thread: &PlaceId, parent: &str) -> Result<Option<String>> {
        let deadline = Instant::now() + STARTER_PATIENCE;
        let query = "SELECT receipt, address FROM outbox WHERE key = ?";
        while !self.surface.is_stream() && Instant::now() < deadline {
            let key = starter_key(thread);
            let row = self
                .host
                .read(move |sql| Ok(sql.query_row(query, [key], |row| row.try_into()).optional()?));
            match row.await? {
                Some((None::<String>, None::<String>)) => tokio::time::sleep(crate::host::POLL).await,
                Some((receipt, Some(address))) if address == parent => return Ok(receipt),
                _ => break,
            }
        }
        Ok(None)
    }

    async fn label(&self, row: &Row) -> Result<Result<Posted, Failure>> {
        if let Err(failure) = self.address_of(row.place.clone()).await? {
            return Ok(Err(failure));
        }
        let thread = self.place(&row.place).await?.filter(|place| place.thread_of().is_some());
        Ok(match thread.and_then(|thread| thread.address) {
            Some(address) => self.surface.label(&address, &row.message.to_string()).await.map(|()| None),
            None => Ok(None),
        })
    }

    async fn archive(&self, row: &Row) -> Result<Result<Posted, Failure>> {
        let id = row.place.clone();
        let (place, asks, behind) = self
            .host
            .read(move |sql| {
                let asks = sql.prepare("SELECT 1 FROM cards WHERE open AND place = ?")?.exists([&id])?;
                let unsent = "SELECT 1 FROM outbox INDEXED BY outbox_due WHERE sent_version < version
                              AND place = ? AND class NOT IN ('archive', 'label') AND refusals = 0
                              AND (receipt IS NOT NULL OR class = 'result')";
                Ok((Place::load(sql, &id)?, asks, sql.prepare(unsent)?.exists([&id])?))
            })
            .await?;
        let thread =
            place.filter(|place| place.thread_of().is_some() && !asks).and_then(|place| place.address);
        match thread {
            // Edits fail in an archived thread, so they go first.
            Some(_) if behind && !self.surface.is_stream() => {
                Ok(Err(Failure::Retry { why: "edits are still due".into(), after: None }))
            }
            Some(address) => Ok(self.surface.archive(&address).await.map(|()| None)),
            None => Ok(Ok(None)),
        }
    }

    /// Only its own surface may open a thread.
    async fn is_elsewhere(&self, id: &PlaceId) -> Result<bool> {
        let id = id.clone();
        let owner = self.host.read(move |sql| owner_of(sql, &id)).await?;
        Ok(owner.is_some_and(|owner| owner != self.surface.name()))
    }

    async fn place(&self, id: &PlaceId) -> Result<Option<Place>> {
        let id = id.clone();
        self.host.read(move |sql| Place::load(sql, &id)).await
    }

    /// The address of a place, opening its thread first if need be.
    fn address_of(&self, id: PlaceId) -> BoxFuture<'_, Result<Result<String, Failure>>> {
        Box::pin(async move {
            match self.place(&id).await? {
                None => return Ok(Ok(id.to_string())),
                Some(Place { address: Some(address), .. }) => return Ok(Ok(address)),
                Some(_) => {}
            }
            let turn = Arc::clone(&self.opening.entry(id.clone()).or_default());
            let mut tried = turn.lock().await;
            let place = self.place(&id).await?.ok_or_else(|| Error::fault("a place vanished"))?;
            let parent = match (place.address, place.parent) {
                (None, Some(parent)) => match self.address_of(parent).await? {
                    Ok(address) => address,
                    Err(failure) => return Ok(Err(failure)),
                },
                (address, _) => return Ok(Ok(address.unwrap_or_else(|| id.to_string()))),
            };
            let maybe_open = std::mem::replace(&mut *tried, true);
            let thread = Thread {
                place: id.clone(),
                starter: self.starter(&id, &parent).await?,
                asker: place.asker,
                parent,
                title: place.title,
                created_at: place.created_at,
                maybe_open,
                guest: place.guest,
            };
            let asked = Instant::now();
            let (address, refusal) = match self.surface.open_thread(&thread).await {
                Ok(address) => (address, None),
                Err(failure @ Failure::Retry { .. }) => return Ok(Err(failure)),
                Err(refusal) => (thread.parent, Some(refusal.to_string())),
            };
            let place = id.clone();
            let bound = address.clone();
            let is_open = refusal.is_none();
            self.host
                .write_retrying(move |tx| match refusal {
                    Some(why) => tx.move_to_parent(&place, &bound, &why),
                    None => {
                        tx.execute("UPDATE places SET address = ? WHERE id = ?", params![bound, place])?;
                        Ok(())
                    }
                })
                .await?;
            if is_open && (maybe_open || asked.elapsed() > PROMPT_OPENING) {
                self.surface.thread_known_late(&address);
            }
            self.opening.remove(&id);
            Ok(Ok(address))
        })
    }
}

impl Host {
    /// A card as its own surface shows it now, for another.
    pub(crate) async fn card_as_shown(&self, card: CardId) -> Result<Delivery> {
        let row = self.read(move |sql| Row::load(sql, "key = ?", format!("card:{card}"))).await?;
        let row = row.ok_or_else(|| Error::fault(format!("card {card} has no message")))?;
        Ok(Delivery {
            address: row.place.to_string(),
            place: row.place,
            kind: row.kind,
            message: row.message,
            nonce: row.nonce,
            created_at: row.created_at,
            maybe_sent: false,
            after: None,
            choices: row.choices,
        })
    }
}

impl Tx<'_> {
    fn mark_sent(&self, row: &Row, posted: Posted) -> Result<()> {
        let (address, receipt) = posted.unzip();
        if let Some(receipt) = &receipt {
            self.note_subject(receipt, row.message.thread.as_ref().unwrap_or(&row.place))?;
        }
        if receipt.is_some() && row.class != "result" {
            self.execute("UPDATE places SET last_receipt = ? WHERE id = ?", params![receipt, row.place])?;
        }
        self.prepare_cached(
            "UPDATE outbox SET sent_version = ?, address = coalesce(?, address), receipt = coalesce(?, receipt),
                               failures = 0, refusals = 0, due_at = ?
             WHERE id = ? AND nonce = ?",
        )?
        .execute(params![row.version, address, receipt, Utc::now(), row.id, row.nonce])?;
        if !row.is_open_card() {
            self.prepare_cached("DELETE FROM outbox_files WHERE message = ?")?.execute([row.id])?;
        }
        if row.message.buttons.is_empty() {
            self.prepare_cached(
                "DELETE FROM outbox WHERE id = ? AND key IS NULL AND sent_version = version",
            )?
            .execute([row.id])?;
        } else if row.class == "result" {
            self.forget_old_listings(&row.place)?;
        }
        Ok(())
    }

    /// Nothing retires the buttons of a result with no tag, and a script may ask for a list every few seconds.
    fn forget_old_listings(&self, place: &PlaceId) -> Result<()> {
        let delete = "DELETE FROM outbox WHERE sent_version = version AND id IN (
                          SELECT id FROM outbox INDEXED BY outbox_listings
                          WHERE place = ? AND class = 'result' AND key IS NULL AND tag IS NULL
                          ORDER BY id DESC LIMIT -1 OFFSET ?)";
        self.prepare_cached(delete)?.execute(params![place, KEPT_LISTINGS])?;
        Ok(())
    }

    /// Returns how long the row must wait for its next try.
    fn mark_undelivered(&self, row: &Row, failure: &Failure) -> Result<Option<Duration>> {
        let give_up = || self.mark_sent(row, None).map(|()| None);
        let backoff = threadwright_support::backoff(Duration::from_millis(500), row.failures, LONGEST_RETRY);
        let place = Place::load(self, &row.place)?;
        let parent = place.as_ref().and_then(Place::thread_of);
        match (failure, parent) {
            (Failure::Retry { why, after }, _) => {
                if row.failures == 0 && row.class != ARCHIVE {
                    tracing::warn!(place = %row.place, "a message will be tried again: {why}");
                }
                self.postpone(row, backoff.max(after.unwrap_or_default()), 0)
            }
            _ if row.class == ARCHIVE || row.class == LABEL => give_up(),
            (Failure::PlaceGone(why), Some(parent)) => {
                let address = Place::load(self, parent)?.and_then(|parent| parent.address);
                self.move_to_parent(&row.place, &address.unwrap_or_else(|| parent.to_string()), why)?;
                Ok(None)
            }
            (Failure::MessageGone | Failure::PlaceGone(_), _) if row.receipt.is_some() => {
                if row.is_open_card() || row.kind == Kind::Progress {
                    self.repost(row.id).map(|()| None)
                } else {
                    give_up()
                }
            }
            _ if row.refusals + 1 < TRIES_WHEN_REFUSED => self.postpone(row, backoff, 1),
            _ => {
                tracing::warn!(place = %row.place, "a message was refused: {failure}");
                match (&row.kind, parent) {
                    _ if row.receipt.is_some() => give_up(),
                    (Kind::Card { id, .. }, _) => {
                        let why = format!("The card could not be posted: {failure}");
                        self.settle(*id, &CardState::Void { why })?;
                        self.execute("UPDATE outbox SET sent_version = version WHERE id = ?", [row.id])?;
                        Ok(None)
                    }
                    (Kind::Progress, _) => {
                        // It stays parked, so that its next version holds up no card or message behind it.
                        self.execute("UPDATE outbox SET sent_version = version WHERE id = ?", [row.id])?;
                        self.postpone(row, PARKED_RETRY, 1)
                    }
                    (_, Some(parent)) => self.send_to_parent(row, parent, failure).map(|()| None),
                    (_, None) => self.postpone(row, PARKED_RETRY, 1),
                }
            }
        }
    }

    fn postpone(&self, row: &Row, wait: Duration, refusals: u32) -> Result<Option<Duration>> {
        self.execute(
            "UPDATE outbox SET failures = failures + 1, refusals = refusals + ?, due_at = ? WHERE id = ?",
            params![refusals, Utc::now(), row.id],
        )?;
        Ok(Some(wait))
    }

    fn send_to_parent(&self, row: &Row, parent: &PlaceId, failure: &Failure) -> Result<()> {
        let query = "SELECT message FROM outbox WHERE id = ?";
        let Json::<Message>(mut message) = self.query_row(query, [row.id], |row| row.get(0))?;
        let why = failure.to_string();
        let lead =
            Text::from("Meant for ").place(&row.place).plain(format!(" ({}).", why.trim_end_matches('.')));
        message.text = lead.line().then(message.text);
        self.execute(
            "UPDATE outbox SET place = ?, message = ? WHERE id = ?",
            params![parent, Json(message), row.id],
        )?;
        self.repost(row.id)
    }
}
