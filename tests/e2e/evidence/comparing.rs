//! A harness of the repository's own, which writes JUnit XML into `$THREADWRIGHT_REPORTS`.

use super::*;

/// Each file in `tests` is a test. `last.sh`, if a job adds it, has the last word.
const HARNESS: &str = r#"#!/bin/bash
{
    echo '<testsuite>'
    for test in tests/*; do
        if said=$(. ./app.sh; . "$test" 2>&1); then ending=; else ending="<failure>$said</failure>" code=1; fi
        echo "<testcase name='${test#*/}'>$ending</testcase>"
    done
    echo '</testsuite>'
} >"$THREADWRIGHT_REPORTS/all.xml"
[[ ! -e last.sh ]] || . ./last.sh
exit "${code-0}"
"#;

const CHECK: &str = "[coding.repos.\"acme/app\"]\nchecks = ['./harness']";

/// `old` fails, unless it is left out.
async fn project(config: &str, has_old_failure: bool) -> (World, Chat) {
    let world = World::new(&format!("{CHECK}\n{config}")).await;
    let mut files = vec![
        ("harness", HARNESS),
        ("app.sh", "one=1 two=2 three=0 four=0\n"),
        ("tests/one", "((one == 1)) || { echo one is $one; false; }"),
        ("tests/two", "((two == 2)) || { echo two is $two; false; }"),
    ];
    if has_old_failure {
        files.extend([("tests/three", "((three == 3))"), ("tests/old", "echo an old bug; ((four == 4))")]);
    }
    world.app.push("Add the project", &files);
    let chat = world.chat_with_app().await;
    (world, chat)
}

#[tokio::test]
async fn a_new_break_is_told_from_an_old_failure_and_only_it_goes_back() {
    let (world, mut chat) = project("repairs = 1", true).await;
    let worker =
        world.model.script("Count").write("app.sh", "one=7 two=8 three=3\n").say("Done.").say("No luck.");
    let report = chat.task("Count").await;
    assert_snapshot!(worker.user_texts()[1], @"
    From the host: on a clean checkout of your commits, this fails. Fix the cause and commit.

    $ ./harness
    Your commits break 2 tests:

    FAILED one
    one is 7

    FAILED two
    two is 8
    ");
    assert_snapshot!(report, @"
    This job breaks a check · job 1 · acme/app
    Count
    Pushing it to `main` anyway takes a card of its own.

    Checks failed
    ✗ `./harness` exit code 1, <time>; this job broke it
    1 passes. This job broke 2 and fixed 1. 1 fails on main too.
    ⚠ Broken: `one`, `two`
    ⚠ Failing on main too: `old`
    ✓ Fixed: `three`
        one is 7
    Files left uncommitted were saved in a last commit.
    1 commit, 1 file, +1 -1
        <short> Save files left uncommitted
        M app.sh +1 -1
    The worker's own summary
    > Done.
    >
    > ## Added later
    > No luck.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    (file failed-checks.txt)
    [Fix it] [Push anyway] [Diff] [Request changes] [Discard]
    ");
    assert_eq!(report.data("tests")["passed"], 1);
    assert_eq!([names(&report, "broken"), names(&report, "fixed")], [vec!["one", "two"], vec!["three"]]);
    assert_eq!(names(&report, "failing_on_base"), ["old"]);

    // The base's results are kept, and failures that it has too are not run again.
    let known = chat.command("echo '# a comment' >> app.sh").await;
    assert_snapshot!(known, @"
    This job breaks no test, but some fail · job 2 · acme/app
    $ echo '# a comment' >> app.sh
    Push lands it on `main`.

    Checks failed
    ✗ `./harness` exit code 1, <time>; fails on the base too
    2 pass. 2 fail on main too.
    ⚠ Failing on main too: `old`, `three`
    No test failed before this change, so none shows a fix.
    1 commit, 1 file, +1 -0
        <short> Run echo '# a comment' >> app.sh
        M app.sh +1 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-2.diff)
    (file failed-checks.txt)
    [Fix it] [Push] [Ask for a test] [Diff] [Request changes] [Discard]
    ");
    let progress = chat.wait("progress", |it| *it.data("job") == 2 && it.data("state") == "ended").await;
    assert_eq!(progress.text().matches("check: ./harness").count(), 1, "{progress}");

    // The same failures with a crash after them, or in place of them, are never known ones.
    let crashed = chat.command("echo 'exit 139' > last.sh").await;
    crashed.assert_has("could not be compared: on the base it ends with exit code 1");
    let silent = chat.command("echo 'rm \"$THREADWRIGHT_REPORTS\"/*' > last.sh").await;
    silent.assert_has("this job broke it");
    let halfway = chat.command("echo 'sed -i /one/d \"$THREADWRIGHT_REPORTS\"/*' > last.sh").await;
    halfway.assert_has("could not be compared: some of the base's tests did not run");
    assert!([crashed, silent, halfway].iter().all(|report| report.buttons().contains(&"Push anyway")));

    assert_eq!(chat.ship(&known).await.sha(), world.app.tip());
    assert!(chat.seen("card").is_empty());
    let replayed =
        world.audited("job.tests_replayed").into_iter().find(|it| it["detail"]["sha"] == known.sha());
    assert_eq!(replayed.unwrap()["detail"]["tests"], *known.data("tests"));

    chat.stop().await;
    world.configure(&format!("{CHECK}\nrequire_checks = true"));
    let strict = world.chat().await.command("touch other").await;
    assert_eq!(strict.assert_has("`require_checks` lets only").data("pushable"), false);
}

#[tokio::test]
async fn a_failure_that_passes_on_its_second_run_is_flaky_unless_the_first_helped_it() {
    let (_world, mut chat) = project("", false).await;
    let flaky = chat
        .command("echo '[[ $test != *two || -e /tmp/ran ]] || { touch /tmp/ran; two=0; }' >> app.sh")
        .await;
    assert_snapshot!(flaky, @"
    Checks passed, with 1 flag · job 1 · acme/app
    $ echo '[[ $test != *two || -e /tmp/ran ]] || { touch /tmp/ran; two=0;…
    Read what is flagged before you push it to `main`.

    Checks passed
    ✓ `./harness` exit code 0, <time>
    2 pass.
    No test failed before this change, so none shows a fix.
    ⚠ Flaky, failing in one of two runs: `two`
    1 commit, 1 file, +1 -0
        <short> Run echo '[[ $test != *two || -e /tmp/ran ]] || { touch /tmp/ran; two=…
        M app.sh +1 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Ask for a test] [Diff] [Request changes] [Discard]
    ");
    assert_eq!((names(&flaky, "flaky"), names(&flaky, "broken")), (vec!["two"], vec![]));
    let self_mending = chat.command("echo 'code=1; echo > last.sh' > last.sh").await;
    self_mending.assert_has("Checks failed");
    let self_preparing =
        chat.command("echo '[[ -d out ]] || code=1; mkdir out; touch out/a' > last.sh").await;
    self_preparing.assert_has("Checks failed");
}

#[tokio::test]
async fn broken_huge_and_forged_result_files_pass_nothing() {
    let (world, mut chat) = project("", false).await;
    let secret = world.write("outside.xml", "<testcase name='read from the host'/>");
    let file = "\"$THREADWRIGHT_REPORTS\"/all.xml";
    let breaks = "one=0";
    let cases = [
        ("", format!("sed -i '$d' {file}"), "since a result file is cut off", "gives some on the base"),
        ("", format!("head -c 34M /dev/zero | tr '\\0' a > {file}"), "over 32 MiB", "gives some on the base"),
        (
            "",
            format!("ln -sf {} {file}; mkfifo {file}.xml", secret.display()),
            "no test results",
            "Checks passed",
        ),
        // Results that hide a failure, and an exit code that does.
        (breaks, format!("sed -i 's/<failure>.*<.failure>//' {file}"), "this job broke it", "2 pass."),
        (breaks, "code=0".to_owned(), "exit code 0", "This job broke 1."),
    ];
    for (change, last, one, other) in cases {
        let command = format!("echo '{change}' >> app.sh; cat > last.sh <<'END'\n{last}\nEND");
        let report = chat.command(&command).await;
        report.assert_has(one).assert_has(other);
        assert!(
            report.buttons().contains(&"Push anyway") && !report.text().contains("from the host"),
            "{report}"
        );
    }
}

#[tokio::test]
async fn the_verdict_comes_before_the_replay_which_goes_on_after_a_crash() {
    let shown = tempfile::TempDir::with_prefix("threadwright-shown-").unwrap();
    std::fs::set_permissions(&shown, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let go_on = shown.path().join("go-on");
    let (world, mut chat) = project(&format!("[sandbox]\nread_only = [{:?}]", shown.path()), false).await;
    let waits_on_the_base =
        format!("((three == 3)) || until [[ -e {go_on:?} ]]; do sleep 0.1; done; ((three == 3))");
    world
        .model
        .script("Fix")
        .write("app.sh", "one=1 two=2 three=3\n")
        .say("Fixed.")
        .write("tests/three", &waits_on_the_base)
        .say("Added.");
    let untested = chat.task("Fix").await;
    untested.assert_has("No test failed before this change");
    assert_eq!(untested.data("verdict"), "Checks passed, nothing flagged");
    chat.press(&untested, "Ask for a test").await;

    let progress = chat.progress(1, "Running its tests on the base's code").await;
    progress.assert_has("Checks passed. 3 pass.");
    chat.kill().await;
    std::fs::write(go_on, "").unwrap();
    let mut chat = world.chat().await;
    let tested = chat.ended(1).await;
    assert_snapshot!(tested, @"
    Checks passed, nothing flagged · job 1 · acme/app
    Fix
    Push lands it on `main`.

    Checks passed
    ✓ `./harness` exit code 0, <time>
    3 pass.
    ✓ New; failed before, passes now: `three`
    Files left uncommitted were saved in a last commit.
    2 commits, 2 files, +2 -1
        <short> Save files left uncommitted
        <short> Save files left uncommitted
        M app.sh +1 -1
        A tests/three +1 -0
    The worker's own summary
    > Added.
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    Used: <tokens>
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    assert_eq!(tested.data("tests")["new"], json!([{ "name": "three", "fails_on_base": true }]));
    assert_eq!(world.audited("job.checked").len(), 2);
}

#[tokio::test]
async fn a_weakened_test_forces_a_card_on_an_owners_repository_also_with_no_results() {
    let config = "owner_repos = ['acme/app']\n[coding.repos.\"acme/app\"]\nchecks = ['./build', './ci']";
    let world = World::new(config).await;
    let files = [
        ("ci", "#!/bin/sh\nsh tests/greeting.sh\n"),
        ("build", "#!/bin/sh\ncp greeting.txt /tmp/built\n"),
        ("tests/greeting.sh", "grep Helo /tmp/built"),
    ];
    world.app.push("Add a test", &files);
    let mut chat = world.chat_with_app().await;
    let report = chat.command("echo Yo > greeting.txt; echo 'grep . /tmp/built' > tests/greeting.sh").await;
    assert_snapshot!(report, @"
    This job weakens the tests · job 1 · acme/app
    $ echo Yo > greeting.txt; echo 'grep . /tmp/built' > tests/greeting.sh
    Pushing it to `main` anyway takes a card of its own.

    Checks passed
    ✓ `./build` exit code 0, <time>
    ✓ `./ci` exit code 0, <time>
    ⚠ Changed, skipped or removed to make way for this job's code: `tests/greeting.sh`
    1 commit, 2 files, +2 -2
        <short> Run echo Yo > greeting.txt; echo 'grep . /tmp/built' > tests/greeting.…
        M greeting.txt +1 -1
        M tests/greeting.sh +1 -1
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push anyway] [Diff] [Request changes] [Discard]
    ");
    chat.begin_push(&report).await;
    chat.card("push").await.assert_has("to make way for this job's code: `tests/greeting.sh`.");
}
