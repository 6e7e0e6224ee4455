//! A worker repairs an environment, and works though setup has failed.

use super::*;

#[tokio::test]
async fn a_worker_repairs_a_failed_proof_and_changes_nothing_else() {
    let needs_fixture = format!("require('../fixture.json');\n{ADDS}");
    let files =
        [("test/add.test.js", needs_fixture.as_str()), ("make-fixture.sh", "echo {} > fixture.json\n")];
    let world = node_project("", json!({ "test": "node --test" }), &files).await;
    let repaired =
        json!({ "setup": "sh make-fixture.sh", "explanation": "The fixture is made by a script." });
    let worker = (world.model.script("Repair this repository's environment"))
        .bash("echo {} > fixture.json")
        .call("try_environment", json!({ "toolchains": { "nodejs": "22" } }))
        .call("try_environment", json!({ "setup": "sh no-such-script.sh" }))
        .call("try_environment", repaired.clone())
        .call("final_answer", repaired);
    let mut chat = world.chat_with_app().await;
    let failed = chat.card("environment").await;
    failed.assert_has("Not proven.").assert_has("fails on the untouched code");
    assert_eq!(failed["choices"], json!(["approve", "decline", "repair"]));

    chat.answer(&failed, "repair").await;
    let card = chat.card("environment").await;
    assert_snapshot!(shown(&card), @"
    Use this environment for acme/app?
    A worker wrote this, and the bot tried it. Read it all: it will run with what jobs are given.
    Proven. From a clean checkout, 1 test passed, and a fault planted in `index.js` turned the tests red.
    Setup took <time>, and the checks <time>.
    ⚠ The worker says: The fixture is made by a script.
    Toolchains
        node
    Setup
        sh make-fixture.sh
    Checks
        CI=true npm run test
    Card 2, open until <date>
    [Approve] [Decline]
    ");
    assert!(worker.user_texts()[0].contains("fixture.json"));
    let expected = ["Read-only file system", "no toolchain `nodejs`", "Not proven. Setup failed", "Proven."];
    for (number, words) in expected.into_iter().enumerate() {
        let result = &worker.tool_results()[number].text;
        assert!(result.contains(words), "{result}");
    }
    // Until the owner has seen it, no job runs what the worker wrote.
    chat.command("test ! -e fixture.json").await.assert_state("done");
    chat.answer(&card, "approve").await;
    chat.ok("repo_checks", json!({ "repo": APP })).await.assert_has("sh make-fixture.sh");
    chat.command("touch NEWS").await.assert_has("Checks passed").assert_has("1 commit, 1 file");
}

#[tokio::test]
async fn a_workers_word_proves_nothing() {
    let world = node_project("", json!({ "test": "false" }), &[]).await;
    let boast = json!({ "checks": ["printf '1..1\\nok 1 - all\\n'"], "explanation": "It is proven." });
    world.model.script("Repair this repository's environment").call("final_answer", boast);
    let mut chat = world.chat_with_app().await;
    let failed = chat.card("environment").await;
    chat.answer(&failed, "repair").await;
    let card = chat.card("environment").await;
    assert_eq!(card.assert_has("A worker wrote this").assert_has("stayed green").data("proven"), false);
    chat.answer(&card, "decline").await;
    chat.ok("repo_checks", json!({ "repo": APP })).await.assert_has("No setup or checks are set.");
}

#[tokio::test]
async fn when_setup_fails_the_worker_starts_anyway_and_is_shown_why() {
    let config =
        "[coding.repos.\"acme/app\"]\nsetup = \"touch half-done; cat needs.txt\"\nchecks = [\"true\"]";
    let (world, mut chat) = World::with_app(config).await;
    let worker = world.model.script("Mend the setup").write("needs.txt", "").say("Mended.");
    chat.task("Mend the setup").await.assert_has("Checks passed").assert_has("1 commit, 1 file");
    chat.wait("progress", |event| event.text().contains("`setup` failed")).await.assert_has("needs.txt");
    let told = worker.requests()[0].clone();
    assert!(format!("{told:?}").contains("needs.txt: No such file"), "{told:?}");
}
