//! GitLab's CI. A pipeline is one check until it fails; then the jobs that made it fail stand in its place.

use std::collections::{BTreeMap, VecDeque};

use serde::Deserialize;

use crate::ci::Log;
use crate::error::Optional;
use crate::http::Http;
use crate::text::encode;
use crate::{Check, CiState, Result};

/// How many pipelines that others have triggered are looked into.
const MAX_DOWNSTREAM: usize = 10;

#[derive(Deserialize)]
pub(super) struct Pipeline {
    id: u64,
    project_id: u64,
    sha: String,
    #[serde(rename = "ref")]
    name: String,
    source: Option<String>,
    status: String,
    web_url: Option<String>,
    yaml_errors: Option<String>,
}

/// A job, a trigger job, or the status of outside CI.
#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    status: String,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    description: Option<String>,
    web_url: Option<String>,
    target_url: Option<String>,
    pipeline_id: Option<u64>,
    downstream_pipeline: Option<Pipeline>,
}

impl Job {
    fn failure(self, log: Option<Log>) -> Check {
        self.check(CiState::Failed, log)
    }

    fn check(self, state: CiState, log: Option<Log>) -> Check {
        let summary = self.description.or(self.failure_reason).unwrap_or_default();
        let url = self.web_url.or(self.target_url);
        Check { id: format!("job-{}", self.id), name: self.name, state, summary, url, log }
    }
}

impl Pipeline {
    /// Whether it runs on this commit, or on a trial merge of it.
    pub async fn tests(&self, http: &Http, sha: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Commit {
            parent_ids: Vec<String>,
        }
        if self.sha == sha || !self.name.starts_with("refs/merge-requests/") || self.name.ends_with("/head") {
            return Ok(self.sha == sha);
        }
        let commit = http.get::<Commit>(&self.commit()).await.if_found()?;
        Ok(commit.is_some_and(|commit| commit.parent_ids.iter().any(|parent| parent == sha)))
    }

    fn commit(&self) -> String {
        format!("projects/{}/repository/commits/{}", self.project_id, encode(&self.sha))
    }

    fn state(&self) -> CiState {
        match self.status.as_str() {
            "success" => CiState::Passed,
            "failed" => CiState::Failed,
            "canceled" => CiState::Cancelled,
            "skipped" => CiState::Absent,
            "manual" => CiState::Waiting,
            _ => CiState::Pending,
        }
    }

    fn check(self) -> Check {
        let id = format!("pipeline-{}", self.id);
        let state = self.state();
        let summary = self.yaml_errors.unwrap_or_default();
        Check { id, name: "pipeline".into(), state, summary, url: self.web_url, log: None }
    }
}

/// The newest pipeline of each ref. Outside CI may have one of its own.
pub(super) fn latest(mut pipelines: Vec<Pipeline>) -> Vec<Pipeline> {
    pipelines.sort_by_key(|pipeline| pipeline.id);
    let key = |pipeline: &Pipeline| (pipeline.name.clone(), pipeline.source.as_deref() == Some("external"));
    pipelines
        .into_iter()
        .map(|pipeline| (key(&pipeline), pipeline))
        .collect::<BTreeMap<_, _>>()
        .into_values()
        .collect()
}

pub(super) async fn checks(http: &Http, pipelines: Vec<Pipeline>) -> Result<Vec<Check>> {
    let mut waiting = VecDeque::from(pipelines);
    let mut checks = Vec::new();
    let mut downstream = 0;
    while let Some(pipeline) = waiting.pop_front() {
        let path = format!("projects/{}/pipelines/{}", pipeline.project_id, pipeline.id);
        if pipeline.state() == CiState::Waiting {
            // The gate may come first, so only its jobs tell whether anything has passed.
            let passed = http.all::<Job>(&format!("{path}/jobs?scope=success")).await.if_visible()?;
            checks.extend(passed.into_iter().flatten().map(|job| job.check(CiState::Passed, None)));
        }
        if pipeline.state() != CiState::Failed {
            checks.push(pipeline.check());
            continue;
        }
        // The pipeline may be in a project that this token cannot see.
        let failed = async |path: String| {
            let mut jobs = http.all::<Job>(&path).await.if_visible()?.unwrap_or_default();
            jobs.retain(|job| job.status == "failed" && job.allow_failure != Some(true));
            jobs.retain(|job| job.pipeline_id.is_none_or(|id| id == pipeline.id));
            Result::<_>::Ok(jobs)
        };
        let project = pipeline.project_id;
        let before = checks.len() + waiting.len();
        for job in failed(format!("{path}/jobs?scope=failed")).await? {
            let log = Log::GitLabJob { project, job: job.id };
            checks.push(job.failure(Some(log)));
        }
        for mut bridge in failed(format!("{path}/bridges?scope=failed")).await? {
            match bridge.downstream_pipeline.take() {
                Some(child) if child.state() == CiState::Failed && downstream < MAX_DOWNSTREAM => {
                    downstream += 1;
                    waiting.push_back(child);
                }
                _ => checks.push(bridge.failure(None)),
            }
        }
        if checks.len() + waiting.len() == before {
            checks.extend(
                failed(format!("{}/statuses", pipeline.commit()))
                    .await?
                    .into_iter()
                    .map(|job| job.failure(None)),
            );
        }
        if checks.len() + waiting.len() == before {
            // Only the pipeline's own record says what is wrong with its configuration.
            let detailed = http.get::<Pipeline>(&path).await.if_visible()?;
            checks.push(detailed.unwrap_or(pipeline).check());
        }
    }
    Ok(checks)
}
