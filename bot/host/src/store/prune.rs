//! Bounds the tables that only grow. It goes by count and not by age, so a wrong clock removes nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use rusqlite::params;

use crate::{Host, Json, Result, Tx};

/// So many of each table's newest rows stay, whatever they are.
const KEPT: i64 = 10_000;

/// Not one that a subscriber has still to handle. `?2` has each subscriber's topic.
const EVENTS: &str = "
    DELETE FROM events WHERE id <= (SELECT max(id) FROM events) - ?1 AND NOT EXISTS (
        SELECT 1 FROM json_each(?2) AS topics JOIN cursors ON cursors.subscriber = topics.key
        WHERE topics.value = events.topic AND cursors.event < events.id)";
/// Not one that anything waits for. A question whose card is gone is asked again.
const CARDS: &str = "
    DELETE FROM cards WHERE id <= (SELECT max(id) FROM cards) - ? AND NOT open AND handled
        AND id NOT IN (SELECT card FROM calls WHERE card IS NOT NULL)
        AND NOT EXISTS (SELECT 1 FROM outbox WHERE key = 'card:' || cards.id AND sent_version < version)
    RETURNING id";
/// Not a place's last few, from which a surface catches up.
const HEARD: &str = "
    DELETE FROM heard WHERE rowid IN (
        SELECT id FROM (
            SELECT rowid AS id, row_number() OVER (PARTITION BY place ORDER BY rowid DESC) AS age FROM heard)
        WHERE age > 10 AND id <= (SELECT max(rowid) FROM heard) - ?)";

pub(crate) async fn prune_hourly(host: &Host) -> Result<()> {
    loop {
        host.write(prune).await?;
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

fn prune(tx: &Tx<'_>) -> Result<()> {
    let subscriptions = &tx.host.plugins().subscriptions;
    let topics: BTreeMap<_, _> = subscriptions.iter().map(|it| (&it.name, &it.topic)).collect();
    tx.execute(EVENTS, params![KEPT, Json(topics)])?;
    tx.execute(HEARD, [KEPT])?;
    let cards = tx.prepare(CARDS)?.query_map([KEPT], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()?;
    for card in cards {
        tx.prepare_cached("DELETE FROM outbox WHERE key = 'card:' || ?")?.execute([card])?;
    }
    Ok(())
}
