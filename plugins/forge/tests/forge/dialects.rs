//! What only one forge has, as its documentation describes it.

use forge_standin::{Kind, Person, Reply};
use serde_json::{Value, json};
use threadwright_forge::{Access, CiState, Head};

use crate::support::Stage;

fn answer(stage: &Stage, part: &str, body: Value) {
    stage.forge.answer_next("GET", part, Reply::json(200, body));
}

#[tokio::test]
async fn githubs_rulesets_count_only_if_they_bar_a_push() {
    let stage = Stage::new(Kind::GitHub).await;
    for (rule, access) in [("pull_request", Access::Protected), ("non_fast_forward", Access::Direct)] {
        answer(&stage, "/rules/", json!([{ "type": "deletion" }, { "type": rule }]));
        answer(&stage, "/app/branches/", json!({ "protected": true, "protection": { "enabled": false } }));
        assert_eq!(stage.project.access("main").await.unwrap(), access);
    }
    stage.forge.answer_next(
        "GET",
        "/rules/",
        Reply::json(403, json!({ "message": "Upgrade to GitHub Pro" })),
    );
    assert_eq!(stage.project.access("main").await.unwrap(), Access::Direct);
}

#[tokio::test]
async fn githubs_check_runs_have_many_endings_and_not_all_have_logs() {
    let stage = Stage::new(Kind::GitHub).await;
    let output = json!({ "title": "2 problems", "summary": "In a.rs", "text": "Line 3" });
    let run = |name: &str, ending: Option<&str>, app: &str| {
        json!({
            "id": 1, "name": name, "conclusion": ending, "output": output, "app": { "slug": app },
        })
    };
    let runs = [
        run("a", Some("timed_out"), "github-actions"),
        run("b", Some("failure"), "linter"),
        run("c", Some("cancelled"), "x"),
        run("d", Some("skipped"), "x"),
        run("e", None, "x"),
    ];
    answer(&stage, "/check-runs?", json!({ "check_runs": runs }));
    let ci = stage.project.ci(&"a".repeat(40)).await.unwrap();
    let states: Vec<_> = ci.checks.iter().map(|check| check.state).collect();
    assert_eq!(
        states,
        [CiState::Failed, CiState::Failed, CiState::Cancelled, CiState::Absent, CiState::Pending]
    );
    assert!(ci.state() == CiState::Failed && ci.is_running());

    stage.forge.answer_next("GET", "/logs", Reply::json(410, json!({ "message": "Expired" })));
    assert_eq!(stage.project.log(&ci.checks[0], 100).await.unwrap(), "2 problems");
    answer(&stage, "/check-runs/1", runs[1].clone());
    assert_eq!(stage.project.log(&ci.checks[1], 100).await.unwrap(), "2 problems\nIn a.rs\nLine 3");
}

#[tokio::test]
async fn a_github_token_that_may_not_read_checks_still_sees_actions() {
    let (stage, sha) = (Stage::new(Kind::GitHub).await, "a".repeat(40));
    let refusal = json!({ "message": "Resource not accessible by personal access token" });
    stage.forge.answer_next("GET", "/check-runs", Reply::json(403, refusal));
    let runs = [8, 7].map(|id| json!({ "id": id, "workflow_id": 1, "event": "push" }));
    answer(&stage, &format!("/actions/runs?head_sha={sha}"), json!({ "workflow_runs": runs }));
    answer(&stage, "/runs/8/jobs", json!({ "jobs": [{ "id": 9, "name": "test", "conclusion": "failure" }] }));
    let ci = stage.project.ci(&sha).await.unwrap();
    stage.forge.answer_next("GET", "/actions/jobs/9/logs", Reply::new(200, "1 test failed"));
    assert_eq!((ci.state(), ci.checks.len()), (CiState::Failed, 1));
    assert_eq!(stage.project.log(&ci.checks[0], 100).await.unwrap(), "1 test failed");
}

#[tokio::test]
async fn gitlabs_trial_merges_and_child_pipelines_are_followed() {
    let stage = Stage::new(Kind::GitLab).await;
    let pull = stage.opened().await;
    let pipeline = |id: u64| {
        json!({
            "id": id, "project_id": 1, "sha": "e".repeat(40), "ref": "refs/merge-requests/1/merge",
            "status": "failed",
        })
    };
    let request = json!({
        "iid": 1, "web_url": "", "title": "", "state": "opened", "target_project_id": 1, "source_branch": "a",
        "target_branch": "b", "head_pipeline": pipeline(7),
    });
    answer(&stage, "/merge_requests/1", request.clone());
    answer(&stage, "/commits/", json!({ "parent_ids": ["base", "an older head"] }));
    assert_eq!(stage.project.pull_ci(&pull).await.unwrap().state(), CiState::Absent);

    answer(&stage, "/merge_requests/1", request);
    answer(&stage, "/commits/", json!({ "parent_ids": ["base", pull.sha] }));
    answer(
        &stage,
        "/7/jobs",
        json!([{ "id": 1, "name": "optional", "status": "failed", "allow_failure": true }]),
    );
    answer(
        &stage,
        "/7/bridges",
        json!([{ "id": 2, "name": "trigger", "status": "failed", "downstream_pipeline": pipeline(8) }]),
    );
    answer(
        &stage,
        "/8/jobs",
        json!([{ "id": 3, "name": "unit", "status": "failed", "failure_reason": "script_failure" }]),
    );
    let checks = stage.project.pull_ci(&pull).await.unwrap().checks;
    assert_eq!(
        checks.iter().map(|check| (&*check.name, &*check.summary)).collect::<Vec<_>>(),
        [("unit", "script_failure")]
    );

    // One with a broken configuration has no jobs.
    let mut broken = pipeline(9);
    answer(&stage, "/pipelines?", json!([broken, pipeline(8)]));
    broken["yaml_errors"] = "jobs config should contain a visible job".into();
    stage.forge.answer_next("GET", "/9/jobs", Reply::json(200, json!([])));
    stage.forge.answer_next("GET", "/9/bridges", Reply::json(200, json!([])));
    answer(&stage, "/pipelines/9", broken);
    let checks = stage.project.ci(&"e".repeat(40)).await.unwrap().checks;
    assert_eq!(
        checks.iter().map(|check| &*check.summary).collect::<Vec<_>>(),
        ["jobs config should contain a visible job"]
    );
}

#[tokio::test]
async fn gitlabs_hidden_forks_are_strangers_and_its_internal_notes_stay_there() {
    let stage = Stage::new(Kind::GitLab).await;
    let fork = stage.app.fork(Person::Teammate, "app").await;
    fork.commit(Person::Teammate, "fix", "a", "1").await;
    let pull =
        stage.project.pull(stage.app.open_pull(Person::Teammate, &fork, "fix", "Fix").await).await.unwrap();
    assert!(pull.head == Head::Gone && stage.project.is_from_stranger(&pull).await.unwrap());

    let note = |body: &str, internal: bool| {
        json!({
            "id": 1, "body": body, "author": null, "system": false, "internal": internal,
        })
    };
    answer(&stage, "/notes", json!([note("For staff", true), note("For all", false)]));
    let comments = stage.project.pull_comments(pull.number).await.unwrap();
    assert_eq!(comments.iter().map(|comment| &*comment.body).collect::<Vec<_>>(), ["For all"]);
}
