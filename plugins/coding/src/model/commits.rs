//! Commits, and the branches that they are for.

use serde::{Deserialize, Serialize};
use threadwright_shelf::Sha;

/// The commits that `tip` adds to `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CommitRange {
    pub base: Option<Sha>,
    pub tip: Sha,
}

/// The workspace's tip, and the one that the host made of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub from: Sha,
    pub tip: Sha,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipped {
    pub branch: String,
    pub span: CommitRange,
}

/// One job's commits, to be put on top of others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ReplayStep {
    pub job: i64,
    pub span: CommitRange,
    /// If set, the span is undone by one commit with this message.
    pub revert: Option<String>,
    /// If set, the span's tip is merged in, as the branch of this name.
    pub merge: Option<String>,
}

impl ReplayStep {
    pub fn rebase(job: i64, span: CommitRange) -> Self {
        Self { job, span, revert: None, merge: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    pub branch: String,
    /// `None` in an empty repository.
    pub base: Option<Sha>,
}

/// Which branch a job's work is for, and how it gets there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Goal {
    /// The branch that it was asked to work on, unless that is whichever is the default.
    pub branch: Option<String>,
    /// The tag or commit that it was asked to start from.
    pub from: Option<Sha>,
    /// The published branch that it adds to, if it ships by pull request and has one.
    pub pull_branch: Option<PullBranch>,
    /// How many of its pull requests have been merged or closed.
    pub ended_pulls: u32,
    /// The issue that its pull request closes.
    #[serde(default)]
    pub issue: Option<u64>,
    /// How many automatic fixes it has had, since its last pull request ended if one has.
    #[serde(default)]
    pub auto_fixes: u32,
}

impl Goal {
    /// Has the next push make a new branch and pull request.
    pub fn end_pull(&mut self) {
        if self.pull_branch.take().is_some() {
            self.ended_pulls += 1;
            self.auto_fixes = 0;
        }
    }

    pub fn has_used_pulls(&self) -> bool {
        self.pull_branch.is_some() || self.ended_pulls > 0
    }
}

/// A published branch that a job adds to, and never rewrites.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PullBranch {
    pub branch: String,
    /// The URL of the fork that has it.
    pub fork: Option<String>,
    /// Whether the job made the branch, rather than going on with someone's.
    pub is_own: bool,
    pub pull: Option<PullLink>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PullLink {
    pub number: u64,
    pub url: String,
}
