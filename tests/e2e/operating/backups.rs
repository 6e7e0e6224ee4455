//! A backup of a running bot, restored into an empty folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use discord_standin::GENERAL;

use super::printed;
use crate::support::*;

const RISKY: &str = "git clean -fd nothing";

/// Leaves nothing of the old machine but the remote and the backup.
async fn lose_the_machine(world: &World) {
    // A killed bot's sandbox may write for a moment longer.
    until("the data is gone", || fs::remove_dir_all(world.path("data")).is_ok()).await;
    fs::remove_file(world.path("threadwright.toml")).unwrap();
}

fn without_size(said: String) -> String {
    regex::Regex::new(r"\([\d.]+ \w*B\)").unwrap().replace(&said, "(<size>)").into_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn open_cards_unshipped_commits_unsaved_work_and_knowledge_all_come_along() {
    let (world, mut chat) = World::with_app("").await;
    chat.ok("knowledge_add", json!({ "repo": APP, "text": "Greetings live in greeting.txt" })).await;
    let report = chat.reported("touch one").await;
    chat.begin_push(&report).await;
    chat.card("push").await;
    let outside = world.write("outside", "not a worker's to take");
    let work = format!(
        "echo 2 > two && git add two && git commit -qm Two && echo 3 > three && ln -s {outside:?} ~/link"
    );
    let script =
        world.model.script("Tidy up").bash(&work).bash(RISKY).bash("cat three ~/link").say("Tidied.");
    chat.start_task("Tidy up").await;
    chat.card("hold").await;
    world.write("data/of-a-plugin/notes.txt", "kept");

    assert_snapshot!(without_size(printed(&world, &["backup", "bot.tar.gz"], "")), @"Wrote bot.tar.gz (<size>). It holds your code and transcripts, so keep it private.");
    assert_eq!(world.path("bot.tar.gz").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    chat.ok("job_list", json!({})).await;
    chat.kill().await;
    lose_the_machine(&world).await;
    assert_snapshot!(printed(&world, &["restore", "bot.tar.gz", "--config", "new/bot.toml"], ""), @r"
    Restored into <world>/new/data.
    Wrote <world>/new/bot.toml, as it was.
    Bring the keys and other files that the config names, and run `threadwright doctor`.
    Stop the old bot before you start this one, or both will answer.
    ");
    assert_eq!(fs::read_to_string(world.path("new/data/of-a-plugin/notes.txt")).unwrap(), "kept");

    let mut chat = Chat::start(world.command(&["chat", "--json", "--config", "new/bot.toml"])).await;
    let (push, hold) = (chat.card("push").await, chat.card("hold").await);
    chat.answer(&push, "approve").await;
    chat.wait("result", |result| result["command"] == "repo_push").await.assert_has("Pushed: job 1");
    assert_eq!(world.app.tip(), report.sha());
    chat.answer(&hold, "approve").await;
    chat.ended(2).await.assert_has("2 commits, 2 files");
    let read = script.tool_results().pop().unwrap().text;
    assert!(read.starts_with("3\n") && read.contains("No such file"), "{read}");
    chat.ok("knowledge_list", json!({ "repo": APP })).await.assert_has("Greetings live in");

    let other = world.remote("acme/other", "main");
    other.push("Begin", &[("a", "a")]);
    chat.ok("repo_add", json!({ "source": other.bare, "name": "acme/other" })).await;
    let job = chat.ok("repo_run", json!({ "repo": "acme/other", "command": "touch b" })).await.job();
    chat.ended(job).await;
    let sha = chat.ok("repo_report", json!({ "repo": "acme/other" })).await.sha().to_owned();
    let pushing = chat.begin("repo_push", json!({ "repo": "acme/other", "sha": sha })).await;
    let card = chat.card("push").await;
    chat.answer(&card, "approve").await;
    chat.result(pushing).await;
    assert_eq!(other.tip(), sha);
}

#[tokio::test(flavor = "multi_thread")]
async fn buttons_on_discord_work_on_the_new_machine_and_a_job_goes_on_without_its_workspace() {
    let mut guild = Guild::with_app("").await;
    guild
        .world
        .model
        .script("Fix it")
        .write("greeting.txt", "Hello\n")
        .say("Fixed.")
        .bash("cp greeting.txt copy.txt")
        .say("Copied.");
    let thread = guild.task("Fix it").await;
    let done = guild.ended(thread, 1).await;
    printed(&guild.world, &["backup", "bot.tar.gz"], "");
    guild.kill().await;
    lose_the_machine(&guild.world).await;
    printed(&guild.world, &["restore", "bot.tar.gz", "--config", "threadwright.toml"], "");
    assert!(!guild.world.path("data/jobs/1/sandbox-0").exists());

    guild.start().await;
    guild.ada.press(&done, "Diff").await.reply_with("+Hello").await;
    guild.ada.run(GENERAL, "job_amend", &[("job", "1"), ("note", "And copy it")]).await;
    guild.ada.press(&guild.offering(thread, "copy.txt", "Push").await, "Push").await;
    until("it has landed", || guild.world.audited("push.landed").len() == 1).await;
    assert_eq!(guild.world.app.file("copy.txt").trim(), "Hello");
}

#[tokio::test(flavor = "multi_thread")]
async fn backups_taken_while_jobs_run_each_hold_every_commit_that_their_store_names() {
    let (world, mut chat) = World::with_app("").await;
    let mut taken = Vec::new();
    for round in 0..3 {
        for lane in 0..3 {
            chat.start_command(&format!(
                "for n in 1 2 3; do date +%N > {round}-{lane}; git add .; git commit -qm More; done"
            ))
            .await;
        }
        chat.ended(round * 3 + 1).await;
        taken.push(format!("{round}.tar.gz"));
        assert!(printed(&world, &["backup", taken.last().unwrap()], "").starts_with("Wrote"));
    }
    chat.kill().await;
    for (round, file) in (0..).zip(taken) {
        let config = format!("restored-{round}/bot.toml");
        printed(&world, &["restore", &file, "--config", &config], "");
        let mut chat = Chat::start(world.command(&["chat", "--json", "--config", &config])).await;
        let listed = chat.ok("job_list", json!({})).await;
        let done: Vec<_> =
            listed.data("jobs").as_array().unwrap().iter().filter(|job| job["state"] == "done").collect();
        assert!(done.len() > round, "{listed}");
        for job in done {
            chat.report(job["job"].as_i64().unwrap()).await.assert_has("3 commits");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_that_commits_all_through_a_backup_has_a_sound_repository_after_it() {
    let (world, mut chat) = World::with_app("").await;
    // The home is copied first, and its size holds the workspace up.
    let busy = "head -c 30000000 /dev/zero > ~/large; while :; do date +%N > now; git add now; \
        git commit -qm More; touch ~/began; done";
    let script = world
        .model
        .script("Churn")
        .bash(busy)
        .bash("git fsck --connectivity-only --no-dangling && echo sound")
        .say("Done.");
    chat.start_task("Churn").await;
    until("it commits", || world.path("data/jobs/1/sandbox-0/home/began").exists()).await;
    printed(&world, &["backup", "bot.tar.gz"], "");
    chat.kill().await;
    lose_the_machine(&world).await;
    printed(&world, &["restore", "bot.tar.gz", "--config", "threadwright.toml"], "");
    world.chat().await.ended(1).await.assert_state("done").assert_has("1 file");
    assert_eq!(script.tool_results()[1].text, "sound");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_in_the_data_folder_stays_out() {
    let world = World::new("[models.other]\nmodel = \"m\"\nkey_file = \"data/keys/model\"").await;
    for name in ["keys/model", "keys/readme", "lost+found/stray"] {
        world.write(&format!("data/{name}"), "a-key-of-the-test");
    }
    world.chat().await.stop().await;
    printed(&world, &["backup", "bot.tar.gz"], "");
    let listed =
        std::process::Command::new("tar").arg("-tzf").arg(world.path("bot.tar.gz")).output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let mut files: Vec<_> =
        listed.lines().filter(|name| name.contains("keys/") || name.contains("lost")).collect();
    files.retain(|name| !name.ends_with('/'));
    assert_eq!(files, ["data/keys/readme"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_overwritten_and_a_damaged_backup_restores_nothing() {
    let world = World::new("").await;
    let mut said = printed(&world, &["backup", "early.tar.gz"], "");
    world.chat_with_app().await.stop().await;
    printed(&world, &["backup", "bot.tar.gz"], "");
    let whole = fs::read(world.path("bot.tar.gz")).unwrap();
    fs::write(world.path("cut.tar.gz"), &whole[..whole.len() - 6]).unwrap();
    for args in [
        "backup bot.tar.gz",
        "backup data/inside.tar.gz",
        "backup nowhere/bot.tar.gz",
        "restore bot.tar.gz",
        "restore missing.tar.gz",
        "restore threadwright.toml",
        "restore cut.tar.gz --config new/bot.toml",
    ] {
        said += &printed(&world, &args.split(' ').collect::<Vec<_>>(), "");
    }
    assert_snapshot!(said.replace("(exit status: 1)", "").replace("threadwright: ", ""), @r"
    There is no store in <world>/data yet. Check `data_dir`.
    <world>/bot.tar.gz exists already. Give a new file's name.
    A backup in the data folder would be lost with it. Put it elsewhere.
    There is no folder <world>/nowhere. Make it first.
    <world>/data is not empty, and nothing in it was changed. Move it away, or set another `data_dir`.
    missing.tar.gz cannot be read (No such file or directory (os error 2)).
    threadwright.toml is not a backup. Give a file that `threadwright backup` wrote.
    cut.tar.gz could not be unpacked (unexpected end of file). Check that it is whole, and that the disk has room.
    ");
    assert_eq!(fs::read(world.path("bot.tar.gz")).unwrap(), whole);
    assert_eq!(fs::read_dir(world.path("new/data")).unwrap().count(), 0);
    assert!(!world.path("new/bot.toml").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_restored_into_a_named_folder_and_its_config_follows() {
    let (world, mut chat) = World::with_app("").await;
    chat.stop().await;
    printed(&world, &["backup", "first.tar.gz"], "");
    let restore = |file: &str, config: &str, folder: &str| {
        world.printed(&["restore", file, "--config", config, "--data-dir", folder], "")
    };
    assert_snapshot!(restore("first.tar.gz", "threadwright.toml", "var/one"), @"
    threadwright: Nothing was restored, since threadwright.toml keeps its data in <world>/data. Set `data_dir` there, or move that config away.
    (exit status: 1)
    ");

    // The first config gains the key, and the second has it already.
    assert!(restore("first.tar.gz", "etc/one.toml", "var/one").contains("with that `data_dir`"));
    printed(&world, &["backup", "second.tar.gz", "--config", "etc/one.toml"], "");
    assert!(restore("second.tar.gz", "etc/two.toml", "var/it's two").contains("var/it's two."));
    fs::remove_dir_all(world.path("var/one")).unwrap();
    let mut chat = Chat::start(world.command(&["chat", "--json", "--config", "etc/two.toml"])).await;
    chat.command("touch one").await.assert_state("done");
}
