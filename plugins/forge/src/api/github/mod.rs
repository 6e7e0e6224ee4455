//! GitHub's REST API, version 2022-11-28.

mod checks;
mod history;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::shapes::{self, RawIssue, RawPull, Repo, at};
use super::{Api, Opening};
use crate::error::Optional;
use crate::text::encode;
use crate::{
    Access, Check, Ci, CiState, Ejection, Error, Gap, Issue, Kind, Labelling, Mergeable, Project, Pull,
    Result, Thread,
};

/// The rules that refuse a new commit which comes without a pull request.
const BARRIERS: [&str; 10] = [
    "pull_request",
    "update",
    "merge_queue",
    "required_status_checks",
    "required_deployments",
    "workflows",
    "code_scanning",
    "code_quality",
    "code_coverage",
    "required_signatures",
];

pub(super) struct GitHub;

/// For an installation's token, GitHub says `push: false` whatever it may do.
async fn is_read_only(project: &Project) -> Result<bool> {
    let repo = Repo::of(project).await?;
    Ok(match project.http.installation() {
        Some(installation) => {
            let permissions = installation.current().await?.permissions;
            repo.is_archived() || permissions.get("contents").is_none_or(|level| level != "write")
        }
        None => repo.is_archived() || (repo.is_read_only() && !project.account().await?.is_empty()),
    })
}

#[async_trait]
impl Api for GitHub {
    async fn access(&self, project: &Project, branch: &str) -> Result<Access> {
        if is_read_only(project).await? {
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

    async fn writes(&self, project: &Project, login: &str) -> Result<Option<bool>> {
        match shapes::writes(project, login).await.if_found() {
            Err(Error::Forbidden { .. }) => Ok(None),
            other => Ok(Some(other? == Some(true))),
        }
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

    async fn sync_fork(&self, fork: &Project, branch: &str) -> Result<()> {
        fork.http.act(Method::POST, &at(fork, "merge-upstream"), json!({ "branch": branch })).await
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull> {
        shapes::pull(project, number).await
    }

    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>> {
        let head = Repo::of(head).await?;
        let query = format!("pulls?state=all&head={}", encode(&format!("{}:{branch}", head.owner())));
        Ok(shapes::from_branch(Kind::GitHub, project.http.all(&at(project, &query)).await?, &head, branch))
    }

    async fn open_pull(&self, project: &Project, opening: Opening<'_>) -> Result<Pull> {
        let Opening { head, branch, base, title, body, is_draft } = opening;
        let head = Repo::of(head).await?;
        let upstream = Repo::of(project).await?;
        let source = format!("{}:{branch}", head.owner());
        let mut fields =
            json!({ "title": title, "body": body, "head": source, "base": base, "draft": is_draft });
        if head.id != upstream.id && head.owner() == upstream.owner() {
            fields["head_repo"] = head.full_name.into();
        }
        Ok(project
            .http
            .write::<RawPull>(Method::POST, &at(project, "pulls"), fields)
            .await?
            .into_pull(Kind::GitHub))
    }

    async fn ejection(&self, project: &Project, number: u64) -> Result<Option<Ejection>> {
        history::ejection(project, number).await
    }

    async fn threads(&self, project: &Project, number: u64) -> Result<Vec<Thread>> {
        history::threads(project, number).await
    }

    async fn reply(&self, project: &Project, number: u64, thread: &Thread, body: String) -> Result<()> {
        let path = at(project, &format!("pulls/{number}/comments/{}/replies", thread.id));
        project.http.act(Method::POST, &path, json!({ "body": body })).await
    }

    async fn ci(&self, project: &Project, sha: &str) -> Result<Ci> {
        checks::of_commit(project, sha).await
    }

    /// A pull request's workflows run on its trial merge, so they start only once there is one.
    async fn pull_ci(&self, project: &Project, pull: &Pull) -> Result<Ci> {
        let mut ci = self.ci(project, &pull.sha).await?;
        match pull.mergeable {
            Mergeable::Conflicts if !checks::has_pull_run(project, &pull.sha).await? => {
                ci.gaps.push(Gap::Conflict)
            }
            Mergeable::Checking if ci.state() == CiState::Passed => ci.checks.push(Check {
                id: "trial-merge".into(),
                name: "trial merge".into(),
                state: CiState::Pending,
                summary: String::new(),
                url: None,
                log: None,
            }),
            _ => {}
        }
        Ok(ci)
    }

    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
        checks::log(project, check, keep).await
    }

    async fn labellings(&self, project: &Project, number: u64) -> Result<Vec<Labelling>> {
        history::labellings(project, number).await
    }

    async fn text_changed_at(&self, project: &Project, issue: &Issue) -> Result<Option<DateTime<Utc>>> {
        history::text_changed_at(project, issue.number).await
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
}
