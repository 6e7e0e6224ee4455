//! Whether a stack really holds the jobs that it is named for: a worker can drop a commit over a conflict.

use std::collections::HashSet;

use rusqlite::Connection;
use threadwright_host::{Error, Result};

use crate::context::Core;
use crate::model::{CommitRange, Job};
use crate::ship::order;

const LONGEST_COMPARED: usize = 16 << 20;

/// Each stacked job that changed a file which the stack neither changes nor has as that job left it, with the file.
pub(super) async fn left_out(core: &Core, stack: &Job, span: CommitRange) -> Result<Vec<(i64, String)>> {
    let mut missing = Vec::new();
    if stack.stacked().is_empty() {
        return Ok(missing);
    }
    let whole = core.commits_of(stack).await?;
    let changes = whole.changes(span.base, span.tip, 0).await.map_err(Error::user)?;
    let changed: HashSet<_> =
        changes.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path])).collect();
    for part in stack.stacked() {
        let job = core.job(part.job).await?;
        // One that has shipped on its own loses nothing here, and its commits may no longer be kept.
        if job.is_shipped() {
            continue;
        }
        let own = core.commits_of(&job).await?;
        let files = own.changes(part.span.base, part.span.tip, 0).await.map_err(Error::user)?.files;
        for file in files.into_iter().filter(|file| !changed.contains(&file.path)) {
            let wanted =
                own.read_file(part.span.tip, &file.path, LONGEST_COMPARED).await.map_err(Error::user)?;
            let found = whole.read_file(span.tip, &file.path, LONGEST_COMPARED).await.map_err(Error::user)?;
            if wanted.map(|it| it.bytes) != found.map(|it| it.bytes) {
                missing.push((part.job, file.path));
                break;
            }
        }
    }
    Ok(missing)
}

/// Why other jobs keep this one from landing: a stack no longer stands for its jobs, or some must land first.
pub(crate) fn stale_part(sql: &Connection, stack: &Job) -> Result<Option<String>> {
    for part in stack.stacked() {
        let now = Job::load(sql, part.job)?;
        if now.is_discarded() || (now.delivery().is_open() && now.saved() != Some(part.span)) {
            return Ok(Some(format!(
                "Job {} was changed or discarded since it was stacked. `repo_stack` makes a new stack.",
                now.id
            )));
        }
    }
    order::obstacle(sql, stack)
}
