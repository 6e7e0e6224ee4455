//! Rows with a button each, pinned messages, and pages that turn in place.

use discord_standin::{GENERAL, Permission};
use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Button, Message, Text};

use super::stage::{Stage, general};

fn board(rows: usize) -> Message {
    (1..=rows).fold(Message::new(Text::new().strong("Open")).title("Jobs"), |mut message, n| {
        message.text = message.text.line().plain(format!("Job {n}")).small().plain("acme/app");
        message.beside(Button::command(format!("Stop {n}"), "stop", json!({})))
    })
}

#[tokio::test]
async fn a_row_has_its_own_button_whose_press_comes_back() {
    let stage = Stage::start().await;
    *stage.kit.reply.lock() = board(2).button(Button::command("Again", "show", json!({})));
    let shown = stage.owner.run(GENERAL, "show", &[]).await;
    assert_snapshot!(shown, @"
    bot:
      | ### Jobs
      | **Open**
      | Job 1
      | -# acme/app  [Stop 1]
      | Job 2
      | -# acme/app  [Stop 2]
      | [Again]
    ");
    assert!(stage.owner.press(&shown, "Stop 2").await.reply().await.contains("Stopped by @owner"));

    // With too many for that, every button is still there.
    *stage.kit.reply.lock() = board(20);
    assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.buttons().len(), 20);
}

#[tokio::test]
async fn a_pinned_message_follows_its_changes_and_says_if_it_cannot_be_pinned() {
    let stage = Stage::start().await;
    for (rows, shows) in [(0, "Open"), (2, "Stop 2"), (1, "Stop 1")] {
        stage.write(move |tx| tx.progress(&general(), "board", board(rows).pinned())).await;
        stage.quiet().await;
        let [pinned] = &stage.discord.messages(GENERAL)[..] else {
            panic!("{}", stage.discord.show(GENERAL))
        };
        assert!(pinned.is_pinned && pinned.contains(shows) && pinned.buttons().len() == rows, "{pinned}");
    }
    stage.discord.revoke(GENERAL, Permission::PinMessages);
    stage.post(&general(), board(1).pinned()).await;
    stage.discord.wait_for(GENERAL, "give the bot the Pin Messages permission").await;
}

#[tokio::test]
async fn only_a_private_message_is_replaced_by_what_its_button_brings() {
    let stage = Stage::start().await;
    let page = |n: u8| {
        Message::new(format!("Page {n}")).button(Button::command("Next…", "peek", json!({})).in_place())
    };
    for command in ["peek", "show"] {
        *stage.kit.reply.lock() = page(1);
        let first = stage.owner.run(GENERAL, command, &[]).await;
        *stage.kit.reply.lock() = page(2);
        stage.owner.press(&first, "Next…").await.reply_with("Page 2").await;
    }
    assert_snapshot!(stage.discord.show(GENERAL), @"
    bot (only to owner):
      | Page 2
      [Next…]
    bot:
      | Page 1
      [Next…]
    bot (only to owner):
      | Page 2
      [Next…]
    ");
}

#[tokio::test]
async fn a_reply_carries_as_large_a_file_as_discord_says() {
    let stage = Stage::start().await;
    *stage.kit.reply.lock() = Message::new("Here.").file("big.bin", vec![0; 11 << 20]);
    assert!(stage.owner.run(GENERAL, "show", &[]).await.contains("over Discord's limit of 10 MiB"));
    stage.discord.change_limits(|limits| limits.largest_upload = 50 << 20);
    assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.files.len(), 1);
}
