//! What a backup holds of the plugin's files: mirrors, jobs' commits, and workspaces with work that is not saved yet.

use std::path::Path;

use rusqlite::params;
use threadwright_host::{Backup, Error, Json, Result};
use threadwright_shelf::Shelf;
use threadwright_worker::sandbox;

use crate::model::Job;

pub(crate) const FOLDERS: &[&str] = &["apps", "caches", "jobs", "proofs", "shelf", "snapshots", "toolchains"];

pub(crate) fn stage(backup: &Backup) -> Result<()> {
    refuse_damaged_mirrors(&backup.source("shelf"))?;
    for job in Job::select(backup.store(), "WHERE record ->> '$.workspace.exists'", [])? {
        stage_workspace(backup, job)?;
    }
    // Before the mirrors, since a job's folder goes once its commits are in one. And after them, since what
    // upstream drops moves from a mirror to its jobs.
    keep_commits(backup)?;
    for name in names_in(&backup.source("shelf"))?.iter().filter(|name| name.ends_with(".git")) {
        backup.keep(format!("shelf/{name}"))?;
    }
    keep_commits(backup)
}

fn keep_commits(backup: &Backup) -> Result<()> {
    let names = names_in(&backup.source("jobs"))?;
    let mut jobs = names.iter().filter(|name| name.parse::<i64>().is_ok());
    jobs.try_for_each(|job| backup.keep(format!("jobs/{job}/commits.git")))
}

/// Jobs' commits build on their mirror, so a backup with a damaged one would not be whole.
fn refuse_damaged_mirrors(shelf: &Path) -> Result<()> {
    if !shelf.exists() {
        return Ok(());
    }
    let verify = || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let shelf = runtime.block_on(Shelf::open(shelf)).map_err(Error::user)?;
        match runtime.block_on(shelf.verify()).first() {
            Some(error) => Err(Error::user(format!("No backup was made. {error}"))),
            None => Ok(()),
        }
    };
    // On a thread of its own, since the caller's may be running a runtime already.
    let verified = std::thread::scope(|scope| scope.spawn(verify).join());
    verified.unwrap_or_else(|_| Err(Error::fault("checking the mirrors panicked")))
}

fn stage_workspace(backup: &Backup, mut job: Job) -> Result<()> {
    let folder = format!("jobs/{}/sandbox-{}", job.id, job.workspace.generation);
    let source = backup.source(&folder);
    let is_needed = job.workspace.holds_work() || (job.is_active() && !sandbox::is_broken_overlay(&source));
    if is_needed && source.exists() {
        return sandbox::pack_state(&source, &backup.target(&folder)).map_err(Error::user);
    }
    // The job makes a new one from its saved commits.
    job.workspace.release();
    let update = "UPDATE jobs SET unshipped = ?, record = ? WHERE id = ?";
    backup.store().execute(update, params![job.is_unshipped(), Json(&job), job.id])?;
    Ok(())
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    std::fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}
