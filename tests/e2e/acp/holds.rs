//! An agent's requests for permission, and the host's tools.

use super::*;

#[tokio::test]
async fn harmless_calls_bother_nobody_and_the_rest_pass_the_rules() {
    let edit = |path: &str| json!({ "call": { "kind": "edit", "content": [{ "type": "diff", "path": path, "newText": "on: push" }] } });
    let plays = json!({
        "Tidy": [{ "run": "ls" }, edit("/checkout/app/notes.txt"), { "run": "git push origin HEAD:main" }],
        "blocked: $ git push": [edit("/checkout/app/ci/deploy.yml")],
        "blocked: edit": [{ "call": { "kind": "other", "title": "deploy", "rawInput": { "to": "production" } } }, { "say": "Done." }],
    });
    let (world, mut chat) = puppet_chat("[policy]\nprotected_paths = [\"ci/**\"]", plays).await;
    let job = chat.start_task("Tidy").await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @"
    Job 1: Allow this file access?
        edit ci/deploy.yml
        +on: push
    This changes `ci/deploy.yml`, a protected path.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    chat.answer_with(&card, "decline", Some("Not that file")).await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @r#"
    Job 1: Use this tool?
    The worker wants to call `deploy` with:
        {
          "name": "deploy",
          "input": {
            "to": "production"
          }
        }
    The rules cannot tell what this tool of the agent's does.
    Card 2, open until <date>
    [Approve] [Decline]
    "#);
    chat.answer(&card, "approve").await;
    assert_snapshot!(chat.ended(job).await, @"
    Job 1 done · acme/app
    Nothing changed, so there is nothing to ship.
    Refused
        $ git push origin HEAD:main (refused by the rules)
        edit ci/deploy.yml (declined by local)
    The worker's own summary
    > Done.
    ");
    assert_snapshot!(transcript(&world, job), @r#"
    user: Tidy
    assistant:  -> "bash" {"command":"ls"}
    intent:
    result: README.md
    greeting.txt
    assistant:  -> "edit" {"change":"edit notes.txt\n+on: push","path":"notes.txt"}
    intent:
    result: allow_once
    assistant:  -> "bash" {"command":"git push origin HEAD:main"}
    result: Blocked. `git push origin` pushes to a git remote, which is refused; commit your work instead, and the bot will make a report from which a person can push it.
    user: From the host: this call was blocked: $ git push origin HEAD:main
    `git push origin` pushes to a git remote, which is refused; commit your work instead, and the bot will make a report from which a person can push it. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    assistant:  -> "edit" {"change":"edit ci/deploy.yml\n+on: push","path":"ci/deploy.yml"}
    result: Blocked. A person declined it. Their reason: Not that file.
    user: From the host: this call was blocked: edit ci/deploy.yml
    A person declined it. Their reason: Not that file. Do not retry it or work around the refusal. Carry on without it, or explain in your last message why you cannot.
    assistant:  -> "tool" {"name":"deploy","input":{"to":"production"}}
    intent:
    result: allow_once
    assistant: Done.
    "#);
}

#[tokio::test]
async fn a_yes_from_before_a_restart_is_good_once_and_for_that_call_alone() {
    let (same, other) = (json!({ "run": ASKS_FIRST }), json!({ "run": "git reset --hard HEAD" }));
    let plays = json!({ "Reset": [same], "Make it again": [other, same, { "run": "echo between" }, same] });
    let (world, mut chat) = puppet_chat("", plays).await;
    let job = chat.start_task("Reset").await;
    let first = chat.card("hold").await;
    chat.kill().await;

    let mut chat = world.chat().await;
    let again = chat.card("hold").await;
    assert_eq!(again["card"], first["card"]);
    chat.answer(&again, "approve").await;
    let card = chat.card("hold").await;
    assert_eq!(card.data("call"), "git reset --hard HEAD");
    chat.answer(&card, "approve").await;
    let card = chat.card("hold").await;
    assert_eq!(card.data("call"), ASKS_FIRST);
    assert!(transcript(&world, job).contains("result: between"), "the stored yes was not used");
    chat.answer(&card, "approve").await;
    chat.ended(job).await.assert_state("done");
    assert!(!transcript(&world, job).contains("Replayed"));
}

#[tokio::test]
async fn a_stop_voids_its_card_and_the_call_is_asked_about_anew() {
    let (world, mut chat) =
        puppet_chat("", json!({ "Reset": [{ "run": ASKS_FIRST }], "go on.": [{ "run": ASKS_FIRST }] })).await;
    let job = chat.start_task("Reset").await;
    let first = chat.card("hold").await;
    chat.ok("job_cancel", json!({ "job": job })).await;
    chat.ok("job_resume", json!({ "job": job })).await;
    assert_ne!(chat.card("hold").await["card"], first["card"]);
    assert!(transcript(&world, job).contains("Not run. A person stopped the work first."));
}

#[tokio::test]
async fn an_answer_reaches_it_in_the_call_or_late_or_after_a_restart() {
    let ask =
        |question: &str| json!({ "tool": ["ask", { "question": question, "options": ["Red", "Blue"] }] });
    let plays = json!({
        "Paint": [{ "tool": ["fly", {}] }, ask("Doors?"), ask("Walls?"), { "unasked": "touch waited" }],
        "result.\nBlue": [ask("Roof?")],
        "Thatch": [{ "say": "Painted." }],
    });
    let (world, mut chat) = puppet_chat("stall_timeout = \"6s\"", plays).await;
    let job = chat.start_task("Paint").await;
    let doors = chat.card("question").await;
    chat.answer(&doors, "1").await;
    let walls = chat.card("question").await;
    until("its call has returned", || transcript(&world, job).contains("touch waited")).await;
    chat.answer(&walls, "2").await;
    chat.card("question").await.assert_has("Roof?");
    chat.kill().await;
    let mut chat = world.chat().await;
    let roof = chat.card("question").await;
    chat.answer_with(&roof, "answer", Some("Thatch")).await;
    chat.ended(job).await.assert_state("done").assert_has("Painted.");
    let stored = transcript(&world, job);
    // Once as the result, and once in its own words, which may overtake a call since they take another path.
    let reds = stored.replace("\"Red\"", "").matches("Red").count();
    assert!(stored.contains("There is no such tool.") && reds == 2, "{stored}");
}

#[tokio::test]
async fn a_granted_secret_reaches_its_commands_and_no_record() {
    let show = json!({ "unasked": "echo \"${#DEPLOY_KEY} $DEPLOY_KEY\"" });
    let plays = json!({
        "Deploy": [show, { "tool": ["secret", { "name": "DEPLOY_KEY", "reason": "To deploy." }] }],
        "have the secret": [show, { "say": "Deployed." }],
    });
    let mut world =
        puppet_world("[coding.repos.\"acme/app\".secrets]\nDEPLOY_KEY = { env = \"THE_KEY\" }", plays).await;
    world.env.push(("THE_KEY".into(), "deploy-key-0123456789".into()));
    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Deploy").await;
    let card = chat.card("secret").await;
    chat.answer(&card, "approve").await;
    chat.ended(job).await.assert_has("Deployed.");
    let stored = transcript(&world, job);
    assert!(stored.contains("result: 0\n") && stored.contains("result: 21 [redacted]"), "{stored}");
    assert!(!world.store_holds("deploy-key-0123456789"));
}
