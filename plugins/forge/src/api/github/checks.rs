//! GitHub's CI, which has three sources: statuses, check runs, and the runs of workflows. A workflow that is
//! invalid or awaits approval has no check run.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::api::shapes::{RawStatus, at};
use crate::ci::Log;
use crate::error::Optional;
use crate::text::shorten;
use crate::{Check, Ci, CiState, Error, Gap, Project, Result};

const ACTIONS: &str = "github-actions";

#[derive(Deserialize)]
struct Progress {
    status: Option<String>,
    conclusion: Option<String>,
}

impl Progress {
    fn state(&self) -> CiState {
        match (self.status.as_deref(), self.conclusion.as_deref()) {
            (_, Some("action_required")) | (Some("waiting" | "action_required"), None) => CiState::Waiting,
            (_, None) => CiState::Pending,
            (_, Some("success" | "neutral")) => CiState::Passed,
            (_, Some("skipped")) => CiState::Absent,
            (_, Some("cancelled" | "stale")) => CiState::Cancelled,
            (_, Some(_)) => CiState::Failed,
        }
    }
}

/// A check run, or a job of Actions, which has the id of its check run.
#[derive(Deserialize)]
struct Run {
    id: u64,
    name: String,
    #[serde(flatten)]
    progress: Progress,
    html_url: Option<String>,
    output: Option<Output>,
    app: Option<App>,
    check_suite: Option<Suite>,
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

#[derive(Deserialize)]
struct Suite {
    id: u64,
}

impl Run {
    fn suite(&self) -> Option<u64> {
        self.check_suite.as_ref().map(|suite| suite.id)
    }
}

impl From<Run> for Check {
    fn from(run: Run) -> Self {
        let is_job = run.app.and_then(|app| app.slug).is_some_and(|slug| slug == ACTIONS);
        let log = Some(if is_job { Log::GitHubJob(run.id) } else { Log::GitHubOutput(run.id) });
        let summary = shorten(&run.output.and_then(|output| output.title).unwrap_or_default(), 1000);
        let state = run.progress.state();
        Self { id: format!("run-{}", run.id), name: run.name, state, summary, url: run.html_url, log }
    }
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    event: String,
    name: Option<String>,
    path: String,
    run_attempt: Option<u64>,
    check_suite_id: Option<u64>,
    html_url: String,
    #[serde(flatten)]
    progress: Progress,
}

impl WorkflowRun {
    /// The run as a check, if its jobs so far make it look better than it is.
    fn beyond(&self, jobs: &[Run]) -> Option<Check> {
        let jobs = jobs.iter().filter(|job| job.suite().is_some() && job.suite() == self.check_suite_id);
        let shown = jobs.map(|job| job.progress.state()).max();
        let state = self.progress.state();
        let summary = match state {
            CiState::Failed => format!("`{}` failed with no failed job. The file may be invalid.", self.path),
            _ => String::new(),
        };
        (state > shown.unwrap_or(CiState::Absent)).then(|| Check {
            id: format!("workflow-{}-{}", self.id, self.run_attempt.unwrap_or(1)),
            name: self.name.clone().unwrap_or_else(|| self.path.clone()),
            state,
            summary,
            url: Some(self.html_url.clone()),
            log: None,
        })
    }
}

/// The list, or none of it and a gap if the token may not read it.
fn or_gap<T>(list: Result<Vec<T>>, gap: Gap, gaps: &mut Vec<Gap>) -> Result<Vec<T>> {
    match list {
        Err(Error::Forbidden { .. }) => {
            gaps.push(gap);
            Ok(Vec::new())
        }
        other => other,
    }
}

pub(super) async fn of_commit(project: &Project, sha: &str) -> Result<Ci> {
    #[derive(Deserialize)]
    struct Statuses {
        statuses: Vec<RawStatus>,
    }
    #[derive(Deserialize)]
    struct Runs {
        #[serde(alias = "jobs")]
        check_runs: Vec<Run>,
    }
    let http = &project.http;
    let mut gaps = Vec::new();
    // The combined state is of no use: it is `pending` where there is no status at all.
    let path = at(project, &format!("commits/{sha}/status"));
    let statuses = http.wrapped(&path, usize::MAX, |page: Statuses| page.statuses).await;
    let statuses = or_gap(statuses, Gap::Statuses, &mut gaps)?;
    // Read before their jobs, so that one that ends in between looks pending rather than jobless.
    let (workflows, superseded) =
        newest(or_gap(workflow_runs(project, sha).await, Gap::Workflows, &mut gaps)?);
    let list = async |path: String| {
        http.wrapped(&at(project, &path), usize::MAX, |page: Runs| page.check_runs).await
    };
    let mut runs =
        or_gap(list(format!("commits/{sha}/check-runs?filter=latest")).await, Gap::CheckRuns, &mut gaps)?;
    for workflow in workflows.iter().filter(|_| gaps.contains(&Gap::CheckRuns)) {
        runs.extend(list(format!("actions/runs/{}/jobs", workflow.id)).await?.into_iter().map(|job| Run {
            app: Some(App { slug: Some(ACTIONS.into()) }),
            check_suite: workflow.check_suite_id.map(|id| Suite { id }),
            ..job
        }));
    }
    // `filter=latest` holds only within a suite, and each run of a workflow has its own.
    runs.retain(|run| run.suite().is_none_or(|suite| !superseded.contains(&suite)));
    let mut checks: Vec<Check> = workflows.iter().filter_map(|workflow| workflow.beyond(&runs)).collect();
    checks.extend(statuses.into_iter().map(Check::from).chain(runs.into_iter().map(Check::from)));
    Ok(Ci::of(checks, gaps))
}

async fn workflow_runs(project: &Project, sha: &str) -> Result<Vec<WorkflowRun>> {
    #[derive(Deserialize)]
    struct Page {
        workflow_runs: Vec<WorkflowRun>,
    }
    let path = at(project, &format!("actions/runs?head_sha={sha}"));
    match project.http.wrapped(&path, usize::MAX, |page: Page| page.workflow_runs).await {
        // A server with Actions switched off.
        Err(Error::NotFound { .. }) => Ok(Vec::new()),
        other => other,
    }
}

/// Whether a pull request has started any workflow on this commit, as far as the token can see.
pub(super) async fn has_pull_run(project: &Project, sha: &str) -> Result<bool> {
    let runs = workflow_runs(project, sha).await.if_visible()?.unwrap_or_default();
    Ok(runs.iter().any(|run| run.event == "pull_request"))
}

/// The newest run for each workflow and event, and the check suites of the others. A skipped run, such as a label
/// may cause, replaces none that ran.
fn newest(mut runs: Vec<WorkflowRun>) -> (Vec<WorkflowRun>, Vec<u64>) {
    runs.sort_by_key(|run| (run.progress.state() != CiState::Absent, run.id));
    let mut newest = BTreeMap::new();
    let replaced =
        runs.into_iter().filter_map(|run| newest.insert((run.workflow_id, run.event.clone()), run));
    let superseded = replaced.filter_map(|run| run.check_suite_id).collect();
    (newest.into_values().collect(), superseded)
}

pub(super) async fn log(project: &Project, check: &Check, keep: usize) -> Result<Option<String>> {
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
