//! Checks that the host runs on a clean checkout.

use crate::support::*;

const GREETS: &str = "[coding.repos.\"acme/app\"]\nchecks = [\"grep -x Helo greeting.txt || \
    { echo wrong greeting; exit 4; }\"]";

#[tokio::test]
async fn a_failure_is_shown_with_its_log_and_forces_a_card_on_an_owner_repository() {
    let (world, mut chat) = World::with_app(&format!("owner_repos = [\"acme/app\"]\n{GREETS}")).await;
    let report = chat.reported("echo Yo > greeting.txt").await;
    assert_snapshot!(report, @"
    This job breaks a check · job 1 · acme/app
    $ echo Yo > greeting.txt
    Pushing it to `main` anyway takes a card of its own.

    Checks failed
    ✗ `grep -x Helo greeting.txt || { echo wrong greeting; exit 4;…` exit code 4, <time>; this job broke it
        wrong greeting
    1 commit, 1 file, +1 -1
        <short> Run echo Yo > greeting.txt
        M greeting.txt +1 -1
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    (file failed-checks.txt)
    [Fix it] [Push anyway] [Diff] [Request changes] [Discard]
    ");
    assert!(report.file("failed-checks.txt").contains("\nwrong greeting\n[exit code 4]"));
    let push = chat.begin_press(&report, "Push anyway").await;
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
    let check = "test -e build/ok || test -e ~/.cache/pip/ok || test -e ~/.npm/_cacache/ok || \
        test -e /tmp/ok || command -v ok || test -e ok";
    let config = format!(
        "[coding.repos.\"acme/app\"]\nsetup = \"mkdir -p build ~/.cache/pip ~/.npm/_cacache; \
         touch ~/.npm/_cacache/real\"\nchecks = [{check:?}]\n[policy.risks]\ndestructive = \"allow\""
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
async fn a_check_does_not_find_the_bases_copy_of_the_project_in_its_home() {
    // As `mvn install` and its like do.
    let setup = "if test -d module; then install -D module/source ~/.m2/repository/acme/own.jar; fi";
    let checks = ["find ~ -name own.jar | grep ."];
    let world =
        World::new(&format!("[coding.repos.\"acme/app\"]\nsetup = {setup:?}\nchecks = {checks:?}")).await;
    world.app.push("Add a module", &[("module/source", "")]);
    let mut chat = world.chat_with_app().await;
    chat.command("touch other").await.assert_has("Checks passed");
    let without = chat.command("git rm -rq module").await;
    without.assert_has("✗ `find ~").assert_has("this job broke it");
}

#[tokio::test]
async fn a_result_holds_only_for_all_that_it_ran_with() {
    let config = |more: &str| {
        format!(
            "[coding.repos.\"acme/app\"]\nchecks = [\"true\"]\nrequire_checks = true\n\
             files = {{ local = \"local.txt\" }}\n{more}"
        )
    };
    let world = World::new(&config("")).await;
    world.write("local.txt", "first");
    let mut chat = world.chat_with_app().await;
    let passed = chat.reported("touch one").await;
    let changes = [
        ("env = { MODE = \"strict\" }", "first"),
        ("services = [\"sleep 60\"]", "first"),
        ("toolchains = { node = \"*\" }", "first"),
        ("setup = \"true\"", "first"),
        ("[sandbox]\nread_only = [\"/usr/share\"]", "first"),
        ("", "second"),
    ];
    for (more, local) in changes {
        chat.stop().await;
        world.configure(&config(more));
        world.write("local.txt", local);
        chat = world.chat().await;
        let push = chat.begin_push(&passed).await;
        chat.result(push).await.assert_has("Nothing was pushed");
        let report = chat.report(1).await;
        assert!(!report.text().contains("Checks passed"), "{more}: {report}");
    }
    // What they do not run with is no reason to run them again.
    chat.stop().await;
    world.configure(&config("repairs = 5"));
    world.write("local.txt", "first");
    world.chat().await.report(1).await.assert_has("Checks passed");
}

#[tokio::test]
async fn checks_are_set_in_chat_and_the_config_wins() {
    let (world, mut chat) = World::with_app("").await;
    let unchecked = chat.reported("touch one").await;
    unchecked.assert_has("No checks are set.");
    let both = json!(["[ -e one ]", "true"]);
    for checks in [json!("[ -e one ]\ntrue"), json!(both.to_string()), both.clone()] {
        assert_eq!(
            *chat.ok("repo_checks", json!({ "repo": APP, "checks": checks })).await.data("checks"),
            both
        );
    }
    let mistyped = chat.run("repo_checks", json!({ "repo": APP, "checks": "['a', 'b']" })).await;
    assert_snapshot!(mistyped, @r#"(refused) `checks` is not a list of commands (expected value at line 1 column 2). Write it as `["make lint", "make test"]`."#);
    assert_snapshot!(chat.press(&unchecked, "Push").await, @"(refused) Nothing was pushed for `<short>`. The repository's setup or checks have changed since the report. `repo_report` makes a new one.");

    let report = chat.report(1).await;
    chat.press(&report, "Run checks").await;
    chat.ended(1).await.assert_has("✓ `[ -e one ]`");
    chat.stop().await;
    world.configure("[coding.repos.\"acme/app\"]\nchecks = [\"false\"]");
    assert_snapshot!(world.chat().await.run("repo_checks", json!({ "repo": APP })).await, @"
    Checks for acme/app
    Checks
        false
    The config file sets `checks`, and a command cannot override that.
    ");
}
