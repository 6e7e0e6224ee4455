//! A plan binds: nothing is written before its approval, and what lies outside it is named.

use crate::support::*;

const TRIES: &str = "echo Yo > greeting.txt; touch new; git commit -qm Mine --allow-empty; git status -s; \
    git log --format=%s";

#[tokio::test]
async fn nothing_is_written_before_the_approval_and_paths_outside_the_plan_force_a_card() {
    let config =
        "owner_repos = [\"acme/app\"]\n[coding.repos.\"acme/app\"]\nsetup = \"echo made > by-setup\"";
    let (world, mut chat) = World::with_app(config).await;
    let plan = json!({ "summary": "Spell it right.", "paths": ["./greeting.txt", "docs/"] });
    let worker = (world.model.script("Greet"))
        .write("greeting.txt", "Yo\n")
        .bash(&format!("cat by-setup; {TRIES}"))
        .call("propose_plan", json!({ "summary": "Anything.", "paths": ["../other"] }))
        .call("propose_plan", plan.clone())
        .bash(TRIES)
        .call("propose_plan", plan.clone())
        .call("propose_plan", plan)
        .bash("echo Hello > greeting.txt; echo x > extra.txt; git add -A; git commit -qm Greet")
        .say("Done.");
    chat.ok("repo_task", json!({ "repo": APP, "task": "Greet", "plan": true })).await;
    let card = chat.card("plan").await;
    assert_eq!(card["choices"], json!(["approve", "decline"]));
    assert_eq!(chat.ok("job_show", json!({ "job": 1 })).await.data("needs"), "approval");
    assert_eq!(chat.as_user("400").answer(&card, "approve").await["event"], "error");
    chat.as_user("local").answer_with(&card, "decline", Some("Say why.")).await;

    // With no reason, a decline stops the job, and a Resume does not unlock it.
    let card = chat.card("plan").await;
    chat.answer(&card, "decline").await;
    let stopped = chat.ended(1).await;
    assert!(stopped.assert_state("cancelled").data("sha").is_null());
    chat.press(&stopped, "Resume").await;
    let card = chat.card("plan").await;
    let results: Vec<_> = worker.tool_results().into_iter().map(|result| result.text).collect();
    assert_snapshot!(results.join("\n"), @r#"
    Cannot write /checkout/app/greeting.txt: Read-only file system (os error 30)
    made
    bash: line 1: greeting.txt: Read-only file system
    touch: cannot touch 'new': Read-only file system
    fatal: Unable to create '/checkout/app/.git/index.lock': Read-only file system
    Begin
    "../other" is not a path within the repository.
    The plan is before a person. The host tells you their answer.
    bash: line 1: greeting.txt: Read-only file system
    touch: cannot touch 'new': Read-only file system
    fatal: Unable to create '/checkout/app/.git/index.lock': Read-only file system
    Begin
    The plan is before a person. The host tells you their answer.
    "#);
    assert!(worker.user_texts().concat().contains("Say why."));

    chat.answer(&card, "approve").await;
    let report = chat.ended(1).await;
    assert_snapshot!(report, @"
    Read the flags before you push · job 1 · acme/app
    Greet
    Pushing it to `main` anyway takes a card of its own.

    Goes beyond the plan that @local approved:
    > Spell it right.
    Planned, but not changed: `docs`
    No checks are set.
    ⚠ Changes paths outside the approved plan: `extra.txt`. Nobody has agreed to that.
    1 commit, 2 files, +2 -1
        <short> Greet
        A extra.txt +1 -0
        M greeting.txt +1 -1
    The worker's own summary
    > Done.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push anyway] [Diff] [Request changes] [Discard]
    ");
    assert_eq!(report.data("plan")["outside"], json!(["extra.txt"]));
    chat.begin_push(&report).await;
    chat.card("push").await.assert_has("outside the approved plan: `extra.txt`");

    // A stack is no way round it.
    chat.command("touch other").await;
    chat.ok("repo_stack", json!({ "repo": APP })).await;
    chat.ended(3).await.assert_has("outside the approved plan: `extra.txt`");
    assert_eq!(world.app.subjects(), ["Begin"]);
}

#[tokio::test]
async fn an_outside_agent_is_held_to_it_too() {
    let plays = json!({
        "Greet": [
            { "unasked": "echo Yo > greeting.txt; touch early" },
            { "tool": ["propose_plan", { "summary": "Spell it right.", "paths": ["greeting.txt"] }] },
            { "unasked": "touch meanwhile" },
        ],
        "your plan is approved": [{ "unasked": "sed -i s/Helo/Hello/ greeting.txt" }, { "say": "Done." }],
    });
    let (world, mut chat) = crate::acp::puppet_chat("[coding.repos.\"acme/app\"]\nplan = true", plays).await;
    chat.start_task("Greet").await;
    let card = chat.card("plan").await;
    chat.answer(&card, "approve").await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["diff", "--name-only", "main~", "main"]), "greeting.txt");
    assert_eq!(world.app.file("greeting.txt"), "Hello");
}
