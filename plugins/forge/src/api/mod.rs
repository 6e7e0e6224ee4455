//! The three APIs behind one trait. What they share in behaviour is in [`Project`]'s methods.

mod gitea;
mod github;
mod gitlab;
mod pipelines;
mod shapes;

use async_trait::async_trait;

use self::shapes::User;
use crate::error::Optional;
use crate::http::Http;
use crate::{Access, Check, Comment, Issue, Item, Kind, Project, Pull, Result, Review};

const MAX_COMMENTS: usize = 500;

/// A pull request to open, with text that is fit to publish.
pub(crate) struct Draft<'a> {
    pub head: &'a Project,
    pub branch: &'a str,
    pub base: &'a str,
    pub title: String,
    pub body: String,
}

#[async_trait]
pub(crate) trait Api: Sync {
    async fn access(&self, project: &Project, branch: &str) -> Result<Access>;
    async fn is_private(&self, project: &Project) -> Result<bool> {
        Ok(shapes::Repo::of(project).await?.is_private())
    }
    /// Whether the forge confirms that a user may write to the project.
    async fn writes(&self, project: &Project, login: &str) -> Result<bool>;
    /// The path of the account's fork, found or made.
    async fn fork(&self, project: &Project) -> Result<String>;
    /// Whether a fork has its commits yet.
    async fn is_filled(&self, fork: &Project) -> Result<bool>;

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull>;
    /// The open pull requests from a branch of `head`, and at least the recently closed ones.
    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>>;
    async fn open_pull(&self, project: &Project, draft: Draft<'_>) -> Result<Pull>;
    async fn update_pull(
        &self,
        project: &Project,
        number: u64,
        title: Option<String>,
        body: String,
    ) -> Result<Pull> {
        shapes::update_pull(project, number, title, body).await
    }
    async fn change_requests(&self, project: &Project, pull: &Pull) -> Result<Vec<Review>>;

    async fn checks(&self, project: &Project, sha: &str) -> Result<Vec<Check>>;
    async fn pull_checks(&self, project: &Project, pull: &Pull) -> Result<Vec<Check>> {
        self.checks(project, &pull.sha).await
    }
    /// About the last `keep` bytes of a check's log, if the forge has one.
    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>>;

    async fn issue(&self, project: &Project, number: u64) -> Result<Issue>;
    async fn comments(&self, project: &Project, item: Item) -> Result<Vec<Comment>>;
    async fn search_issues(&self, project: &Project, words: &str, limit: usize) -> Result<Vec<Issue>>;
    async fn newest_issues(&self, project: &Project, limit: usize) -> Result<Vec<Issue>>;
    async fn file_issue(&self, project: &Project, title: String, body: String) -> Result<Issue>;
}

pub(crate) fn of(kind: Kind) -> &'static dyn Api {
    match kind {
        Kind::GitHub => &github::GitHub,
        Kind::GitLab => &gitlab::GitLab,
        Kind::Gitea => &gitea::Gitea,
    }
}

pub(crate) async fn account(http: &Http) -> Result<String> {
    let user = http.get::<User>("user").await;
    // GitHub forbids this to an app's token. Elsewhere a refusal means that a scope is missing.
    Ok(shapes::login(if http.site.kind == Kind::GitHub { user.if_visible()? } else { Some(user?) }))
}

/// The name for a fork when the account has another repository with the project's own.
fn spare_name(project: &Project) -> String {
    project.path().replace('/', "-")
}
