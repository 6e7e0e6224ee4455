//! Applies `[retention]` to transcripts and caches.

use std::time::Duration;

use chrono::{DateTime, Utc};
use threadwright_host::{Result, Tx};
use threadwright_shelf::RepoName;

use crate::config::machine;
use crate::context::Core;
use crate::environment::Preparation;
use crate::model::{Event, Job};
use crate::workspace::snapshot;

/// Jobs in one transaction, so that no other write waits long.
const BATCH: usize = 100;

pub(crate) async fn apply_hourly(core: Core) -> Result<()> {
    loop {
        let reloaded = core.host.reloaded();
        let retention = core.host.retention();
        if let Some(kept_for) = retention.transcripts {
            forget_transcripts(&core, Utc::now() - kept_for).await?;
        }
        let size = retention
            .cache_size
            .map_or_else(|| machine::cache_size(core.host.data_dir()), |size| Ok(size.as_u64()))?;
        trim_caches(&core, Utc::now() - retention.caches, size).await?;
        let _an_hour_has_passed = tokio::time::timeout(Duration::from_hours(1), reloaded).await;
    }
}

async fn forget_transcripts(core: &Core, ended_before: DateTime<Utc>) -> Result<()> {
    let query =
        "SELECT id FROM jobs WHERE id IN (SELECT job FROM job_transcript) AND NOT active AND NOT unshipped
                 AND julianday(record ->> '$.turn.ended_at') < julianday(?)";
    let find = move |sql: &rusqlite::Connection| {
        Ok(sql
            .prepare(query)?
            .query_map([ended_before], |row| row.get(0))?
            .collect::<Result<Vec<i64>, _>>()?)
    };
    for batch in core.host.read(find).await?.chunks(BATCH).map(<[i64]>::to_vec) {
        let remover = core.clone();
        let forget_all =
            move |tx: &Tx<'_>| batch.into_iter().try_for_each(|id| forget(&remover, tx, id, ended_before));
        core.host.write(forget_all).await?;
    }
    Ok(())
}

fn forget(core: &Core, tx: &Tx<'_>, id: i64, ended_before: DateTime<Utc>) -> Result<()> {
    let mut job = Job::load(tx, id)?;
    let is_open = job.is_active() || job.is_unshipped() || job.is_followed(tx)?;
    if is_open || job.turn.ended_at.is_none_or(|ended| ended >= ended_before) {
        return Ok(());
    }
    core.apply(tx, &mut job, Event::TranscriptRemoved)
}

/// Keeps the caches of repositories that are at work, and then the most recently used that fit in `room`.
async fn trim_caches(core: &Core, used_since: DateTime<Utc>, mut room: u64) -> Result<()> {
    let mut repos: Vec<_> = core.shelf()?.list().iter().map(|repo| repo.name().clone()).collect();
    repos.retain(|repo| core.cache_folder(repo).exists());
    let find = move |sql: &rusqlite::Connection| {
        let active = Job::active(sql)?;
        let last_use = |repo: RepoName| {
            let latest = Job::select(sql, "WHERE repo = ? ORDER BY id DESC LIMIT 20", [repo.key()])?;
            let is_at_work = active.iter().any(|job| job.repo == repo);
            let prepared = Preparation::find(sql, &repo)?.map(|preparation| preparation.began);
            Ok((is_at_work, latest.iter().map(|job| job.turn.queued_at).max().or(prepared), repo))
        };
        repos.into_iter().map(last_use).collect::<Result<Vec<_>>>()
    };
    let mut uses = core.host.read(find).await?;
    uses.sort();
    for (is_at_work, last_use, repo) in uses.into_iter().rev() {
        let Some(size) = snapshot::size_of(core, &repo).await else { continue };
        if is_at_work || (size <= room && last_use.is_some_and(|at| at > used_since)) {
            room = room.saturating_sub(size);
            continue;
        }
        drop(snapshot::remove_caches(core, &repo).await?);
        tracing::info!("the caches of {repo} were removed, under `[retention]`");
    }
    Ok(())
}
