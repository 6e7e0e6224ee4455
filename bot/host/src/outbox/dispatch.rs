//! Decides which rows go out when: in order within a place, places side by side, progress last.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::deliver::{Courier, TRIES_WHEN_REFUSED};
use crate::surface::Surface;
use crate::{Host, Result};

/// Edits of progress under way at once, so that most of a surface's rate limit is left for cards and results.
const PROGRESS_EDITS_AT_ONCE: usize = 4;

struct Due {
    id: i64,
    place: String,
    is_result: bool,
    /// An edit of progress or an archiving, which anything else may overtake.
    is_minor: bool,
    /// Refused for good and kept for later, so it holds nothing up.
    is_parked: bool,
    at: DateTime<Utc>,
}

impl Host {
    async fn due_rows(&self) -> Result<Vec<Due>> {
        let surface = self.surface_name();
        self.read(move |sql| {
            let mut query = sql.prepare_cached(
                "SELECT outbox.id, place, class = 'result',
                        class = 'archive' OR (class = 'progress' AND receipt IS NOT NULL),
                        refusals >= ?2, due_at
                 FROM outbox INDEXED BY outbox_due JOIN places ON places.id = place
                 WHERE sent_version < version AND surface = ?1 ORDER BY outbox.id",
            )?;
            let rows = query.query_map((surface, TRIES_WHEN_REFUSED), |row| {
                Ok(Due {
                    id: row.get(0)?,
                    place: row.get(1)?,
                    is_result: row.get(2)?,
                    is_minor: row.get(3)?,
                    is_parked: row.get(4)?,
                    at: row.get(5)?,
                })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    /// Waits until the messages stored so far have gone out, edits of progress aside. A surface that shows
    /// something of its own, such as a refusal, keeps the order with this.
    pub async fn delivered(&self) -> Result<()> {
        let mut waiting: Option<HashSet<i64>> = None;
        loop {
            let rows = self.due_rows().await?.into_iter().filter(|row| !row.is_minor && !row.is_parked);
            let ids = rows.map(|row| row.id).filter(|id| waiting.as_ref().is_none_or(|ids| ids.contains(id)));
            let ids = ids.collect();
            if waiting.insert(ids).is_empty() {
                return Ok(());
            }
            tokio::time::sleep(crate::host::POLL).await;
        }
    }

    /// Whether everything that can go out has.
    pub(crate) async fn outbox_is_empty(&self) -> Result<bool> {
        Ok(self.due_rows().await?.iter().all(|row| row.is_parked))
    }
}

pub(crate) async fn dispatch(host: &Host, surface: &Arc<dyn Surface>) -> Result<()> {
    let courier = Courier::new(host, surface.as_ref());
    let mut changed = host.0.signals.outbox.subscribe();
    let mut under_way = FuturesUnordered::new();
    let mut busy_lanes = HashSet::new();
    let mut minor_edits = 0;
    loop {
        let mut rows = host.due_rows().await?;
        if !surface.is_stream() {
            // The longest waiting first, so that no job's progress is starved.
            rows.sort_by_key(|row| row.is_minor.then_some(row.at));
        }
        let now = Utc::now();
        let mut blocked_lanes = HashSet::new();
        let mut nap = Duration::from_secs(60);
        for row in rows {
            let lane = match (surface.is_stream(), row.is_result) {
                (true, _) => String::new(),
                // Someone is watching for a result, so it does not queue behind its channel.
                (false, true) => format!("result {}", row.id),
                (false, false) => format!("place {}", row.place),
            };
            if busy_lanes.contains(&lane) || blocked_lanes.contains(&lane) {
                continue;
            }
            if let Ok(wait) = (row.at - now).to_std() {
                nap = nap.min(wait);
                if !row.is_minor && !row.is_parked {
                    blocked_lanes.insert(lane);
                }
            } else if !row.is_minor || minor_edits < PROGRESS_EDITS_AT_ONCE {
                minor_edits += usize::from(row.is_minor);
                busy_lanes.insert(lane.clone());
                let courier = &courier;
                under_way.push(async move { (lane, row.is_minor, courier.deliver(row.id).await) });
            }
        }
        tokio::select! {
            Some((lane, was_minor, outcome)) = under_way.next() => {
                outcome?;
                minor_edits -= usize::from(was_minor);
                busy_lanes.remove(&lane);
            }
            _ = changed.changed() => {}
            () = tokio::time::sleep(nap) => {}
        }
    }
}
