//! GitLab's REST API, version 4.

mod notes;
mod pipelines;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use self::pipelines::Pipeline;
use super::shapes::{User, login};
use super::{Api, Opening, spare_name};
use crate::ci::Log;
use crate::error::Optional;
use crate::text::encode;
use crate::{
    Access, Check, Ci, Comment, Ejection, Error, Feedback, Head, Issue, Item, Labelling, Mergeable, Project,
    Pull, PullState, Result, Thread,
};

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
    builds_access_level: Option<String>,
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
    #[serde(default)]
    labels: Vec<String>,
    #[serde(default)]
    confidential: bool,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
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
    #[serde(default)]
    has_conflicts: bool,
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
            labels: topic.labels,
            written_at: topic.created_at,
            changed_at: topic.updated_at,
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
    let mergeable = if raw.has_conflicts { Mergeable::Conflicts } else { Mergeable::Clean };
    let base_sha = String::new();
    Ok(Pull {
        number,
        url,
        title,
        body,
        author,
        state,
        base,
        head,
        branch,
        sha,
        merged_as,
        mergeable,
        base_sha,
    })
}

fn topic(item: Item) -> String {
    match item {
        Item::Issue(number) => format!("issues/{number}"),
        Item::Pull(number) => format!("merge_requests/{number}"),
    }
}

async fn edit_pull(project: &Project, number: u64, fields: Value) -> Result<MergeRequest> {
    project.http.write(Method::PUT, &by_id(project, &topic(Item::Pull(number))).await?, fields).await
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
            _ if self.writes(project, &project.account().await?).await? != Some(true) => Access::ReadOnly,
            Some(_) => Access::Protected,
            None => Access::Direct,
        })
    }

    async fn writes(&self, project: &Project, login: &str) -> Result<Option<bool>> {
        #[derive(Deserialize)]
        struct Member {
            access_level: u64,
        }
        let Some(id) = project.http.id_of(login).await? else { return Ok(Some(false)) };
        let member = project.http.get::<Member>(&at(project, &format!("members/all/{id}"))).await;
        Ok(Some(member.if_visible()?.is_some_and(|member| member.access_level >= DEVELOPER)))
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

    async fn open_pull(&self, project: &Project, opening: Opening<'_>) -> Result<Pull> {
        // GitLab would open one from a branch that is not there.
        let branch = at(opening.head, &format!("repository/branches/{}", encode(opening.branch)));
        project.http.get::<serde::de::IgnoredAny>(&branch).await?;
        let fields = json!({
            "title": opening.title,
            "description": opening.body,
            "source_branch": opening.branch,
            "target_branch": opening.base,
            "target_project_id": repo(project).await?.id,
        });
        to_pull(
            project,
            project.http.write(Method::POST, &by_id(opening.head, "merge_requests").await?, fields).await?,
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
        to_pull(project, edit_pull(project, number, fields).await?).await
    }

    async fn label_pull(&self, project: &Project, number: u64, labels: &[String]) -> Result<()> {
        edit_pull(project, number, json!({ "add_labels": labels.join(",") })).await.map(drop)
    }

    async fn request_review(&self, project: &Project, number: u64, reviewer: &str) -> Result<()> {
        let unknown = || Error::Unusable(format!("GitLab has no user `{}`.", project.title(reviewer)));
        let id = project.http.id_of(reviewer).await?.ok_or_else(unknown)?;
        // The list replaces the one before.
        let pull: Value = project.http.get(&at(project, &topic(Item::Pull(number)))).await?;
        let others = pull["reviewers"].as_array().into_iter().flatten().filter_map(|it| it["id"].as_u64());
        let ids: Vec<u64> = others.filter(|other| *other != id).chain([id]).collect();
        edit_pull(project, number, json!({ "reviewer_ids": ids })).await.map(drop)
    }

    async fn ejection(&self, project: &Project, number: u64) -> Result<Option<Ejection>> {
        notes::ejection(project, number).await
    }

    async fn reviews(&self, project: &Project, number: u64) -> Result<Feedback> {
        notes::reviews(project, number).await
    }

    async fn threads(&self, project: &Project, number: u64) -> Result<Vec<Thread>> {
        notes::threads(project, number).await
    }

    async fn reply(&self, project: &Project, number: u64, thread: &Thread, body: String) -> Result<()> {
        let path = format!("merge_requests/{number}/discussions/{}/notes", encode(&thread.id));
        project.http.act(Method::POST, &by_id(project, &path).await?, json!({ "body": body })).await
    }

    async fn ci(&self, project: &Project, sha: &str) -> Result<Ci> {
        let listed = match project.http.all(&at(project, &format!("pipelines?sha={sha}"))).await {
            // That is also the answer of a project whose CI/CD is switched off.
            Err(error @ Error::Forbidden { .. }) => match repo(project).await?.builds_access_level.as_deref()
            {
                Some("disabled") => Vec::new(),
                _ => return Err(error),
            },
            other => other?,
        };
        Ok(Ci::of(pipelines::checks(&project.http, pipelines::latest(listed)).await?, Vec::new()))
    }

    async fn pull_ci(&self, project: &Project, pull: &Pull) -> Result<Ci> {
        let raw: MergeRequest = project.http.get(&at(project, &topic(Item::Pull(pull.number)))).await?;
        match raw.head_pipeline {
            // After a push, this stays the old pipeline until there is a new one.
            Some(pipeline) if pipeline.tests(&project.http, &pull.sha).await? => {
                Ok(Ci::of(pipelines::checks(&project.http, vec![pipeline]).await?, Vec::new()))
            }
            _ => Ok(Ci::default()),
        }
    }

    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
        let Some(Log::GitLabJob { project: id, job }) = check.log else { return Ok(None) };
        project.http.log(&format!("projects/{id}/jobs/{job}/trace"), keep).await.map(Some)
    }

    async fn issue(&self, project: &Project, item: Item) -> Result<Issue> {
        let topic: Topic = project.http.get(&at(project, &topic(item))).await?;
        Ok(Issue { is_pull: matches!(item, Item::Pull(_)), ..topic.into() })
    }

    async fn comments(&self, project: &Project, item: Item, limit: usize) -> Result<Vec<Comment>> {
        notes::comments(project, item, limit).await
    }

    async fn write_comment(
        &self,
        project: &Project,
        item: Item,
        id: Option<&str>,
        body: String,
    ) -> Result<()> {
        let (method, path) = match id {
            Some(id) => (Method::PUT, format!("{}/notes/{id}", topic(item))),
            None => (Method::POST, format!("{}/notes", topic(item))),
        };
        project.http.act(method, &by_id(project, &path).await?, json!({ "body": body })).await
    }

    async fn changed_since(&self, project: &Project, since: &str) -> Result<Vec<Issue>> {
        let mut changed = Vec::new();
        for (list, is_pull) in [("issues", false), ("merge_requests", true)] {
            let path = at(project, &format!("{list}?state=opened&updated_after={since}"));
            let mut topics = project.http.all::<Topic>(&path).await?;
            // A job would repeat its words in chat and in a merge request, which more people can read.
            topics.retain(|topic| !topic.confidential);
            changed.extend(topics.into_iter().map(|topic| Issue { is_pull, ..topic.into() }));
        }
        Ok(changed)
    }

    async fn labellings(&self, project: &Project, number: u64) -> Result<Vec<Labelling>> {
        notes::labellings(project, number).await
    }

    async fn text_changed_at(&self, project: &Project, issue: &Issue) -> Result<Option<DateTime<Utc>>> {
        notes::text_changed_at(project, issue.item()).await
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
