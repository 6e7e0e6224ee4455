//! Stored events, which each subscriber sees in order and at least once.

use std::sync::atomic::{AtomicBool, Ordering};

use chrono::Utc;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::contain;
use crate::plugin::Hook;
use crate::{Host, Json, Registry, Result, Tx};

/// An event with a type. It is stored as JSON, so [`Registry::subscribe`] sees it too.
pub trait Event: Serialize + DeserializeOwned + Send + 'static {
    /// Its topic, such as `job.ended`.
    const TOPIC: &'static str;
}

impl Registry {
    /// Like [`Self::subscribe`], for an event with a type. One that does not fit the type is logged and skipped.
    pub fn on_event<E: Event, F>(&mut self, handle: impl Fn(E) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.subscribe(E::TOPIC, move |payload| {
            let handling = serde_json::from_value(payload).map(&handle);
            async move {
                match handling {
                    Ok(handling) => return handling.await,
                    Err(error) => tracing::warn!(%error, "a `{}` event was skipped", E::TOPIC),
                }
                Ok(())
            }
        });
    }
}

pub(crate) struct Subscription {
    pub name: String,
    pub topic: String,
    handle: Hook<Value, ()>,
    is_failing: AtomicBool,
}

impl Subscription {
    pub(crate) fn new(name: String, topic: &str, handle: Hook<Value, ()>) -> Self {
        Self { name, topic: topic.to_owned(), handle, is_failing: AtomicBool::new(false) }
    }

    async fn next(&self, host: &Host) -> Result<Option<(i64, Json<Value>)>> {
        let name = self.name.clone();
        let topic = self.topic.clone();
        host.read(move |sql| {
            let query = "SELECT id, payload FROM events
                         WHERE topic = ? AND id > (SELECT event FROM cursors WHERE subscriber = ?) ORDER BY id";
            Ok(sql.prepare_cached(query)?.query_row([topic, name], |row| row.try_into()).optional()?)
        })
        .await
    }
}

impl Tx<'_> {
    /// Like [`Self::emit`], for an event with a type.
    pub fn emit_event<E: Event>(&self, event: &E) -> Result<()> {
        self.emit(E::TOPIC, serde_json::to_value(event)?)
    }

    /// Tells this topic's subscribers that something happened.
    pub fn emit(&self, topic: &str, payload: Value) -> Result<()> {
        self.prepare_cached("INSERT INTO events (at, topic, payload) VALUES (?, ?, ?)")?.execute(params![
            Utc::now(),
            topic,
            Json(payload)
        ])?;
        self.touched.events.set(true);
        Ok(())
    }

    /// A new subscriber starts from now, rather than acting on all of history.
    pub(crate) fn place_cursor(&self, subscriber: &str) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO cursors SELECT ?, coalesce(max(id), 0) FROM events",
            [subscriber],
        )?;
        Ok(())
    }
}

/// Whether a subscriber that is in working order has events to handle.
pub(crate) async fn has_work(host: &Host) -> Result<bool> {
    for subscription in &host.plugins().subscriptions {
        if !subscription.is_failing.load(Ordering::Relaxed) && subscription.next(host).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) async fn follow(host: &Host, subscription: &Subscription) -> Result<()> {
    let mut changed = host.0.signals.events.subscribe();
    loop {
        let Some((id, Json(payload))) = subscription.next(host).await? else {
            if changed.changed().await.is_err() {
                return Ok(());
            }
            continue;
        };
        let handled = contain((subscription.handle)(payload)).await;
        subscription.is_failing.store(handled.is_err(), Ordering::Relaxed);
        handled?;
        let name = subscription.name.clone();
        host.write(move |tx| {
            Ok(tx.execute("UPDATE cursors SET event = ? WHERE subscriber = ?", params![id, name])?)
        })
        .await?;
    }
}
