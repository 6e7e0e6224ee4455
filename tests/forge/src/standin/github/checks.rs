//! Statuses, check runs and the runs of workflows.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::forbidden;
use crate::front::{Reply, Request};
use crate::standin::call::Call;
use crate::standin::world::{Repo, Run, World};
use crate::{Outcome, Workflow};

fn job(world: &World, repo: &Repo, run: &Run) -> Value {
    json!({
        "id": run.id, "name": run.name, "head_sha": run.sha, "status": "completed",
        "conclusion": if run.outcome == Outcome::Passed { "success" } else { "failure" },
        "html_url": format!("{}/{}/actions/runs/{}/job/{}", world.url, repo.path, suite(run), run.id),
    })
}

/// Each run of a workflow has a check suite of its own.
fn suite(run: &Run) -> u64 {
    run.id + 1_000_000
}

fn workflow_run(
    world: &World,
    repo: &Repo,
    id: u64,
    file: &str,
    status: &str,
    conclusion: Option<&str>,
) -> Value {
    json!({
        "id": id, "check_suite_id": id, "workflow_id": file.len(), "name": file, "event": "pull_request",
        "path": format!(".github/workflows/{file}.yml"), "status": status, "conclusion": conclusion,
        "html_url": format!("{}/{}/actions/runs/{id}", world.url, repo.path),
    })
}

pub(super) fn read(
    world: &World,
    repo: &Repo,
    call: &Call<'_>,
    path: &[&str],
) -> Result<Option<Reply>, Reply> {
    let needs = |permission| if call.token().has(world, permission) { Ok(()) } else { Err(forbidden()) };
    let jobs = |sha: String| repo.runs.iter().filter(move |run| run.sha == sha && run.log.is_some());
    Ok(Some(match *path {
        ["commits", sha, "status"] => {
            needs("statuses")?;
            let statuses = repo.runs.iter().filter(|run| run.sha == sha && run.log.is_none());
            let latest: BTreeMap<_, _> = statuses.map(|run| (&run.name, run)).collect();
            let status = |run: &Run| {
                let state = ["pending", "success", "failure"][run.outcome as usize];
                json!({ "id": run.id, "context": run.name, "state": state, "description": run.description })
            };
            call.page(Some("statuses"), latest.into_values().map(status))
        }
        // The latest in each suite, so a job of every run.
        ["commits", sha, "check-runs"] if call.query("filter").is_none_or(|filter| filter == "latest") => {
            needs("checks")?;
            let check_run = |run| {
                let mut json = job(world, repo, run);
                json["app"] = json!({ "slug": "github-actions" });
                json["check_suite"] = json!({ "id": suite(run) });
                json
            };
            call.page(Some("check_runs"), jobs(sha.to_owned()).map(check_run))
        }
        ["actions", "runs"] => {
            needs("actions")?;
            let sha = call.query("head_sha").unwrap();
            let finished = jobs(sha.to_owned()).map(|run| {
                workflow_run(
                    world,
                    repo,
                    suite(run),
                    "ci",
                    "completed",
                    job(world, repo, run)["conclusion"].as_str(),
                )
            });
            let jobless = repo.workflows.iter().filter(|(_, on, _)| on == sha).map(|(id, _, workflow)| {
                let (status, conclusion) = match workflow {
                    Workflow::Invalid => ("completed", Some("startup_failure")),
                    Workflow::AwaitsApproval => ("completed", Some("action_required")),
                    Workflow::Gated => ("waiting", None),
                    Workflow::Passed => ("completed", Some("success")),
                    Workflow::Skipped => ("completed", Some("skipped")),
                };
                workflow_run(world, repo, *id, "deploy", status, conclusion)
            });
            call.page(Some("workflow_runs"), finished.chain(jobless).collect::<Vec<_>>().into_iter().rev())
        }
        ["actions", "runs", id, "jobs"] => {
            needs("actions")?;
            let runs = repo.runs.iter().filter(|run| suite(run).to_string() == id);
            call.page(Some("jobs"), runs.map(|run| job(world, repo, run)))
        }
        ["actions", "jobs", id, "logs"] => {
            needs("actions")?;
            Reply::new(302, "").with("location", format!("{}/storage/{id}?sig=signed", world.url))
        }
        _ => return Ok(None),
    }))
}

/// Where a log's redirect leads. Each line starts with its time. An error is marked, and the clean-up follows it.
pub(in crate::standin) fn stored_log(world: &World, id: &str, request: &Request) -> Reply {
    let run = world.repos.iter().flat_map(|repo| &repo.runs).find(|run| run.id.to_string() == id);
    let Some((run, log)) = run.and_then(|run| Some((run, run.log.as_ref()?))) else {
        return Reply::new(404, "<?xml version=\"1.0\"?><Error><Code>BlobNotFound</Code></Error>");
    };
    assert_eq!(request.uri.query(), Some("sig=signed"));
    let mut log = log.clone();
    if run.outcome == Outcome::Failed {
        log += "\n##[error]Process completed with exit code 1.\nPost job cleanup.";
        log += &"\n[command]/usr/bin/git config --local --unset-all http.extraheader".repeat(500);
    }
    let lines: String = log.lines().map(|line| format!("2024-01-02T03:04:05.1234567Z {line}\n")).collect();
    Reply::new(200, format!("\u{feff}{lines}"))
}
