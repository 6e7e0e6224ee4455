//! What a backup holds of the plugin's files: mirrors, jobs' commits, and workspaces with work that is not saved yet.

use std::path::Path;

use rusqlite::params;
use threadwright_host::{Backup, Error, Json, Result};
use threadwright_worker::sandbox;

use crate::model::Job;

pub(crate) const FOLDERS: &[&str] = &["caches", "jobs", "shelf"];

pub(crate) fn stage(backup: &Backup) -> Result<()> {
    for job in Job::select(backup.store(), "WHERE record ->> '$.workspace.exists'", [])? {
        stage_workspace(backup, job)?;
    }
    // Before the mirrors: a job's folder goes once its commits are in one.
    for job in names_in(&backup.source("jobs"))?.iter().filter(|name| name.parse::<i64>().is_ok()) {
        backup.keep(format!("jobs/{job}/commits.git"))?;
    }
    let mirrors = names_in(&backup.source("shelf"))?;
    mirrors
        .iter()
        .filter(|name| name.ends_with(".git"))
        .try_for_each(|name| backup.keep(format!("shelf/{name}")))
}

fn stage_workspace(backup: &Backup, mut job: Job) -> Result<()> {
    let folder = format!("jobs/{}/sandbox-{}", job.id, job.workspace.generation);
    let is_needed = job.is_active() || job.workspace.holds_work();
    if is_needed && backup.source(&folder).exists() {
        return sandbox::pack_state(&backup.source(&folder), &backup.target(&folder)).map_err(Error::user);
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
