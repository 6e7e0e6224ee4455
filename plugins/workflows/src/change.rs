//! The host's facts about a job's commits, as scripts and results get them.

use serde::Serialize;
use threadwright_jobs::{Checks, JobView, Sha};

use crate::view::words::cut;

const LONGEST_PATCH: usize = 60_000;
const LONGEST_REQUEST: usize = 30_000;
const MOST_FLAGS: usize = 5;

/// `Change` in `scripts/workflow.d.ts`.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Change {
    pub job: i64,
    pub repo: String,
    request: String,
    pub sha: Sha,
    base: Option<Sha>,
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    patch: String,
    patch_is_cut: bool,
    pub checks: Verdict,
    failed_checks: Vec<String>,
    pub flags: Vec<String>,
    pub objection: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    None,
    NotRun,
}

impl Change {
    /// With all that people asked for, in place of the first request.
    pub fn asked_for(self, asked: &str) -> Self {
        Self { request: cut(asked, LONGEST_REQUEST), ..self }
    }

    pub fn of(job: &JobView) -> Option<Self> {
        let change = job.change.as_ref()?;
        let ran = match &change.checks {
            Checks::Ran { outcomes, .. } => Some(outcomes.as_slice()),
            Checks::NotSet => Some([].as_slice()),
            _ => None,
        };
        let failed = ran.unwrap_or_default().iter().filter(|check| !check.has_passed);
        let failed_checks: Vec<_> = failed.map(|check| check.command.clone()).collect();
        let diff = &change.changes;
        let patch = &diff.patch[..diff.patch.floor_char_boundary(LONGEST_PATCH)];
        Some(Self {
            job: job.id,
            repo: job.repo.clone(),
            request: cut(&job.request, LONGEST_REQUEST),
            sha: diff.tip,
            base: diff.base,
            files: diff.files.len(),
            added: diff.added,
            removed: diff.removed,
            patch: patch.to_owned(),
            patch_is_cut: diff.patch_is_cut || patch.len() < diff.patch.len(),
            checks: match ran {
                None => Verdict::NotRun,
                Some([]) => Verdict::None,
                Some(_) if failed_checks.is_empty() => Verdict::Passed,
                Some(_) => Verdict::Failed,
            },
            failed_checks,
            objection: job.objection,
            flags: change.flags.iter().take(MOST_FLAGS).map(|flag| cut(&flag.sentence, 300)).collect(),
        })
    }
}
