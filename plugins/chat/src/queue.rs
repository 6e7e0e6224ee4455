//! Runs stored turns, one at a time in each place.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dashmap::DashMap;
use futures::FutureExt;
use threadwright_host::{Error, PlaceId, Result};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::store::{self, Turn};
use crate::{Core, turn};

#[derive(Default)]
pub(crate) struct Queue {
    pub running: DashMap<PlaceId, Arc<Live>>,
    changed: Notify,
}

/// A turn that is running.
#[derive(Default)]
pub(crate) struct Live {
    pub turn: i64,
    /// Cancelled once the turn has been taken out of the store.
    pub stop: CancellationToken,
    pub waits_for_a_person: AtomicBool,
}

impl Queue {
    /// Call this after a transaction that leaves a turn.
    pub fn wake(&self) {
        self.changed.notify_one();
    }
}

/// The first turn of each place that this surface can speak in.
async fn due(core: &Core) -> Result<Vec<Turn>> {
    if core.host.read(store::turns).await?.is_empty() {
        return Ok(Vec::new());
    }
    let first_of_each = core.host.write(|tx| {
        let mut due: Vec<Turn> = Vec::new();
        for turn in store::turns(tx)? {
            if due.iter().all(|earlier| earlier.place() != turn.place()) && tx.is_reachable(turn.place())? {
                due.push(turn);
            }
        }
        Ok(due)
    });
    first_of_each.await
}

pub(crate) async fn dispatch(core: Arc<Core>) -> Result<()> {
    loop {
        for turn in due(&core).await? {
            if core.queue.running.contains_key(turn.place()) {
                continue;
            }
            let live = Arc::new(Live { turn: turn.id, ..Live::default() });
            core.queue.running.insert(turn.place().clone(), Arc::clone(&live));
            let span = tracing::error_span!("chat", turn = turn.id);
            core.host.spawn(run(Arc::clone(&core), turn, live).instrument(span));
        }
        core.queue.changed.notified().await;
    }
}

async fn run(core: Arc<Core>, turn: Turn, live: Arc<Live>) {
    let outcome = tokio::select! {
        outcome = std::panic::AssertUnwindSafe(turn::run(&core, &turn, &live)).catch_unwind() => outcome,
        () = live.stop.cancelled() => Ok(Ok(())),
        () = core.host.stopping() => return,
    };
    match outcome.unwrap_or_else(|_| Err(Error::fault("it panicked"))) {
        Ok(()) | Err(Error::NotRunning) => {}
        Err(error) => {
            // It stays stored, so it is started again, and given up if this goes on.
            tracing::error!(%error, "a turn broke off");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
    core.queue.running.remove(turn.place());
    core.queue.wake();
}

pub(crate) async fn is_busy(core: Arc<Core>) -> Result<bool> {
    let waits = |turn: &Turn| {
        core.queue
            .running
            .get(turn.place())
            .is_some_and(|live| live.waits_for_a_person.load(Ordering::Relaxed))
    };
    Ok(!due(&core).await?.iter().all(waits))
}
