//! The proofs and repairs that are running now, and the toolchains at hand.

use std::sync::{Arc, OnceLock};

use dashmap::DashMap;
use threadwright_shelf::RepoName;
use threadwright_toolchains::{Provided, Toolchains};
use threadwright_worker::HostTool;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Environments {
    pub toolchains: OnceLock<Toolchains>,
    /// What was last provided for each set of requirements, so that a job's sandboxes all get the same.
    pub provided: DashMap<String, Provided>,
    pub upstream_moved: Notify,
    pub repairs: DashMap<RepoName, Repair>,
    pub running: DashMap<RepoName, RunningAttempt>,
    pub changed: Notify,
}

#[derive(Clone)]
pub(crate) struct RunningAttempt {
    pub preparation: i64,
    pub is_proof: bool,
    pub stop: CancellationToken,
    /// Cancelled once nothing of it is left.
    pub over: CancellationToken,
}

/// A repair that is under way.
#[derive(Clone)]
pub(crate) struct Repair {
    /// The number of its assignment, once it has one.
    pub assignment: Arc<OnceLock<i64>>,
    pub tool: Arc<dyn HostTool>,
}

impl Environments {
    /// Call this after a transaction that begins or closes an attempt.
    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Call this after a fetch that is no job's.
    pub fn look_upstream(&self) {
        self.upstream_moved.notify_one();
    }

    /// Returns once nothing runs for a repository whose attempt has been closed or forgotten.
    pub async fn halt(&self, repo: &RepoName) {
        let running = self.running.get(repo).map(|running| running.clone());
        if let Some(running) = running {
            running.stop.cancel();
            running.over.cancelled().await;
        }
    }
}
