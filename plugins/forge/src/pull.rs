//! Pull requests, which GitLab calls merge requests.

use serde::{Deserialize, Serialize};

use crate::api::Opening;
use crate::comment::mark;
use crate::issue::MAX_COMMENTS;
use crate::project::plain_branch;
use crate::{Comment, Error, Item, Kind, Project, Result};

/// A pull request as it stood when it was read.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pull {
    /// Its number in the project.
    pub number: u64,
    /// Its page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// Its description.
    pub body: String,
    /// The login of whoever opened it. Empty if the account is gone.
    pub author: String,
    /// Whether it is open, merged or closed.
    pub state: PullState,
    /// The branch that it would change.
    pub base: String,
    /// Where `branch` is. [`Project::head_of`] turns it into a project.
    pub head: Head,
    /// The branch that it comes from.
    pub branch: String,
    /// The tip of `branch`. A forge takes a moment to notice a push, and GitLab leaves this empty until it has.
    pub sha: String,
    /// The commit that merging put on `base`, if the forge names one.
    pub merged_as: Option<String>,
    /// Whether it fits on `base`.
    pub mergeable: Mergeable,
    /// Where the forge last saw `base`. GitLab leaves this empty.
    pub base_sha: String,
}

/// What a forge says of a pull request's conflicts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mergeable {
    /// It has none.
    Clean,
    /// It has some.
    Conflicts,
    /// The forge is still finding out.
    Checking,
    /// Gitea gives one answer for a conflict, a draft and a check that is under way.
    Doubtful,
}

/// A merge queue or merge train has dropped a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ejection {
    /// New each time.
    pub id: u64,
    /// Empty if the forge gives none.
    pub reason: String,
}

/// Where a pull request stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PullState {
    /// Open, perhaps as a draft.
    Open,
    /// Merged.
    Merged,
    /// Closed without being merged.
    Closed,
}

/// The repository that a pull request comes from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Head {
    /// The project itself.
    Same,
    /// The fork with this path.
    Fork(String),
    /// One that is deleted or hidden. [`Project::pull_ref`] still has the commits.
    Gone,
}

/// A pull request to open, from a branch that has been pushed.
#[derive(Debug, Clone)]
pub struct NewPull {
    key: String,
    branch: String,
    base: String,
    title: String,
    body: String,
    fork: Option<Project>,
    is_draft: bool,
}

impl NewPull {
    /// `key` names this attempt, and is the same when it is repeated after a crash: the approved SHA serves well.
    pub fn new(key: &str, branch: &str, base: &str, title: &str, body: &str) -> Self {
        let [key, branch, base, title, body] = [key, branch, base, title, body].map(str::to_owned);
        Self { key, branch, base, title, body, fork: None, is_draft: false }
    }

    /// Says whether it opens as a draft.
    #[must_use]
    pub fn draft(self, is_draft: bool) -> Self {
        Self { is_draft, ..self }
    }

    /// Says that the branch is in a fork.
    #[must_use]
    pub fn in_fork(self, fork: &Project) -> Self {
        Self { fork: Some(fork.clone()), ..self }
    }
}

impl Project {
    /// Reads a pull request.
    pub async fn pull(&self, number: u64) -> Result<Pull> {
        self.api().pull(self, number).await
    }

    /// The open pull request from a branch of `head`, which is this project or a fork of it.
    pub async fn find_pull(&self, head: &Self, branch: &str) -> Result<Option<Pull>> {
        let pulls = self.pulls_from(head, branch).await?;
        Ok(pulls.into_iter().find(|pull| pull.state == PullState::Open))
    }

    /// Opens a pull request, or returns the one that there is, unchanged: an open one between the same branches,
    /// or one that was opened with the same key and has been merged or closed since. So it is safe to repeat.
    ///
    /// Here and in every other write, secrets are redacted and overlong text is cut.
    pub async fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let head = new.fork.as_ref().unwrap_or(self);
        let base = plain_branch(&new.base)?;
        let mark = mark(&new.key);
        let existing = async || {
            let mut pulls = self.pulls_from(head, &new.branch).await?;
            pulls.retain(|pull| {
                pull.base == base && (pull.state == PullState::Open || pull.body.contains(&mark))
            });
            Ok::<_, Error>(pulls.into_iter().min_by_key(|pull| pull.state != PullState::Open))
        };
        if let Some(pull) = existing().await? {
            return Ok(pull);
        }
        let prefix = match self.kind() {
            Kind::GitLab if new.is_draft => "Draft: ",
            Kind::Gitea if new.is_draft => "WIP: ",
            _ => "",
        };
        let title = self.title(&format!("{prefix}{}", new.title));
        let body = self.marked(&new.body, &new.key);
        let opening = Opening { head, branch: &new.branch, base, title, body, is_draft: new.is_draft };
        match self.api().open_pull(self, opening).await {
            // Someone else was quicker, or the answer was lost.
            Err(error @ (Error::Refused { .. } | Error::Unavailable { .. })) => {
                existing().await.ok().flatten().ok_or(error)
            }
            other => other,
        }
    }

    /// Replaces a pull request's description, and its title if one is given.
    pub async fn update_pull(&self, number: u64, title: Option<&str>, body: &str) -> Result<Pull> {
        self.api().update_pull(self, number, title.map(|title| self.title(title)), self.body(body)).await
    }

    /// The first 500 comments of a pull request's conversation.
    pub async fn pull_comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.comments(Item::Pull(number), MAX_COMMENTS).await
    }

    /// Adds labels to a pull request. Gitea takes only those that the project has, and the others make them.
    pub async fn label_pull(&self, number: u64, labels: &[String]) -> Result<()> {
        self.api().label_pull(self, number, labels).await
    }

    /// Asks for the review of a user, or on GitHub and Gitea of a team, as in `acme/core`.
    pub async fn request_review(&self, number: u64, reviewer: &str) -> Result<()> {
        self.api().request_review(self, number, reviewer).await
    }

    /// How an open pull request last left a merge queue, unless it is back in it.
    pub async fn ejection(&self, number: u64) -> Result<Option<Ejection>> {
        let Some(ejection) = self.api().ejection(self, number).await? else { return Ok(None) };
        // The queue may have merged it this moment.
        Ok((self.pull(number).await?.state == PullState::Open).then_some(ejection))
    }

    /// Whether a pull request's author, or the owner of the fork that it comes from, is a
    /// [stranger](Self::is_stranger). A fork that belongs to a group, or is gone, is a stranger's.
    pub async fn is_from_stranger(&self, pull: &Pull) -> Result<bool> {
        let owner = match &pull.head {
            Head::Same => &pull.author,
            Head::Fork(path) => path.rsplit_once('/').map_or("", |(owner, _)| owner),
            Head::Gone => return Ok(true),
        };
        Ok(self.is_stranger(&pull.author).await? || (owner != pull.author && self.is_stranger(owner).await?))
    }

    /// The project that has a pull request's branch.
    pub fn head_of(&self, pull: &Pull) -> Option<Self> {
        match &pull.head {
            Head::Same => Some(self.clone()),
            Head::Fork(path) => self.sibling(path).ok(),
            Head::Gone => None,
        }
    }

    /// The ref in this project from which git can fetch a pull request's commits, wherever they come from.
    pub fn pull_ref(&self, number: u64) -> String {
        let folder = if self.kind() == Kind::GitLab { "merge-requests" } else { "pull" };
        format!("refs/{folder}/{number}/head")
    }

    async fn pulls_from(&self, head: &Self, branch: &str) -> Result<Vec<Pull>> {
        if head.http.site.url != self.http.site.url {
            return Err(Error::Unusable(format!(
                "{} is on another forge than {}.",
                head.path(),
                self.path()
            )));
        }
        self.api().pulls_from(self, head, plain_branch(branch)?).await
    }
}
