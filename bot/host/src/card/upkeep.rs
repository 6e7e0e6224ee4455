//! What happens to cards with nobody pressing: reminders, expiry, and handlers after they settle.

use std::collections::HashSet;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rusqlite::{Connection, params};

use super::{Card, CardState};
use crate::error::contain;
use crate::{Error, Host, Message, Result, Text, Tone};

/// Deadlines are wall-clock times, so they are looked at this often in case the clock was set.
const LONGEST_NAP: Duration = Duration::from_secs(60);
/// A deadline that is this much further off than a new card's was set by a clock that was wrong.
const LARGEST_SET_BACK: Duration = Duration::from_hours(26);

/// Gives the cards that were opened while the clock was far ahead the deadline of a new one.
async fn bring_deadlines_back(host: &Host) -> Result<()> {
    let now = Utc::now();
    let wait = host.snapshot().host.cards.wait;
    let too_late = now + wait + LARGEST_SET_BACK;
    let find = move |sql: &Connection| Card::select(sql, "open AND expires_at > ?", [too_late]);
    if host.read(find).await?.is_empty() {
        return Ok(());
    }
    host.write(move |tx| {
        for mut card in find(tx)? {
            card.expires_at = now + wait;
            let update = "UPDATE cards SET remind_at = ?, expires_at = ? WHERE id = ?";
            tx.execute(update, params![now + wait / 2, card.expires_at, card.id.0])?;
            tx.show(&card)?;
        }
        Ok(())
    })
    .await
}

pub(crate) async fn watch_deadlines(host: &Host) -> Result<()> {
    let mut changed = host.0.signals.cards.subscribe();
    loop {
        bring_deadlines_back(host).await?;
        let query = "SELECT min(coalesce(remind_at, expires_at)) FROM cards WHERE open";
        let next: Option<DateTime<Utc>> =
            host.read(|sql| Ok(sql.query_row(query, [], |row| row.get(0))?)).await?;
        if let Ok(nap) = next.map_or(Ok(LONGEST_NAP), |at| (at - Utc::now()).to_std()) {
            let _woken_early = tokio::time::timeout(nap.min(LONGEST_NAP), changed.changed()).await;
            continue;
        }
        host.write(|tx| {
            let now = Utc::now();
            for card in Card::select(tx, "open AND expires_at <= ?", [now])? {
                tx.settle(card.id, &CardState::Expired)?;
            }
            for card in Card::select(tx, "open AND remind_at <= ?", [now])? {
                tx.execute("UPDATE cards SET remind_at = NULL WHERE id = ?", [card.id.0])?;
                let title = card.message.title.as_deref().unwrap_or("a question");
                let text = Text::from(format!("Card {} still waits for an answer: ", card.id)).strong(title);
                let mut reminder =
                    Message::new(text.line().plain("It expires ").time(card.expires_at).plain("."));
                reminder.pings = tx.host.mentions_for(&card.approvers);
                tx.post(&card.place, reminder.tone(Tone::Attention))?;
            }
            Ok(())
        })
        .await?;
    }
}

/// Whether a settled card's handler has yet to finish.
pub(crate) async fn has_work(host: &Host) -> Result<bool> {
    let cards = host.read(|sql| Card::select(sql, "NOT open AND NOT handled", [])).await?;
    Ok(cards
        .iter()
        .flat_map(|card| &card.handler)
        .any(|name| host.plugins().card_handlers.contains_key(name)))
}

pub(crate) async fn run_handlers(host: &Host) -> Result<()> {
    let mut changed = host.0.signals.cards.subscribe();
    let mut started = HashSet::new();
    let mut under_way = FuturesUnordered::new();
    loop {
        for card in host.read(|sql| Card::select(sql, "NOT open AND NOT handled", [])).await? {
            // A card whose plugin is not loaded waits for a start with it.
            let handler = card.handler.as_ref().and_then(|name| host.plugins().card_handlers.get(name));
            if let Some(handler) = handler.filter(|_| started.insert(card.id)) {
                under_way.push(async move {
                    let id = card.id;
                    let place = card.place.clone();
                    let failure = match contain(handler(card)).await {
                        Err(Error::NotRunning) => return Err(Error::NotRunning),
                        outcome => {
                            outcome.err().map(|error| format!("Card {id} could not be acted on. {error}"))
                        }
                    };
                    host.write_retrying(move |tx| {
                        tx.execute("UPDATE cards SET handled = 1 WHERE id = ?", [id.0])?;
                        failure.map_or(Ok(()), |why| {
                            tx.post(&place, Message::new(Text::prose(&why)).tone(Tone::Bad))
                        })
                    })
                    .await
                    .map(|()| id)
                });
            }
        }
        tokio::select! {
            Some(id) = under_way.next() => drop(started.remove(&id?)),
            _ = changed.changed() => {}
        }
    }
}
