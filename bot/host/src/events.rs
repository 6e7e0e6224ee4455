//! Stored events, which each subscriber sees in order and at least once.

use chrono::Utc;
use rusqlite::{OptionalExtension, params};
use serde_json::Value;

use crate::plugin::Hook;
use crate::{Host, Json, Result, Tx};

pub(crate) struct Subscription {
    pub name: String,
    pub topic: String,
    pub handle: Hook<Value, ()>,
}

impl Tx<'_> {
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

pub(crate) async fn follow(host: &Host, subscription: &Subscription) -> Result<()> {
    let mut changed = host.0.signals.events.subscribe();
    loop {
        let (name, topic) = (subscription.name.clone(), subscription.topic.clone());
        let next = host.read(move |sql| {
            let query = "SELECT id, payload FROM events
                         WHERE topic = ? AND id > (SELECT event FROM cursors WHERE subscriber = ?) ORDER BY id";
            let mut query = sql.prepare_cached(query)?;
            Ok(query.query_row([topic, name], |row| Ok((row.get::<_, i64>(0)?, row.get(1)?))).optional()?)
        });
        let Some((id, Json(payload))) = next.await? else {
            if changed.changed().await.is_err() {
                return Ok(());
            }
            continue;
        };
        (subscription.handle)(payload).await?;
        let name = subscription.name.clone();
        host.write(move |tx| {
            Ok(tx.execute("UPDATE cursors SET event = ? WHERE subscriber = ?", params![id, name])?)
        })
        .await?;
    }
}
