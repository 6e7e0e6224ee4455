//! What a proof calls proven, what jobs get meanwhile, and how it ends.

use std::fs;
use std::sync::atomic::Ordering;

use super::*;

const TEST: &str = "node --test";
const STAMP: &str = "const fs = require('node:fs');
require('node:test').test('stamp', () => fs.existsSync('seen') &&
    require('node:assert').deepEqual(fs.readFileSync('seen'), fs.readFileSync('node_modules/stamp')));\n";

#[tokio::test]
async fn one_card_says_what_was_proven_and_one_press_makes_it_count() {
    let old_bug = "require('node:test').test('old bug', () => { throw new Error('still there'); });\n";
    let scripts = json!({ "test": TEST, "lint": "node -e 'process.exit(3)'", "postinstall": "date +%N > node_modules/stamp" });
    let world =
        node_project("", scripts, &[("test/old.test.js", old_bug), ("test/stamp.test.js", STAMP)]).await;
    let mut chat = world.chat().await;
    assert_snapshot!(chat.run("repo_add", json!({ "source": APP })).await, @"
    Added acme/app
    A small app.
    `main` at `<short>` Add the project, <date>
    A push triggers no CI.
    `repo_task` gives a worker a task in it.
    Its setup and checks are being tried in a sandbox, and a card will follow. Jobs need not wait.
    ");
    // It is sent before the press, and takes what the proof's setup made.
    let early = chat.command("cp node_modules/stamp first").await;
    early.assert_state("done").assert_has("1 commit, 1 file");
    let card = chat.card("environment").await;
    assert_snapshot!(shown(&card), @"
    Use this environment for acme/app?
    Proven. From a clean checkout, 2 tests passed, and a fault planted in `index.js` turned the tests red.
    Setup took <time>, and the checks <time>.
    ⚠ These tests fail already, and will not fail a job: `old bug`
    ⚠ `npm run lint` is left out: it fails on the untouched code (exit code 3).
    Toolchains
        node
    Setup
        npm install --no-package-lock --no-audit --no-fund
    Checks
        CI=true npm run test
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    assert_eq!(card["choices"], json!(["approve", "decline"]));
    assert_eq!((card.data("repo"), card.data("proven")), (&json!(APP), &json!(true)));
    let unchecked = chat.report(early.job()).await;
    unchecked.assert_has("No checks are set.");

    chat.answer(&card, "approve").await;
    let settings = chat.ok("repo_checks", json!({ "repo": APP })).await;
    assert_eq!((settings.data("setup"), settings.data("checks")), (card.data("setup"), card.data("checks")));
    chat.press(&unchecked, "Push").await.assert_has("setup or checks have changed");
    let stamp = fs::read_to_string(world.path("data/caches/acme+app/snapshot/workspace/node_modules/stamp"));
    assert!(unchecked.file("job-1.diff").contains(&format!("+{}", stamp.unwrap())));

    // The check finds the same stamp, so setup has run only that once.
    let passing = chat.command("cp node_modules/stamp seen").await;
    passing.assert_has("Checks passed").assert_has("only tests that failed already: `old bug`");
    chat.command("sed -i 's/a + b/a - b/' index.js").await.assert_has("this job broke it");

    // A change of code is no news, and a change of tools is.
    world.app.push("Reword", &[("README.md", "# The app\n")]);
    chat.command("true").await;
    let package =
        json!({ "name": "app", "main": "index.js", "scripts": { "test": TEST, "build": "node index.js" } });
    let newest = world.app.push("Add a build", &[("package.json", &package.to_string())]);
    chat.command("true").await;
    let offer = chat.card("environment").await;
    assert_eq!(offer.assert_has("Upstream has changed").assert_has("npm run build").sha(), newest);
    assert_eq!(chat.ok("repo_checks", json!({ "repo": APP })).await.data("checks"), card.data("checks"));
    chat.answer(&offer, "approve").await;
    chat.ok("repo_checks", json!({ "repo": APP })).await.assert_has("npm run build");
}

#[tokio::test]
async fn tests_that_prove_nothing_are_not_called_proven() {
    let aloof = "require('node:test').test('nothing', () => {});\n";
    let cases = [
        ("node index.js", ADDS, "shows no test that ran"),
        (TEST, aloof, "stayed green with a fault planted in `index.js`"),
        ("node --test || true", ADDS, "stayed green"),
        ("no-such-runner", ADDS, "`no-such-runner` is not installed in the sandbox"),
    ];
    let world = node_project("", json!({}), &[]).await;
    world.configure_without_model("");
    let mut chat = world.chat_with_app().await;
    for (script, test, why) in cases {
        let package = json!({ "name": "app", "main": "index.js", "scripts": { "test": script } }).to_string();
        let sha =
            world.app.push("Change the tests", &[("package.json", &package), ("test/add.test.js", test)]);
        chat.ok("repo_prepare", json!({ "repo": APP })).await;
        let card = chat.wait("card", |card| card.sha() == sha).await;
        card.assert_has("Not proven.").assert_has(why);
        assert_eq!((card.data("proven"), &card["choices"]), (&json!(false), &json!(["approve", "decline"])));
    }
}

#[tokio::test]
async fn a_test_that_fails_already_hides_nothing_after_it() {
    let old_bug = "require('node:test').test('old bug', () => { throw new Error('still there'); });\n";
    let files = [("test/old.test.js", old_bug), ("audit.js", "")];
    let scripts = json!({ "test": "node --test && npm run audit", "audit": "node audit.js" });
    let world = node_project("", scripts, &files).await;
    let mut chat = world.chat_with_app().await;
    let card = accept(&mut chat).await;
    assert_eq!(card.data("checks"), &json!(["CI=true node --test", "CI=true npm run audit"]));
    chat.command("echo 'process.exit(1)' > audit.js").await.assert_has("this job broke it");

    // A hook cannot be made a check of its own.
    let package = json!({ "scripts": { "test": TEST, "posttest": "node audit.js" } });
    let sha = world.app.push("Use a hook", &[("package.json", &package.to_string())]);
    chat.ok("repo_prepare", json!({ "repo": APP })).await;
    let card = chat.wait("card", |card| card.sha() == sha).await;
    card.assert_has("Not proven.").assert_has("it may never get to `node audit.js`");
    chat.answer(&card, "approve").await;
    chat.command("echo 'process.exit(1)' > audit.js").await.assert_has("Checks failed");
}

#[tokio::test]
async fn a_host_that_a_proof_was_refused_is_allowed_with_one_press() {
    let (port, requests) = crate::provisions::server().await;
    let config = format!("[sandbox.network]\nregistries = false\nproxy = \"http://127.0.0.1:{port}\"");
    let scripts = json!({ "test": "curl -fsS http://files.example.test/ && node --test" });
    let world = node_project(&config, scripts, &[]).await;
    let mut chat = world.chat_with_app().await;
    let refused = chat.card("environment").await;
    refused.assert_has("Not proven.").assert_has("It was refused these hosts: `files.example.test`");
    assert_eq!(refused["choices"], json!(["approve", "decline", "repair", "read", "allow"]));
    assert_eq!(requests.load(Ordering::SeqCst), 0);

    chat.answer(&refused, "read").await;
    assert_eq!(accept(&mut chat).await.data("refused_hosts"), &json!([]));
    // The yes holds for jobs too.
    chat.command("touch NEWS").await.assert_has("Checks passed");
    assert_eq!(chat.seen("card").len(), 2);
}

#[tokio::test]
async fn where_setup_copies_the_source_every_check_runs_it() {
    let scripts = json!({ "test": TEST, "postinstall": "cp index.js node_modules/app.js" });
    let world = node_project("", scripts, &[("test/add.test.js", &ADDS.replace("../index.js", "app"))]).await;
    let mut chat = world.chat_with_app().await;
    accept(&mut chat).await;
    chat.command("sed -i 's/a + b/a - b/' index.js").await.assert_has("this job broke it");
}

#[tokio::test]
async fn a_proof_has_no_secrets_shows_its_output_outlives_a_crash_and_ends_with_its_repository() {
    let world = World::new("").await;
    let gate = world.write("gate/keep", "").with_file_name("open");
    world.write("app.env", "API_TOKEN=0badc0ffee0badc0ffee\n");
    world.configure(&format!(
        "[coding.repos.\"acme/app\"]\nfiles = {{ \".env\" = \"app.env\" }}
         env = {{ MODE = \"plain\", API_KEY = \"5ecre75ecre75ecre7\" }}\n[sandbox]\nread_only = [{:?}]",
        world.path("gate")
    ));
    let marker = world.marker();
    let waits = format!(
        "echo sees $MODE ${{API_KEY:-nothing}} $(ls .env 2>/dev/null || echo nowhere)
         until test -e {}; do sleep 0.1; done; node --test # {marker}",
        gate.display()
    );
    let package =
        json!({ "name": "app", "main": "index.js", "scripts": { "test": format!("sh wait.sh {marker}") } });
    let files = [
        ("package.json", &*package.to_string()),
        ("index.js", ADD),
        ("test/add.test.js", ADDS),
        ("wait.sh", &waits),
    ];
    world.app.push("Add the project", &files);
    let is_waiting = |event: &Event| event.text().contains("sees plain nothing nowhere");

    let mut chat = world.chat_with_app().await;
    chat.wait("progress", is_waiting).await;
    chat.ok("repo_remove", json!({ "repo": APP })).await;
    until("its processes are gone", || processes_with(&marker) == 0).await;
    assert!(!world.path("data/proofs/acme+app").exists());

    chat.ok("repo_add", json!({ "source": APP })).await;
    let progress = chat.wait("progress", is_waiting).await;
    chat.press(&progress, "Stop").await.assert_has("Stopped");
    chat.ok("repo_prepare", json!({ "repo": APP })).await;
    chat.wait("progress", is_waiting).await;
    assert!(chat.seen("card").is_empty());
    chat.kill().await;

    // With no input at all, the bot still sees the proof through before it exits.
    fs::write(gate, "").unwrap();
    let printed = world.printed(&["chat", "--json"], "");
    assert!(printed.contains(r#""kind":"environment""#) && printed.contains(r#""proven":true"#), "{printed}");
}

#[tokio::test]
async fn a_version_that_cannot_be_had_is_said_aloud_and_the_config_overrides() {
    let world = node_project("", json!({ "test": TEST }), &[(".nvmrc", "999\n")]).await;
    let mut chat = world.chat_with_app().await;
    accept(&mut chat).await.assert_has("999");
    chat.command("touch NEWS").await.assert_has("Checks passed");
    chat.stop().await;

    // `doctor` would call the model, which cannot answer while this thread waits for `doctor`.
    world.configure_without_model("[coding.repos.\"acme/app\"]\ntoolchains = { node = 998 }");
    let mut chat = world.chat().await;
    chat.command("touch NEWS").await.assert_state("failed").assert_has("998").assert_has("`toolchains`");
    assert!(world.printed(&["doctor"], "").contains("Toolchains of acme/app"));
    for (wrong, fix) in [("python = 3.10", "in quotes"), ("nodejs = \"22\"", "no toolchain `nodejs`")] {
        world.configure(&format!("[coding.repos.\"acme/app\"]\ntoolchains = {{ {wrong} }}"));
        let said = world.printed(&["config", "check"], "");
        assert!(said.contains(fix), "{said}");
    }
}

#[tokio::test]
async fn what_is_set_by_hand_brings_no_card() {
    let world =
        node_project("[coding.repos.\"acme/app\"]\nchecks = [\"true\"]", json!({ "test": TEST }), &[]).await;
    let typed = "repo_add acme/app\nrepo_run acme/app touch NEWS\n";
    let printed = world.printed(&["chat"], typed);
    assert!(printed.contains("Checks passed") && !printed.contains("nvironment"), "{printed}");
}
