//! Keeps many jobs that end together from taking the processors that cards and commands need.

use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::Semaphore;

use crate::context::Core;

/// A step that takes longer is waiting for something else, such as a hook, and no longer counts.
const COUNTS_FOR: Duration = Duration::from_secs(2);

/// As many as may run by default, so only a raised limit ever waits here.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(2 * std::thread::available_parallelism().map_or(1, usize::from)));

/// Runs a step that starts many processes, once few others are doing so on this machine.
pub(super) async fn paced<T>(core: &Core, step: impl Future<Output = T>) -> T {
    if core.crew().is_ok_and(|crew| crew.sandboxes().is_remote()) {
        return step.await;
    }
    let turn = TURNS.acquire().await;
    let mut step = std::pin::pin!(step);
    tokio::select! {
        outcome = &mut step => return outcome,
        () = tokio::time::sleep(COUNTS_FOR) => drop(turn),
    }
    step.await
}
