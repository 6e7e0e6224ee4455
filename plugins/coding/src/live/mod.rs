//! What is running now. Nothing here is stored.

mod environments;
mod printed;
mod snapshots;
mod turn;

use std::sync::Arc;

use dashmap::DashMap;
use tokio::sync::{Notify, watch};

pub(crate) use environments::{Environments, Repair, RunningAttempt};
pub(crate) use printed::{KEPT_BYTES, Printed};
pub(crate) use snapshots::{Slot, Snapshots};
pub(crate) use turn::{Live, Now, SlotUse};

use crate::model::Job;

#[derive(Default)]
pub(crate) struct Queue {
    running: DashMap<i64, Arc<Live>>,
    turn_ended: watch::Sender<()>,
    changed: Arc<Notify>,
    any_change: watch::Sender<()>,
}

impl Queue {
    pub fn live(&self, job: i64) -> Option<Arc<Live>> {
        self.running.get(&job).map(|live| Arc::clone(&live))
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn begin_turn(&self, job: &Job) -> Arc<Live> {
        let live = Arc::new(Live::new(job, Arc::clone(&self.changed)));
        self.running.insert(job.id, Arc::clone(&live));
        live
    }

    /// Call it once every process of the turn is gone.
    pub fn end_turn(&self, job: i64) {
        self.running.remove(&job);
        self.turn_ended.send_replace(());
        self.wake();
    }

    pub fn watch_turn_ends(&self) -> watch::Receiver<()> {
        self.turn_ended.subscribe()
    }

    /// Has the scheduler look again.
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Says that some job may stand otherwise, once the running transaction is committed.
    pub fn note_change(&self) {
        self.any_change.send_replace(());
    }

    pub fn watch_changes(&self) -> watch::Receiver<()> {
        self.any_change.subscribe()
    }

    pub async fn woken(&self) {
        self.changed.notified().await;
    }
}
