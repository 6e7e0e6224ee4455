//! The surfaces that a host runs on: the main one from its start, and others that come and go.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension};
use tokio_util::sync::CancellationToken;

use crate::outbox::{Unfinished, dispatch};
use crate::surface::Surface;
use crate::{CardId, Error, Host, PlaceId, Result};

/// Keeps a surface [attached](Host::attach) until it is dropped. Its messages then wait for its return.
pub struct Attachment {
    host: Host,
    surface: Arc<dyn Surface>,
    /// Open cards of other surfaces that it has been shown, each with its receipt.
    shown_cards: Arc<tokio::sync::Mutex<HashMap<CardId, String>>>,
    detached: CancellationToken,
}

impl Attachment {
    /// The host, as this surface must use it: callers, addresses and deliveries are then its own.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Waits until the surface has been shown all that is stored for it.
    pub async fn caught_up(&self) -> Result<()> {
        show_foreign_cards(&self.host, &mut *self.shown_cards.lock().await).await?;
        self.host.delivered().await
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.detached.cancel();
        self.host.0.surfaces.write().retain(|other| other.name() != self.surface.name());
    }
}

impl Host {
    /// Adds a surface to a host that has started. A terminal is also shown the open cards of the others.
    pub async fn attach(&self, surface: Arc<dyn Surface>) -> Result<Attachment> {
        self.main_surface()?;
        self.add_surface(&surface)?;
        let attachment = Attachment {
            host: Self(Arc::clone(&self.0), Some(surface.name())),
            surface,
            shown_cards: Arc::default(),
            detached: self.0.stopped.child_token(),
        };
        let host = attachment.host();
        host.repost_cards_on_a_stream().await?;
        host.deliver_until(&attachment.detached).await?;
        let shown = Arc::clone(&attachment.shown_cards);
        host.supervise("cards of other surfaces", &attachment.detached, move |host| {
            follow_foreign_cards(host, Arc::clone(&shown))
        });
        Ok(attachment)
    }

    pub(crate) fn add_surface(&self, new: &Arc<dyn Surface>) -> Result<()> {
        let mut surfaces = self.0.surfaces.write();
        if surfaces.iter().any(|known| known.name() == new.name()) {
            return Err(Error::user(format!(
                "Another Threadwright is using {}, and has a {} connected already. \
                 Close that one first, or give this one its own `data_dir`.",
                self.data_dir().display(),
                new.name()
            )));
        }
        // A terminal may speak as anyone, so only chat services must keep their people apart.
        let shares_ids =
            |known: &&Arc<dyn Surface>| !known.is_stream() && known.id_prefix() == new.id_prefix();
        if let Some(known) = surfaces.iter().find(shares_ids).filter(|_| !new.is_stream()) {
            return Err(Error::fault(format!(
                "`{}` has the same `id_prefix` as `{}`",
                new.name(),
                known.name()
            )));
        }
        surfaces.push(Arc::clone(new));
        Ok(())
    }

    /// A stream has no history in which an open card could be found.
    pub(crate) async fn repost_cards_on_a_stream(&self) -> Result<()> {
        let surface = self.surface()?;
        if !surface.is_stream() {
            return Ok(());
        }
        let condition = "place IN (SELECT id FROM places WHERE surface = ?)";
        self.write(move |tx| tx.repost_open_cards(condition, surface.name())).await
    }

    /// Sends this surface's part of the outbox, in the background.
    pub(crate) async fn deliver_until(&self, until: &CancellationToken) -> Result<()> {
        let surface = self.surface()?;
        // Read before this returns, so that nothing which is said from then on counts as left over.
        let at_start = Mutex::new(Some(Unfinished::load(self).await?));
        self.supervise("outbox", until, move |host| {
            let surface = Arc::clone(&surface);
            let at_start = at_start.lock().take();
            async move {
                let unfinished = match at_start {
                    Some(unfinished) => unfinished,
                    None => Unfinished::load(&host).await?,
                };
                dispatch(&host, &surface, unfinished).await
            }
        });
        Ok(())
    }

    /// Whether every surface is in touch with its chat service.
    pub fn is_connected(&self) -> bool {
        let surfaces = self.surfaces();
        !surfaces.is_empty() && surfaces.iter().all(|surface| surface.is_connected())
    }

    pub(crate) fn surfaces(&self) -> Vec<Arc<dyn Surface>> {
        self.0.surfaces.read().clone()
    }

    pub(crate) fn main_surface(&self) -> Result<Arc<dyn Surface>> {
        self.0.surfaces.read().first().cloned().ok_or(Error::NotRunning)
    }

    pub(crate) fn surface_named(&self, name: &str) -> Option<Arc<dyn Surface>> {
        self.surfaces().into_iter().find(|surface| surface.name() == name)
    }

    /// The surface that this handle speaks for.
    pub(crate) fn surface(&self) -> Result<Arc<dyn Surface>> {
        match self.1 {
            Some(name) => self.surface_named(name).ok_or(Error::NotRunning),
            None => self.main_surface(),
        }
    }

    pub(crate) fn surface_name(&self) -> &'static str {
        self.1.unwrap_or_else(|| self.main_surface().map_or("", |surface| surface.name()))
    }

    /// The surface that a channel's id in the config means.
    pub(crate) fn surface_for_id(&self, id: &str) -> Result<Arc<dyn Surface>> {
        let claims = |surface: &Arc<dyn Surface>| {
            !surface.id_prefix().is_empty() && id.starts_with(surface.id_prefix())
        };
        self.surfaces().into_iter().find(claims).map_or_else(|| self.main_surface(), Ok)
    }

    /// The surface that a place belongs to, if that is running.
    pub(crate) fn surface_of(&self, sql: &Connection, place: &PlaceId) -> Result<Option<Arc<dyn Surface>>> {
        Ok(match owner_of(sql, place)? {
            Some(name) => self.surface_named(&name),
            None => self.surface_for_id(place.as_str()).ok(),
        })
    }

    pub(crate) fn has_stream_at(&self, sql: &Connection, place: &PlaceId) -> Result<bool> {
        Ok(self.surface_of(sql, place)?.is_some_and(|surface| surface.is_stream()))
    }
}

/// The name of a stored place's surface.
pub(crate) fn owner_of(sql: &Connection, place: &PlaceId) -> Result<Option<String>> {
    let mut query = sql.prepare_cached("SELECT surface FROM places WHERE id = ?")?;
    Ok(query.query_row([place], |row| row.get(0)).optional()?)
}

async fn follow_foreign_cards(
    host: Host,
    shown: Arc<tokio::sync::Mutex<HashMap<CardId, String>>>,
) -> Result<()> {
    let mut changed = host.0.signals.cards.subscribe();
    loop {
        show_foreign_cards(&host, &mut *shown.lock().await).await?;
        changed.changed().await.map_err(|_| Error::NotRunning)?;
    }
}

/// Shows a stream the cards that have opened elsewhere since the last look, and how earlier ones were settled.
async fn show_foreign_cards(host: &Host, shown: &mut HashMap<CardId, String>) -> Result<()> {
    let surface = host.surface()?;
    if !surface.is_stream() {
        return Ok(());
    }
    let name = surface.name();
    let open: Vec<CardId> = host
        .read(move |sql| {
            let mut query = sql.prepare_cached(
                "SELECT cards.id FROM cards JOIN places ON places.id = place WHERE open AND surface != ? \
                 ORDER BY +cards.id",
            )?;
            Ok(query.query_map([name], |row| row.get(0).map(CardId))?.collect::<Result<_, _>>()?)
        })
        .await?;
    let settled: Vec<_> = shown.extract_if(|card, _| !open.contains(card)).collect();
    for (card, receipt) in settled {
        surface.edit(&receipt, &host.card_as_shown(card).await?).await.map_err(Error::fault)?;
    }
    for card in open.into_iter().filter(|card| !shown.contains_key(card)).collect::<Vec<_>>() {
        let receipt = surface.post(&host.card_as_shown(card).await?).await.map_err(Error::fault)?;
        shown.insert(card, receipt);
    }
    Ok(())
}
