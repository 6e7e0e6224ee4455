//! Frees the disk of workspaces that hold nothing of their own. Commits stay until their repository goes.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use threadwright_host::{Error, Result};
use threadwright_worker::sandbox;

use crate::core::Core;
use crate::job::{Fate, Job};
use crate::pull::follow::Follow;

/// An idle workspace is kept this long, so that a follow-up finds its build output.
const IDLE_FOR: TimeDelta = TimeDelta::days(7);

pub(crate) async fn sweep_hourly(core: Core) -> Result<()> {
    loop {
        let release = core.host.write(|tx| {
            for mut job in Job::select(tx, "WHERE NOT active AND record ->> '$.workspace.exists'", [])? {
                let is_old = job.turn.ended_at.is_some_and(|ended| Utc::now() - ended > IDLE_FOR);
                if is_old && !job.workspace.unsaved && !job.workspace.has_strays {
                    job.release_workspace();
                    job.save(tx)?;
                }
            }
            Job::select(tx, "WHERE record ->> '$.workspace.generation' > 0", [])
        });
        for job in release.await? {
            tidy(&core, &job).await;
        }
        for repo in core.shelf()?.list() {
            if let Err(error) = repo.compact().await {
                tracing::warn!(%error, "{} was not compacted", repo.name());
            }
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}

/// Removes the workspaces that a job has given up. What fails is tried again by the next sweep.
pub(crate) async fn tidy(core: &Core, job: &Job) {
    let folder = core.job_folder(job.id);
    let remove = async {
        for generation in 0..job.workspace.generation {
            let old = folder.join(format!("sandbox-{generation}"));
            if old.exists() {
                sandbox::remove_state(old).await.map_err(Error::fault)?;
            }
        }
        if (job.fate == Fate::Removed || (job.is_reader() && !job.is_active())) && folder.exists() {
            sandbox::remove_state(&folder).await.map_err(Error::fault)?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = remove.await {
        tracing::warn!(job = job.id, %error, "a workspace was not removed");
    }
}

/// Archives the thread of a job that has nothing left to ship or follow, and removes the workspaces that it gave up.
pub(crate) async fn close(core: &Core, id: i64) {
    let archive = core.host.write(move |tx| {
        let job = Job::load(tx, id)?;
        let is_over = !job.is_active() && !job.is_unshipped() && !Follow::exists(tx, id)?;
        if let Some(thread) = job.own_thread().filter(|_| is_over) {
            tx.archive(thread)?;
        }
        Ok(job)
    });
    match archive.await {
        Ok(job) => {
            let tidier = core.clone();
            core.host.spawn(async move { tidy(&tidier, &job).await });
        }
        Err(error) => tracing::warn!(job = id, %error, "a thread was not archived"),
    }
}
