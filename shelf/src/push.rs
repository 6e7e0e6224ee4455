//! Ships one commit to one branch, fast-forward only, if the remote is still as it was approved.

use serde::{Deserialize, Serialize};
use threadwright_support::text::shorten;

use crate::bare::{ref_name, with_repo};
use crate::diagnose::{diagnose, words};
use crate::fetch::run_fetch;
use crate::guard::{Expected, Verdict};
use crate::process::Output;
use crate::remote::{Advertisement, Target};
use crate::source::has_colon_before_slash;
use crate::text::scrub;
use crate::{Error, JobRepo, LfsPointer, Result, Sha, changes, history};

/// Exactly what was approved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PushRequest {
    /// The commit to ship.
    pub sha: Sha,
    /// The branch to move or create, without `refs/heads/`.
    pub branch: String,
    /// What [`JobRepo::destination`] said.
    pub destination: String,
    /// Where the branch must stand on the remote. `None` if it must not exist.
    pub expected_tip: Option<Sha>,
    /// What the remote's default branch must be. Not compared for a fork, nor for a work tree, whose owner
    /// may switch branches.
    pub default_branch: String,
}

impl PushRequest {
    /// A request with each of the fields, in their order.
    pub fn new(
        sha: Sha,
        branch: impl Into<String>,
        destination: impl Into<String>,
        expected_tip: Option<Sha>,
        default_branch: impl Into<String>,
    ) -> Self {
        let branch = branch.into();
        let destination = destination.into();
        let default_branch = default_branch.into();
        Self { sha, branch, destination, expected_tip, default_branch }
    }
}

/// How a push ended well.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PushOutcome {
    /// The branch now stands at the commit.
    Pushed,
    /// It stood there already, and nothing was sent.
    AlreadyThere,
}

/// Why a push did not land. The branch is untouched in every case but [`PushError::UnknownOutcome`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum PushError {
    #[error(
        "The destination changed from {expected} to {found}. Nothing was pushed. `repo_report` makes a new report."
    )]
    DestinationChanged { expected: String, found: String },
    #[error(
        "The default branch changed from {expected} to {found}. Nothing was pushed. `repo_report` makes a new report."
    )]
    DefaultBranchChanged { expected: String, found: String },
    #[error(
        "The remote's {branch} changed from {} to {}. Nothing was pushed. \
         `job_update` brings the job up to date and makes a new report.",
        show_tip(*expected), show_tip(*found)
    )]
    TipChanged { branch: String, expected: Option<Sha>, found: Option<Sha> },
    #[error(
        "{} does not build on {}, the tip of {branch}, so this is not a fast-forward. Nothing was pushed. \
         Run `job_update` first.",
        sha.short(), tip.short()
    )]
    NotFastForward { branch: String, sha: Sha, tip: Sha },
    #[error(
        "{branch} is checked out at the destination, and a push would disturb it. Ship to another branch."
    )]
    CheckedOut { branch: String },
    #[error(
        "Neither the bot nor the remote has the LFS content of {}. Nothing was pushed. Commit the real files.",
        shorten(&.0.iter().map(|pointer| pointer.path.as_str()).collect::<Vec<_>>().join(", "), 300)
    )]
    LfsObjectsMissing(Vec<LfsPointer>),
    #[error("The remote rejected the push: {0}")]
    Rejected(String),
    /// Settle it with [`JobRepo::landed`].
    #[error("The push was cut off, so it may or may not have landed. {0}")]
    UnknownOutcome(String),
    #[error(transparent)]
    Failed(#[from] Error),
}

fn show_tip(tip: Option<Sha>) -> String {
    tip.map_or_else(|| "(no such branch)".to_owned(), |tip| tip.short())
}

impl JobRepo {
    /// Pushes the requested commit, after the LFS objects that it needs. No push is ever forced.
    ///
    /// Destination, default branch and tip are compared first, and again by a hook once git is connected. If the
    /// future is dropped, the outcome is unknown. The mirror sees the result at its next fetch.
    pub async fn push(&self, request: &PushRequest) -> Result<PushOutcome, PushError> {
        let ref_name = ref_name("refs/heads/", &request.branch)?;
        let target = self.push_target().await?;
        let url = self.repo.address(&target).to_owned();
        if scrub(&url) != request.destination {
            return Err(request.destination_changed(&url));
        }
        let remote = self.repo.advertisement(&target).await?;
        if remote.tip(&request.branch) == Some(request.sha) {
            return Ok(PushOutcome::AlreadyThere);
        }
        self.check(request, &target, &remote).await?;

        // If the remote has moved on, all history would look new, and every LFS object in it would be sent.
        if let Some(tip) = remote.tip(&request.default_branch) {
            self.obtain(&target, &request.default_branch, tip).await?;
        }
        let sha = request.sha;
        let known = remote.refs.values().copied().collect::<Vec<_>>();
        let (pointers, _) = with_repo(&self.dir, move |repo| {
            changes::outside_references(repo, &history::new_commits(repo, sha, &known)?)
        })
        .await?;
        self.upload_lfs(pointers, &target).await?;

        // In the mirror, git resolves the destination just as it did for the report.
        let mut push = self.lend_objects(self.repo.remote_git("push", &target));
        if url.starts_with("file://") || !has_colon_before_slash(&url) {
            // A repository set to `updateInstead` or `ignore` would let its work tree be disturbed.
            push = push.arg("--receive-pack=git -c receive.denyCurrentBranch=refuse receive-pack");
        }
        let head = self.guards_default_branch().then(|| remote.head.as_deref().unwrap_or_default());
        let expected = Expected { url: &url, sha, ref_name: &ref_name, tip: request.expected_tip, head };
        let push = self.repo.inner.context.guard.arm(push, target.remote(), &expected).await?;
        match push.output().await {
            Ok(output) => self.conclude(request, &target, &output).await,
            Err(error @ Error::GitMissing(_)) => Err(error.into()),
            Err(error) => Err(PushError::UnknownOutcome(error.to_string())),
        }
    }

    fn guards_default_branch(&self) -> bool {
        self.fork.is_none() && !self.repo.is_work_tree()
    }

    async fn check(
        &self,
        request: &PushRequest,
        target: &Target,
        remote: &Advertisement,
    ) -> Result<(), PushError> {
        if self.guards_default_branch() {
            let found = self.repo.default_branch_of(target, remote).await?;
            if found != request.default_branch {
                return Err(request.default_branch_changed(&found));
            }
        }
        match remote.tip(&request.branch) {
            found if found != request.expected_tip => Err(request.tip_changed(found)),
            Some(tip) => match self.is_ancestor(tip, request.sha).await {
                Ok(true) => Ok(()),
                Err(error) if !matches!(error, Error::UnknownCommit(sha) if sha == tip) => Err(error.into()),
                _ => Err(PushError::NotFastForward { branch: request.branch.clone(), sha: request.sha, tip }),
            },
            None => Ok(()),
        }
    }

    /// Reads what became of a push from git's porcelain line and the guard's verdict.
    async fn conclude(
        &self,
        request: &PushRequest,
        target: &Target,
        output: &Output,
    ) -> Result<PushOutcome, PushError> {
        let stdout = output.text();
        let refspec = format!("{}^0:", request.sha);
        let status = stdout.lines().find_map(|line| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [flag, update, summary] if update.starts_with(&refspec) => Some((flag, summary)),
            _ => None,
        });
        match (status, Verdict::read(&output.stderr)) {
            (Some(("=", _)), _) => Ok(PushOutcome::AlreadyThere),
            (Some((" " | "*", _)), _) => Ok(PushOutcome::Pushed),
            (_, Some(Verdict::Destination(url))) => Err(request.destination_changed(&url)),
            (_, Some(Verdict::Tip(found))) => Err(request.tip_changed(found)),
            (_, Some(Verdict::Head(found))) => Err(request.default_branch_changed(&found)),
            (_, Some(Verdict::OtherRefusal)) => Err(diagnose("push", output).into()),
            (Some(("!", summary)), _) if summary.contains("rejected]") => {
                if summary.contains("branch is currently checked out") {
                    return Err(PushError::CheckedOut { branch: request.branch.clone() });
                }
                // A branch that moved at the last moment is rejected in words that differ from server to server.
                match self.repo.advertisement(target).await.map(|remote| remote.tip(&request.branch)) {
                    Ok(found) if found == Some(request.sha) => Ok(PushOutcome::AlreadyThere),
                    Ok(found) if found != request.expected_tip => Err(request.tip_changed(found)),
                    _ => Err(PushError::Rejected(words(&format!("{}{summary}", output.stderr)))),
                }
            }
            (_, verdict) => match diagnose("push", output) {
                // These end a connection before the guard runs, and so before anything is sent.
                error @ (Error::Auth(_) | Error::HostKey(_) | Error::NotFound(_)) if verdict.is_none() => {
                    Err(error.into())
                }
                error => Err(PushError::UnknownOutcome(error.to_string())),
            },
        }
    }

    /// Asks the push destination whether `branch` stands at `sha` or at a descendant of it.
    pub async fn landed(&self, branch: &str, sha: Sha) -> Result<bool> {
        ref_name("refs/heads/", branch)?;
        let target = self.push_target().await?;
        let Some(tip) = self.repo.advertisement(&target).await?.tip(branch) else { return Ok(false) };
        self.obtain(&target, branch, tip).await?;
        self.is_ancestor(sha, tip).await
    }

    /// Fetches a branch of the destination, unless its tip is here already.
    async fn obtain(&self, target: &Target, branch: &str, tip: Sha) -> Result<()> {
        if with_repo(&self.dir, move |repo| Ok(repo.odb()?.exists(tip.0))).await? {
            return Ok(());
        }
        // With no ref to write, the fetch takes no lock. The objects go to the job, since the destination need not
        // be what the mirror follows.
        let fetch =
            self.repo.remote_git("fetch", target).env("GIT_OBJECT_DIRECTORY", self.dir.join("objects"));
        run_fetch(fetch, target.operand(), &[&ref_name("refs/heads/", branch)?], &mut |_| {}).await
    }
}

impl PushRequest {
    fn destination_changed(&self, found: &str) -> PushError {
        PushError::DestinationChanged { expected: self.destination.clone(), found: scrub(found) }
    }

    fn default_branch_changed(&self, found: &str) -> PushError {
        let found = if found.is_empty() { "(none)".to_owned() } else { scrub(found) };
        PushError::DefaultBranchChanged { expected: self.default_branch.clone(), found }
    }

    fn tip_changed(&self, found: Option<Sha>) -> PushError {
        PushError::TipChanged { branch: self.branch.clone(), expected: self.expected_tip, found }
    }
}
