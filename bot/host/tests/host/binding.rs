//! An answer holds for the action that its card showed, and for no other.

use chrono::{DateTime, Utc};
use serde_json::json;
use threadwright_host::{Choice, Message, NewCard, Text};

use crate::support::{Bot, lobby, nothing};

fn card(message: Message) -> NewCard {
    NewCard::new("key", "hold", &lobby(), message.tag("tag"))
}

fn words(text: &str) -> NewCard {
    card(Message::new(text))
}

fn command(lead: &str, command: &str) -> NewCard {
    card(Message::new(Text::from(lead).block("sh", command)).title(lead).data(json!({ "job": 1 })))
}

fn cut(shown: &str, whole: &str) -> NewCard {
    card(Message::new(Text::new().code(shown)).data(json!({ "call": whole }))).described_by_data()
}

#[tokio::test]
async fn the_same_key_is_the_same_card_only_for_the_same_action() {
    let timed = |at: DateTime<Utc>| card(Message::new(Text::from("Go on? Asked ").time(at)));
    let attached = |whole: &str| card(Message::new("Run this?").file("call.txt", whole));
    let facts = |data| card(Message::new("Run this?").data(data));
    let offering = |label| words("Which?").choices(vec![Choice::new("1", label)]);
    let cases = [
        (words("Deploy one?"), words("Deploy two?"), false),
        (timed(DateTime::UNIX_EPOCH), timed(Utc::now()), true),
        (command("Job 1", "deploy one"), command("Job 1", "deploy two"), false),
        (command("Run 1, 3 waiting", "deploy"), command("Job 1, 4 waiting", "deploy"), true),
        (command("Job 1", "login first-secret"), command("Job 1", "login other-secret"), false),
        (attached("one"), attached("two"), false),
        (cut("deploy…", "deploy one"), cut("deploy…", "deploy two"), false),
        (cut("dep…", "deploy"), cut("depl…", "deploy"), true),
        (facts(json!({ "a": 1, "b": 2 })), facts(json!({ "b": 2, "a": 1 })), true),
        (offering("Keep it"), offering("Delete it"), false),
        (words("Do it?").action("do", json!(1)), words("Do it?").action("do", json!(2)), false),
    ];
    let mut bot = Bot::start(nothing).await;
    bot.host.redactor().learn("first-secret");
    bot.host.redactor().learn("other-secret");
    let mut opened = Vec::new();
    for (first, second, is_same) in cases {
        let id = bot.open(first.clone()).await;
        assert_eq!(bot.open(second.clone()).await == id, is_same, "{second:?}");
        opened.push((first, id));
    }
    bot = bot.crash().await;
    for (card, id) in opened {
        assert_eq!(bot.open(card).await, id);
    }
}

#[tokio::test]
async fn a_card_that_was_stored_under_its_bare_key_is_found_for_its_own_action_alone() {
    for (asked, other) in [(cut("a", "deploy one"), cut("a", "deploy two")), (words("One?"), words("Two?"))] {
        let bot = Bot::start(nothing).await;
        let id = bot.open(asked.clone()).await;
        bot.write(|tx| Ok(tx.execute_batch("UPDATE cards SET key = 'key'")?)).await;
        assert_eq!(bot.open(asked.clone()).await, id);
        bot.run("olga", "card_answer 1 approve").await;
        assert_ne!(bot.open(other).await, id);
        assert_eq!(bot.open(asked.clone()).await, id);

        bot.write(|tx| tx.forget_cards("tag")).await;
        assert_ne!(bot.open(asked).await, id);
    }
}
