//! GitLab's REST API, version 4.

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::pipelines::{self, Pipeline};
use super::shapes::{User, login};
use super::{Api, Draft, MAX_COMMENTS, spare_name};
use crate::ci::Log;
use crate::error::Optional;
use crate::text::encode;
use crate::{Access, Check, Comment, Error, Head, Issue, Item, Project, Pull, PullState, Result, Review};

/// The lowest role that may push.
const DEVELOPER: u64 = 30;

pub(super) struct GitLab;

#[derive(Deserialize)]
struct Repo {
    id: u64,
    path_with_namespace: String,
    archived: Option<bool>,
    visibility: Option<String>,
    import_status: Option<String>,
    import_error: Option<String>,
}

/// What issues and merge requests share.
#[derive(Deserialize)]
struct Topic {
    iid: u64,
    web_url: String,
    title: String,
    description: Option<String>,
    author: Option<User>,
    state: String,
}

#[derive(Deserialize)]
struct MergeRequest {
    #[serde(flatten)]
    topic: Topic,
    source_project_id: Option<u64>,
    target_project_id: u64,
    source_branch: String,
    target_branch: String,
    sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    body: String,
    author: Option<User>,
    system: bool,
    #[serde(default)]
    internal: bool,
    resolved: Option<bool>,
    position: Option<Position>,
}

#[derive(Default, Deserialize)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl From<Note> for Comment {
    fn from(note: Note) -> Self {
        let at = note.position.unwrap_or_default();
        Self {
            author: login(note.author),
            body: note.body,
            path: at.new_path,
            line: at.new_line.or(at.old_line),
        }
    }
}

impl From<Topic> for Issue {
    fn from(topic: Topic) -> Self {
        Self {
            number: topic.iid,
            url: topic.web_url,
            title: topic.title,
            body: topic.description.unwrap_or_default(),
            author: login(topic.author),
            is_open: topic.state == "opened",
            is_pull: false,
            comments: Vec::new(),
        }
    }
}

fn at(project: &Project, rest: &str) -> String {
    format!("projects/{}/{rest}", encode(project.path()))
}

async fn repo(project: &Project) -> Result<Repo> {
    project.http.get(&format!("projects/{}", encode(project.path()))).await
}

/// Writes go by id: after a rename, GitLab redirects only reads.
async fn by_id(project: &Project, rest: &str) -> Result<String> {
    Ok(format!("projects/{}/{rest}", repo(project).await?.id))
}

async fn to_pull(project: &Project, raw: MergeRequest) -> Result<Pull> {
    let head = match raw.source_project_id {
        Some(id) if id == raw.target_project_id => Head::Same,
        Some(id) => {
            let fork = project.http.get::<Repo>(&format!("projects/{id}")).await.if_visible()?;
            fork.map_or(Head::Gone, |fork| Head::Fork(fork.path_with_namespace))
        }
        None => Head::Gone,
    };
    let state = match raw.topic.state.as_str() {
        "merged" => PullState::Merged,
        "closed" => PullState::Closed,
        // `locked` lasts for the moment of merging.
        _ => PullState::Open,
    };
    let merged_as = raw.merge_commit_sha.or(raw.squash_commit_sha).filter(|_| state == PullState::Merged);
    let Issue { number, url, title, body, author, .. } = raw.topic.into();
    let base = raw.target_branch;
    let branch = raw.source_branch;
    let sha = raw.sha.unwrap_or_default();
    Ok(Pull { number, url, title, body, author, state, base, head, branch, sha, merged_as })
}

async fn notes(project: &Project, item: Item, limit: usize) -> Result<Vec<Note>> {
    let topic = match item {
        Item::Issue(number) => format!("issues/{number}"),
        Item::Pull(number) => format!("merge_requests/{number}"),
    };
    project.http.first(&at(project, &format!("{topic}/notes?order_by=created_at&sort=asc")), limit).await
}

#[async_trait]
impl Api for GitLab {
    async fn is_private(&self, project: &Project) -> Result<bool> {
        Ok(repo(project).await?.visibility.as_deref() == Some("private"))
    }

    async fn access(&self, project: &Project, branch: &str) -> Result<Access> {
        #[derive(Deserialize)]
        struct Branch {
            can_push: bool,
        }
        if repo(project).await?.archived == Some(true) {
            return Ok(Access::ReadOnly);
        }
        let path = at(project, &format!("repository/branches/{}", encode(branch)));
        Ok(match project.http.get::<Branch>(&path).await.if_found()? {
            Some(Branch { can_push: true }) => Access::Direct,
            _ if !self.writes(project, &project.account().await?).await? => Access::ReadOnly,
            Some(_) => Access::Protected,
            None => Access::Direct,
        })
    }

    async fn writes(&self, project: &Project, login: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Found {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Member {
            access_level: u64,
        }
        let users = project
            .http
            .get::<Vec<Found>>(&format!("users?username={}", encode(login)))
            .await
            .if_visible()?;
        let Some([user]) = users.as_deref() else { return Ok(false) };
        let member = project.http.get::<Member>(&at(project, &format!("members/all/{}", user.id))).await;
        Ok(member.if_visible()?.is_some_and(|member| member.access_level >= DEVELOPER))
    }

    async fn fork(&self, project: &Project) -> Result<String> {
        let http = &project.http;
        let namespace = format!("{}/", project.account().await?);
        let existing = async || {
            let forks = http.all::<Repo>(&at(project, "forks?owned=true")).await?.into_iter();
            Ok::<_, Error>(
                forks.map(|fork| fork.path_with_namespace).find(|path| path.starts_with(&namespace)),
            )
        };
        if let Some(path) = existing().await? {
            return Ok(path);
        }
        let path = by_id(project, "fork").await?;
        let fork: Repo = match http.write(Method::POST, &path, json!({})).await {
            Err(Error::Refused { said, .. }) if said.contains("already been taken") => {
                if let Some(path) = existing().await? {
                    return Ok(path);
                }
                let name = spare_name(project);
                http.write(Method::POST, &path, json!({ "name": name, "path": name })).await?
            }
            other => other?,
        };
        Ok(fork.path_with_namespace)
    }

    async fn is_filled(&self, fork: &Project) -> Result<bool> {
        let repo = repo(fork).await?;
        match repo.import_status.as_deref() {
            Some("scheduled" | "started") => Ok(false),
            Some("failed") => Err(Error::Unusable(format!(
                "GitLab could not fill the fork {}. Delete it there, then try again. It said: {}",
                fork.path(),
                fork.title(&repo.import_error.unwrap_or_default())
            ))),
            _ => Ok(true),
        }
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull> {
        to_pull(project, project.http.get(&at(project, &format!("merge_requests/{number}"))).await?).await
    }

    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>> {
        let head = repo(head).await?.id;
        let mut pulls = Vec::new();
        let path = at(project, &format!("merge_requests?state=all&source_branch={}", encode(branch)));
        for raw in project.http.all::<MergeRequest>(&path).await? {
            if raw.source_project_id == Some(head) && raw.source_branch == branch {
                pulls.push(to_pull(project, raw).await?);
            }
        }
        Ok(pulls)
    }

    async fn open_pull(&self, project: &Project, draft: Draft<'_>) -> Result<Pull> {
        // GitLab would open one from a branch that is not there.
        let branch = at(draft.head, &format!("repository/branches/{}", encode(draft.branch)));
        project.http.get::<serde::de::IgnoredAny>(&branch).await?;
        let fields = json!({
            "title": draft.title,
            "description": draft.body,
            "source_branch": draft.branch,
            "target_branch": draft.base,
            "target_project_id": repo(project).await?.id,
        });
        to_pull(
            project,
            project.http.write(Method::POST, &by_id(draft.head, "merge_requests").await?, fields).await?,
        )
        .await
    }

    async fn update_pull(
        &self,
        project: &Project,
        number: u64,
        title: Option<String>,
        body: String,
    ) -> Result<Pull> {
        let mut fields = json!({ "description": body });
        if let Some(title) = title {
            fields["title"] = title.into();
        }
        let path = by_id(project, &format!("merge_requests/{number}")).await?;
        to_pull(project, project.http.write(Method::PUT, &path, fields).await?).await
    }

    /// GitLab has no review as such: a reviewer has a state, and has written notes.
    async fn change_requests(&self, project: &Project, pull: &Pull) -> Result<Vec<Review>> {
        #[derive(Deserialize)]
        struct Reviewer {
            user: Option<User>,
            state: String,
        }
        let path = at(project, &format!("merge_requests/{}/reviewers", pull.number));
        let mut reviewers: Vec<Reviewer> = project.http.all(&path).await?;
        reviewers.retain(|reviewer| reviewer.state == "requested_changes");
        if reviewers.is_empty() {
            return Ok(Vec::new());
        }
        let notes = notes(project, Item::Pull(pull.number), usize::MAX)
            .await?
            .into_iter()
            .filter(|note| !note.internal);
        let notes: Vec<_> = notes
            .map(|note| (note.id, note.system, note.resolved == Some(true), Comment::from(note)))
            .collect();
        let review = |reviewer: Reviewer| {
            let author = login(reviewer.user);
            let mut asked = None;
            let mut last = 0;
            let mut texts = Vec::new();
            let mut comments = Vec::new();
            for (id, is_system, is_resolved, comment) in notes.iter().filter(|note| note.3.author == author) {
                match (is_system, is_resolved) {
                    (true, _) if comment.body.starts_with("requested changes") => asked = Some(*id),
                    (true, _) => continue,
                    (false, true) => {}
                    (false, false) if comment.path.is_some() => comments.push(comment.clone()),
                    (false, false) => texts.push(comment.body.as_str()),
                }
                last = *id;
            }
            let id = format!("{author}-{}", asked.unwrap_or(last));
            Review { id, author, url: pull.url.clone(), body: texts.join("\n\n"), comments }
        };
        Ok(reviewers.into_iter().map(review).collect())
    }

    async fn checks(&self, project: &Project, sha: &str) -> Result<Vec<Check>> {
        let path = at(project, &format!("pipelines?sha={sha}"));
        pipelines::checks(&project.http, pipelines::latest(project.http.all(&path).await?)).await
    }

    async fn pull_checks(&self, project: &Project, pull: &Pull) -> Result<Vec<Check>> {
        let raw: MergeRequest =
            project.http.get(&at(project, &format!("merge_requests/{}", pull.number))).await?;
        match raw.head_pipeline {
            // After a push, this stays the old pipeline until there is a new one.
            Some(pipeline) if pipeline.tests(&project.http, &pull.sha).await? => {
                pipelines::checks(&project.http, vec![pipeline]).await
            }
            _ => Ok(Vec::new()),
        }
    }

    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
        let Some(Log::GitLabJob { project: id, job }) = check.log else { return Ok(None) };
        project.http.log(&format!("projects/{id}/jobs/{job}/trace"), keep).await.map(Some)
    }

    async fn issue(&self, project: &Project, number: u64) -> Result<Issue> {
        Ok(project.http.get::<Topic>(&at(project, &format!("issues/{number}"))).await?.into())
    }

    async fn comments(&self, project: &Project, item: Item) -> Result<Vec<Comment>> {
        let notes = notes(project, item, 2 * MAX_COMMENTS).await?.into_iter();
        Ok(notes
            .filter(|note| !note.system && !note.internal)
            .take(MAX_COMMENTS)
            .map(Comment::from)
            .collect())
    }

    async fn search_issues(&self, project: &Project, words: &str, limit: usize) -> Result<Vec<Issue>> {
        let found = project
            .http
            .first::<Topic>(&at(project, &format!("issues?search={}", encode(words))), limit)
            .await?;
        Ok(found.into_iter().map(Issue::from).collect())
    }

    async fn newest_issues(&self, project: &Project, limit: usize) -> Result<Vec<Issue>> {
        let listed = project.http.first::<Topic>(&at(project, "issues"), limit).await?;
        Ok(listed.into_iter().map(Issue::from).collect())
    }

    async fn file_issue(&self, project: &Project, title: String, body: String) -> Result<Issue> {
        let fields = json!({ "title": title, "description": body });
        Ok(project.http.write::<Topic>(Method::POST, &by_id(project, "issues").await?, fields).await?.into())
    }
}
