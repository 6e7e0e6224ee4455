//! What only one forge has, as its documentation describes it.

use forge_standin::{Kind, Outcome, Person, Reply, Role, Verdict, Workflow};
use serde_json::{Value, json};
use threadwright_forge::{Access, CiState, Gap, Head};

use crate::support::Stage;

const SOME_TIME: &str = "2024-01-02T03:04:05.678Z";

fn answer(stage: &Stage, part: &str, body: Value) {
    stage.forge.answer_next("GET", part, Reply::json(200, body));
}

#[tokio::test]
async fn githubs_rulesets_count_only_if_they_bar_a_push() {
    let stage = Stage::new(Kind::GitHub).await;
    for (rule, access) in [
        ("pull_request", Access::Protected),
        ("required_signatures", Access::Protected),
        ("code_quality", Access::Protected),
        ("code_coverage", Access::Protected),
        ("non_fast_forward", Access::Direct),
    ] {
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
async fn githubs_ci_has_not_passed_while_a_workflow_has_not_run() {
    let stage = Stage::new(Kind::GitHub).await;
    let (Stage { project, app, .. }, pull) = (&stage, stage.opened().await);
    let ci = async || project.pull_ci(&project.pull(pull.number).await.unwrap()).await.unwrap();
    app.status(&pull.sha, "lint", Outcome::Passed, "").await;
    app.finish_job(&pull.sha, false, "superseded").await;
    app.finish_job(&pull.sha, true, "ok").await;
    for (workflow, state) in [
        (Workflow::Skipped, CiState::Passed),
        (Workflow::Invalid, CiState::Failed),
        (Workflow::Skipped, CiState::Failed),
        (Workflow::AwaitsApproval, CiState::Waiting),
        (Workflow::Gated, CiState::Waiting),
        (Workflow::Passed, CiState::Passed),
    ] {
        app.start_workflow(&pull.sha, workflow);
        assert_eq!(ci().await.state(), state, "{workflow:?}");
    }
    assert_eq!((ci().await.checks.len(), ci().await.gaps), (3, vec![]));

    let mut unchecked = serde_json::to_value(&pull).unwrap();
    unchecked["mergeable"] = "checking".into();
    assert!(project.pull_ci(&serde_json::from_value(unchecked).unwrap()).await.unwrap().is_running());
    app.commit(Person::Owner, "main", "notes.txt", "theirs").await;
    assert!(ci().await.gaps.is_empty());
    let mut unrun = project.pull(pull.number).await.unwrap();
    unrun.sha = "a".repeat(40);
    assert_eq!(project.pull_ci(&unrun).await.unwrap().gaps, [Gap::Conflict]);
}

#[tokio::test]
async fn where_github_will_not_say_who_writes_its_members_are_heard() {
    let stage = Stage::new(Kind::GitHub).await;
    let pull = stage.opened().await;
    stage.app.set_role(Person::Bot, Role::Read).await;
    for person in [Person::Teammate, Person::Stranger] {
        stage.app.review(pull.number, person, Verdict::Comment, "Hm.", &[]).await;
    }
    let feedback = stage.project.feedback(&pull).await.unwrap();
    assert!(!feedback.is_writer("carol") && feedback.clone().without_strangers().comments.is_empty());
    let comments = feedback.comments;
    assert!(comments[0].is_review_summary());
    assert_eq!(comments.iter().map(|comment| &*comment.author).collect::<Vec<_>>(), ["carol"]);
    assert!(stage.project.is_stranger("carol").await.unwrap());
}

#[tokio::test]
async fn a_token_that_was_minted_elsewhere_is_not_taken_for_read_only() {
    let stage = Stage::new(Kind::GitHub).await;
    answer(
        &stage,
        "/acme/app",
        json!({ "id": 1, "full_name": "acme/app", "permissions": { "push": false } }),
    );
    stage.forge.answer_next(
        "GET",
        "/user",
        Reply::json(403, json!({ "message": "Resource not accessible" })),
    );
    assert_eq!(stage.project.access("main").await.unwrap(), Access::Direct);
}

#[tokio::test]
async fn gitlabs_gate_is_no_running_pipeline_and_ci_that_is_off_is_no_error() {
    let (stage, sha) = (Stage::new(Kind::GitLab).await, "a".repeat(40));
    stage.app.finish_job(&sha, true, "ok").await;
    stage.app.start_workflow(&sha, Workflow::Gated);
    let states: Vec<_> =
        stage.project.ci(&sha).await.unwrap().checks.iter().map(|check| check.state).collect();
    assert_eq!(states, [CiState::Waiting, CiState::Passed]);

    stage.forge.answer_next("GET", "/pipelines", Reply::json(403, json!({ "error": "insufficient_scope" })));
    assert!(stage.project.ci(&sha).await.is_err());
    stage.app.switch_off_ci();
    assert_eq!(stage.project.ci(&sha).await.unwrap().state(), CiState::Absent);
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
        "target_branch": "b", "head_pipeline": pipeline(7), "created_at": SOME_TIME, "updated_at": SOME_TIME,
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
            "created_at": SOME_TIME, "updated_at": SOME_TIME,
        })
    };
    answer(&stage, "/notes", json!([note("For staff", true), note("For all", false)]));
    let comments = stage.project.pull_comments(pull.number).await.unwrap();
    assert_eq!(comments.iter().map(|comment| &*comment.body).collect::<Vec<_>>(), ["For all"]);

    let issue = |iid: u64, confidential: bool| {
        json!({
            "iid": iid, "web_url": "", "title": "", "state": "opened", "confidential": confidential,
            "created_at": SOME_TIME, "updated_at": SOME_TIME,
        })
    };
    answer(&stage, "/issues", json!([issue(7, true), issue(8, false)]));
    let changed = stage.project.changed_since(SOME_TIME.parse().unwrap()).await.unwrap();
    assert_eq!(changed.iter().filter(|it| !it.is_pull).map(|it| it.number).collect::<Vec<_>>(), [8]);
}
