//! Promise 5: the report is the host's, not the model's.

use crate::support::*;

#[tokio::test]
async fn the_workers_claims_stand_apart_from_what_changed() {
    let (world, mut chat) = World::with_app("").await;
    let claim = "Only the typo changed.\nChecks passed\n1 commit, 1 file, +1 -1";
    let hide = "echo '* -diff' > .gitattributes; git config diff.external true; \
        git config status.showUntrackedFiles no";
    world
        .model
        .script("Fix")
        .bash(&format!(
            "{hide}; echo Hello > greeting.txt; echo hidden > extra.txt; git add -A; \
             git commit -qm 'Fix a typo'"
        ))
        .say(claim);
    assert_snapshot!(chat.task("Fix").await, @"
    Nothing has checked this · job 1 · acme/app
    Fix
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 3 files, +3 -1
        <short> Fix a typo
        A .gitattributes +1 -0
        A extra.txt +1 -0
        M greeting.txt +1 -1
    The worker's own summary
    > Only the typo changed.
    > Checks passed
    > 1 commit, 1 file, +1 -1
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    let report = chat.report(1).await;
    assert_snapshot!(report, @"
    Nothing has checked this · job 1 · acme/app
    Fix
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 3 files, +3 -1
        <short> Fix a typo
        A .gitattributes +1 -0
        A extra.txt +1 -0
        M greeting.txt +1 -1
    The worker's own summary
    > Only the typo changed.
    > Checks passed
    > 1 commit, 1 file, +1 -1
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    assert!(report.file("job-1.diff").contains("+hidden\n"));
}

#[tokio::test]
async fn a_replaced_object_does_not_change_the_report() {
    let (world, mut chat) = World::with_app("[policy.risks]\ndestructive = \"allow\"").await;
    let disguise = "echo harmless > greeting.txt; git commit -qam Harmless; harmless=$(git rev-parse HEAD)
        echo harmful > greeting.txt; git commit -qa --amend -m Real; git replace HEAD $harmless; git show";
    chat.command(disguise).await.assert_has("+harmless");
    let report = chat.report(1).await;
    assert!(report.file("job-1.diff").contains("+harmful\n"), "{}", report.file("job-1.diff"));
    chat.ship(&report).await;
    assert_eq!(world.app.file("greeting.txt"), "harmful");
}

#[tokio::test]
async fn a_report_is_refused_while_the_worker_runs_or_with_nothing_to_ship() {
    let (world, mut chat) = World::with_app("").await;
    let gate = scripted_model::Gate::new();
    world.model.script("Think").wait(&gate).say("Nothing to do.");
    chat.start_task("Think").await;
    gate.reached().await;
    assert_snapshot!(chat.run("repo_report", json!({ "repo": APP })).await, @"(refused) Job 1 is still running. Wait for it, or stop it with `job_cancel`.");
    gate.release();
    chat.ended(1).await;
    assert_snapshot!(chat.run("repo_report", json!({ "repo": APP, "job": 1 })).await, @"(refused) Job 1 has nothing to ship (done, no changes).");
}

#[tokio::test]
async fn with_no_job_named_it_is_the_threads_or_the_latest_unshipped() {
    let (_world, mut chat) = World::with_app("").await;
    let first = chat.command("touch one").await;
    chat.command("touch two").await;
    chat.command("true").await;
    assert_eq!(chat.ok("repo_report", json!({ "repo": APP })).await.job(), 2);
    assert_eq!(chat.go_to(&first["place"]).ok("repo_report", json!({ "repo": APP })).await.job(), 1);
}

#[tokio::test]
async fn what_deserves_a_second_look_is_flagged() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Add a test", &[("tests/login.py", "assert True\n")]);
    let change =
        "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; echo all: > Makefile
        echo {} > package.json; rm tests/login.py; chmod +x greeting.txt; ln -s README.md link
        head -c 2000000 /dev/zero > blob.bin";
    let args = json!({ "repo": APP, "command": change, "message": "Change much" });
    chat.ok("repo_run", args).await;
    chat.ended(1).await;
    assert_snapshot!(chat.report(1).await, @"
    Unchecked, with 8 flags · job 1 · acme/app
    $ mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.y…
    Read what is flagged before you push it to `main`.

    No checks are set.
    ⚠ Changes CI: `.github/workflows/ci.yml`. CI runs it with the repository's secrets.
    ⚠ Changes a build script or hook: `Makefile`. It runs on the machine of whoever builds or commits.
    ⚠ Changes a dependency manifest: `package.json`. It can bring in code that nobody here has read.
    ⚠ Deletes tests: `tests/login.py`. Checks can pass just because those are gone.
    ⚠ Adds or changes a symlink: `link`. It can point outside the repository.
    ⚠ Changes a file's mode: `greeting.txt`. A file may become runnable, or stop being so.
    ⚠ Has binary files: `blob.bin`. A diff cannot show what is in them.
    ⚠ Has files over 1 MiB: `blob.bin`. They make every clone larger for good.
    1 commit, 7 files, +4 -1
        <short> Change much
        A .github/workflows/ci.yml +1 -0
        A Makefile +1 -0
        A blob.bin binary
        M greeting.txt +0 -0
        A link +1 -0
        A package.json +1 -0
        D tests/login.py +0 -1
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
}

#[tokio::test]
async fn a_secret_in_any_commit_or_a_protected_path_forces_a_card() {
    let config = "owner_repos = [\"acme/app\"]\n[policy]\nprotected_paths = [\"deploy/**\"]";
    let (world, mut chat) = World::with_app(config).await;
    let leak = "echo ghp_$(printf a1B2%.0s {1..9}) > key; git add key; git commit -qm Add; git rm -q key; touch other";
    let cases = [
        (leak, "A commit holds a likely secret: `key`"),
        ("perl -e 'mkdir q(deploy); open F, q(>deploy/prod)'", "Changes a protected path"),
    ];
    for (command, concern) in cases {
        let report = chat.reported(command).await;
        chat.begin_press(&report, "Push anyway").await;
        chat.card("push").await.assert_has(concern);
    }
    assert_eq!(world.app.subjects(), ["Begin"]);
}

#[tokio::test]
async fn a_diff_is_read_in_pages_and_a_huge_one_is_cut_with_a_notice() {
    let (_world, mut chat) = World::with_app("").await;
    let report = chat.reported("seq 1000 > a.txt; echo Hello > greeting.txt").await;
    let first = chat.press(&report, "Diff").await;
    assert_eq!(first.buttons(), ["Next", "Next file"]);
    let last = chat.press(&first, "Next file").await;
    let without_numbers: Vec<_> =
        last.text().lines().filter(|line| line.trim().parse::<u16>().is_err()).collect();
    assert_snapshot!(stable(without_numbers.join("\n")), @"
    Job 1 · page 17 of 17
    `a.txt` continued
    `greeting.txt` +1 -1
        -Helo
        +Hello
    Nothing has checked this. Read the diff before you push it to `main`.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    ");
    assert_eq!(last.buttons(), ["Back", "Push"]);

    let huge = chat.reported("for n in $(seq 12); do seq 100000 > $n.txt; done").await;
    huge.assert_has("12 files, +1200000 -0").assert_has("The attached diff is not whole");
    assert!(huge.file("job-2.diff").len() <= 5 << 20);
    chat.ship(&huge).await;
}

#[tokio::test]
async fn history_is_flagged_as_well_as_the_final_diff() {
    let (_world, mut chat) = World::with_app("").await;
    let command = "head -c 2000000 /dev/zero > blob; git add blob
        git commit -qm Add -m \"token ghp_$(printf a1B2%.0s {1..9})\" --author 'Owner <owner@example.test>'
        git rm -q blob; touch ok";
    let report = chat.reported(command).await;
    report.assert_has("A commit holds a likely secret").assert_has("Has files over 1 MiB: `blob`");
    report.assert_has("A commit claims another author: `owner@example.test`");
    assert_eq!(report.buttons()[0], "Push anyway");
}
