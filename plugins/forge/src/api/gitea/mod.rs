//! The API of Gitea, which Forgejo shares.

mod history;

use std::collections::BTreeMap;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::shapes::{self, RawIssue, RawPull, RawStatus, Repo, User, at, login};
use super::{Api, Opening, spare_name};
use crate::ci::Log;
use crate::error::Optional;
use crate::text::encode;
use crate::{Access, Check, Ci, Ejection, Error, Issue, Kind, Labelling, Project, Pull, Result, Thread};

/// How many closed pull requests are looked through, since Gitea cannot filter them by branch.
const RECENTLY_CLOSED: usize = 50;

pub(super) struct Gitea;

/// A run of Actions, or a job of one.
#[derive(Deserialize)]
struct Work {
    id: u64,
    html_url: String,
}

/// Which run and job a page of Actions shows.
fn job_page(url: &str) -> Option<&str> {
    url.split_once("/actions/runs/").map(|(_, job)| job)
}

#[async_trait]
impl Api for Gitea {
    async fn access(&self, project: &Project, branch: &str) -> Result<Access> {
        #[derive(Deserialize)]
        struct Branch {
            user_can_push: bool,
        }
        if Repo::of(project).await?.is_read_only() {
            return Ok(Access::ReadOnly);
        }
        let branch = project
            .http
            .get::<Branch>(&at(project, &format!("branches/{}", encode(branch))))
            .await
            .if_found()?;
        Ok(if branch.is_none_or(|branch| branch.user_can_push) { Access::Direct } else { Access::Protected })
    }

    async fn writes(&self, project: &Project, user: &str) -> Result<Option<bool>> {
        match shapes::writes(project, user).await.if_found() {
            // Only an admin may ask that. Those who can be assigned are the writers and the project's teams.
            Err(Error::Forbidden { .. }) => {
                let team = project.http.get::<Vec<User>>(&at(project, "assignees")).await.if_visible()?;
                Ok(team.map(|team| {
                    team.into_iter().any(|member| login(Some(member)).eq_ignore_ascii_case(user))
                }))
            }
            other => Ok(Some(other? == Some(true))),
        }
    }

    async fn fork(&self, project: &Project) -> Result<String> {
        let http = &project.http;
        let account = project.account().await?;
        let upstream = Repo::of(project).await?;
        let name = upstream.full_name.rsplit('/').next().unwrap_or_default();
        let namesake = Repo::of(&project.sibling(&format!("{account}/{name}"))?).await.if_found()?;
        let name = match namesake {
            Some(repo) if repo.parent.as_ref().is_some_and(|parent| parent.id == upstream.id) => {
                return Ok(repo.full_name);
            }
            Some(_) => spare_name(project),
            None => name.to_owned(),
        };
        match http.write::<Repo>(Method::POST, &at(project, "forks"), json!({ "name": name })).await {
            // An account has one fork at most, which may go by any name.
            Err(error @ Error::Refused { .. }) => {
                let forks: Vec<Repo> = http.all(&at(project, "forks")).await?;
                forks.into_iter().find(|fork| fork.owner() == account).map(|fork| fork.full_name).ok_or(error)
            }
            other => Ok(other?.full_name),
        }
    }

    async fn is_filled(&self, _: &Project) -> Result<bool> {
        Ok(true)
    }

    async fn pull(&self, project: &Project, number: u64) -> Result<Pull> {
        shapes::pull(project, number).await
    }

    async fn pulls_from(&self, project: &Project, head: &Project, branch: &str) -> Result<Vec<Pull>> {
        // `pulls/{base}/{head}` will not do: it answers with the oldest, even if that is closed.
        let mut pulls = project.http.all(&at(project, "pulls?state=open")).await?;
        pulls.extend(
            project.http.first(&at(project, "pulls?state=closed&sort=recentupdate"), RECENTLY_CLOSED).await?,
        );
        Ok(shapes::from_branch(Kind::Gitea, pulls, &Repo::of(head).await?, branch))
    }

    async fn open_pull(&self, project: &Project, opening: Opening<'_>) -> Result<Pull> {
        let Opening { head, branch, base, title, body, .. } = opening;
        let owner =
            if head == project { String::new() } else { format!("{}:", Repo::of(head).await?.owner()) };
        let fields = json!({ "title": title, "body": body, "head": owner + branch, "base": base });
        Ok(project
            .http
            .write::<RawPull>(Method::POST, &at(project, "pulls"), fields)
            .await?
            .into_pull(Kind::Gitea))
    }

    /// Gitea has no merge queue.
    async fn ejection(&self, _: &Project, _: u64) -> Result<Option<Ejection>> {
        Ok(None)
    }

    async fn threads(&self, project: &Project, number: u64) -> Result<Vec<Thread>> {
        history::threads(project, number).await
    }

    async fn reply(&self, project: &Project, number: u64, thread: &Thread, body: String) -> Result<()> {
        history::reply(project, number, thread, body).await
    }

    async fn ci(&self, project: &Project, sha: &str) -> Result<Ci> {
        // The combined status does not say how many pages it has in every version.
        let path = at(project, &format!("commits/{sha}/statuses?sort=leastindex"));
        let mut statuses: Vec<RawStatus> = project.http.all(&path).await?;
        statuses.sort_by_key(|status| status.id);
        let latest: BTreeMap<_, _> =
            statuses.into_iter().map(|status| (status.context.clone(), status)).collect();
        let check = |mut check: Check| {
            check.log = check.url.as_deref().and_then(job_page).map(|_| Log::GiteaJob(sha.to_owned()));
            // Actions leaves out the origin.
            check.url = check.url.and_then(|url| project.http.site.url.join(&url).ok()).map(String::from);
            check
        };
        Ok(Ci::of(latest.into_values().map(Check::from).map(check).collect(), Vec::new()))
    }

    async fn log(&self, project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(alias = "workflow_runs")]
            jobs: Vec<Work>,
        }
        let (Some(Log::GiteaJob(sha)), Some(page)) = (&check.log, check.url.as_deref().and_then(job_page))
        else {
            return Ok(None);
        };
        let list = async |path: String| {
            project.http.wrapped(&at(project, &path), usize::MAX, |page: Page| page.jobs).await
        };
        let runs = list(format!("actions/runs?head_sha={}", encode(sha))).await?;
        let Some(run) = runs.iter().find(|run| job_page(&run.html_url) == page.split('/').next()) else {
            return Ok(None);
        };
        let jobs = list(format!("actions/runs/{}/jobs", run.id)).await?;
        let Some(job) = jobs.iter().find(|job| job_page(&job.html_url) == Some(page)) else {
            return Ok(None);
        };
        project.http.log(&at(project, &format!("actions/jobs/{}/logs", job.id)), keep).await.map(Some)
    }

    async fn labellings(&self, project: &Project, number: u64) -> Result<Vec<Labelling>> {
        history::labellings(project, number).await
    }

    /// An edit of the description leaves no trace but the time of the last change, which any later event overwrites.
    async fn text_changed_at(&self, _: &Project, issue: &Issue) -> Result<Option<DateTime<Utc>>> {
        Ok(Some(issue.changed_at))
    }

    async fn search_issues(&self, project: &Project, words: &str, limit: usize) -> Result<Vec<Issue>> {
        let path = at(project, &format!("issues?type=issues&state=all&q={}", encode(words)));
        Ok(project.http.first::<RawIssue>(&path, limit).await?.into_iter().map(Issue::from).collect())
    }

    async fn newest_issues(&self, project: &Project, limit: usize) -> Result<Vec<Issue>> {
        self.search_issues(project, "", limit).await
    }
}
