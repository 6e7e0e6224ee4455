//! Decides which rows go out when: in order within a place, places side by side, cards first and
//! progress last.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::Instant;

use super::deliver::{Deliverer, TRIES_WHEN_REFUSED, Unfinished};
use crate::surface::Surface;
use crate::{Host, Result};

/// Edits of progress under way at once, so that most of a surface's rate limit is left for cards and results.
const PROGRESS_EDITS_AT_ONCE: usize = 4;

/// Other deliveries under way at once that no card or result waits for. A surface that rations its requests makes a
/// card queue behind these.
const ORDINARY_AT_ONCE: usize = 16;
/// What both limits fall to while a card is going out.
const BESIDE_A_CARD: usize = 2;
/// One that takes longer is held up by its own place, and no longer counts.
const STUCK_AFTER: Duration = Duration::from_secs(3);

struct Due {
    id: i64,
    place: String,
    is_result: bool,
    is_progress: bool,
    is_new_card: bool,
    /// An edit of progress, a label or an archiving, which anything else may overtake.
    is_minor: bool,
    /// Refused for good and kept for later, so it holds nothing up.
    is_parked: bool,
    /// When it was stored or last tried. This only orders rows, and never holds one back.
    since: DateTime<Utc>,
    nonce: String,
}

impl Host {
    async fn due_rows(&self, surface: &'static str) -> Result<Vec<Due>> {
        self.read(move |sql| {
            let mut query = sql.prepare_cached(
                "SELECT outbox.id, place, class = 'result',
                        class IN ('archive', 'label') OR (class = 'progress' AND receipt IS NOT NULL),
                        refusals >= ?2, due_at, class = 'progress', class = 'card' AND receipt IS NULL, nonce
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
                    since: row.get(5)?,
                    is_progress: row.get(6)?,
                    is_new_card: row.get(7)?,
                    nonce: row.get(8)?,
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
            let rows = self
                .due_rows(self.surface_name())
                .await?
                .into_iter()
                .filter(|row| !row.is_minor && !row.is_parked);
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
        for surface in self.surfaces() {
            if !self.due_rows(surface.name()).await?.iter().all(|row| row.is_parked) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Rows of one lane go one at a time, in order.
fn lane_of(row: &Due, surface: &dyn Surface) -> String {
    match row {
        _ if surface.is_stream() => String::new(),
        // Someone is watching for a result, so it does not queue behind its channel. An edit of progress has no
        // order to keep, and must hold up no card.
        Due { is_result: true, .. } | Due { is_progress: true, is_minor: true, .. } => {
            format!("row {}", row.id)
        }
        _ => format!("place {}", row.place),
    }
}

pub(crate) async fn dispatch(host: &Host, surface: &Arc<dyn Surface>, unfinished: Unfinished) -> Result<()> {
    let deliverer = Deliverer::new(host, surface.as_ref(), unfinished);
    let mut changed = host.0.signals.outbox.subscribe();
    let mut under_way = FuturesUnordered::new();
    // Each with its row, and with when that began if it is an ordinary one.
    let mut busy_lanes = HashMap::<String, (i64, Option<Instant>)>::new();
    let mut minor_edits = 0;
    loop {
        let mut rows = host.due_rows(surface.name()).await?;
        if !surface.is_stream() {
            // The longest waiting first, so that no job's progress is starved.
            rows.sort_by_key(|row| row.is_minor.then_some(row.since));
        }
        let asking: HashSet<_> = rows.iter().filter(|row| row.is_new_card).map(|row| &row.place).collect();
        let mut ordinary = busy_lanes
            .values()
            .filter_map(|(_, began)| *began)
            .filter(|at| at.elapsed() < STUCK_AFTER)
            .count();
        // A row changes lanes once it is posted, which may be stored before its delivery is seen to end.
        let busy_rows: HashSet<_> = busy_lanes.values().map(|(id, _)| *id).collect();
        let is_ready_card = |row: &Due| row.is_new_card && deliverer.wait_for(&row.nonce).is_none();
        let (most_ordinary, most_minor) = match rows.iter().any(is_ready_card) {
            true => (BESIDE_A_CARD, BESIDE_A_CARD),
            false => (ORDINARY_AT_ONCE, PROGRESS_EDITS_AT_ONCE),
        };
        let mut blocked_lanes = HashSet::new();
        let mut nap = Duration::from_secs(60);
        for row in &rows {
            let lane = lane_of(row, surface.as_ref());
            if busy_lanes.contains_key(&lane) || blocked_lanes.contains(&lane) || busy_rows.contains(&row.id)
            {
                continue;
            }
            let is_ordinary = !row.is_minor && !row.is_result && !asking.contains(&row.place);
            let must_wait = is_ordinary && ordinary >= most_ordinary;
            if let Some(wait) = deliverer.wait_for(&row.nonce).or(must_wait.then_some(STUCK_AFTER)) {
                nap = nap.min(wait);
                if !row.is_minor && !row.is_parked {
                    blocked_lanes.insert(lane);
                }
            } else if !row.is_minor || minor_edits < most_minor {
                minor_edits += usize::from(row.is_minor);
                ordinary += usize::from(is_ordinary);
                busy_lanes.insert(lane.clone(), (row.id, is_ordinary.then(Instant::now)));
                let deliverer = &deliverer;
                let id = row.id;
                let is_minor = row.is_minor;
                under_way.push(async move { (lane, is_minor, deliverer.deliver(id).await) });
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
