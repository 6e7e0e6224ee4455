//! Signs of life that are not messages, and are never stored.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use crate::place::Place;
use crate::{Host, PlaceId, Result};

/// An answer that comes sooner needs no announcing.
const SLOW_AFTER: Duration = Duration::from_secs(1);
const TYPING_LASTS: Duration = Duration::from_secs(8);

impl Host {
    /// Sets the few words that surfaces show beside the bot's name. Everyone can read them.
    pub fn set_presence(&self, words: String) {
        self.0.signals.presence.send_if_modified(|shown| std::mem::replace(shown, words) != *shown);
    }

    /// Those words, now and as they change.
    pub fn presence(&self) -> watch::Receiver<String> {
        self.0.signals.presence.subscribe()
    }

    /// Runs `work`, and shows the bot as typing in a place if that is slow, at those times when `is_writing`.
    pub async fn while_typing<T>(
        &self,
        place: &PlaceId,
        is_writing: impl Fn() -> bool,
        work: impl Future<Output = T>,
    ) -> T {
        let typing = async {
            sleep(SLOW_AFTER).await;
            loop {
                if is_writing() {
                    let _best_effort = self.show_typing(place).await;
                }
                sleep(TYPING_LASTS).await;
            }
        };
        tokio::select! {
            done = work => done,
            never = typing => never,
        }
    }

    async fn show_typing(&self, place: &PlaceId) -> Result<()> {
        let id = place.clone();
        let host = self.clone();
        let (stored, surface) =
            self.read(move |sql| Ok((Place::load(sql, &id)?, host.surface_of(sql, &id)?))).await?;
        let address = stored.map_or(Some(place.to_string()), |stored| stored.address);
        if let Some((surface, address)) = surface.zip(address) {
            surface.show_typing(&address).await;
        }
        Ok(())
    }

    /// Whether a place is on a surface with no history, which has room for long answers and cannot edit them.
    pub async fn is_on_a_stream(&self, place: &PlaceId) -> Result<bool> {
        let place = place.clone();
        let host = self.clone();
        self.read(move |sql| host.has_stream_at(sql, &place)).await
    }

    /// Changes whenever a card opens or settles.
    pub fn watch_cards(&self) -> watch::Receiver<()> {
        self.0.signals.cards.subscribe()
    }
}
