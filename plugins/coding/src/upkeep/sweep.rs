//! Keeps the disk flat. A job's folder holds only what exists nowhere else, and the latest idle workspaces.

use std::time::Duration;

use chrono::Utc;
use threadwright_host::{Error, Result, Tx};
use tokio::time::{Instant, sleep_until};

use crate::context::Core;
use crate::model::Job;
use crate::workspace::cleanup::{remove, tidy};
use crate::workspace::snapshot;

/// So many idle workspaces are kept, so that a follow-up finds its build output.
const IDLE_WORKSPACES: usize = 20;
/// A sweep comes after this many turns, an hour, or a reload.
const TURNS_BETWEEN_SWEEPS: usize = 20;
/// A folder gets this ending in the transaction that gives it up, and is removed afterwards.
const GIVEN_UP: &str = "gone";

pub(crate) async fn keep_up(core: Core) -> Result<()> {
    let mut turn_ended = core.queue.watch_turn_ends();
    let mut next_hour = Instant::now();
    loop {
        let reloaded = core.host.reloaded();
        sweep(&core).await?;
        snapshot::remove_unused(&core).await;
        if Instant::now() >= next_hour {
            next_hour = Instant::now() + Duration::from_hours(1);
            for repo in core.shelf()?.list() {
                if let Err(error) = repo.compact().await {
                    tracing::warn!(%error, "{} was not compacted", repo.name());
                }
            }
        }
        let turns = async {
            for _ in 0..TURNS_BETWEEN_SWEEPS {
                let _lives_as_long_as_the_core = turn_ended.changed().await;
            }
        };
        tokio::select! {
            () = turns => {}
            () = reloaded => {}
            () = sleep_until(next_hour) => {}
        }
    }
}

/// Goes by the folders on disk, so that it costs nothing for the jobs that have none.
async fn sweep(core: &Core) -> Result<()> {
    let Ok(mut folders) = tokio::fs::read_dir(core.host.data_dir().join("jobs")).await else { return Ok(()) };
    let mut ids = Vec::new();
    while let Some(folder) = folders.next_entry().await? {
        match folder.file_name().to_str().and_then(|name| name.parse::<i64>().ok()) {
            Some(id) => ids.push(id),
            None if folder.path().extension().is_some_and(|ending| ending == GIVEN_UP) => {
                remove(&folder.path()).await
            }
            None => {}
        }
    }
    let find = move |sql: &rusqlite::Connection| {
        ids.iter().filter_map(|id| Job::find(sql, *id).transpose()).collect()
    };
    let mut jobs: Vec<Job> = core.host.read(find).await?;
    jobs.retain(|job| !job.is_active());
    jobs.sort_by_key(|job| std::cmp::Reverse(job.turn.ended_at));
    let mut kept = 0;
    for mut job in jobs {
        if is_idle(&job) {
            let is_old =
                job.turn.ended_at.is_some_and(|ended| ended + core.host.retention().workspaces < Utc::now());
            if !is_old && kept < IDLE_WORKSPACES {
                kept += 1;
            } else {
                let turn = job.turn.number;
                job = core
                    .change(job.id, move |job| {
                        if job.turn.number == turn && is_idle(job) {
                            job.workspace.release();
                        }
                    })
                    .await?;
            }
        }
        tidy(core, &job).await;
        if let Err(error) = give_up_folder(core, &job).await {
            tracing::warn!(job = job.id, %error, "a job's folder was not removed");
        }
    }
    Ok(())
}

fn is_idle(job: &Job) -> bool {
    !job.is_active() && job.workspace.exists && !job.workspace.holds_work()
}

/// Removes the folder of a job that has no commits, or whose commits are on their upstream branch. Whatever reads
/// them afterwards finds them in the mirror.
async fn give_up_folder(core: &Core, job: &Job) -> Result<()> {
    let has_own_commits = job.saved().is_some() && !job.is_shipped();
    let is_in_use =
        job.is_active() || job.workspace.exists || job.goal.pull_branch.is_some() || job.is_pushing();
    if has_own_commits || is_in_use || job.is_untrusted || job.is_removed() || job.is_reader() {
        return Ok(());
    }
    let commits = core.commits_of(job).await?;
    if let Some(shipped) = job.shipped() {
        let Some(tip) = commits.repo().branch_tip(&shipped.branch).await.map_err(Error::user)? else {
            return Ok(());
        };
        if !commits.is_ancestor(shipped.span.tip, tip).await.map_err(Error::user)?
            || job.goal.has_used_pulls()
        {
            return Ok(());
        }
    }
    let id = job.id;
    let turn = job.turn.number;
    let folder = core.job_folder(job.id);
    let gone = folder.with_extension(GIVEN_UP);
    let target = gone.clone();
    let give_up = move |tx: &Tx<'_>| {
        let mut job = Job::load(tx, id)?;
        if job.turn.number != turn {
            return Ok(false);
        }
        if job.saved().is_none() {
            // Its base is no longer pinned, so a follow-up starts from the branch's tip.
            job.target = None;
            job.save(tx)?;
        }
        std::fs::rename(folder, target)?;
        Ok(true)
    };
    if core.host.write(give_up).await? {
        remove(&gone).await;
    }
    Ok(())
}
