//! GitHub's REST API, version 2022-11-28.

use std::collections::BTreeMap;

use async_trait::async_trait;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::shapes::{self, RawIssue, RawPull, RawStatus, Repo, User, at, login};
use super::{Api, Draft};
use crate::ci::Log;
use crate::error::Optional;
use crate::text::{encode, shorten};
use crate::{Access, Check, CiState, Comment, Error, Issue, Item, Project, Pull, Result, Review};

/// The rules that refuse a new commit which comes without a pull request.
const BARRIERS: [&str; 7] = [
    "pull_request",
    "update",
    "merge_queue",
    "required_status_checks",
    "required_deployments",
    "workflows",
    "code_scanning",
];

const ACTIONS: &str = "github-actions";

pub(super) struct GitHub;

#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    conclusion: Option<String>,
    html_url: Option<String>,
    output: Option<Output>,
    app: Option<App>,
}

#[derive(Default, Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl From<Run> for Check {
    fn from(run: Run) -> Self {
        let state = match run.conclusion.as_deref() {
            None | Some("action_required") => CiState::Pending,
            Some("success" | "neutral") => CiState::Passed,
            Some("skipped") => CiState::Absent,
            Some("cancelled" | "stale") => CiState::Cancelled,
            Some(_) => CiState::Failed,
        };
        // A job of Actions has the id of its check run.
        let is_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == ACTIONS);
        let log = Some(if is_job { Log::GitHubJob(run.id) } else { Log::GitHubOutput(run.id) });
        let summary = shorten(&run.output.and_then(|output| output.title).unwrap_or_default(), 1000);
        Self { id: format!("run-{}", run.id), name: run.name, state, summary, url: run.html_url, log }
    }
}

#[derive(Deserialize)]
struct LineComment {
    pull_request_review_id: Option<u64>,
    user: Option<User>,
    body: String,
    path: String,
    original_line: Option<u64>,
}

/// The check runs of Actions alone, for a fine-grained token that may not read checks.
async fn jobs(project: &Project, sha: &str) -> Result<Vec<Run>> {
    #[derive(Deserialize)]
    struct Workflow {
        id: u64,
        workflow_id: u64,
        event: String,
    }
    #[derive(Deserialize)]
    struct Workflows {
        workflow_runs: Vec<Workflow>,
    }
    #[derive(Deserialize)]
    struct Jobs {
        jobs: Vec<Run>,
    }
    let http = &project.http;
    let path = at(project, "actions/runs");
    let mut runs = http
        .wrapped(&format!("{path}?head_sha={sha}"), usize::MAX, |page: Workflows| page.workflow_runs)
        .await?;
    runs.sort_by_key(|run| run.id);
    let latest: BTreeMap<_, _> = runs.into_iter().map(|run| ((run.workflow_id, run.event), run.id)).collect();
    let mut jobs = Vec::new();
    for id in latest.values() {
        jobs.extend(http.wrapped(&format!("{path}/{id}/jobs"), usize::MAX, |page: Jobs| page.jobs).await?);
    }
    Ok(jobs.into_iter().map(|job| Run { app: Some(App { slug: Some(ACTIONS.into()) }), ..job }).collect())
}

#[async_trait]
impl Api for GitHub {
    async fn access(&self, project: &Project, branch: &str) -> Result<Access> {
        if Repo::of(project).await?.is_read_only() {
            return Ok(Access::ReadOnly);
        }
        let http = &project.http;
        let branch = encode(branch);
        // Older servers have no rulesets, and cheaper plans forbid them.
        let rules =
            http.all::<Value>(&at(project, &format!("rules/branches/{branch}"))).await.if_visible()?;
        let has_barrier =
            rules.iter().flatten().any(|rule| BARRIERS.iter().any(|kind| rule["type"] == *kind));
        let branch: Value =
            http.get(&at(project, &format!("branches/{branch}"))).await.if_found()?.unwrap_or_default();
        // Any ruleset makes a branch `protected`, even one that only forbids deleting it.
        let is_classic = branch["protected"] == true && branch["protection"]["enabled"] != false;
        Ok(if has_barrier || is_classic { Access::Protected } else { Access::Direct })
    }

    async fn writes(&self, project: &Project, login: &str) -> Result<bool> {
        Ok(shapes::writes(project, login).await.if_visible()? == Some(true))
    }

    async fn fork(&self, project: &Project) -> Result<String> {
        // If the account has a fork, under whatever name, this answers with it.
        let fork: Repo = project.http.write(Method::POST, &at(project, "forks"), json!({})).await?;
        Ok(fork.full_name)
    }

    async fn is_filled(&self, fork: &Project) -> Result<bool> {
        let Some(branch) = Repo::of(fork).await.if_found()?.and_then(|repo| repo.default_branch) else {
            return Ok(false);
        };
        Ok(fork
            .http
            .get::<IgnoredAny>(&at(fork, &format!("branches/{}", encode(&branch))))
            .await
            .if_found()?
            .is_some())
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull> {
        shapes::pull(project, number).await
    }

    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>> {
        let head = Repo::of(head).await?;
        let query = format!("pulls?state=all&head={}", encode(&format!("{}:{branch}", head.owner())));
        Ok(shapes::from_branch(project.http.all(&at(project, &query)).await?, &head, branch))
    }

    async fn open_pull(&self, project: &Project, draft: Draft<'_>) -> Result<Pull> {
        let head = Repo::of(draft.head).await?;
        let base = Repo::of(project).await?;
        let source = format!("{}:{}", head.owner(), draft.branch);
        let mut fields =
            json!({ "title": draft.title, "body": draft.body, "head": source, "base": draft.base });
        if head.id != base.id && head.owner() == base.owner() {
            fields["head_repo"] = head.full_name.into();
        }
        Ok(project.http.write::<RawPull>(Method::POST, &at(project, "pulls"), fields).await?.into())
    }

    async fn change_requests(&self, project: &Project, pull: &Pull) -> Result<Vec<Review>> {
        let mut reviews: BTreeMap<u64, Review> =
            shapes::change_requests(project, pull).await?.into_iter().collect();
        if !reviews.is_empty() {
            // A review's own list of comments has no line numbers.
            for raw in project
                .http
                .all::<LineComment>(&at(project, &format!("pulls/{}/comments", pull.number)))
                .await?
            {
                if let Some(review) = raw.pull_request_review_id.and_then(|id| reviews.get_mut(&id)) {
                    let author = login(raw.user);
                    let path = Some(raw.path);
                    review.comments.push(Comment { author, body: raw.body, path, line: raw.original_line });
                }
            }
        }
        Ok(reviews.into_values().collect())
    }

    async fn checks(&self, project: &Project, sha: &str) -> Result<Vec<Check>> {
        #[derive(Deserialize)]
        struct Statuses {
            statuses: Vec<RawStatus>,
        }
        #[derive(Deserialize)]
        struct Runs {
            check_runs: Vec<Run>,
        }
        // The combined state is of no use: it is `pending` where there is no status at all.
        let http = &project.http;
        let commit = at(project, &format!("commits/{sha}"));
        let statuses =
            http.wrapped(&format!("{commit}/status"), usize::MAX, |page: Statuses| page.statuses).await?;
        let path = format!("{commit}/check-runs?filter=latest");
        let runs = match http.wrapped(&path, usize::MAX, |page: Runs| page.check_runs).await {
            Err(Error::Forbidden { .. }) => jobs(project, sha).await?,
            other => other?,
        };
        Ok(statuses.into_iter().map(Check::from).chain(runs.into_iter().map(Check::from)).collect())
    }

    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
        match check.log {
            Some(Log::GitHubJob(id)) => {
                project.http.log(&at(project, &format!("actions/jobs/{id}/logs")), keep).await.map(Some)
            }
            Some(Log::GitHubOutput(id)) => {
                let run: Run = project.http.get(&at(project, &format!("check-runs/{id}"))).await?;
                let Output { title, summary, text } = run.output.unwrap_or_default();
                Ok(Some([title, summary, text].into_iter().flatten().collect::<Vec<_>>().join("\n")))
            }
            _ => Ok(None),
        }
    }

    async fn issue(&self, project: &Project, number: u64) -> Result<Issue> {
        shapes::issue(project, number).await
    }

    async fn comments(&self, project: &Project, item: Item) -> Result<Vec<Comment>> {
        shapes::comments(project, item).await
    }

    async fn search_issues(&self, project: &Project, words: &str, limit: usize) -> Result<Vec<Issue>> {
        #[derive(Deserialize)]
        struct Found {
            items: Vec<RawIssue>,
        }
        // Unquoted, a word such as `repo:other/secret` would widen the search.
        let words: String = words.split_whitespace().map(|word| format!(" \"{word}\"")).collect();
        let query = encode(&format!("repo:{} is:issue{words}", Repo::of(project).await?.full_name));
        let found = project
            .http
            .wrapped(&format!("search/issues?q={query}"), limit, |page: Found| page.items)
            .await?;
        Ok(found.into_iter().map(Issue::from).collect())
    }

    async fn newest_issues(&self, project: &Project, limit: usize) -> Result<Vec<Issue>> {
        let listed = project.http.first::<RawIssue>(&at(project, "issues?state=all"), limit).await?;
        Ok(listed.into_iter().map(Issue::from).filter(|issue| !issue.is_pull).collect())
    }

    async fn file_issue(&self, project: &Project, title: String, body: String) -> Result<Issue> {
        shapes::file_issue(project, title, body).await
    }
}
