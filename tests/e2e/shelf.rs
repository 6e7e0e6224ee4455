//! Adding, listing, adopting and removing repositories.

use crate::support::*;

#[tokio::test]
async fn the_list_says_what_each_repository_is_and_what_is_under_way() {
    let (world, mut chat) = World::with_app("").await;
    world.remote("acme/empty", "trunk");
    chat.ok("repo_add", json!({ "source": "acme/empty" })).await;
    chat.command("touch one").await;
    chat.start_command("git reset --hard").await;
    chat.card("hold").await;
    world.app.push("Add CI", &[(".github/workflows/ci.yml", "on: [push]\n")]);
    chat.ok("repo_list", json!({})).await.assert_has("Begin");
    assert_snapshot!(chat.run("repo_list", json!({ "fetch": true })).await, @"
    acme/app
    A small app.
    `main` at `<short>` Add CI, <date>
    A push triggers CI. Running: job 2. Unshipped: job 1.

    acme/empty
    `trunk` has no commits yet.
    A push triggers no CI.
    ");
    assert_snapshot!(chat.run("job_list", json!({})).await, @"
    Jobs
    Needs you (1)
    2. $ git reset --hard
    Waits for approval
    acme/app · #job-2

    Ready (1)
    1. $ touch one
    Nothing has checked this
    acme/app · #job-1
    [Answer 2] [Report 1]
    ");
    assert_snapshot!(chat.run("job_show", json!({ "job": 1 })).await, @"
    Job 1 · acme/app
    Nothing has checked this · asked by @local, <date> · #job-1
        touch one
    Worked <time>
    Commit `<sha>` for `main`
    [Report] [Discard]
    ");
}

#[tokio::test]
async fn a_bad_source_is_refused_with_its_reason_and_leaves_nothing() {
    let (world, mut chat) = World::with_app("").await;
    let sources = [
        "https://ada:hunter2-hunter2@127.0.0.1/acme/app.git",
        "https://127.0.0.1/acme/app.git?token=hunter2-hunter2",
        "ext::sh -c touch% tripped",
        "--upload-pack=touch tripped",
        "acme/missing",
        "./home",
        "ACME/APP",
        "acme/app",
    ];
    let mut refusals = String::new();
    for source in sources {
        refusals += &format!("{}\n", chat.run("repo_add", json!({ "source": source })).await);
    }
    assert_snapshot!(refusals, @"
    (refused) The URL holds a user name, password or token. Leave it out, and give the bot's account an SSH key or a git credential helper. If it was a real secret, revoke it.
    (refused) The URL has a query, which may hold a secret. Leave out the `?` and all that follows it.
    (refused) Only https, ssh and local paths are allowed: other transports run programs or lack encryption. Give the repository's https or ssh URL.
    (refused) An address cannot start with a dash, which git or ssh would take for an option.
    (refused) There is no folder <world>/forge/acme/missing on this machine. Check the path.
    (refused) <world>/home is not a git repository. Check the path, or run `git init` there.
    (refused) There is no folder <world>/forge/ACME/APP on this machine. Check the path.
    (refused) acme/app is already on the shelf. Choose another name, or remove it first with `repo_remove`.
    ");
    assert_eq!(chat.ok("repo_list", json!({})).await.data("repos").as_array().unwrap().len(), 1);
    assert!(
        !world.path("tripped").exists()
            && !chat.transcript().contains("hunter2")
            && !world.store_holds("hunter2")
    );
    assert_snapshot!(chat.run("repo_run", json!({ "repo": "acme/apq", "command": "true" })).await, @"(refused) acme/apq is not on the shelf. Did you mean acme/app?");
}

#[tokio::test]
async fn a_slow_clone_shows_its_progress() {
    let world = World::new("").await;
    let release = world.path("release");
    let wait = format!(
        "#!/bin/sh\nfor _ in $(seq 600); do [ -e {} ] && break; sleep 0.1; done\nexec \"$@\"\n",
        release.display()
    );
    world.write(
        "home/.gitconfig",
        &format!("[uploadpack]\npackObjectsHook = {:?}\n", world.write("slow", &wait)),
    );
    let mut chat = world.chat().await;
    let add = chat.begin("repo_add", json!({ "source": APP })).await;
    chat.wait("progress", |event| event.text().starts_with("Cloning")).await;
    world.write("release", "");
    chat.result(add).await.assert_has("Added acme/app");
}

#[tokio::test]
async fn a_local_clone_ships_to_its_own_upstream() {
    let world = World::new("").await;
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": "./clones/app", "name": APP })).await;
    let report = chat.reported("echo Hello > greeting.txt").await;
    assert_eq!(chat.ship(&report).await.sha(), world.app.tip());
    assert_eq!(git(&world.app.clone, &["log", "--format=%s"]), "Begin");
}

#[tokio::test]
async fn a_clone_with_no_upstream_gets_a_branch_and_keeps_its_files() {
    let world = World::new("").await;
    git(&world.app.clone, &["remote", "remove", "origin"]);
    world.write("clones/app/README.md", "Half written");
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": "./clones/app", "name": APP })).await;
    let report = chat.reported("echo Hello > greeting.txt").await;
    assert_snapshot!(chat.ship(&report).await, @"
    Pushed: job 1 · acme/app
    `threadwright/job-1` is now at `<sha>` (1 commit, 1 file, +1 -1).
    Approved by @local.
    Your files are untouched. To take it, run this in `<world>/clones/app`
        git merge threadwright/job-1
    ");
    assert_eq!(git(&world.app.clone, &["status", "--short", "--branch"]), "## main\n M README.md");
    git(&world.app.clone, &["merge", "--ff-only", "threadwright/job-1"]);
    assert_eq!(git(&world.app.clone, &["rev-parse", "HEAD"]), report.sha());
}

#[tokio::test]
async fn an_adopted_clone_is_left_alone_and_its_unpushed_commits_can_ship() {
    let world = World::new(r#"adopt = [{ from = "clones/app", repo = "acme/app" }]"#).await;
    let unpushed = world.app.commit("Work from before", &[("old.txt", "old\n")]);
    let state =
        || git(&world.app.clone, &["for-each-ref"]) + &git(&world.app.clone, &["config", "--local", "-l"]);
    let before = state();
    world.chat().await.stop().await;

    let mut chat = world.chat().await;
    assert_eq!(chat.ok("job_list", json!({})).await.data("jobs").as_array().unwrap().len(), 1);
    let report = chat.ok("repo_report", json!({ "repo": APP })).await;
    chat.ship(&report).await;
    assert_eq!((world.app.tip(), state()), (unpushed, before));
}

#[tokio::test]
async fn adoption_never_replaces_a_shelf_entry() {
    let (world, mut chat) = World::with_app("").await;
    chat.stop().await;
    world.remote("acme/other", "main").push("Other", &[]);
    world.configure(r#"adopt = [{ from = "clones/acme/other", repo = "acme/app" }]"#);
    world.chat().await.ok("repo_list", json!({ "fetch": true })).await.assert_has("Begin");
}

#[tokio::test]
async fn removal_asks_first_only_if_work_would_be_lost() {
    let (world, mut chat) = World::with_app("").await;
    chat.ok("repo_remove", json!({ "repo": APP })).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    let report = chat.reported("touch one").await;

    let removal = chat.begin("repo_remove", json!({ "repo": APP })).await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @"
    Remove acme/app?
    This unshipped work would be lost for good:
        job 1: $ touch one
    `job_export` saves a job's commits.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    chat.answer(&card, "decline").await;
    assert_eq!(chat.result(removal).await["ok"], false);
    chat.report(1).await;

    let removal = chat.begin("repo_remove", json!({ "repo": APP })).await;
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    assert_snapshot!(chat.result(removal).await, @"acme/app is off the shelf. Its upstream is untouched.");
    until("the job's folder is gone", || !world.path("data/jobs/1").exists()).await;
    chat.ok("repo_add", json!({ "source": APP })).await;
    assert_eq!(chat.run("repo_push", json!({ "repo": APP, "sha": report.sha() })).await["ok"], false);
}

#[tokio::test]
async fn only_the_latest_lists_are_kept_for_their_buttons() {
    let (_world, mut chat) = World::with_app("").await;
    let report = chat.command("touch one").await;
    let mut lists = Vec::new();
    for _ in 0..55 {
        lists.push(chat.ok("job_list", json!({})).await);
    }
    chat.press(&lists[0], "Report 1").await.assert_has("no longer applies");
    chat.press(&lists[10], "Report 1").await.assert_has("touch one");
    chat.press(&report, "Push").await.assert_has("Pushed");
}
