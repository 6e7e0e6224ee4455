//! Odd repositories, odd remotes and workers that do odd things with git.

use crate::support::*;

const ANYTHING_GOES: &str = "[policy.risks]\ndestructive = \"allow\"";

#[tokio::test]
async fn an_empty_repository_gets_its_first_commit_on_its_own_default_branch() {
    let (world, mut chat) = World::with_app("").await;
    let empty = world.remote("acme/new", "trunk");
    chat.ok("repo_add", json!({ "source": "acme/new" })).await;
    chat.ok("repo_run", json!({ "repo": "acme/new", "command": "echo new > README.md" })).await;
    chat.ended(1).await;
    let report = chat.report(1).await;
    assert_snapshot!(report, @"
    Nothing has checked this · job 1 · acme/new
    $ echo new > README.md
    Read the diff before you push it to `trunk`.

    No checks are set.
    1 commit, 1 file, +1 -0
        <short> Run echo new > README.md
        A README.md +1 -0
    Commit `<sha>`, the first
    To `trunk` (new) at `<world>/forge/acme/new.git`
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    chat.ship(&report).await;
    assert_eq!(empty.git(&["rev-parse", "trunk"]), report.sha());
}

#[tokio::test]
async fn a_default_branch_that_is_renamed_is_followed() {
    let (world, mut chat) = World::with_app("").await;
    chat.command("touch one").await;
    world.app.git(&["branch", "-m", "main", "trunk"]);
    let report = chat.report(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["branch"]), "* trunk");
    assert_eq!(world.app.tip(), report.sha());
}

#[tokio::test]
async fn a_force_pushed_remote_loses_no_work_and_gets_none_of_its_old_history_back() {
    let (world, mut chat) = World::with_app("").await;
    chat.command("touch one").await;
    git(&world.app.clone, &["commit", "--amend", "-qm", "Begin anew"]);
    git(&world.app.clone, &["push", "-qf"]);
    let report = chat.report(1).await;
    chat.press(&report, "Update").await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.subjects(), ["Run touch one", "Begin anew"]);
}

#[tokio::test]
async fn an_unreachable_remote_is_named_and_the_work_waits() {
    let (world, mut chat) = World::with_app("").await;
    let report = chat.reported("touch one").await;
    std::fs::rename(&world.app.bare, world.path("away")).unwrap();
    assert_snapshot!(chat.press(&report, "Push").await, @"
    (refused) Not pushed: job 1 · acme/app
    The remote repository was not found. Check the address; if it is private, give the bot access. Git said: fatal: '<world>/forge/acme/app.git' does not appear to be a git repository
    fatal: Could not read from remote repository.
    ");
    let failed = chat.command("touch two").await;
    failed.assert_state("failed").assert_has("does not appear to be a git repository");
    std::fs::rename(world.path("away"), &world.app.bare).unwrap();
    chat.ship(&report).await;
    chat.press(&failed, "Resume").await;
    chat.ended(2).await.assert_state("done");
}

#[tokio::test]
async fn stop_ends_a_fetch_from_a_hanging_remote() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Newer", &[]);
    let hang = world.write("hang", &format!("#!/bin/bash\nexec -a {} sleep 600\n", world.marker()));
    world.write("home/.gitconfig", &format!("[uploadpack]\npackObjectsHook = {hang:?}\n"));
    chat.start_command("true").await;
    until("the remote hangs", || processes_with(&world.marker()) == 1).await;
    chat.ok("job_cancel", json!({ "job": 1 })).await;
    chat.ended(1).await.assert_state("cancelled");
    until("git is gone", || processes_with(&world.marker()) == 0).await;
}

#[tokio::test]
async fn whatever_a_worker_does_to_its_checkout_its_files_land() {
    let commit = "echo new > new.txt; git add -A; git commit -qm New";
    let cases = [
        (format!("git switch -qc feature; {commit}"), json!([])),
        (format!("git switch -q --detach; {commit}"), json!([])),
        (format!("{commit}; git switch -q main"), json!([])),
        (
            "echo new > new.txt; git add -A; git commit -q --amend -m Rewritten".into(),
            json!(["base_rewritten"]),
        ),
        (format!("git checkout -q --orphan fresh; {commit}"), json!(["base_rewritten", "strays"])),
        (format!("{commit}; rm -rf .git"), json!(["git_restored"])),
        (format!("{commit}; rm -rf .git; echo 'gitdir: /etc' > .git"), json!(["git_restored"])),
        ("echo new > new.txt; touch .git/index.lock".into(), json!([])),
        (format!("echo x >> README.md; git stash -q; {commit}"), json!(["strays"])),
    ];
    let (world, mut chat) = World::with_app(ANYTHING_GOES).await;
    for (command, notes) in cases {
        let before = world.app.tip();
        let ended = chat.command(&command).await;
        assert_eq!(ended.assert_state("done").data("notes"), &notes, "{command}");
        let report = chat.report(ended.job()).await;
        chat.ship(&report).await;
        assert_eq!(world.app.git(&["diff", "--name-status", &before, "HEAD"]), "A\tnew.txt", "{command}");
        world.app.git(&["update-ref", "HEAD", &before]);
    }
}

#[tokio::test]
async fn names_and_content_that_are_not_utf8_land_byte_for_byte() {
    let (world, mut chat) = World::with_app("").await;
    let command = r#"printf 'caf\xe9\n' > $'caf\xe9.txt'; touch $'two\nlines' ./-rf; git add -A; git commit -qm "$(printf 'Odd \033[2J')""#;
    let report = chat.reported(command).await;
    assert_snapshot!(report, @r"
    Nothing has checked this · job 1 · acme/app
    $ printf 'caf\xe9\n' > $'caf\xe9.txt'; touch $'two\nlines' ./-rf; git…
    Read the diff before you push it to `main`.

    No checks are set.
    1 commit, 3 files, +1 -0
        <short> Odd \u{1b}[2J
        A -rf +0 -0
        A caf\xe9.txt +1 -0
        A two\nlines +0 -0
    Commit `<sha>` on `<short>`
    To `main` at `<world>/forge/acme/app.git`
    (file job-1.diff)
    [Push] [Diff] [Request changes] [Discard]
    ");
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["ls-tree", "-l", "HEAD"]).matches("5\t\"caf\\351.txt\"").count(), 1);
}

#[tokio::test]
async fn a_checkout_that_is_not_clean_is_updated_and_its_untouched_files_stay_out() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Add scripts", &[("gradlew.bat", "one\r\ntwo\r\n"), ("mixed.bat", "one\r\ntwo\n")]);
    std::fs::write(world.app.clone.join(".gitattributes"), "*.bat text eol=crlf\n").unwrap();
    git(&world.app.clone, &["add", ".gitattributes"]);
    git(&world.app.clone, &["commit", "-qm", "Add attributes"]);
    git(&world.app.clone, &["push", "-q"]);
    let untouched = chat.command("touch new; git add -A; git commit -qm New").await.job();
    let edited = chat.command(r"printf 'three\r\n' >> gradlew.bat; touch mixed.bat").await.job();
    git(&world.app.clone, &["commit", "-qm", "Move on", "--allow-empty", "--only"]);
    git(&world.app.clone, &["push", "-q"]);
    for (job, changed) in [(untouched, "new"), (edited, "gradlew.bat")] {
        chat.ok("job_update", json!({ "job": job })).await;
        let report = chat.ended(job).await;
        chat.ship(report.assert_state("done")).await;
        assert_eq!(world.app.git(&["diff", "--name-only", "HEAD~", "HEAD"]), changed);
    }
}

#[tokio::test]
async fn a_hook_that_passes_a_limit_is_stopped_and_the_work_is_saved() {
    let (world, mut chat) = World::with_app("[sandbox.limits]\nmemory = \"100MiB\"").await;
    let hook = "#!/bin/sh\npython3 -c 'import time; held = b\"x\" * (300 << 20); time.sleep(20)' && \
        touch ran && git add ran\n";
    world.app.push("Add a hook", &[(".githooks/pre-commit", hook)]);
    let report = chat.reported("touch new").await;
    report.assert_has("the bot's commit was made without them").assert_has("1 file");
}

#[tokio::test]
async fn lfs_content_comes_in_and_goes_out_and_a_bare_pointer_is_refused() {
    let (world, mut chat) = World::with_app("").await;
    git(&world.app.clone, &["lfs", "install", "--local"]);
    git(&world.app.clone, &["lfs", "track", "*.bin"]);
    world.app.push("Add art", &[("old.bin", "old art")]);
    let report = chat.reported("cat old.bin old.bin > new.bin").await;
    chat.ship(&report).await;
    git(&world.app.clone, &["pull", "-q"]);
    assert_eq!(std::fs::read_to_string(world.app.clone.join("new.bin")).unwrap(), "old artold art");
    assert!(world.app.file("new.bin").contains("oid sha256:"));

    let report = chat.reported("echo lost > /tmp/art; git lfs pointer --file /tmp/art > lost.bin").await;
    report.assert_has("Points to LFS content that the job did not store");
    let push = chat.begin_push(&report).await;
    assert_eq!(chat.result(push).await["ok"], false);
}

#[tokio::test]
async fn the_repositorys_hooks_run_inside_on_the_hosts_commit_too() {
    let (world, mut chat) = World::with_app("").await;
    let hook = "#!/bin/sh\nwhoami > hooked.txt; git add hooked.txt; test ! -e bad\n";
    world.app.push("Add a hook", &[(".githooks/pre-commit", hook)]);
    assert!(chat.reported("touch good").await.file("job-1.diff").contains("+worker"));
    chat.reported("touch bad").await.assert_has("hooks refused the bot's commit");
}

#[tokio::test]
async fn commits_that_no_branch_holds_are_flagged_and_keep_the_workspace() {
    let (_world, mut chat) = World::with_app("").await;
    let commit = "touch new; git add new; git commit -qm New";
    for command in [
        format!("git checkout -q --detach; {commit}; git checkout -q -"),
        format!("git worktree add -q --detach /tmp/other; cd /tmp/other; {commit}"),
    ] {
        assert_eq!(chat.command(&command).await.data("notes"), &json!(["strays"]), "{command}");
    }
    assert_eq!(
        chat.command(&format!("{commit}; git commit -q --amend -m Newer")).await.data("notes"),
        &json!([])
    );
}

#[tokio::test]
async fn what_setup_made_is_committed_only_where_the_job_changed_it() {
    let setup = "mkdir -p gen .venv; echo made | tee gen/out app.lock .venv/lib >> greeting.txt";
    let (_world, mut chat) =
        World::with_app(&format!("{ANYTHING_GOES}\n[coding.repos.\"acme/app\"]\nsetup = {setup:?}")).await;
    chat.command("touch .venv/cache").await.assert_has("Nothing changed");
    let cases: [(&str, &[&str]); 3] = [
        ("touch gen/mine; echo more >> app.lock", &["app.lock", "gen/mine"]),
        ("echo Hi > greeting.txt", &["greeting.txt"]),
        ("rm -rf .git; touch new", &["new"]),
    ];
    for (command, expected) in cases {
        let report = chat.reported(command).await;
        let paths: Vec<_> =
            report.data("files").as_array().unwrap().iter().map(|file| &file["path"]).collect();
        assert_eq!(paths, expected, "{command}");
    }
}

#[tokio::test]
async fn a_name_that_is_not_found_says_on_which_forge_it_was_looked_for() {
    let world = World::new("").await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    world.write("threadwright.toml", &format!("[coding]\nforge = \"https://{closed}\""));
    let said = world.printed(&["chat"], "repo_add acme/app");
    assert!(said.contains("`acme/app` was looked for at") && said.contains("`coding.forge`"), "{said}");
}

#[tokio::test]
async fn a_test_script_that_is_not_executable_is_run_by_bash() {
    let world = World::new("").await;
    world.app.push("Add tests", &[("greet.sh", "echo Hello\n"), ("test.sh", "sh greet.sh\n")]);
    let card = world.chat_with_app().await.card("environment").await;
    assert_eq!(*card.data("checks"), json!(["bash test.sh"]));
}
