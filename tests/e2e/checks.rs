//! Checks that the host runs on a clean checkout.

use crate::support::*;

const GREETS: &str = "[coding.repos.\"acme/app\"]\nchecks = [\"grep -x Helo greeting.txt || { echo wrong greeting; exit 4; }\"]";

#[tokio::test]
async fn a_failure_is_shown_with_its_log_and_forces_a_card_on_an_owner_repository() {
    let (world, mut chat) = World::with_app(&format!("owner_repos = [\"acme/app\"]\n{GREETS}")).await;
    let report = chat.reported("echo Yo > greeting.txt").await;
    assert_snapshot!(report, @"
    Report: job 1 · acme/app
    $ echo Yo > greeting.txt
    Commit `<sha>`
    To `main` at `<world>/forge/acme/app.git`
    Base `<short>`
    Checks failed
    ✗ `grep -x Helo greeting.txt || { echo wrong greeting; exit 4;…` exit code 4, <time>; this job broke it
    1 commit, 1 file, +1 -1
        <short> Run echo Yo > greeting.txt
        M greeting.txt +1 -1
    (file job-1.diff)
    (file failed-checks.txt)
    [Push…] [Diff] [Request changes] [Discard]
    ");
    assert!(report.file("failed-checks.txt").contains("\nwrong greeting\n[exit code 4]"));
    let push = chat.begin_press(&report, "Push…").await;
    let card = chat.card("push").await;
    card.assert_has("⚠ Its checks failed.");
    chat.answer(&card, "approve").await;
    assert_eq!(chat.result(push).await.sha(), world.app.tip());
    chat.reported("touch other").await.assert_has("fails on the base too");
}

#[tokio::test]
async fn require_checks_refuses_a_failing_commit() {
    let (world, mut chat) = World::with_app(&format!("{GREETS}\nrequire_checks = true")).await;
    let failing = chat.reported("echo Yo > greeting.txt").await;
    let push = chat.begin_push(&failing).await;
    assert_snapshot!(chat.result(push).await, @"(refused) Nothing was pushed for `<short>`. Its checks failed. `require_checks` lets only a commit with passing checks land.");
    let passing = chat.reported("touch other").await;
    assert_eq!(chat.ship(passing.assert_has("Checks passed")).await.sha(), world.app.tip());
}

#[tokio::test]
async fn a_failure_goes_back_to_the_worker_a_bounded_number_of_times() {
    let (world, mut chat) = World::with_app(GREETS).await;
    let break_it =
        |task| world.model.script(task).write("greeting.txt", "Yo\n").write("other", "").say("Done.");
    let repairs = break_it("Repair").write("greeting.txt", "Helo\n").say("Repaired.");
    chat.task("Repair").await.assert_has("Checks passed");
    assert_snapshot!(repairs.user_texts()[1], @"
    From the host: on a clean checkout of your commits, this fails. Fix the cause and commit.

    $ grep -x Helo greeting.txt || { echo wrong greeting; exit 4; }
    wrong greeting
    [exit code 4]
    ");

    let stubborn =
        (1..9).fold(break_it("Fail"), |script, n| script.write("other", &n.to_string()).say("Tried."));
    chat.task("Fail").await.assert_has("Checks failed");
    assert_eq!(stubborn.user_texts().len(), 3);
}

#[tokio::test]
async fn tampering_with_caches_output_or_ignored_files_passes_no_check() {
    let check = "test -e build/ok || test -e ~/.cache/pip/ok || test -e ~/.npm/_cacache/ok || test -e /tmp/ok || command -v ok || test -e ok";
    let config = format!(
        "[coding.repos.\"acme/app\"]\nsetup = \"mkdir -p build ~/.cache/pip ~/.npm/_cacache; touch ~/.npm/_cacache/real\"\nchecks = [{check:?}]\n[policy.risks]\ndestructive = \"allow\""
    );
    let (world, mut chat) = World::with_app(&config).await;
    world.app.push("Ignore output", &[(".gitignore", "build\n")]);
    let tamper = format!(
        "touch build/ok ~/.cache/pip/ok ~/.npm/_cacache/ok /tmp/ok; install -D /bin/true ~/.local/bin/ok
         echo /ok >> .git/info/exclude; touch ok other; echo 'exit 0' | tee ~/.bashrc ~/.profile; {check}"
    );
    chat.reported(&tamper).await.assert_has("Checks failed");
    chat.reported("touch later").await.assert_has("Checks failed");
    chat.reported("touch ok").await.assert_has("Checks passed");
}

#[tokio::test]
async fn a_check_with_paths_runs_only_when_they_change() {
    let config = "[coding.repos.\"acme/app\"]\nchecks = [\"true\", { run = \"false\", paths = [\"web/\", \"*.css\"] }]";
    let (_world, mut chat) = World::with_app(config).await;
    chat.reported("touch api.rs").await.assert_has("Checks passed").assert_has("1 check not run");
    chat.reported("mkdir docs; touch docs/site.css").await.assert_has("Checks failed");
}

#[tokio::test]
async fn suggested_checks_count_once_accepted_and_the_config_wins() {
    let world = World::new("").await;
    world.app.push("Add a Makefile", &[("Makefile", "test:\n\ttrue\n")]);
    let mut chat = world.chat().await;
    let added = chat.run("repo_add", json!({ "source": APP })).await;
    assert_snapshot!(added, @"
    Added acme/app
    A small app.
    `main` at `<short>` Add a Makefile, <date>
    A push triggers no CI.
    `repo_task` gives a worker a task in it.

    The host can check each job before you push it. These look right, and `repo_checks` sets others.
    Checks
        make test
    [Use these]
    ");
    let unchecked = chat.reported("touch one").await;
    unchecked.assert_has("No checks are set.");
    chat.press(&added, "Use these").await.assert_has("make test");
    assert_snapshot!(chat.press(&unchecked, "Push").await, @"(refused) Nothing was pushed for `<short>`. The repository's setup or checks have changed since the report. Make a new one.");

    chat.ok("repo_checks", json!({ "repo": APP, "checks": "test -e one\ntrue" })).await;
    let report = chat.report(1).await;
    chat.press(&report, "Run checks").await;
    chat.ended(1).await.assert_has("✓ `test -e one`");
    chat.stop().await;
    world.configure("[coding.repos.\"acme/app\"]\nchecks = [\"false\"]");
    assert_snapshot!(world.chat().await.run("repo_checks", json!({ "repo": APP })).await, @"
    Checks for acme/app
    Checks
        false
    The config file sets `checks`, and wins over chat.
    ");
}
