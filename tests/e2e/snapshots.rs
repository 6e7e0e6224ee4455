//! Snapshots: later jobs and checks start warm, and nothing stale, private or worker-made comes with that.

use std::fs;

use crate::support::*;

/// Leaves a mark that differs each time that it runs.
const STAMP: &str = "mkdir -p out ~/.tool; echo $EPOCHREALTIME | tee ~/.tool/stamp /tmp/stamp > out/stamp";
const CACHE: &str = "data/caches/acme+app";

fn config(lines: &str) -> String {
    format!("[policy.risks]\ndestructive = \"allow\"\n[coding.repos.\"acme/app\"]\n{lines}")
}

async fn stage(lines: &str, files: &[(&str, &str)]) -> (World, Chat) {
    let world = World::new(&config(lines)).await;
    world.write("app.env", "API_TOKEN=first-0badc0ffee\n");
    world.app.push("Add more", &[&[(".gitignore", "out\ntarget\n")], files].concat());
    let chat = world.chat_with_app().await;
    (world, chat)
}

/// What a command prints in a new job.
async fn printed(chat: &mut Chat, command: &str) -> String {
    marked(&chat.command(&format!("echo \"<<$({command})>>\"")).await)
}

/// What a job printed between `<<` and `>>`.
fn marked(ended: &Event) -> String {
    let (_, output) = ended.assert_state("done").text().rsplit_once("<<").unwrap();
    output.split_once(">>").unwrap().0.replace("\n    ", "\n")
}

async fn stamp(chat: &mut Chat) -> String {
    printed(chat, "cat out/stamp").await
}

fn count_snapshots(world: &World) -> usize {
    fs::read_dir(world.path("data/snapshots")).unwrap().count()
}

#[tokio::test]
async fn later_jobs_get_overlays_with_setup_done_and_nothing_that_a_worker_wrote() {
    later_jobs_skip_setup(true).await;
}

#[tokio::test]
async fn later_jobs_get_copies_with_setup_done_and_nothing_that_a_worker_wrote() {
    later_jobs_skip_setup(false).await;
}

async fn later_jobs_skip_setup(overlays: bool) {
    let setup = format!("setup = \"{STAMP}; mkdir out/empty; ln -s stamp out/link\"");
    let checks = "checks = [\"cmp out/stamp seen\"]";
    let (world, mut chat) =
        stage(&format!("{setup}\n{checks}\n[sandbox]\noverlays = {overlays}"), &[("seen", "-")]).await;
    let look = "cat out/link ~/.tool/stamp /tmp/stamp greeting.txt; ls -A out .git/hooks; git stash list; git status -s; git config user.spoiled";
    let first = printed(&mut chat, look).await;
    let spoil = "echo spoiled | tee out/stamp ~/.tool/stamp /tmp/stamp out/new .git/hooks/new greeting.txt; git stash -q; git config user.spoiled yes";
    assert_ne!(printed(&mut chat, &format!("{spoil} >/dev/null; {look}")).await, first);
    assert_eq!(world.path("data/jobs/2/sandbox-0/snapshot").exists(), overlays);
    chat.command("cp out/stamp seen").await.assert_has("Checks passed");
    let same = format!("test \"$({look})\" = '{first}'");
    for job in [chat.start_command(&same).await, chat.start_command(&same).await] {
        chat.ended(job).await.assert_state("done");
    }
    chat.stop().await;
    let mut chat = world.chat().await;
    assert_eq!(printed(&mut chat, look).await, first);

    chat.stop().await;
    world.configure(&config(&format!("setup = \"{STAMP}\"\nsnapshots = false")));
    let mut chat = world.chat().await;
    assert_ne!(stamp(&mut chat).await, stamp(&mut chat).await);
    until("the snapshot is gone", || !world.path(CACHE).join("snapshot").exists()).await;
}

#[tokio::test]
async fn jobs_sent_together_share_one_setup_and_a_stop_cuts_the_wait() {
    let (world, mut chat) = stage("", &[]).await;
    chat.stop().await;
    let gate = world.write("gate/keep", "").with_file_name("open");
    world.configure(&config(&format!(
        "setup = \"until test -e {}; do sleep 0.05; done; {STAMP}\"\n[sandbox]\nread_only = [{:?}]",
        gate.display(),
        world.path("gate")
    )));
    let (mut chat, show) = (world.chat().await, "echo \"<<$(cat out/stamp)>>\"");
    let first = chat.start_command(show).await;
    chat.progress(first, "Setting up").await;
    let second = chat.start_command(show).await;
    chat.progress(second, "Waiting for another job's setup").await;
    let third = chat.start_command(show).await;
    let waiting = chat.progress(third, "Waiting for another job's setup").await;
    chat.press(&waiting, "Stop").await;
    chat.ended(third).await.assert_state("cancelled");

    fs::write(gate, "").unwrap();
    let made = marked(&chat.ended(first).await);
    assert_eq!((made.is_empty(), marked(&chat.ended(second).await)), (false, made));
}

#[tokio::test]
async fn a_shared_checkout_is_like_a_new_one_wherever_upstream_has_moved() {
    let (world, mut chat) = stage("", &[("old.txt", "")]).await;
    let look = "git branch --all --format='%(refname) %(subject)'; git tag; git branch --show-current; git status -s; ls; cat greeting.txt";
    printed(&mut chat, look).await;
    fs::write(world.path(CACHE).join("snapshot/home/from-the-snapshot"), "").unwrap();
    fs::remove_file(world.app.clone.join("old.txt")).unwrap();
    world.app.commit("Remove a file", &[]);
    world.app.push("Move on", &[("greeting.txt", "Hi\n"), ("new.txt", "")]);
    world.app.git(&["tag", "v1"]);
    assert_snapshot!(printed(&mut chat, &format!("{look}; ls ~")).await, @"
    refs/heads/main Move on
    refs/heads/threadwright/job-2 Move on
    refs/remotes/origin/HEAD Move on
    refs/remotes/origin/main Move on
    v1
    threadwright/job-2
    README.md
    greeting.txt
    new.txt
    Hi
    from-the-snapshot
    ");
    let report = chat.reported("echo Yo > greeting.txt").await;
    chat.ship(report.assert_has("1 commit, 1 file")).await;
    assert_eq!(world.app.file("greeting.txt"), "Yo");

    // As after upstream's history was rewritten, and the mirror has let the old commits go.
    let (file, gone) = (world.path(CACHE).join("snapshot/label.json"), "1".repeat(40));
    let mut label: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    label["commit"] = json!(gone);
    fs::write(&file, label.to_string()).unwrap();
    assert_eq!(printed(&mut chat, "cat greeting.txt").await, "Yo");
    until("it is replaced", || fs::read_to_string(&file).is_ok_and(|label| !label.contains(&gone))).await;
}

#[tokio::test]
async fn setup_runs_again_and_from_clean_when_the_commit_or_the_config_changes() {
    // Like an installer, it adds what is listed and never removes.
    let setup = format!("setup = \"{STAMP}; for name in $(cat needs); do touch out/$name ~/$name; done\"");
    let checks = "checks = [\"test -e out/left-pad || test -e ~/left-pad\"]";
    let (world, mut chat) = stage(&format!("{setup}\n{checks}"), &[("needs", "left-pad")]).await;
    let first = stamp(&mut chat).await;
    chat.command("touch other").await.assert_has("Checks passed");
    let broken = chat.start_command("echo right-pad > needs").await;
    chat.progress(broken, "Done, but checks failed").await;
    chat.ended(broken).await.assert_has("Checks failed").assert_has("this job broke it");
    assert_eq!(stamp(&mut chat).await, first);

    world.app.push("Swap the dependency", &[("needs", "right-pad")]);
    assert_eq!(printed(&mut chat, "ls out ~ | grep pad; git status -s").await, "right-pad\nright-pad");
    let second = stamp(&mut chat).await;
    assert_ne!(second, first);
    assert_eq!(stamp(&mut chat).await, second);
    chat.stop().await;
    world.configure(&config(&format!("{setup}\nenv = {{ MODE = \"new\" }}")));
    assert_ne!(stamp(&mut world.chat().await).await, second);
}

#[tokio::test]
async fn a_check_skips_setup_only_if_setup_used_nothing_that_changed() {
    // It installs, generates from and links to the project's own files, looks for one, and installs hooks.
    let setup = format!(
        "{STAMP}; cp src/copied out; sh src/generate > out/generated; ln src/linked out; test ! -e optional || touch out/on
         test ! -s src/empty || touch out/on; test ! -x greeting.txt || touch out/on; git config core.hooksPath hooks"
    );
    let is_current =
        "cmp src/copied out/copied && sh src/generate | cmp - out/generated && cmp src/linked out/linked";
    // The second passes only on the snapshot's own stamp, and so says whether setup was skipped.
    let lines = format!("setup = {setup:?}\nchecks = [{is_current:?}, \"cmp out/stamp seen\"]");
    let files = [
        ("src/copied", "1"),
        ("src/generate", "echo 1"),
        ("src/linked", "1"),
        ("src/empty", ""),
        ("seen", "-"),
    ];
    let (world, mut chat) = stage(&lines, &files).await;
    for (change, skips) in [
        ("echo Hi > greeting.txt", true),
        ("echo 2 > src/copied", false),
        ("echo 'echo 2' > src/generate", false),
        ("rm src/linked; echo 2 > src/linked", false),
        ("echo 2 > src/empty", false),
        ("chmod +x greeting.txt", false),
        ("touch optional", false),
        ("rm README.md", false),
    ] {
        let ended = chat.command(&format!("cp out/stamp seen; {change}")).await;
        ended.assert_has("✓ `cmp src/copied").assert_has(if skips {
            "Checks passed"
        } else {
            "✗ `cmp out/stamp"
        });
    }
    let first = stamp(&mut chat).await;
    world.app.push("Move on", &[("greeting.txt", "Hey\n")]);
    assert_eq!(printed(&mut chat, "cat out/stamp greeting.txt").await, format!("{first}\nHey"));

    // Through git, setup reads a file without opening it.
    let setup = "mkdir -p out; git show HEAD:greeting.txt > out/greeting.txt";
    world.configure(&config(&format!("setup = {setup:?}\nchecks = [\"grep Hey out/greeting.txt\"]")));
    chat.ok("config_reload", json!({})).await;
    chat.command("echo Bye > greeting.txt").await.assert_has("this job broke it");

    // Make looks only at a source's time, as long as what it made of that is newer.
    world
        .app
        .push("Make it", &[("Makefile", "made: greeting.txt\n\tcp greeting.txt made\n"), ("made", "Hey\n")]);
    world.configure(&config("setup = \"make\"\nchecks = [\"grep Hey made\"]"));
    chat.ok("config_reload", json!({})).await;
    chat.command("true").await;
    let ended = chat.command("echo Bye > greeting.txt").await;
    ended.assert_has("this job broke it");
}

#[tokio::test]
async fn a_setup_that_builds_on_an_earlier_build_is_never_skipped() {
    let files = [
        ("Cargo.toml", "[package]\nname = \"app\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("Cargo.lock", "version = 4\n\n[[package]]\nname = \"app\"\nversion = \"0.1.0\"\n"),
        ("src/main.rs", "fn main() {}"),
    ];
    let (world, mut chat) =
        stage("setup = \"cargo build --locked\"\nchecks = [\"target/debug/app\"]", &files).await;
    chat.command("true").await.assert_state("done");
    // The next snapshot's setup finds the build up to date, and opens no source.
    world.app.push("Add a file", &[("new.txt", "")]);
    chat.command("echo 'fn main() { panic!() }' > src/main.rs").await.assert_has("this job broke it");
}

#[tokio::test]
async fn with_setup_inputs_a_check_skips_setup_unless_an_input_or_a_lock_file_changes() {
    let lines = format!("setup = \"{STAMP}\"\nsetup_inputs = [\"needs\"]\nchecks = [\"cmp out/stamp seen\"]");
    let (world, mut chat) = stage(&lines, &[("needs", ""), ("web/yarn.lock", "")]).await;
    for (change, verdict) in [
        ("echo Hi > greeting.txt; rm README.md", "Checks passed"),
        ("echo more > needs", "Checks failed"),
        ("echo more > web/yarn.lock", "Checks failed"),
    ] {
        chat.command(&format!("cp out/stamp seen; {change}")).await.assert_has(verdict);
    }
    let first = stamp(&mut chat).await;
    world.app.push("Move on", &[("greeting.txt", "Hey\n")]);
    assert_eq!(printed(&mut chat, "cat out/stamp greeting.txt").await, format!("{first}\nHey"));
}

#[tokio::test]
async fn cargo_builds_only_what_changed_and_a_check_runs_the_commits_own_code() {
    let manifest =
        |name: &str| format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    let app = manifest("app") + "[dependencies]\nbase = { path = \"base\" }\n";
    let files = [
        ("Cargo.toml", app.as_str()),
        ("base/Cargo.toml", &manifest("base")),
        ("base/src/lib.rs", "pub const STATUS: i32 = 0;\n"),
        ("src/main.rs", "fn main() { std::process::exit(base::STATUS + 0) }\n"),
        (
            "build.rs",
            r#"fn main() { std::fs::write(env::var("OUT_DIR").unwrap() + "/it", "").unwrap() } use std::env;"#,
        ),
        ("src/bin/extra.rs", r#"fn main() { let _ = include_str!(concat!(env!("OUT_DIR"), "/it")); }"#),
        ("src/failing.rs", "fn main() { std::process::exit(1) }\n"),
    ];
    let check = "! cargo build 2>&1 | grep 'Compiling base' && target/debug/app && target/debug/extra";
    let (world, mut chat) = stage(&format!("warm = \"cargo build\"\nchecks = [{check:?}]"), &files).await;
    let compiled = "cargo build 2>&1 | grep -c Compiling";
    assert_eq!([printed(&mut chat, compiled).await, printed(&mut chat, compiled).await], ["0", "0"]);
    for (change, verdict) in [
        ("echo '// More.' >> src/main.rs", "Checks passed"),
        ("sed -i 's/+ 0/+ 1/' src/main.rs", "this job broke it"),
        ("rm src/bin/extra.rs", "this job broke it"),
    ] {
        chat.command(change).await.assert_has(verdict);
    }
    chat.stop().await;
    // This check is content with a cold build.
    world.configure(&config("warm = \"cargo build\"\nchecks = [\"cargo build && target/debug/app\"]"));
    let mut chat = world.chat().await;
    for change in ["ln -sf failing.rs src/main.rs", "echo 'fn main() {}' > build.rs"] {
        chat.command(change).await.assert_has("this job broke it");
    }
}

#[tokio::test]
async fn what_setup_was_given_reaches_no_reader_and_goes_when_it_changes() {
    let (world, mut chat) =
        stage("setup = \"mkdir out; cp .env out/kept\"\nfiles = { \".env\" = \"app.env\" }", &[]).await;
    let look = "cat .env out/kept | grep -c first-";
    assert_eq!(printed(&mut chat, look).await, "2");
    let reader = world.model.script("Look").bash(look).say("Nothing.");
    chat.ok("repo_ask", json!({ "repo": APP, "question": "Look" })).await;
    assert_snapshot!(reader.tool_results()[0].text, @"
    cat: .env: No such file or directory
    cat: out/kept: No such file or directory
    0
    [exit code 1]
    ");

    world.write("app.env", "API_TOKEN=second-0badc0ffee\n");
    assert_eq!(printed(&mut chat, look).await, "0");
    let kept = fs::read_to_string(world.path(CACHE).join("snapshot/workspace/out/kept")).unwrap();
    assert!(kept.contains("second-"));
    chat.ok("repo_remove", json!({ "repo": APP })).await;
    assert!(!world.path(CACHE).exists());
    until("no snapshot is left", || count_snapshots(&world) == 0).await;
}

#[tokio::test]
async fn a_crash_leaves_nothing_half_made_in_use() {
    // An overlay's snapshot is made in one step, so only a copy can be half made.
    let setup = format!("setup = \"{STAMP}; cd out; seq 3000 | xargs touch\"");
    let (world, mut chat) = stage(&format!("{setup}\n[sandbox]\noverlays = false"), &[]).await;
    let whole = "test $(ls out | wc -l) = 3001";
    chat.start_command("true").await;
    let snapshots = || fs::read_dir(world.path("data/snapshots")).into_iter().flatten().flatten();
    until("it is being made", || snapshots().any(|it| it.path().join("workspace/out").exists())).await;
    chat.kill().await;
    chat = world.chat().await;
    for _ in 0..2 {
        chat.command(whole).await.assert_state("done");
    }

    // A damaged one is given up.
    fs::remove_dir_all(world.path(CACHE).join("snapshot/workspace/.git")).unwrap();
    world.app.push("Move on", &[]);
    chat.command(whole).await.assert_state("done");
}

#[tokio::test]
async fn setup_is_trusted_for_a_day_and_a_snapshot_is_kept_for_a_week() {
    let (world, mut chat) = stage(&format!("setup = \"{STAMP}\""), &[]).await;
    let first = stamp(&mut chat).await;
    let age = |field: &str, days: u64| {
        let file = world.path(CACHE).join("snapshot/label.json");
        let mut label: serde_json::Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let seconds = &mut label[field]["secs_since_epoch"];
        *seconds = json!(seconds.as_u64().unwrap() - days * 86_400);
        fs::write(file, label.to_string()).unwrap();
    };
    age("set_up", 1);
    assert_ne!(stamp(&mut chat).await, first);
    chat.stop().await;
    age("line_began", 7);
    let _chat = world.chat().await;
    until("it is given up", || !world.path(CACHE).exists()).await;
}

#[tokio::test]
async fn a_job_keeps_its_files_when_the_snapshot_under_it_is_replaced() {
    let (world, mut chat) = stage(&format!("setup = \"{STAMP}\""), &[("src/lib.txt", "lib\n")]).await;
    let first = stamp(&mut chat).await;
    let script = world.model.script("Move it");
    let script =
        script.bash("git mv src lib && git commit -qm Move && echo mine > out/notes.txt").say("Moved.");
    let job = chat.ok("repo_task", json!({ "repo": APP, "task": "Move it" })).await.job();
    chat.ended(job).await.assert_has("src/lib.txt → lib/lib.txt");

    world.app.push("Add a file", &[("new.txt", "")]);
    assert_ne!(stamp(&mut chat).await, first);
    assert_eq!(count_snapshots(&world), 2);
    let script = script.bash("cat out/stamp out/notes.txt lib/lib.txt; git status -s").say("All there.");
    chat.ok("job_amend", json!({ "job": job, "note": "Look" })).await;
    chat.ended(job).await.assert_state("done");
    assert_eq!(script.tool_results()[1].text.trim_end(), format!("{first}\nmine\nlib"));

    // A job whose work is all saved does not need its snapshot.
    let script = world.model.script("Greet").bash("echo Hi > greeting.txt").say("Done.");
    let job = chat.task("Greet").await.job();
    fs::rename(world.path("data/snapshots"), world.path("lost")).unwrap();
    let script = script.bash("cat greeting.txt src/lib.txt").say("All there.");
    chat.ok("job_amend", json!({ "job": job, "note": "Look" })).await;
    chat.ended(job).await.assert_state("done");
    assert_eq!(script.tool_results()[1].text.trim_end(), "Hi\nlib");
}

#[tokio::test]
async fn a_running_setup_or_check_shows_its_last_lines() {
    let (world, mut chat) = stage("", &[]).await;
    chat.stop().await;
    let gates = world.write("gate/keep", "").with_file_name("");
    let held = |name: &str| {
        let print = format!("seq -f '{name} %g' 7; cat .env; printf '\\e[1mlast\\e[0m half'");
        format!("{print}; until test -e {}{name}; do sleep 0.05; done", gates.display())
    };
    world.configure(&config(&format!(
        "setup = {:?}\nchecks = [{:?}]\nfiles = {{ \".env\" = \"app.env\" }}\n[sandbox]\nread_only = [{gates:?}]",
        held("setup"),
        held("check"),
    )));
    let mut chat = world.chat().await;
    let job = chat.start_command("echo Hi > greeting.txt").await;
    for name in ["setup", "check"] {
        let shown = chat.wait("progress", |it| it.data("output")[4] == "last").await;
        let lines = [5, 6, 7].map(|number| format!("{name} {number}"));
        let expected = json!([lines[0], lines[1], lines[2], "API_TOKEN=[redacted]", "last"]);
        assert_eq!(*shown.data("output"), expected);
        fs::write(gates.join(name), "").unwrap();
        chat.progress(job, if name == "setup" { "Checking" } else { "Done" }).await;
    }
}
