//! The answers and requests that Gitea has modelled on GitHub's.

use std::collections::BTreeMap;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::MAX_COMMENTS;
use crate::text::encode;
use crate::{Check, CiState, Comment, Head, Issue, Item, Project, Pull, PullState, Result, Review};

#[derive(Deserialize)]
pub(super) struct User {
    login: Option<String>,
    /// GitLab's name for it.
    username: Option<String>,
}

pub(super) fn login(user: Option<User>) -> String {
    user.and_then(|user| user.login.or(user.username)).unwrap_or_default()
}

#[derive(Deserialize)]
pub(super) struct Repo {
    pub id: u64,
    pub full_name: String,
    pub default_branch: Option<String>,
    pub parent: Option<Box<Repo>>,
    archived: Option<bool>,
    private: Option<bool>,
    /// GitHub calls a repository private that a whole enterprise can read. This tells them apart.
    visibility: Option<String>,
    permissions: Option<Permissions>,
}

#[derive(Deserialize)]
struct Permissions {
    push: bool,
}

impl Repo {
    /// This has the project's present name, which differs from its path after a rename.
    pub async fn of(project: &Project) -> Result<Self> {
        project.http.get(&format!("repos/{}", project.path())).await
    }

    pub fn owner(&self) -> &str {
        self.full_name.split('/').next().unwrap_or_default()
    }

    pub fn is_private(&self) -> bool {
        self.private == Some(true) && self.visibility.as_deref().is_none_or(|word| word == "private")
    }

    pub fn is_read_only(&self) -> bool {
        self.archived == Some(true) || self.permissions.as_ref().is_some_and(|may| !may.push)
    }
}

#[derive(Deserialize)]
pub(super) struct RawPull {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    merged_at: Option<String>,
    merge_commit_sha: Option<String>,
    base: Side,
    head: Side,
}

#[derive(Deserialize)]
struct Side {
    label: Option<String>,
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    repo: Option<Repo>,
}

impl Side {
    /// Once the branch is deleted, Gitea has its name only in the label.
    fn branch(&self) -> &str {
        let label = self.label.as_deref().filter(|_| self.name.starts_with("refs/pull/"));
        label.and_then(|label| label.rsplit(':').next()).unwrap_or(&self.name)
    }
}

impl From<RawPull> for Pull {
    fn from(raw: RawPull) -> Self {
        let state = match (&raw.merged_at, raw.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        let head = match (&raw.head.repo, &raw.base.repo) {
            (Some(head), Some(base)) if head.id == base.id => Head::Same,
            (Some(head), _) => Head::Fork(head.full_name.clone()),
            (None, _) => Head::Gone,
        };
        Self {
            number: raw.number,
            url: raw.html_url,
            title: raw.title,
            body: raw.body.unwrap_or_default(),
            author: login(raw.user),
            state,
            base: raw.base.name,
            head,
            branch: raw.head.branch().to_owned(),
            sha: raw.head.sha,
            // Until then, GitHub names its trial merge.
            merged_as: raw.merge_commit_sha.filter(|_| state == PullState::Merged),
        }
    }
}

pub(super) fn from_branch(pulls: Vec<RawPull>, head: &Repo, branch: &str) -> Vec<Pull> {
    let fits =
        |side: &Side| side.branch() == branch && side.repo.as_ref().is_some_and(|repo| repo.id == head.id);
    pulls.into_iter().filter(|pull| fits(&pull.head)).map(Pull::from).collect()
}

#[derive(Deserialize)]
pub(super) struct RawIssue {
    number: u64,
    html_url: String,
    title: String,
    body: Option<String>,
    user: Option<User>,
    state: String,
    pull_request: Option<IgnoredAny>,
}

impl From<RawIssue> for Issue {
    fn from(raw: RawIssue) -> Self {
        Self {
            number: raw.number,
            url: raw.html_url,
            title: raw.title,
            body: raw.body.unwrap_or_default(),
            author: login(raw.user),
            is_open: raw.state == "open",
            is_pull: raw.pull_request.is_some(),
            comments: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct RawStatus {
    pub id: u64,
    pub context: String,
    #[serde(alias = "status")]
    state: String,
    description: Option<String>,
    target_url: Option<String>,
}

impl From<RawStatus> for Check {
    fn from(raw: RawStatus) -> Self {
        let state = match raw.state.as_str() {
            "success" => CiState::Passed,
            // Gitea does not merge over a warning.
            "failure" | "error" | "warning" => CiState::Failed,
            "skipped" => CiState::Absent,
            _ => CiState::Pending,
        };
        let summary = raw.description.unwrap_or_default();
        let url = raw.target_url.filter(|url| !url.is_empty());
        Self { id: format!("status-{}", raw.id), name: raw.context, state, summary, url, log: None }
    }
}

#[derive(Deserialize)]
struct RawReview {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    html_url: Option<String>,
    dismissed: Option<bool>,
}

/// The reviews that still ask for changes, with their ids, and as yet without their comments.
pub(super) async fn change_requests(project: &Project, pull: &Pull) -> Result<Vec<(u64, Review)>> {
    let mut reviews: Vec<RawReview> =
        project.http.all(&at(project, &format!("pulls/{}/reviews", pull.number))).await?;
    reviews.sort_by_key(|review| review.id);
    let mut standing = BTreeMap::new();
    for raw in reviews {
        let author = login(raw.user);
        match raw.state.as_str() {
            "CHANGES_REQUESTED" | "REQUEST_CHANGES" if raw.dismissed != Some(true) => {
                let url = raw.html_url.filter(|url| !url.is_empty()).unwrap_or_else(|| pull.url.clone());
                let id = raw.id.to_string();
                let body = raw.body.unwrap_or_default();
                standing
                    .insert(author.clone(), (raw.id, Review { id, author, url, body, comments: Vec::new() }));
            }
            "REQUEST_CHANGES" | "APPROVED" | "DISMISSED" => drop(standing.remove(&author)),
            _ => {}
        }
    }
    Ok(standing.into_values().collect())
}

/// The path of something in a project.
pub(super) fn at(project: &Project, rest: &str) -> String {
    format!("repos/{}/{rest}", project.path())
}

pub(super) async fn writes(project: &Project, user: &str) -> Result<bool> {
    #[derive(Deserialize)]
    struct Level {
        permission: String,
    }
    let level: Level =
        project.http.get(&at(project, &format!("collaborators/{}/permission", encode(user)))).await?;
    Ok(matches!(level.permission.as_str(), "write" | "admin" | "owner"))
}

pub(super) async fn pull(project: &Project, number: u64) -> Result<Pull> {
    Ok(project.http.get::<RawPull>(&at(project, &format!("pulls/{number}"))).await?.into())
}

pub(super) async fn update_pull(
    project: &Project,
    number: u64,
    title: Option<String>,
    body: String,
) -> Result<Pull> {
    let mut fields = json!({ "body": body });
    if let Some(title) = title {
        fields["title"] = title.into();
    }
    Ok(project
        .http
        .write::<RawPull>(Method::PATCH, &at(project, &format!("pulls/{number}")), fields)
        .await?
        .into())
}

pub(super) async fn issue(project: &Project, number: u64) -> Result<Issue> {
    Ok(project.http.get::<RawIssue>(&at(project, &format!("issues/{number}"))).await?.into())
}

pub(super) async fn comments(project: &Project, item: Item) -> Result<Vec<Comment>> {
    #[derive(Deserialize)]
    struct Raw {
        user: Option<User>,
        body: Option<String>,
    }
    let (Item::Issue(number) | Item::Pull(number)) = item;
    let comments =
        project.http.first(&at(project, &format!("issues/{number}/comments")), MAX_COMMENTS).await?;
    let comment = |raw: Raw| Comment {
        author: login(raw.user),
        body: raw.body.unwrap_or_default(),
        path: None,
        line: None,
    };
    Ok(comments.into_iter().map(comment).collect())
}

pub(super) async fn file_issue(project: &Project, title: String, body: String) -> Result<Issue> {
    let fields = json!({ "title": title, "body": body });
    Ok(project.http.write::<RawIssue>(Method::POST, &at(project, "issues"), fields).await?.into())
}
