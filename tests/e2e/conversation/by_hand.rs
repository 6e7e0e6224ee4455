//! Taking a job over, and handing it back.

use super::check_out;
use crate::support::*;

async fn share(chat: &mut Chat, job: i64) -> Event {
    chat.ok("job_share", json!({ "job": job })).await
}

fn history(remote: &Remote) -> String {
    remote.git(&["log", "--topo-order", "--format=%an: %s"])
}

#[tokio::test]
async fn what_people_push_is_taken_up_however_they_made_it_and_is_never_left_behind() {
    let (world, mut chat) = World::with_app("owner_repos = [\"acme/app\"]\nsquash = true").await;
    let app = &world.app;
    let commit = |name: &str| format!("touch {name}; git add -A; git commit -qm {name}");
    let worker = world.model.script("Build").bash(&commit("one")).say("Done.");
    let worker = worker.bash(&format!("ls; {}", commit("two"))).say("Done again.");
    let report = chat.task("Build").await;
    let shared = share(&mut chat, 1).await;
    assert_snapshot!(shared, @"
    Shared: job 1 · acme/app
    In your clone:
        git fetch origin && git switch threadwright/shared-1-<short>
    Push your commits to that branch. The job's next turn or `repo_report` takes them up.
    ");
    check_out(&app.clone, shared.data("checkout").as_str().unwrap());
    app.commit("Theirs", &[("theirs", "a\n")]);
    git(&app.clone, &["push", "-q"]);
    assert_snapshot!(chat.press(&report, "Push").await, @"
    (refused) Not pushed: job 1 · acme/app
    People have pushed to the shared branch of job 1. Nothing was pushed. `repo_report` takes up their commits.
    ");

    // The worker's next turn has it.
    chat.ok("job_amend", json!({ "job": 1, "note": "More" })).await;
    chat.ended(1).await.assert_has("Takes up 1 commit by Colleague");
    assert!(worker.tool_results()[1].text.contains("theirs"));

    // Both sides have gone on, and so has `main`.
    app.commit("Theirs again", &[("theirs", "b\n")]);
    git(&app.clone, &["push", "-q"]);
    git(&app.clone, &["switch", "-q", "main"]);
    app.push("Elsewhere", &[("elsewhere", "\n")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("done");

    // Rebased commits get a new branch, where someone amends them and merges `main`.
    let again = share(&mut chat, 1).await;
    assert_ne!(again.data("branch"), shared.data("branch"));
    app.push("Later", &[("later", "\n")]);
    check_out(&app.clone, again.data("checkout").as_str().unwrap());
    git(&app.clone, &["commit", "-q", "--amend", "-m", "Theirs, reworded"]);
    git(&app.clone, &["merge", "-q", "main", "-m", "Merge main"]);
    git(&app.clone, &["push", "-qf"]);
    let report = chat.report(1).await;
    assert_eq!(report.data("flags"), &json!([]));
    chat.ship(&report).await;
    assert_eq!(app.tip(), git(&app.clone, &["rev-parse", "HEAD"]));
    assert_snapshot!(history(app), @"
    Colleague: Merge main
    Colleague: Later
    Colleague: Theirs, reworded
    Threadwright: two
    Colleague: Theirs
    Threadwright: one
    Colleague: Elsewhere
    Colleague: Begin
    ");
}

#[tokio::test]
async fn what_people_take_out_of_a_shared_branch_stays_out() {
    let (world, mut chat) = World::with_app("owner_repos = [\"acme/app\"]").await;
    let app = &world.app;
    let commit = |names: &str| format!("touch {names}; git add -A; git commit -qm '{names}'");
    let first = format!("{}; {}", commit("kept unwanted"), commit("dropped"));
    world.model.script("Build").bash(&first).say("Done.").bash(&commit("newer")).say("Done again.");
    let report = chat.task("Build").await;
    check_out(&app.clone, share(&mut chat, 1).await.data("checkout").as_str().unwrap());
    git(&app.clone, &["reset", "-q", "--hard", "HEAD~1"]);
    git(&app.clone, &["push", "-qf"]);
    chat.press(&report, "Push").await.assert_has("People have pushed");
    chat.ok("job_amend", json!({ "job": 1, "note": "More" })).await;
    chat.ended(1).await.assert_state("done");

    // The job has a newer commit by now, and is being updated.
    git(&app.clone, &["rm", "-q", "unwanted"]);
    git(&app.clone, &["commit", "-q", "--amend", "--no-edit"]);
    let bundle = world.path("amended.bundle").display().to_string();
    git(&app.clone, &["bundle", "create", "-q", &bundle, "main..HEAD"]);
    let call = chat.send(json!({ "command": "job_import", "args": { "job": 1 }, "files": [bundle] })).await;
    chat.result(call).await.assert_has("another version of one of the job's commits");
    git(&app.clone, &["push", "-qf"]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("done");
    let report = chat.report(1).await;
    chat.ship(&report).await;
    assert_eq!(app.git(&["diff", "--name-only", "main~2", "main"]), "kept\nnewer");
    assert_eq!(app.subjects().len(), 3);
}

#[tokio::test]
async fn a_share_passes_the_push_gate_however_the_repository_ships() {
    let config = "[coding.repos.\"acme/app\"]\nship = \"pull_request\"\nmay_start = { tier = \"member\" }";
    let (world, mut chat) = World::with_app(config).await;
    chat.as_user("400").command("mkdir -p .github/workflows; touch .github/workflows/ci.yml").await;
    assert_eq!(chat.run("job_share", json!({ "job": 1 })).await["ok"], false);
    let call = chat.as_user("200").begin("job_share", json!({ "job": 1 })).await;
    let card = chat.card("push").await;
    assert_snapshot!(card, @"
    Share on a branch of acme/app?
    @200 asks to share job 1: $ mkdir -p .github/workflows; touch .github/workflows/ci.yml
    Commit `<sha>`
    To `threadwright/shared-1-<short>` at `<world>/forge/acme/app.git`
    1 commit, 1 file, +0 -0
    ⚠ Changes CI: `.github/workflows/ci.yml`. CI runs it with the repository's secrets.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    assert_eq!(world.app.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    chat.answer(&card, "approve").await;
    let shared = chat.result(call).await;
    assert_eq!(world.app.git(&["rev-parse", shared.data("branch").as_str().unwrap()]), card.sha());
}

#[tokio::test]
async fn bundles_and_patches_are_imported_as_people_make_and_save_them() {
    let (world, mut chat) = World::with_app("").await;
    let app = &world.app;
    chat.command("echo one > one").await;
    let made = |name: &str| world.path(name).display().to_string();
    app.commit("From a bundle", &[("bundled", "a\n")]);
    git(&app.clone, &["bundle", "create", "-q", &made("work.bundle"), "origin/main..main"]);
    app.commit("Première\n\nWith a reason.", &[("dos.txt", "a\r\n"), ("picture", "\0\u{1}")]);
    app.commit("Second", &[("dos.txt", "a\r\nb\r\n")]);
    let series = git(&app.clone, &["format-patch", "-2", "--cover-letter", "-o", &made("series")]);
    world.write("clones/app/greeting.txt", "Hello\n");
    let diff = git(&app.clone, &["diff"]).replace('\n', "\r\n");
    let as_powershell_saves_it =
        format!("\u{feff}{diff}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    std::fs::write(made("fix.diff"), as_powershell_saves_it).unwrap();
    world.write("notes.txt", "Some words.\n");
    world.write("stale.diff", &diff.replace("-Helo", "-Howdy").replace("index ", "x "));

    let import =
        |files: Vec<String>| json!({ "command": "job_import", "args": { "job": 1 }, "files": files });
    let mut said = Vec::new();
    let series = series.lines().rev().map(String::from).collect();
    let alone = |name| vec![made(name)];
    for files in
        [vec![], alone("notes.txt"), alone("stale.diff"), alone("work.bundle"), series, alone("fix.diff")]
    {
        let call = chat.send(import(files)).await;
        let result = chat.result(call).await;
        if result["ok"] == true {
            chat.ended(1).await.assert_state("done");
        }
        said.push(result.to_string());
    }
    assert_snapshot!(said.join("\n"), @"
    (refused) Attach a git bundle or a patch. On Discord, choose `job_import` under `/more` with no arguments, and its form takes the file. At the terminal, `attach PATH` comes first.
    (refused) `notes.txt` was not imported. It is neither a bundle nor a patch. `git bundle`, `git format-patch` and `git diff` make one.
    (refused) `stale.diff` was not imported. It does not apply to the job's commits. Make it again on top of them, or send a bundle, whose conflicts go to the worker. Git said: error: greeting.txt: patch does not apply
    Job 1 on acme/app takes up your commits: #job-1
    Job 1 on acme/app takes up your commits: #job-1
    Job 1 on acme/app takes up your commits: #job-1
    ");
    let report = chat.report(1).await;
    chat.ship(report.assert_has("A commit claims another author")).await;
    assert_snapshot!(history(app), @"
    local: Apply fix.diff
    Colleague: Second
    Colleague: Première
    Colleague: From a bundle
    Threadwright: Run echo one > one
    Colleague: Begin
    ");
    assert_eq!(
        [app.file("greeting.txt"), app.file("dos.txt"), app.file("picture")],
        ["Hello", "a\r\nb", "\0\u{1}"]
    );

    chat.ok("job_revert", json!({ "job": 1 })).await;
    let revert = chat.ended(2).await;
    assert_eq!(revert.data("commits")[0]["subject"], "Revert \"Run echo one > one\" and 4 later commits");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_terminal_attaches_files_saves_pictures_and_does_not_repeat_an_old_failure() {
    let world = World::new("").await;
    world.write("fix.diff", "--- a/greeting.txt\n+++ b/greeting.txt\n@@ -1 +1 @@\n-Helo\n+Hello\n");
    (world.model.script("Draw").bash("printf '\\211PNG\\0' > /tmp/shot.png"))
        .call("post", json!({ "path": "/tmp/shot.png" }))
        .say("Drawn.");
    let lines = "repo_add acme/app\nrepo_task acme/app Draw\na1\nattach gone\nattach fix.diff\njob_show 1\n\
        job_import 1\n\
                 repo_run acme/app test -e ~/again || ! touch ~/again\njob_resume 2\n\
                 schedule_add every monday 9am repo_run acme/app true\nschedule_add every monday repo_rnu\n";
    let printed = world.printed(&["chat"], lines);
    let expected = [
        "✓ Saved `attachment-1-shot.png`.",
        "✗ `gone` cannot be sent",
        "Apply fix.diff",
        "Job 2 failed",
        "Job 2 done",
        "Schedule 1 added",
        "Put the time in quotes",
    ];
    assert_eq!(expected.map(|words| printed.matches(words).count()), [1; 7], "{printed}");
    assert_eq!(std::fs::read(world.path("attachment-1-shot.png")).unwrap(), b"\x89PNG\0");
}

#[tokio::test]
async fn the_terminal_prints_a_result_once_though_the_jobs_thread_is_told_too() {
    let (world, mut chat) = World::with_app("owner_repos = [\"acme/app\"]").await;
    let app = &world.app;
    chat.command("echo one > one").await;
    chat.stop().await;
    let shared = world.printed(&["chat"], "job_share 1\njob_share 1\n");
    assert_eq!(shared.matches("In your clone:").count(), 2, "{shared}");

    let branch = app.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/threadwright"]);
    check_out(&app.clone, &format!("git fetch origin && git switch {branch}"));
    app.commit("Theirs", &[("theirs", "a\n")]);
    git(&app.clone, &["push", "-q"]);
    let reported = world.printed(&["chat"], "repo_report job=1\n");
    assert_eq!(reported.matches("2 commits, 2 files").count(), 1, "{reported}");
}
