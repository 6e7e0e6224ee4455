//! The answers and requests that Gitea has modelled on GitHub's.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::comment::SUMMARY_PREFIX;
use crate::text::encode;
use crate::{
    Check, CiState, Comment, Feedback, Head, Issue, Item, Kind, Mergeable, Project, Pull, PullState, Result,
    Review,
};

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
pub(super) struct Label {
    pub name: String,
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

    pub fn is_archived(&self) -> bool {
        self.archived == Some(true)
    }

    pub fn is_read_only(&self) -> bool {
        self.is_archived() || self.permissions.as_ref().is_some_and(|may| !may.push)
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
    mergeable: Option<bool>,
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

impl RawPull {
    pub fn into_pull(self, kind: Kind) -> Pull {
        let mergeable = match self.mergeable {
            Some(true) => Mergeable::Clean,
            Some(false) if kind == Kind::Gitea => Mergeable::Doubtful,
            Some(false) => Mergeable::Conflicts,
            None => Mergeable::Checking,
        };
        let state = match (&self.merged_at, self.state.as_str()) {
            (Some(_), _) => PullState::Merged,
            (None, "open") => PullState::Open,
            (None, _) => PullState::Closed,
        };
        let head = match (&self.head.repo, &self.base.repo) {
            (Some(head), Some(base)) if head.id == base.id => Head::Same,
            (Some(head), _) => Head::Fork(head.full_name.clone()),
            (None, _) => Head::Gone,
        };
        Pull {
            number: self.number,
            url: self.html_url,
            title: self.title,
            body: self.body.unwrap_or_default(),
            author: login(self.user),
            state,
            base: self.base.name,
            head,
            branch: self.head.branch().to_owned(),
            sha: self.head.sha,
            // Until then, GitHub names its trial merge.
            merged_as: self.merge_commit_sha.filter(|_| state == PullState::Merged),
            mergeable,
            base_sha: self.base.sha,
        }
    }
}

pub(super) fn from_branch(kind: Kind, pulls: Vec<RawPull>, head: &Repo, branch: &str) -> Vec<Pull> {
    let fits =
        |side: &Side| side.branch() == branch && side.repo.as_ref().is_some_and(|repo| repo.id == head.id);
    pulls.into_iter().filter(|pull| fits(&pull.head)).map(|pull| pull.into_pull(kind)).collect()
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
    labels: Option<Vec<Label>>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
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
            labels: raw.labels.into_iter().flatten().map(|label| label.name).collect(),
            written_at: raw.created_at,
            changed_at: raw.updated_at,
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
pub(super) struct RawComment {
    pub id: u64,
    user: Option<User>,
    body: Option<String>,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    author_association: Option<String>,
}

fn is_member(association: Option<&str>) -> bool {
    matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR"))
}

impl From<RawComment> for Comment {
    fn from(raw: RawComment) -> Self {
        Self {
            id: raw.id.to_string(),
            author: login(raw.user),
            body: raw.body.unwrap_or_default(),
            path: None,
            line: None,
            written_at: raw.created_at,
            changed_at: raw.updated_at,
            is_own: false,
            is_by_member: is_member(raw.author_association.as_deref()),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct RawReview {
    pub id: u64,
    /// Only Gitea counts them.
    #[serde(default)]
    pub comments_count: u64,
    user: Option<User>,
    body: Option<String>,
    state: String,
    dismissed: Option<bool>,
    submitted_at: Option<DateTime<Utc>>,
    author_association: Option<String>,
}

/// The id of the review that the bot's account has begun and not sent, if there is one.
pub(super) async fn own_draft(project: &Project, number: u64) -> Result<Option<u64>> {
    let reviews: Vec<RawReview> = project.http.all(&at(project, &format!("pulls/{number}/reviews"))).await?;
    let account = project.account().await?;
    let mut drafts = reviews.into_iter().filter(|review| review.state == "PENDING");
    Ok(drafts.find_map(|review| login(review.user).eq_ignore_ascii_case(&account).then_some(review.id)))
}

/// Oldest first. An operator's own token is also shown the review that they are still writing.
pub(super) async fn submitted_reviews(project: &Project, number: u64) -> Result<Vec<RawReview>> {
    let mut reviews: Vec<RawReview> =
        project.http.all(&at(project, &format!("pulls/{number}/reviews"))).await?;
    reviews.retain(|review| review.state != "PENDING");
    reviews.sort_by_key(|review| review.id);
    Ok(reviews)
}

pub(super) async fn reviews(project: &Project, number: u64) -> Result<Feedback> {
    let mut feedback = Feedback::default();
    let mut standing = BTreeMap::new();
    for raw in submitted_reviews(project, number).await? {
        let author = login(raw.user);
        let body = raw.body.unwrap_or_default();
        let is_by_member = is_member(raw.author_association.as_deref());
        match raw.state.as_str() {
            "APPROVED" | "CHANGES_REQUESTED" | "REQUEST_CHANGES" if raw.dismissed != Some(true) => {
                let review = Review { id: raw.id.to_string(), author: author.clone(), body, is_by_member };
                standing.insert(author, (raw.state == "APPROVED", review));
            }
            "APPROVED" | "REQUEST_CHANGES" | "DISMISSED" => drop(standing.remove(&author)),
            "COMMENT" | "COMMENTED" => feedback.comments.push(Comment {
                id: format!("{SUMMARY_PREFIX}{}", raw.id),
                author,
                body,
                path: None,
                line: None,
                written_at: raw.submitted_at.unwrap_or_default(),
                changed_at: raw.submitted_at.unwrap_or_default(),
                is_own: false,
                is_by_member,
            }),
            _ => {}
        }
    }
    for (approves, review) in standing.into_values() {
        if approves { feedback.approvals.push(review) } else { feedback.change_requests.push(review) }
    }
    Ok(feedback)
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
    Ok(project.http.get::<RawPull>(&at(project, &format!("pulls/{number}"))).await?.into_pull(project.kind()))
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
        .into_pull(project.kind()))
}

pub(super) async fn label(project: &Project, number: u64, labels: &[String]) -> Result<()> {
    let path = at(project, &format!("issues/{number}/labels"));
    project.http.act(Method::POST, &path, json!({ "labels": labels })).await
}

pub(super) async fn request_review(project: &Project, number: u64, reviewer: &str) -> Result<()> {
    let fields = match reviewer.split_once('/') {
        Some((_, team)) => json!({ "team_reviewers": [team] }),
        None => json!({ "reviewers": [reviewer] }),
    };
    project.http.act(Method::POST, &at(project, &format!("pulls/{number}/requested_reviewers")), fields).await
}

pub(super) async fn issue(project: &Project, number: u64) -> Result<Issue> {
    Ok(project.http.get::<RawIssue>(&at(project, &format!("issues/{number}"))).await?.into())
}

pub(super) async fn changed_since(project: &Project, since: &str) -> Result<Vec<Issue>> {
    let path = at(project, &format!("issues?state=open&since={since}"));
    Ok(project.http.all::<RawIssue>(&path).await?.into_iter().map(Issue::from).collect())
}

pub(super) async fn comments(project: &Project, item: Item, limit: usize) -> Result<Vec<Comment>> {
    let path = at(project, &format!("issues/{}/comments", item.number()));
    Ok(project.http.first::<RawComment>(&path, limit).await?.into_iter().map(Comment::from).collect())
}

pub(super) async fn write_comment(
    project: &Project,
    item: Item,
    id: Option<&str>,
    body: String,
) -> Result<()> {
    let (method, path) = match id {
        Some(id) => (Method::PATCH, format!("issues/comments/{id}")),
        None => (Method::POST, format!("issues/{}/comments", item.number())),
    };
    project.http.act(method, &at(project, &path), json!({ "body": body })).await
}

pub(super) async fn file_issue(project: &Project, title: String, body: String) -> Result<Issue> {
    let fields = json!({ "title": title, "body": body });
    Ok(project.http.write::<RawIssue>(Method::POST, &at(project, "issues"), fields).await?.into())
}
