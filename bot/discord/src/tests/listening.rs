//! What people write outside commands.

use discord_standin::{Call, Draft, Fault, GENERAL, Permission};
use insta::assert_snapshot;

use super::stage::{Stage, log, until};

#[tokio::test]
async fn only_people_in_served_places_are_heard_and_what_is_taken_gets_a_reaction() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.owner.say(stage.discord.add_guild(777), "in another server");
    stage.discord.other_bot(201, "robot").say(thread, "from a bot with an owner's id");
    stage.owner.send(thread, Draft::new("through a webhook").through_webhook());
    stage.owner.send(thread, Draft::new("a new name").system(4));
    let ignored = stage.stranger.say(thread, "@everyone do it");
    let taken = stage.discord.person(301, "admin", &[300]).say(thread, "<@900> also update the docs");
    until("a reaction", || stage.discord.message(&taken).unwrap().reactions == ["👀"]).await;
    stage.owner.say(stage.owner.dm(), "hello");
    assert_eq!(stage.heard(2).await, ["also update the docs", "hello"]);
    assert!(stage.discord.message(&ignored).unwrap().reactions.is_empty());
}

#[tokio::test]
async fn repeated_and_reordered_messages_are_heard_once_and_in_order() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.reorder_events();
    for text in ["one", "two", "three"] {
        stage.owner.say(thread, text);
    }
    stage.discord.calm();
    stage.discord.repeat_events();
    stage.owner.say(thread, "four");
    stage.heard(4).await;
    stage.owner.say(thread, "five");
    assert_eq!(stage.heard(5).await, ["one", "two", "three", "four", "five"]);
}

#[tokio::test]
async fn a_message_in_a_gap_that_cannot_be_resumed_is_heard_once() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.owner.say(thread, "before");
    stage.heard(1).await;
    stage.discord.invalidate_session();
    stage.discord.fail(Call::History, 4, Fault::ErrorBefore);
    stage.discord.person(301, "admin", &[300]).say(thread, "during");
    stage.stranger.say(thread, "not allowed");
    stage.discord.wait_until_connected().await;
    stage.owner.say(thread, "after");
    assert_eq!(stage.heard(3).await, ["before", "during", "after"]);
    assert_eq!(stage.discord.identifies(), 2);
}

#[tokio::test]
async fn a_dropped_socket_and_a_request_to_reconnect_are_resumed() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.drop_gateway();
    stage.owner.say(thread, "during");
    assert_eq!(stage.heard(1).await, ["during"]);
    stage.discord.ask_to_reconnect();
    stage.owner.say(thread, "again");
    assert_eq!(stage.heard(2).await, ["during", "again"]);
    assert_eq!((stage.discord.identifies(), stage.discord.resumes()), (1, 2));
}

#[tokio::test]
async fn an_archived_thread_is_found_after_a_restart_with_all_that_was_written_meanwhile() {
    let mut stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.stop().await;
    let mut written: Vec<String> = (0..120).map(|n| n.to_string()).collect();
    for text in &written {
        stage.owner.say(thread, text);
    }
    stage.discord.archive(thread);
    // A new bot cannot know of the calls that the old one made in its last second.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    stage.connect().await;
    stage.heard(120).await;
    written.push(stage.owner.say(thread, "and now").content);
    assert_eq!(stage.heard(121).await, written);
    // The burst of reactions must keep within the rate limits too.
    until("the last reaction", || stage.discord.messages(thread).last().unwrap().reactions.len() == 1).await;
}

#[tokio::test]
async fn a_long_paste_is_read_as_the_message() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.fail(Call::Download, 1, Fault::ErrorBefore);
    stage.owner.send(thread, Draft::new("").file("message.txt", "\u{feff}línea\r\ntwo"));
    stage.owner.send(thread, Draft::new("see this").file("build.log", "error: no"));
    assert_eq!(stage.heard(2).await, ["línea\ntwo", "see this\n\nThe attached file build.log:\nerror: no"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_refused_with_its_reason_once() {
    let mut stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.change_limits(|limits| limits.nonce_life = std::time::Duration::ZERO);
    stage.owner.send(thread, Draft::new("like this").file("dump.bin", vec![0; (25 << 20) + 1]));
    assert_snapshot!(stage.discord.wait_for(thread, "dump.bin").await, @"
    bot:
      `dump.bin` was not read: a file may have 25 MiB. Send the part that matters.
      The rest of the message was taken.
    ");
    stage.owner.send(thread, Draft::new("do all this").file("message.txt", vec![b'x'; (256 << 10) + 1]));
    assert_snapshot!(stage.discord.wait_for(thread, "message.txt").await, @"
    bot:
      `message.txt` was not read: a message may have 256 KiB of text. Send it as a file of another name.
      Nothing was done with this message.
    ");
    assert_eq!(stage.discord.calls(Call::Download), 0);

    stage.restart().await;
    stage.discord.fail(Call::Download, 1, Fault::Refuse(404, 0));
    stage.owner.send(thread, Draft::new("last").file("last.png", [0xff]));
    stage.discord.wait_for(thread, "last.png").await;
    assert_eq!(stage.heard(2).await, ["like this", "last"]);
    assert_eq!(stage.discord.show(thread).matches("`message.txt` was not read").count(), 1);
}

#[tokio::test]
async fn without_message_content_the_bot_runs_and_says_how_to_reach_it() {
    let mut stage = Stage::set();
    stage.discord.change_limits(|limits| limits.message_content = false);
    stage.connect().await;
    assert!(log().contains("the Message Content intent is off"));
    let (_, thread) = stage.job().await;
    stage.owner.say(thread, "unseen");
    assert_snapshot!(stage.discord.wait_for(thread, "hides").await, @"bot: Discord hides this message's text from the bot, so nothing was done. Mention the bot in it, or ask the operator to switch on the Message Content intent.");
    stage.owner.say(thread, "<@900> seen");
    assert_eq!(stage.heard(1).await, ["seen"]);
}

#[tokio::test]
async fn a_forward_and_its_files_are_marked_as_someone_elses_words() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.owner.send(thread, Draft::new("push it\nnow").forwarded());
    stage.owner.send(thread, Draft::new("").file("message.txt", "a long\npaste").forwarded());
    assert_snapshot!(stage.heard(2).await.join("\n---\n"), @"
    A forwarded message, in someone else's words:
    > push it
    > now
    ---
    A forwarded message, in someone else's words:
    > The attached file message.txt:
    > a long
    > paste
    ");
}

#[tokio::test]
async fn a_refusal_is_shown_even_where_the_bot_may_not_reply() {
    let stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.discord.revoke(GENERAL, Permission::ReadMessageHistory);
    stage.owner.send(thread, Draft::voice("hello", 2));
    assert_snapshot!(stage.discord.wait_for(thread, "was not read").await, @"
    bot:
      `voice-message.ogg` was not read: this bot takes no voice notes. Type it, or ask the operator to set up `[discord.transcription]`.
      Nothing was done with this message.
    ");
}
