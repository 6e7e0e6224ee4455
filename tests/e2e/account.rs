//! The worker's account: a blocker or pushback never shows as success.

use crate::support::*;

#[tokio::test]
async fn a_blocked_job_says_so_everywhere_and_needs_a_card_until_the_blocker_is_gone() {
    let (world, mut chat) = World::with_app(r#"owner_repos = ["acme/app"]"#).await;
    (world
        .model
        .script("Migrate")
        .bash("echo half > schema.sql && git add . && git commit -qm 'Start the schema'"))
    .say("## Completed\nHalf of it.\n\n**Blockers:** There is no database to try it on.\n\nPushback: none")
    .say("Completed: all of it.\nBlockers: None.");
    let ended = chat.task("Migrate").await;
    assert_snapshot!(ended, @"
    The worker is blocked, or pushes back · job 1 · acme/app
    Migrate
    Pushing it to `main` anyway takes a card of its own.

    No checks are set.
    ⚠ The worker says that something blocked it, so the task may be unfinished.
    1 commit, 1 file, +1 -0
        <short> Start the schema
        A schema.sql +1 -0
    The worker's own summary
    > ## Completed
    > Half of it.
    >
    > **Blockers:** There is no database to try it on.
    >
    > Pushback: none
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push anyway] [Diff] [Request changes] [Discard]
    ");
    assert_eq!(
        *ended.data("account"),
        json!({ "completed": "Half of it.", "blockers": "There is no database to try it on." })
    );
    chat.progress(1, "Blocked ·").await;
    chat.run("job_list", json!({})).await.assert_has("Needs you (1)").assert_has("The worker is blocked");
    let report = chat.report(1).await;
    report.assert_has("The worker says that something blocked it");
    chat.begin_push(&report).await;
    let card = chat.card("push").await;
    chat.answer(card.assert_has("something blocked it"), "decline").await;

    chat.ok("job_amend", json!({ "job": 1, "note": "Go on without one" })).await;
    chat.ended(1).await.assert_has("Nothing has checked this");
    let report = chat.report(1).await;
    chat.ship(&report).await;
}

#[tokio::test]
async fn pushback_at_the_end_of_a_long_account_is_not_cut_off() {
    let (world, mut chat) = World::with_app("").await;
    world
        .model
        .script("Skip the tests")
        .say(&format!("{}\n### Pushback\nThe tests are right.", "I looked. ".repeat(300)));
    let ended = chat.task("Skip the tests").await;
    ended.assert_has("Job 1 met pushback").assert_has("> Pushback: The tests are right.");
    chat.progress(1, "Met pushback ·").await;
}

#[tokio::test]
async fn a_blocker_outlasts_a_repair_unless_the_worker_takes_it_back() {
    let (world, mut chat) =
        World::with_app("[coding.repos.\"acme/app\"]\nchecks = [\"test ! -e junk\"]").await;
    let repaired = |task: &str, account: &str| {
        let script = world.model.script(task).bash("touch junk half").say("Blockers: There is no database.");
        script.bash("rm junk").say(account)
    };
    repaired("Migrate", "Removed the junk.");
    let ended = chat.task("Migrate").await;
    ended.assert_has("The worker is blocked").assert_has("Checks passed");
    assert_eq!(ended.buttons()[0], "Push anyway");
    assert_eq!(
        *ended.data("account"),
        json!({ "completed": "Removed the junk.", "blockers": "There is no database." })
    );
    chat.progress(1, "Blocked ·").await;

    repaired("Upgrade", "Removed the junk.\nBlockers: none");
    chat.task("Upgrade").await.assert_has("Checks passed, nothing flagged");
}

#[tokio::test]
async fn a_late_remark_is_added_to_the_summary_and_a_follow_up_has_its_own() {
    let (world, mut chat) = World::with_app("").await;
    let gate = scripted_model::Gate::new();
    let script =
        world.model.script("Greet").write("greeting.txt", "Hello").wait(&gate).say("Fixed the greeting.");
    let script = script.say("Understood.");
    script
        .bash("echo Hello > greeting.txt && git add . && GIT_EDITOR=true git rebase --continue")
        .say("Rebased.")
        .say("Yes.");
    let job = chat.start_task("Greet").await;
    gate.reached().await;
    chat.ok("job_amend", json!({ "job": job, "note": "No hurry" })).await;
    gate.release();
    assert_eq!(chat.ended(job).await.data("account")["completed"], "Fixed the greeting.\n\nUnderstood.");

    world.app.push("Greet otherwise", &[("greeting.txt", "Hi\n")]);
    chat.ok("job_update", json!({ "job": job })).await;
    let updated = chat.ended(job).await;
    updated.assert_has("Fixed the greeting.").assert_has("> ## Added later\n> Rebased.");

    chat.ok("job_amend", json!({ "job": job, "note": "Is it done?" })).await;
    assert_eq!(chat.ended(job).await.data("account")["completed"], "Yes.");
}
