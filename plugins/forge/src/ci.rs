//! What CI says of a commit.

use serde::{Deserialize, Serialize};

use crate::error::Optional;
use crate::text::{plain_log, tail, up_to_last_error};
use crate::{Error, Project, Pull, Result};

/// The most of a log that is ever kept.
const MAX_LOG: usize = 1 << 20;

/// How one check, or all of them, stand. Later ones outweigh earlier ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CiState {
    /// Nothing ran: it was skipped, there is no CI, or CI has yet to notice the commit.
    Absent,
    /// It passed.
    Passed,
    /// It goes on only when a person approves or starts it.
    Waiting,
    /// It was stopped without a verdict.
    Cancelled,
    /// It is queued or running.
    Pending,
    /// It failed.
    Failed,
}

/// Why the checks that can be seen may not be all of CI.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gap {
    /// The token may not read statuses.
    Statuses,
    /// The token may not read check runs, so only those of Actions are seen.
    CheckRuns,
    /// The token may not read the runs of workflows.
    Workflows,
    /// The pull request has conflicts.
    Conflict,
}

impl Gap {
    /// What is missing, and the fix.
    pub fn sentence(self) -> &'static str {
        match self {
            Self::Statuses => "The token may not read commit statuses. Give it that permission.",
            Self::CheckRuns => {
                "The token may not read other apps' checks. An App with that permission can, as can a classic token."
            }
            Self::Workflows => "The token may not read Actions, so a workflow that never started is unseen.",
            Self::Conflict => "GitHub starts no workflow for a pull request with conflicts.",
        }
    }
}

/// The latest run of each check on a commit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ci {
    /// The checks, by name.
    pub checks: Vec<Check>,
    /// With any of these, checks that have passed do not show that CI has.
    pub gaps: Vec<Gap>,
}

impl Ci {
    /// The weightiest state among the checks.
    pub fn state(&self) -> CiState {
        self.checks.iter().map(|check| check.state).max().unwrap_or(CiState::Absent)
    }

    /// Whether any check is still to finish, as some may be after another has failed.
    pub fn is_running(&self) -> bool {
        self.checks.iter().any(|check| check.state == CiState::Pending)
    }

    pub(crate) fn of(mut checks: Vec<Check>, gaps: Vec<Gap>) -> Self {
        checks.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        Self { checks, gaps }
    }
}

/// A status, a check run, a pipeline, or a failed job of one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Check {
    /// The same at each reading of a finished check, and new when it runs again.
    pub id: String,
    /// Its name.
    pub name: String,
    /// How it stands.
    pub state: CiState,
    /// What it says of itself. It may be empty.
    pub summary: String,
    /// Its page, which may be on any server.
    pub url: Option<String>,
    pub(crate) log: Option<Log>,
}

/// How to find a check's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Log {
    GitHubJob(u64),
    GitHubOutput(u64),
    GitLabJob {
        project: u64,
        job: u64,
    },
    /// The job among this commit's runs whose page is the check's.
    GiteaJob(String),
}

impl Project {
    /// CI of a commit, by its full SHA.
    pub async fn ci(&self, sha: &str) -> Result<Ci> {
        self.api().ci(self, full_sha(sha)?).await
    }

    /// CI of a pull request's head. On GitLab it may run in the fork, or on a trial merge.
    pub async fn pull_ci(&self, pull: &Pull) -> Result<Ci> {
        if pull.sha.is_empty() {
            return Ok(Ci::default());
        }
        full_sha(&pull.sha)?;
        self.api().pull_ci(self, pull).await
    }

    /// A check's log up to its last marked error, or else its end, as plain text,
    /// redacted, in at most `max_bytes` (and 1 MiB). Where the forge has no
    /// log, as for outside CI, this is the check's summary: its page is never fetched. A log that the token may
    /// not read gives the summary and the forge's reason; Gitea 1.25 lists runs only to a repository's owners.
    pub async fn log(&self, check: &Check, max_bytes: usize) -> Result<String> {
        let max = max_bytes.min(MAX_LOG);
        // Room for the escapes and times that are taken out, and for the steps that follow a failure.
        let log = match self.api().log(self, check, max * 4 + MAX_LOG).await.if_found() {
            Err(Error::Forbidden { said, .. }) => Some(format!(
                "{}\nThe forge does not let the bot read the log. It said: {said}",
                check.summary
            )),
            other => other?.flatten(),
        };
        let log = log.filter(|log| !log.trim().is_empty());
        let log = self.http.redact(&plain_log(log.as_ref().unwrap_or(&check.summary)));
        Ok(tail(up_to_last_error(&log), max).to_owned())
    }
}

fn full_sha(sha: &str) -> Result<&str> {
    let is_full = matches!(sha.len(), 40 | 64) && sha.bytes().all(|byte| byte.is_ascii_hexdigit());
    is_full.then_some(sha).ok_or_else(|| Error::Unusable("CI is looked up by a commit's full SHA.".into()))
}
