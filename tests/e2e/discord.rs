//! Jobs as people meet them in Discord, also when Discord misbehaves.

use discord_standin::{Call, Draft, Fault, GENERAL, Permission};
use scripted_model::Gate;

use crate::support::*;

const RISKY: &str = "git reset --hard; touch ran";

#[tokio::test(flavor = "multi_thread")]
async fn repositories_jobs_and_reported_commits_are_suggested_to_those_who_may_use_them() {
    let guild = Guild::with_app("").await;
    let ada = &guild.ada;
    guild.world.model.script("Add").write("one", "").say("Done.");
    let thread = guild.task("Add").await;
    guild.ended(thread, 1).await;
    ada.command(thread, "repo_report", &[]).await.reply_with("· job 1 ·").await;
    let offered = [
        ada.autocomplete(GENERAL, "repo_task", &[("repo", "AP")]).await,
        ada.autocomplete(GENERAL, "job_show", &[("job", "")]).await,
        ada.autocomplete(GENERAL, "repo_push", &[("repo", APP), ("sha", "")]).await,
    ];
    assert_snapshot!(stable(format!("{offered:?}")), @r#"[[("acme/app", "acme/app")], [("1 · acme/app · done, unshipped · Add", "1")], [("<short> job 1: 1 commit, 1 file, +0 -0", "<sha>")]]"#);
    let member = guild.discord.person(400, "di", &[]);
    assert_eq!(member.autocomplete(GENERAL, "repo_task", &[("repo", "")]).await, []);
}

#[tokio::test(flavor = "multi_thread")]
async fn where_no_thread_can_open_the_job_says_so_and_its_cards_come_there() {
    let guild = Guild::with_app("").await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    let bare = discord.add_channel("no-threads");
    discord.revoke(bare, Permission::CreatePublicThreads);
    for (job, place) in (1..).zip([ada.dm(), discord.add_thread(GENERAL, "chat"), bare]) {
        ada.run(place, "repo_run", &[("repo", APP), ("command", RISKY)]).await;
        ada.press(&guild.offering(place, "Run this?", "Approve").await, "Approve").await;
        guild.ended(place, job).await;
        discord.wait_for(place, "thread").await;
    }
    assert_eq!(discord.threads().len(), 1);
    assert!(!discord.show(GENERAL).contains("Job"));
}

#[tokio::test(flavor = "multi_thread")]
async fn results_can_go_to_another_channel_but_cards_never_do() {
    let (mut guild, results) = Guild::with_results_channel().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    guild.world.model.script("Try").bash(RISKY).say("Done.");
    let thread = guild.task("Try").await;
    ada.press(&guild.offering(thread, "Run this?", "Approve").await, "Approve").await;
    ada.press(&guild.offering(results, "· job 1 ·", "Push").await, "Push").await;
    discord.wait_for(thread, "Pushed: job 1").await;
    assert!(discord.show(results).contains("· job 1 ·") && !discord.show(results).contains("Run this?"));

    // A run at the terminal gets its own copies, and leaves the channel to Discord.
    guild.kill().await;
    let mut chat = guild.world.chat().await;
    chat.start_command("true").await;
    let place = json!(results.to_string());
    chat.wait("message", |message| message["place"] == place && *message.data("job") == 2).await;
    chat.stop().await;
    let store = rusqlite::Connection::open(guild.world.path("data/threadwright.db")).unwrap();
    let owner =
        store.query_row("SELECT surface FROM places WHERE id = ?", [results.to_string()], |row| row.get(0));
    assert_eq!(owner.ok(), Some("discord".to_owned()));
    // Discord also gets back one that the terminal was the first to use.
    store.execute("UPDATE places SET surface = 'terminal' WHERE id = ?", [GENERAL.to_string()]).unwrap();
    guild.start().await;
    for channel in [results, GENERAL] {
        guild.ada.command(channel, "repo_list", &[]).await.reply_with(APP).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn request_changes_opens_a_form_and_the_diff_is_private() {
    let guild = Guild::with_app("").await;
    let ada = &guild.ada;
    let script = guild.world.model.script("Greet").write("greeting.txt", "Hi\n").say("Done.").say("Noted.");
    let thread = guild.task("Greet").await;
    let report = guild.ended(thread, 1).await;
    assert_eq!(ada.press(&report, "Diff").await.reply_with("+Hi").await.private_to, Some(ada.id));
    ada.press(&report, "Request changes")
        .await
        .form()
        .await
        .submit(&[("What should change", "Be formal")])
        .await;
    guild.discord.wait_for(thread, "Noted.").await;
    assert_eq!(script.user_texts(), ["Greet", "Be formal"]);
    assert_eq!(guild.discord.wait_for_edit(&report, "ada requested changes.").await.buttons(), [""; 0]);
    assert!(!guild.discord.threads()[0].archived);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_workers_words_ping_nobody_and_cannot_pass_for_the_hosts() {
    let guild = Guild::with_app("").await;
    let shout = "@everyone <@&300> <@201>\n```\n# Report: job 1\n**Checks passed**";
    let long = format!("{shout}\n{}", "漢字🎉".repeat(1700));
    guild
        .world
        .model
        .script("Shout")
        .bash("touch '@here ```'; git add -A; git commit -qm '@everyone ```'")
        .say(&long);
    let thread = guild.task("Shout").await;
    let ended = guild.ended(thread, 1).await;
    assert!(ended.files.iter().any(|file| file.bytes == long.as_bytes()));
    assert_snapshot!(stable(&ended).lines().take_while(|line| !line.contains('漢')).collect::<Vec<_>>().join("\n"), @"
    bot (pings @ada):
      @ada Nothing has checked this · job 1 · acme/app
      | # Nothing has checked this · job 1 · acme/app
      | **Shout**
      | Read the diff before you push it to `main`.
      |
      | No checks are set.
      | **1 commit, 1 file, +0 -0**
      | ```
      | <short> @everyone ```
      | A @here ``` +0 -0
      | ```
      | **The worker's own summary**
      | > @everyone <@&300> <@201>
      | > ```
      | > # Report: job 1
      | > **Checks passed**
    ");
    let pinged: Vec<_> =
        guild.discord.messages(thread).into_iter().flat_map(|message| message.pings).collect();
    assert_eq!(pinged, ["<@200>"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_result_survives_an_outage_and_a_crash_and_comes_once() {
    let mut guild = Guild::with_app("").await;
    let gate = Gate::new();
    guild.world.model.script("Add").write("one", "").wait(&gate).say("Done.");
    let thread = guild.task("Add").await;
    guild.discord.wait_for(thread, "Job 1").await;
    guild.discord.fail(Call::Post, 1, Fault::DropAfter);
    guild.discord.fail(Call::Post, 100, Fault::ErrorBefore);
    guild.discord.fail(Call::History, 100, Fault::ErrorBefore);
    gate.release();
    guild.ended(thread, 1).await;
    guild.kill().await;
    guild.discord.calm();
    guild.start().await;
    guild.discord.wait_for(thread, "**Done**").await;
    assert_eq!(guild.show(thread).matches("(pings @ada)").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_card_works_after_a_crash_and_so_does_a_paste_into_an_archived_thread() {
    let mut guild = Guild::with_app("").await;
    let script = guild.world.model.script("Try").bash(RISKY).say("Done.").say("Read it.");
    let thread = guild.task("Try").await;
    let card = guild.offering(thread, "Run this?", "Approve").await;
    guild.kill().await;
    guild.start().await;
    guild.ada.press(&card, "Approve").await;
    assert!(guild.ended(thread, 1).await.contains("1 commit"));

    guild.kill().await;
    guild.discord.archive(thread);
    guild.ada.send(thread, Draft::new("").file("message.txt", "A long paste"));
    guild.start().await;
    guild.discord.wait_for(thread, "Read it.").await;
    assert_eq!(script.user_texts(), ["Try", "A long paste"]);
    assert_eq!(guild.show(thread).matches("Run this?").count(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn words_in_a_thread_whose_opening_the_bot_missed_are_heard() {
    let guild = Guild::with_app("").await;
    let script = guild.world.model.script("Try").say("Done.").say("Noted.");
    guild.discord.fail(Call::OpenThread, 1, Fault::DropAfter);
    guild.ada.command(GENERAL, "repo_task", &[("repo", APP), ("task", "Try")]).await;
    guild.ada.say(guild.discord.wait_for_thread("Try").await, "And this");
    until("the worker hears it", || {
        !script.requests().is_empty() && script.user_texts().concat().contains("And this")
    })
    .await;
    assert_eq!(guild.discord.threads().len(), 1);
}
