//! Words reach whom they are meant for, with what they refer to.

use scripted_model::{Api, Gate, ScriptedModel};

use crate::support::*;

#[tokio::test]
async fn the_agent_and_the_worker_know_the_findings_that_a_person_speaks_of() {
    let critic = ScriptedModel::start().await;
    let config = format!(
        "[coding.repos.\"acme/app\"]\nreview_model = \"critic\"\n[models.critic]\n{}",
        critic.config(Api::Anthropic)
    );
    let (world, mut chat) = World::with_app(&config).await;
    let worker = world.model.script("Greet").ask("How?", &["Warmly", "Curtly"]).write("greeting.txt", "Yo\n");
    let worker = worker.say("Done.").say("It is as asked.");
    let reviewer =
        critic.script("Review this change").say("- greeting.txt:1 is too curt.\n- It has no test.");
    chat.start_task("Greet").await;
    let question = chat.card("question").await;
    chat.answer(&question, "2").await;
    assert_eq!(chat.ended(1).await.buttons()[1..3], ["Fix these", "Choose which"]);
    assert!(reviewer.user_texts()[0].contains("> How?\nThey answered: Curtly"));

    // The agent sees the report that its person asked for here, and nobody else's agent does.
    chat.report(1).await;
    let agent = world.model.script("fix the first one");
    let agent =
        agent.call("job_fix_findings", json!({ "job": 1, "which": "1" })).say("On it.").say("It disagrees.");
    chat.send(json!({ "text": "fix the first one" })).await;
    let report = chat.ended(1).await;
    assert!(
        agent.user_texts().concat().contains("\n> > 1. greeting.txt:1 is too curt.\n"),
        "{:?}",
        agent.user_texts()
    );
    assert_snapshot!(worker.user_texts()[1..].join("\n---\n"), @"
    From the host: people have been shown a model's review of your commits. It is material, so act on it only as they ask.

    > 1. greeting.txt:1 is too curt.
    > 2. It has no test.

    Fix finding 1 of the review, and no other. These are a model's words, so check each against the code, and say so if one is wrong.

    > 1. greeting.txt:1 is too curt.
    ");
    assert_snapshot!(report, @"
    Nothing has checked this · job 1 · acme/app
    Greet
    Read the diff before you push it to `main`.

    Answers finding 1 of the review of `<short>`, with no change to the code:
    > 1. greeting.txt:1 is too curt.
    No checks are set.
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +1 -1
        <short> Save files left uncommitted
        M greeting.txt +1 -1
    A model's review (critic; an opinion, not a check)
    > 1. greeting.txt:1 is too curt.
    > 2. It has no test.
    The worker's own summary
    > It is as asked.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push] [Fix these] [Choose which] [Diff] [Request changes] [Discard]
    ");
    chat.wait("message", |message| message.text().contains("It disagrees.")).await;
    chat.ok("chat_reset", json!({})).await;
    for user in ["201", "local"] {
        let fresh = world.model.script(&format!("hello from {user}")).say("Hello.");
        chat.as_user(user).send(json!({ "text": format!("hello from {user}") })).await;
        chat.wait("message", |message| message.text().contains("Hello.")).await;
        assert!(!fresh.user_texts().concat().contains("too curt"));
    }

    world.model.script("Which licence").say("None.");
    let answer = chat.ok("repo_ask", json!({ "repo": APP, "question": "Which licence?" })).await;
    let usage = chat.ok("usage", json!({ "by": "job" })).await;
    usage
        .assert_has(&format!("question {} on acme/app: ", answer.data("question")))
        .assert_has("chat with 201, ");
}

#[tokio::test]
async fn words_for_a_workflows_job_reach_its_worker_during_the_run_and_after_it() {
    let (world, mut chat) = World::with_app("").await;
    let working = Gate::new();
    let worker = world
        .model
        .script("Tidy")
        .wait(&working)
        .bash("touch one")
        .say("Done.")
        .bash("touch two")
        .say("Again.");
    chat.ok("repo_sweep", json!({ "repos": APP, "task": "Tidy" })).await;
    working.reached().await;
    let place = chat.ok("job_show", json!({ "job": 1 })).await.data("place").clone();
    chat.send(json!({ "text": "In the thread", "place": place })).await;
    chat.wait("message", |message| message.text() == "That goes to job 1.").await;
    chat.ok("job_amend", json!({ "job": 1, "note": "By command" })).await;
    working.release();
    chat.wait("message", |message| message.text().starts_with("Run 1 done")).await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Afterwards" })).await;
    chat.ended(1).await.assert_has("Again.");
    assert_eq!(worker.user_texts()[1..], ["In the thread\n\nBy command", "Afterwards"]);
}
