//! The calls that are running, and which of them only wait for other work.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::{Host, Result};

tokio::task_local! {
    /// Held once by the running call, and once more by each of its waits.
    static MARK: Weak<()>;
}

#[derive(Default)]
pub(crate) struct RunningCalls {
    pub tracker: TaskTracker,
    marks: Mutex<Vec<Weak<()>>>,
}

impl RunningCalls {
    pub fn spawn<T: Send + 'static>(&self, call: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        let mark = Arc::new(());
        let mut marks = self.marks.lock();
        marks.retain(|mark| mark.strong_count() > 0);
        marks.push(Arc::downgrade(&mark));
        self.tracker.spawn(MARK.scope(Arc::downgrade(&mark), async move {
            let _held = mark;
            call.await
        }))
    }

    pub fn all_wait(&self) -> bool {
        self.marks.lock().iter().all(|mark| mark.strong_count() != 1)
    }
}

/// For work that the running call, if there is one, hands to another task.
pub(crate) fn as_this_call<F: Future>(work: F) -> impl Future<Output = F::Output> {
    MARK.scope(MARK.try_with(Weak::clone).unwrap_or_default(), work)
}

impl Host {
    /// Waits for work that has a busy check of its own. A command that does so while that work waits on a card does
    /// not keep the host from being [idle](Self::idle).
    pub async fn wait_for_work<T>(&self, ending: impl Future<Output = T>) -> T {
        let _waiting = MARK.try_with(Weak::upgrade);
        ending.await
    }

    /// Returns once the host is idle though commands are running, since their work waits on a card.
    pub async fn stalled(&self) -> Result<()> {
        loop {
            self.idle().await?;
            if !self.0.calls.tracker.is_empty() && self.0.calls.all_wait() {
                return Ok(());
            }
        }
    }
}
