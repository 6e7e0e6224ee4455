//! Discord on a phone: seeing what needs you, and landing it with one press.

use discord_standin::{Draft, GENERAL, Message};
use scripted_model::Gate;

use crate::support::*;

const CHECKED: &str = "[coding.limits]\nhost = 8\n[coding.repos.\"acme/app\"]\nrepairs = 0\n\
    checks = [\"if test -e broken; then echo 'expected 3, got 4'; exit 1; fi\"]";

/// The message that a job's thread starts from, once it has these words.
async fn opening(guild: &Guild, job: i64, words: &str) -> Message {
    let is_it = |message: &Message| message.contains(&format!("# Job {job} ·")) && message.contains(words);
    guild.discord.wait_for_match(GENERAL, words, is_it).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plain_task_lands_with_one_press_and_one_ping() {
    let guild = Guild::with_app(CHECKED).await;
    let script = guild.world.model.script("Spell the greeting right");
    script
        .write("greeting.txt", "Hello\n")
        .bash("git commit -qam 'Spell hello'")
        .say("It had one l too few.");
    let thread = guild.task("Spell the greeting right").await;
    let report = guild.ended(thread, 1).await;
    assert_eq!(guild.discord.threads()[0].added, [guild.ada.id]);
    assert_snapshot!(stable(&report), @"
    bot (pings @ada):
      @ada Checks passed, nothing flagged · job 1 · acme/app
      | # Checks passed, nothing flagged · job 1 · acme/app
      | **Spell the greeting right**
      | Push lands it on `main`.
      |
      | **Checks passed**
      | ✓ `if test -e broken; then echo 'expected 3, got 4'; exit 1; fi` exit code 0, <time>
      | **1 commit, 1 file, +1 -1**
      | ```
      | <short> Spell hello
      | M greeting.txt +1 -1
      | ```
      | **The worker's own summary**
      | > It had one l too few.
      | -# Commit `<sha>` on `<short>`
      | -# To `main` at `<world>/forge/acme/app.git`
      | -# Used: <tokens>
      (file job-1.diff)
      [Push] [Diff] [Request changes]
      [Discard]
    ");
    assert_eq!(opening(&guild, 1, "Checks passed").await.id, thread, "the thread starts from the reply");

    guild.ada.say(thread, "LGTM!");
    guild.discord.wait_for(thread, "Words do not push anything").await;
    guild.ada.press(&report, "Push").await.reply_with("Pushed: job 1").await;
    assert_eq!(guild.world.app.file("greeting.txt"), "Hello");
    assert_snapshot!(stable(opening(&guild, 1, "Pushed").await), @"
    bot:
      | # Job 1 · acme/app
      | Spell the greeting right
      | **Pushed**
      | -# #acme/app #1: Spell the greeting right
    ");
    assert_eq!(guild.discord.show_all().matches("(pings ").count(), 1);
    assert_eq!(guild.discord.wait_for_edit(&report, "It has landed.").await.buttons(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn five_jobs_in_five_states_are_one_board_with_their_next_steps() {
    let guild = Guild::with_app(CHECKED).await;
    let (ada, discord, model) = (&guild.ada, &guild.discord, &guild.world.model);
    let busy = Gate::new();
    model.script("Add a changelog").write("CHANGELOG.md", "# Changes\n").say("Added.");
    model.script("Round prices up").write("broken", "").say("Done.");
    model.script("Clear out old branches").bash("git reset --hard").say("Done.");
    model
        .script("Pick a licence")
        .call("ask", json!({ "question": "Which one?", "options": ["MIT", "GPL"] }))
        .say("Done.");
    model.script("Translate the docs").wait(&busy).say("Done.");
    guild.ended(guild.task("Add a changelog").await, 1).await;
    guild.ended(guild.task("Round prices up").await, 2).await;
    guild.offering(guild.task("Clear out old branches").await, "Run this?", "Approve").await;
    guild.offering(guild.task("Pick a licence").await, "Which one?", "1. MIT").await;
    discord.wait_for(guild.task("Translate the docs").await, "Working").await;

    let board = ada.command(GENERAL, "job_list", &[]).await.reply_with("Needs you").await;
    assert_snapshot!(stable(&board), @"
    bot:
      | ### Jobs
      | **Needs you (3)**
      | **4.** Pick a licence
      | Asks a question
      | -# acme/app · [Go there](#acme/app #4: Pick a licence)  [Answer 4]
      | **3.** Clear out old branches
      | Waits for approval
      | -# acme/app · [Go there](#acme/app #3: Clear out old branches)  [Answer 3]
      | **2.** Round prices up
      | This job breaks a check
      | -# acme/app · [Go there](#acme/app #2: Round prices up)  [Report 2]
      | **Ready (1)**
      | **1.** Add a changelog
      | Checks passed, nothing flagged
      | -# acme/app · 1 commit, 1 file, +1 -0 · `<short>` to `main` · [Go there](#acme/app #1: Add a changelog)  [Push 1]
      | **Working (1)**
      | **5.** Translate the docs
      | -# acme/app · [Go there](#acme/app #5: Translate the docs)
    ");
    discord.wait_for_presence("3 need you · 1 ready · 1 working").await;
    let mut chat = guild.world.chat().await;
    let listed = chat.ok("job_list", json!({})).await;
    let needs: Vec<_> =
        listed.data("jobs").as_array().unwrap().iter().map(|job| job["needs"].clone()).collect();
    assert_eq!(json!(needs), json!([null, "answer", "approval", "attention", "push"]));

    let home = discord.add_channel("jobs");
    ada.command(home, "job_board", &[]).await.reply_with("keeps a pinned board").await;
    let pinned = discord.wait_for(home, "Needs you (3)").await;
    let card = ada.press(&pinned, "Answer 3").await.reply_with("git reset --hard").await;
    assert!(ada.press(&card, "Approve").await.acknowledged().await);
    assert_eq!(discord.message(&card).unwrap().buttons(), [""; 0]);
    let pinned = discord.wait_for_edit(&pinned, "Needs you (2)").await;
    ada.press(&pinned, "Push 1").await.reply_with("Pushed: job 1").await;
    assert_eq!(guild.world.app.file("CHANGELOG.md"), "# Changes");
    let pinned = discord.wait_for_edit(&pinned, "Needs an update first").await;
    assert_eq!(pinned.buttons(), ["Answer 4", "Update 2"]);
    discord.wait_for(discord.wait_for_thread("Round").await, "Its branch has moved since").await;
    let diff = ada.run(GENERAL, "job_diff", &[("job", "2")]).await;
    assert!(diff.contains("Needs an update first") && diff.buttons() == ["Update"], "{diff}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_check_shows_its_last_lines_and_one_press_has_it_fixed() {
    let guild = Guild::with_app(CHECKED).await;
    let script = guild.world.model.script("Round").write("broken", "").write("price", "4\n").say("Done.");
    let script = script.bash("git rm -q broken; git commit -qm Mend").say("Mended.");
    let thread = guild.task("Round").await;
    let report = guild.ended(thread, 1).await;
    assert_snapshot!(stable(&report), @"
    bot (pings @ada):
      @ada This job breaks a check · job 1 · acme/app
      | # This job breaks a check · job 1 · acme/app
      | **Round**
      | Pushing it to `main` anyway takes a card of its own.
      |
      | **Checks failed**
      | ✗ `if test -e broken; then echo 'expected 3, got 4'; exit 1; fi` exit code 1, <time>; this job broke it
      | ```
      | expected 3, got 4
      | ```
      | Files left uncommitted were saved in a last commit.
      | **1 commit, 2 files, +1 -0**
      | ```
      | <short> Save files left uncommitted
      | A broken +0 -0
      | A price +1 -0
      | ```
      | **The worker's own summary**
      | > Done.
      | -# Commit `<sha>` on `<short>`
      | -# To `main` at `<world>/forge/acme/app.git`
      | -# Used: <tokens>
      (file job-1.diff)
      (file failed-checks.txt)
      [Fix it] [Push anyway] [Diff]
      [Request changes] [Discard]
    ");

    guild.ada.press(&report, "Push anyway").await;
    let card = guild.offering(thread, "Push to acme/app?", "Approve").await;
    assert!(stable(&card).starts_with("bot (pings @user-201):"), "{card}");
    guild.ada.press(&report, "Fix it").await;
    guild.offering(thread, "Checks passed", "Push").await;
    assert!(script.user_texts().concat().contains("expected 3, got 4"));
    assert_eq!(guild.discord.wait_for_edit(&card, "Void").await.buttons(), [""; 0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_diff_turns_in_place_and_ends_with_push() {
    let guild = Guild::with_app(CHECKED).await;
    let ada = &guild.ada;
    let change =
        "echo Hello >greeting.txt; echo 'echo hi' >hi.sh; chmod +x hi.sh; seq 100 >numbers; echo end >z";
    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", change)]).await;
    let report = guild.ended(guild.discord.wait_for_thread("#1").await, 1).await;
    let first = ada.press(&report, "Diff").await.reply_with("page 1 of 3").await;
    assert_snapshot!(stable(&first), @"
    bot (only to ada):
      | # Job 1 · page 1 of 3
      | `greeting.txt` +1 -1
      | ```diff
      | -Helo
      | +Hello
      | ```
      | `hi.sh` +1 -0 · new · runnable
      | ```diff
      | +echo hi
      | ```
      [Go to a file ▾ 1. greeting.txt | 2. hi.sh | 3. numbers | 4. z]
      [Next]
    ");
    let last = ada.choose(&first, "4. z").await.reply_with("page 3 of 3").await;
    assert_eq!((last.id, last.buttons()[..2].to_vec()), (first.id, vec!["Back", "Push"]));
    ada.press(&last, "Push").await.reply_with("Pushed: job 1").await;
    assert_eq!(guild.world.app.file("z"), "end");
}

#[tokio::test(flavor = "multi_thread")]
async fn words_reach_the_job_that_they_reply_to_and_approve_nothing() {
    let guild = Guild::with_app("").await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    let script = guild.world.model.script("Tidy").bash("git reset --hard");
    let script =
        script.call("ask", json!({ "question": "Which folder?" })).say("Tidied.").say("Tidied more.");
    let dm = ada.dm();
    ada.run(dm, "repo_task", &[("repo", APP), ("task", "Tidy")]).await;
    let hold = guild.offering(dm, "Run this?", "Approve").await;
    ada.say(dm, "Yes!");
    discord.wait_for(dm, "Words do not approve anything").await;
    ada.press(&hold, "Approve").await;

    let question = guild.offering(dm, "Which folder?", "Write an answer").await;
    ada.send(dm, Draft::new("the attic").reply_to(&question));
    assert!(!discord.wait_for_edit(&question, "**Answered** by @ada").await.contains("Void"));
    let ended = guild.ended(dm, 1).await;
    ada.send(dm, Draft::new("and the cellar").reply_to(&ended));
    discord.wait_for(dm, "Tidied more.").await;
    let heard = script.user_texts().concat();
    assert!(
        heard.contains("the attic") && heard.contains("and the cellar") && !heard.contains("Yes!"),
        "{heard}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn stop_is_confirmed_once_and_a_refused_push_is_not_green() {
    let guild = Guild::with_app(CHECKED).await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "sleep 600")]).await;
    let thread = discord.wait_for_thread("sleep").await;
    ada.press(&guild.offering(thread, "Running", "Stop").await, "Stop").await;
    discord.wait_for(thread, "Job 1 stopped").await;

    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "touch one")]).await;
    let report = guild.ended(discord.wait_for_thread("touch one").await, 2).await;
    guild.world.app.hook("pre-receive", "echo 'not today'; exit 1");
    ada.press(&report, "Push").await.reply_with("not today").await;
    let refused = discord.wait_for_edit(&report, "Its push did not go through.").await;
    assert_ne!(refused.embeds[0]["color"], report.embeds[0]["color"]);
    opening(&guild, 2, "Its push was refused").await;
    ada.press(&refused, "Diff").await.reply_with("Its push was refused").await;
    assert_eq!(guild.show(thread).matches("is running").count(), 1, "{}", guild.show(thread));
}

#[tokio::test(flavor = "multi_thread")]
async fn help_fits_one_screen_and_has_its_topics_in_a_menu() {
    let guild = Guild::with_app("").await;
    let help = guild.ada.command(GENERAL, "help", &[]).await.reply_with("repo_add").await;
    assert_snapshot!(stable(&help), @"
    bot (only to ada):
      | # Your commands (owner)
      | **1.** /repo_add adds a repository.
      | **2.** /repo_task gives a worker a task there, in a thread of its own.
      | **3.** /repo_report shows what changed, as the job's last message does. Press Push there to land it.
      | Choose a topic for more.
      [Topics ▾ Cards | Chat | Jobs | Knowledge | Operations | Repositories | Schedule | Skills | Tasks | Usage | Workflows]
    ");
    guild.ada.choose(&help, "Jobs").await.reply_with("job_update").await;
    assert!(guild.discord.commands(GENERAL).len() <= 20);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forum_can_be_the_home_of_jobs_but_not_of_private_ones() {
    let mut guild = Guild::new("").await;
    let forum = guild.discord.add_forum("jobs", true);
    guild.discord.set_tags(forum, &["bug", "Working", "Ready", "Shipped"]);
    guild.world.configure(&format!("jobs_channel = {forum}\n{}", guild.discord.config()));
    guild.start().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "touch one")]).await;
    let report = guild.ended(discord.wait_for_thread("touch one").await, 1).await;
    until("the post is tagged", || discord.threads()[0].tags == ["Ready"]).await;
    ada.run(ada.dm(), "repo_run", &[("repo", APP), ("command", "touch secret")]).await;
    guild.ended(ada.dm(), 2).await;
    assert_eq!(discord.threads().iter().map(|thread| thread.parent).collect::<Vec<_>>(), [forum]);

    ada.command(GENERAL, "job_board", &[]).await.reply_with("keeps a pinned board").await;
    assert!(!discord.wait_for(GENERAL, "Ready (1)").await.contains("secret"));
    ada.press(&report, "Push").await;
    let is_shipped = |post: &discord_standin::Thread| post.tags == ["Shipped"] && post.archived;
    until("the post is put away", || is_shipped(&discord.threads()[0])).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn work_from_a_direct_message_reaches_no_board_and_no_results_channel() {
    let (guild, results) = Guild::with_results_channel().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.command(results, "job_board", &[]).await.reply_with("keeps a pinned board").await;

    let dm = ada.dm();
    ada.run(dm, "repo_run", &[("repo", APP), ("command", "touch secret")]).await;
    guild.ended(dm, 1).await;
    guild.world.model.script("Keep a secret").write("secret", "").say("Done.");
    let script = r#"return await agent("Keep a secret", { repo: "acme/app", write: true })"#;
    ada.run(dm, "workflow_run", &[("script", script)]).await;
    ada.press(&guild.offering(dm, "Keep a secret", "Approve").await, "Approve").await;
    discord.wait_for(dm, "Run 1 done").await;

    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "touch public")]).await;
    guild.ended(results, 3).await;
    discord.wait_for(results, "Ready (1)").await;
    assert!(!discord.show(results).contains("secret"), "{}", discord.show(results));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_yes_in_a_channel_is_about_a_card_only_while_that_is_the_bots_last_word() {
    let guild = Guild::with_app("[commands.repo_list]\nhold = true").await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.run(GENERAL, "repo_list", &[]).await;
    let card = guild.offering(GENERAL, "repo_list", "Approve").await;
    ada.say(GENERAL, "go 2");
    ada.say(GENERAL, "yes");
    discord.wait_for(GENERAL, "Words do not approve").await;

    guild.world.model.script("ok").say("Glad to hear it.");
    ada.say(GENERAL, "<@900> ok");
    discord.wait_for(GENERAL, "Glad to hear it.").await;
    ada.send(GENERAL, Draft::new("yes").reply_to(&card));
    until("it says so again", || discord.show(GENERAL).matches("Words do not approve").count() == 2).await;
}
