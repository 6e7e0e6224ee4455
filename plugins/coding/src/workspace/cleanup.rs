//! Removes what one job no longer needs.

use threadwright_worker::sandbox;

use crate::context::Core;
use crate::model::Job;

/// What fails is tried again by the next sweep.
pub(crate) async fn remove(folder: &std::path::Path) {
    if folder.exists()
        && let Err(error) = sandbox::remove_state(folder).await
    {
        tracing::warn!(%error, "{} was not removed", folder.display());
    }
}

/// Removes the workspaces that a job has given up, and all that is left of a reader or a removed repository's job.
pub(crate) async fn tidy(core: &Core, job: &Job) {
    let folder = core.job_folder(job.id);
    for generation in 0..job.workspace.generation {
        remove(&folder.join(format!("sandbox-{generation}"))).await;
    }
    if job.is_removed() || (job.is_reader() && !job.is_active()) {
        remove(&folder).await;
    }
}

/// Archives the thread of a job that has nothing left to ship or follow, and removes the workspaces that it gave up.
pub(crate) async fn close(core: &Core, id: i64) {
    let archive = core.host.write(move |tx| {
        let job = Job::load(tx, id)?;
        let is_over = !job.is_active() && !job.is_unshipped() && !job.is_followed(tx)?;
        if let Some(thread) = job.own_thread().filter(|_| is_over) {
            tx.archive(thread)?;
        }
        Ok(job)
    });
    match archive.await {
        Ok(job) => {
            let tidier = core.clone();
            core.host.spawn(async move {
                tidy(&tidier, &job).await;
                super::snapshot::remove_unused(&tidier).await;
            });
        }
        Err(error) => tracing::warn!(job = id, %error, "a thread was not archived"),
    }
}
