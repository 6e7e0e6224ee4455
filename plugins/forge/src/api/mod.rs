//! The three APIs behind one trait. What they share in behaviour is in [`Project`]'s methods.

mod gitea;
mod github;
mod gitlab;
mod shapes;

use async_trait::async_trait;
use chrono::{DateTime, Utc};

use crate::{
    Access, Check, Ci, Comment, Ejection, Feedback, Issue, Item, Kind, Labelling, Project, Pull, Result,
    Thread,
};

/// A pull request to open, with text that is fit to publish.
pub(crate) struct Opening<'a> {
    pub head: &'a Project,
    pub branch: &'a str,
    pub base: &'a str,
    pub title: String,
    pub body: String,
    pub is_draft: bool,
}

/// Where a method has a body, it serves two of the three.
#[async_trait]
pub(crate) trait Api: Sync {
    async fn access(&self, project: &Project, branch: &str) -> Result<Access>;
    async fn is_private(&self, project: &Project) -> Result<bool> {
        Ok(shapes::Repo::of(project).await?.is_private())
    }
    /// Whether a user may write to the project, if the forge will say.
    async fn writes(&self, project: &Project, login: &str) -> Result<Option<bool>>;
    /// The path of the account's fork, found or made.
    async fn fork(&self, project: &Project) -> Result<String>;
    /// Whether a fork has its commits yet.
    async fn is_filled(&self, fork: &Project) -> Result<bool>;
    async fn sync_fork(&self, _fork: &Project, _branch: &str) -> Result<()> {
        Ok(())
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull>;
    /// The open pull requests from a branch of `head`, and at least the recently closed ones.
    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>>;
    async fn open_pull(&self, project: &Project, opening: Opening<'_>) -> Result<Pull>;
    async fn update_pull(
        &self,
        project: &Project,
        number: u64,
        title: Option<String>,
        body: String,
    ) -> Result<Pull> {
        shapes::update_pull(project, number, title, body).await
    }
    async fn label_pull(&self, project: &Project, number: u64, labels: &[String]) -> Result<()> {
        shapes::label(project, number, labels).await
    }
    async fn request_review(&self, project: &Project, number: u64, reviewer: &str) -> Result<()> {
        shapes::request_review(project, number, reviewer).await
    }
    async fn ejection(&self, project: &Project, number: u64) -> Result<Option<Ejection>>;

    /// Everyone's standing verdicts, and what reviews without one say.
    async fn reviews(&self, project: &Project, number: u64) -> Result<Feedback> {
        shapes::reviews(project, number).await
    }
    /// The unresolved ones, none of them empty.
    async fn threads(&self, project: &Project, number: u64) -> Result<Vec<Thread>>;
    async fn reply(&self, project: &Project, number: u64, thread: &Thread, body: String) -> Result<()>;

    async fn ci(&self, project: &Project, sha: &str) -> Result<Ci>;
    async fn pull_ci(&self, project: &Project, pull: &Pull) -> Result<Ci> {
        self.ci(project, &pull.sha).await
    }
    /// About the last `keep` bytes of a check's log, if the forge has one.
    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>>;

    async fn issue(&self, project: &Project, item: Item) -> Result<Issue> {
        shapes::issue(project, item.number()).await
    }
    /// Without those in a pull request's threads.
    async fn comments(&self, project: &Project, item: Item, limit: usize) -> Result<Vec<Comment>> {
        shapes::comments(project, item, limit).await
    }
    /// Replaces the comment with this id, or adds one.
    async fn write_comment(
        &self,
        project: &Project,
        item: Item,
        id: Option<&str>,
        body: String,
    ) -> Result<()> {
        shapes::write_comment(project, item, id, body).await
    }
    /// `since` is encoded already.
    async fn changed_since(&self, project: &Project, since: &str) -> Result<Vec<Issue>> {
        shapes::changed_since(project, since).await
    }
    async fn labellings(&self, project: &Project, number: u64) -> Result<Vec<Labelling>>;
    /// `None` if it was never edited.
    async fn text_changed_at(&self, project: &Project, issue: &Issue) -> Result<Option<DateTime<Utc>>>;
    async fn search_issues(&self, project: &Project, words: &str, limit: usize) -> Result<Vec<Issue>>;
    async fn newest_issues(&self, project: &Project, limit: usize) -> Result<Vec<Issue>>;
    async fn file_issue(&self, project: &Project, title: String, body: String) -> Result<Issue> {
        shapes::file_issue(project, title, body).await
    }
}

pub(crate) fn of(kind: Kind) -> &'static dyn Api {
    match kind {
        Kind::GitHub => &github::GitHub,
        Kind::GitLab => &gitlab::GitLab,
        Kind::Gitea => &gitea::Gitea,
    }
}

/// The name for a fork when the account has another repository with the project's own.
fn spare_name(project: &Project) -> String {
    project.path().replace('/', "-")
}
