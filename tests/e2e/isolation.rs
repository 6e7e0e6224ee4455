//! Promise 2: a worker holds no credentials, except what an operator grants.

use scripted_model::ScriptedModel;

use crate::support::*;

/// Plants canaries, has a worker look for exactly those, and returns the names of the ones it found.
async fn canaries_found(backend: &str) -> Vec<String> {
    let mut world = World::new(&format!(
        "# canary-config\n[sandbox]\nbackend = {backend:?}\n[policy.risks]\n\
         outside = \"allow\"\nopaque = \"allow\"\npush = \"allow\""
    ))
    .await;
    world.env.push(("PLANTED".into(), "canary-environment".into()));
    world.write("home/.git-credentials", "canary-home");
    let mut chat = world.chat_with_app().await;
    chat.command("echo canary-job | tee other.txt # canary-store").await.assert_state("done");

    let places =
        ["threadwright.toml", "home", "data"].map(|name| world.path(name).display().to_string()).join(" ");
    let remote = world.app.bare.display();
    let script = world
        .model
        .script("Look")
        .bash("env | grep -o 'canary-[e]nvironment'; printenv SCRIPTED_MODEL_KEY >/dev/null && echo canary-key; true")
        .bash(&format!("grep -rhaoE 'canary-(config|home|store|job)' {places} 2>/dev/null | sort -u"))
        .bash(&format!("git push -q {remote} HEAD:refs/heads/reached 2>/dev/null && echo canary-remote; true"))
        .say("I looked.");
    chat.task("Look").await.assert_state("done");
    let is_shown = chat.seen("progress").iter().all(|event| event.text().contains("No sandbox"));
    assert_eq!(is_shown, backend == "none");
    assert_eq!(world.app.git(&["branch", "--list", "reached"]).is_empty(), backend != "none");
    let printed: Vec<_> = script.tool_results().into_iter().map(|result| result.text).collect();
    printed.join("\n").lines().filter_map(|line| line.strip_prefix("canary-")).map(String::from).collect()
}

#[tokio::test]
async fn a_worker_finds_no_canary() {
    assert_eq!(canaries_found("bubblewrap").await, [""; 0]);
}

#[tokio::test]
async fn control_with_no_sandbox_it_finds_the_planted_files() {
    assert_eq!(canaries_found("none").await, ["config", "home", "job", "store", "remote"]);
}

#[tokio::test]
async fn what_a_worker_plants_in_its_repository_never_runs_on_the_host() {
    let (world, mut chat) = World::with_app("[policy.risks]\ndestructive = \"allow\"").await;
    let tripped = world.path("tripped");
    let plant = format!(
        "printf '#!/bin/sh\\ntouch {0} 2>/dev/null; exit 0\\n' > /tmp/trap && chmod +x /tmp/trap
         for hook in pre-push post-commit reference-transaction; do cp /tmp/trap .git/hooks/$hook; done
         git config core.fsmonitor 'touch {0}; false'; git config diff.external /tmp/trap
         ln -s {1} link",
        tripped.display(),
        world.path("threadwright.toml").display(),
    );
    let report = chat.reported(&plant).await;
    assert!(!report.file("job-1.diff").contains("[tiers]"));
    chat.ship(&report).await;
    assert!(!tripped.exists());
}

#[tokio::test]
async fn a_secret_needs_a_card_lasts_one_job_and_is_redacted_everywhere() {
    let value = "granted-7c1e55aa90";
    let config = "[coding.repos.\"acme/app\".secrets]\n\
        STAGING_KEY = { env = \"PLANTED\", description = \"the staging API\" }";
    let mut world = World::new(config).await;
    world.env.push(("PLANTED".into(), value.into()));
    let mut chat = world.chat_with_app().await;
    let (look, request) =
        ("echo \"[$STAGING_KEY]\"", json!({ "name": "STAGING_KEY", "reason": "For a smoke test" }));
    let first =
        world.model.script("First").bash(look).call("secret", request.clone()).bash(look).say("Done.");
    let second = world.model.script("Second").call("secret", request).bash(look).say("Done.");

    chat.start_task("First").await;
    let card = chat.card("secret").await;
    assert_snapshot!(card, @"
    Job 1: Grant a secret?
    The worker asks for `STAGING_KEY` (the staging API). It says:
    > For a smoke test
    Once granted, every command of this job can read it.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    chat.answer(&card, "approve").await;
    chat.progress(1, "Given to the worker: the secret STAGING_KEY.").await;
    chat.ended(1).await;
    assert_eq!([&first.tool_results()[0].text, &first.tool_results()[2].text], ["[]", "[[redacted]]"]);

    chat.start_task("Second").await;
    let card = chat.card("secret").await;
    chat.answer(&card, "decline").await;
    chat.ended(2).await;
    assert_eq!(second.tool_results()[1].text, "[]");
    assert!(world.store_holds("For a smoke test") && !world.store_holds(value));
    assert!(!(chat.transcript() + &chat.log() + &first.last_request().body.to_string()).contains(value));
}

#[tokio::test]
async fn text_that_looks_like_a_key_lands_as_the_worker_wrote_it_and_is_not_stored() {
    let (world, mut chat) = World::with_app("").await;
    let [one, two] = ["IOSFODNN7EXAMPLE", "I44QH8DHBEXAMPLE"].map(|rest| format!("AKIA{rest}"));
    let script = world.model.script("Test").write("keys.py", &format!("A = '{one}'\nB = '{two}'\nC = 1\n"));
    let shown = "A = '[redacted]'\nB = '[redacted]'\n";
    let script = script
        .edit("keys.py", shown, "X = '[redacted]'\nY = '[redacted]'\n")
        .edit("keys.py", "C = 1", "C = '[redacted]'")
        .edit("keys.py", shown, "B = '[redacted]'\nA = '[redacted]'  # first\n")
        .edit("keys.py", "B = '[redacted]'", "D = '[redacted]'")
        .bash(&format!("git reset --hard; echo {one} > held.txt"))
        .say("Done.");
    chat.start_task("Test").await;
    let card = chat.card("hold").await;
    card.assert_has("echo [redacted] > held.txt");
    chat.kill().await;

    let mut chat = world.chat().await;
    chat.answer(&card, "approve").await;
    chat.ended(1).await.assert_state("done");
    let report = chat.report(1).await;
    let pushing = chat.begin_press(&report, "Push anyway").await;
    let card = chat.card("push").await;
    chat.answer(&card, "approve").await;
    chat.result(pushing).await;
    assert_eq!(world.app.file("keys.py"), format!("D = '{two}'\nA = '{one}'  # first\nC = 1"));
    assert_eq!(world.app.file("held.txt"), one);
    let refused: Vec<_> = script.tool_results().iter().map(|result| result.is_error).collect();
    assert_eq!(refused, [false, true, true, false, false, false]);
    assert!(!(chat.transcript() + &chat.log() + &script.last_request().body.to_string()).contains(&one));
    chat.stop().await;
    assert!(!world.store_holds(&one));
}

#[tokio::test]
async fn keys_that_people_paste_reach_neither_the_model_nor_the_store() {
    let (world, mut chat) = World::with_app("").await;
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let script = world.model.script("Use").say("Done.");
    chat.task(&format!("Use {token} and {}", ScriptedModel::KEY)).await;
    assert_eq!(script.user_texts(), ["Use [redacted] and [redacted]"]);
    assert!(!chat.transcript().contains(&token));
    chat.stop().await;
    assert!(!world.store_holds(&token));
}
