//! A job's thread and its progress, through what administrators and time do to them.

use discord_standin::{Call, Fault, GENERAL, Permission};
use insta::assert_snapshot;
use threadwright_host::{Message, PlaceId};

use super::plugin::progress;
use super::stage::{Stage, card, general};

async fn step(stage: &Stage, text: &'static str) {
    stage.write(move |tx| tx.progress(&PlaceId::channel("job"), "job", progress(text))).await;
    stage.quiet().await;
}

#[tokio::test]
async fn a_job_gets_a_thread_with_one_progress_message() {
    let stage = Stage::start().await;
    let (place, thread) = stage.job().await;
    step(&stage, "Testing").await;
    stage.owner.press(&stage.discord.next_message(thread).await, "Stop").await.reply().await;
    assert_snapshot!(stage.discord.show_all(), @r"
    --- #general ---
    bot:
      Tries: 1. Draft: false. See #acme/app
      > fix it
    --- #acme/app ---
    bot:
      | # Working
      | Testing
      [Stop]
    bot: Stopped by @owner.
    ");
    stage.write(move |tx| tx.archive(&place)).await;
    stage.quiet().await;
    let thread = &stage.discord.threads()[0];
    assert!(thread.archived && thread.archive_minutes == 7 * 24 * 60);
}

#[tokio::test]
async fn where_no_thread_can_open_the_job_carries_on_where_it_was_asked() {
    let stage = Stage::start().await;
    let plain = stage.discord.add_channel("no-threads");
    stage.discord.revoke(plain, Permission::CreatePublicThreads);
    let mut notices = String::new();
    for channel in [stage.owner.dm(), stage.discord.add_thread(GENERAL, "chat"), plain] {
        stage.owner.run(channel, "task", &[("repo", "acme/app"), ("task", "fix it")]).await;
        stage.discord.wait_for(channel, "[Stop]").await;
        notices += &format!("{}\n", stage.discord.wait_for(channel, "No thread").await);
    }
    assert_snapshot!(notices, @r#"
    bot: No thread for "acme/app" (direct messages have no threads), so it carries on here.
    bot: No thread for "acme/app" (this is a thread already), so it carries on here.
    bot: No thread for "acme/app" (the bot lacks the Create Public Threads permission), so it carries on here.
    "#);
}

#[tokio::test]
async fn a_thread_whose_opening_went_unconfirmed_is_not_opened_twice() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::OpenThread, 1, Fault::DropAfter);
    let (_, thread) = stage.job().await;
    assert_eq!(stage.discord.threads().len(), 1);
    assert!(stage.discord.show(thread).contains("Starting"));
}

#[tokio::test]
async fn a_forum_gets_a_post_and_long_names_are_cut() {
    let stage = Stage::start().await;
    let forum = PlaceId::channel(stage.discord.add_forum("jobs", false).to_string());
    let place = stage.write(move |tx| tx.thread(&forum, "job", &"@everyone\n🎉".repeat(30))).await;
    stage.post(&place, Message::new("Hello.")).await;
    let post = stage.discord.wait_for_thread("…").await;
    stage.discord.wait_for(post, "Hello.").await;
    assert!(stage.discord.messages(post).iter().all(|it| it.pings.is_empty()));
}

#[tokio::test]
async fn an_archived_thread_is_reopened_for_an_edit() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.archive(thread);
    step(&stage, "Testing").await;
    assert_snapshot!(stage.discord.show(thread), @r"
    bot:
      | # Working
      | Testing
      [Stop]
    ");
}

#[tokio::test]
async fn progress_that_is_worn_out_or_deleted_is_posted_afresh() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.wear_out(&stage.discord.next_message(thread).await);
    step(&stage, "Testing").await;
    assert_snapshot!(stage.discord.show(thread), @r"
    bot:
      | # Working
      | Testing
      [Stop]
    ");
    stage.discord.delete_message(&stage.discord.next_message(thread).await);
    step(&stage, "Committing").await;
    assert_snapshot!(stage.discord.show(thread), @r"
    bot:
      | # Working
      | Committing
      [Stop]
    ");
}

#[tokio::test]
async fn what_a_locked_thread_refuses_goes_to_its_channel() {
    let stage = Stage::start().await;
    let (place, thread) = stage.job().await;
    stage.discord.set_locked(thread, true);
    stage.post(&place, Message::new("All done.")).await;
    assert_snapshot!(stage.discord.wait_for(GENERAL, "All done.").await, @r"
    bot:
      Meant for #acme/app (the thread is locked).
      All done.
    ");
}

#[tokio::test]
async fn a_deleted_threads_card_moves_to_its_channel() {
    let mut stage = Stage::start().await;
    for (name, while_away) in [("one", false), ("two", true)] {
        let place = stage.write(move |tx| tx.thread(&general(), name, name)).await;
        stage.ask(card(&place, &format!("rm {name}"))).await;
        stage.quiet().await;
        if while_away {
            stage.stop().await;
        }
        stage.discord.delete_channel(stage.discord.wait_for_thread(name).await);
        if while_away {
            stage.connect().await;
        }
        assert_eq!(
            stage.discord.wait_for(GENERAL, &format!("rm {name}")).await.buttons(),
            ["Approve", "Decline"]
        );
    }
    assert_snapshot!(stage.discord.wait_for(GENERAL, "No thread").await, @r#"bot: No thread for "one" (the channel or thread was deleted), so it carries on here."#);
}

#[tokio::test]
async fn a_message_waits_for_a_permission_to_come_back() {
    let stage = Stage::start().await;
    stage.discord.fail(Call::Post, 2, Fault::Refuse(403, 50013));
    stage.post(&general(), Message::new("All done.")).await;
    stage.quiet().await;
    assert_eq!(stage.discord.show(GENERAL), "bot: All done.");
}

#[tokio::test]
async fn a_thread_with_an_open_card_is_not_archived() {
    let stage = Stage::start().await;
    let (place, _) = stage.job().await;
    stage.ask(card(&place, "rm a")).await;
    stage.write(move |tx| tx.archive(&place)).await;
    stage.quiet().await;
    assert!(!stage.discord.threads()[0].archived);
}
