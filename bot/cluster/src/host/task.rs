//! Sees to it that a task is removed from the cluster.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use threadwright_support::backoff;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;

const REMOVAL_WAIT: Duration = Duration::from_secs(3);
/// With pauses that double from a second, these take about an hour.
const REMOVAL_TRIES: u32 = 12;

/// A task that the cluster may have. It is removed when this is dropped.
pub struct TaskGuard {
    cluster: Arc<dyn Cluster>,
    /// `None` once its removal has begun.
    id: Mutex<Option<String>>,
}

impl TaskGuard {
    pub fn new(cluster: &Arc<dyn Cluster>, id: String) -> Self {
        Self { cluster: cluster.clone(), id: Some(id).into() }
    }

    /// Waits only a moment. A cluster that is down is asked again for an hour, and then at the host's next start.
    pub async fn remove(&self) {
        if let Some(removal) = self.begin_removal() {
            let _goes_on = timeout(REMOVAL_WAIT, removal).await;
        }
    }

    fn begin_removal(&self) -> Option<JoinHandle<()>> {
        let id = self.id.lock().take()?;
        let runtime = Handle::try_current().ok()?;
        Some(runtime.spawn(stop_retrying(self.cluster.clone(), id)))
    }
}

impl Drop for TaskGuard {
    fn drop(&mut self) {
        self.begin_removal();
    }
}

async fn stop_retrying(cluster: Arc<dyn Cluster>, id: String) {
    for retries in 0..REMOVAL_TRIES {
        let Err(error) = cluster.stop(&id).await else { return };
        if !error.is_temporary {
            return tracing::warn!(cause = error.cause, id, "a task was left in the cluster");
        }
        sleep(backoff(Duration::from_secs(1), retries, Duration::MAX)).await;
    }
}
