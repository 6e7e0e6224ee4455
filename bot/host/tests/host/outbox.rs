//! What is said arrives, in order, whatever the surface does.

use insta::assert_snapshot;
use threadwright_host::surface::Failure;
use threadwright_host::{CardState, Error, Message, PlaceId, Result};

use crate::support::{Bot, card, lobby, nothing, wait_until};
use crate::support::{forbidden, outage};

impl Bot {
    async fn post(&self, place: &PlaceId, text: &str) {
        let (place, message) = (place.clone(), Message::new(text));
        self.write(move |tx| tx.post(&place, message)).await;
    }

    async fn progress(&self, text: &str) {
        let message = Message::new(text);
        self.write(move |tx| tx.progress(&lobby(), "job", message)).await;
    }

    async fn thread(&self) -> PlaceId {
        self.write(|tx| tx.thread(&lobby(), "job", "A job")).await
    }

    async fn archive(&self, place: &PlaceId) {
        let place = place.clone();
        self.write(move |tx| tx.archive(&place)).await;
    }

    async fn has_tried(&self) {
        wait_until("a try", || !self.chat.tries().is_empty()).await;
    }
}

#[tokio::test]
async fn an_outage_keeps_a_places_order_and_holds_up_no_other() {
    let bot = Bot::start(nothing).await;
    bot.chat.fail("post lobby: 0", outage());
    for number in 0..20 {
        bot.post(&lobby(), &number.to_string()).await;
    }
    bot.has_tried().await;
    bot.post(&PlaceId::channel("other"), "elsewhere").await;
    bot.sees("elsewhere").await;
    assert_eq!(bot.chat.take(), ["post other: elsewhere"]);

    bot.chat.mend();
    let expected: Vec<_> = (0..20).map(|number| format!("post lobby: {number}")).collect();
    assert_eq!(bot.said().await, expected.join("\n"));

    let tries = bot.chat.tries();
    let (first, again) = tries.split_first().unwrap();
    let again = again.iter().find(|each| each.nonce == first.nonce).unwrap();
    assert_eq!((first.maybe_sent, again.maybe_sent, &again.message), (false, true, &first.message));
}

#[tokio::test]
async fn an_unsent_message_outlives_a_crash_with_its_nonce_and_a_sent_one_is_not_repeated() {
    let bot = Bot::start(nothing).await;
    bot.chat.fail("post", outage());
    bot.write(|tx| tx.post(&lobby(), Message::new("Done.").file("a.diff", "+a"))).await;
    bot.has_tried().await;
    let nonce = bot.chat.tries()[0].nonce.clone();

    let bot = bot.crash().await;
    assert_eq!(bot.said().await, "post lobby: Done. <a.diff: +a>");
    assert!(matches!(&bot.chat.tries()[..], [only] if only.nonce == nonce && only.maybe_sent));
    assert_eq!(bot.crash().await.said().await, "");
}

#[tokio::test]
async fn a_failed_transaction_says_nothing() {
    let bot = Bot::start(nothing).await;
    let failed = bot.host.write(|tx| -> Result<()> {
        tx.post(&lobby(), Message::new("Done."))?;
        tx.open_card(card("a", &lobby()))?;
        tx.audit(None, "done", serde_json::Value::Null)?;
        Err(Error::user("Not after all."))
    });
    failed.await.unwrap_err();
    assert_eq!((bot.said().await, bot.audit()), (String::new(), String::new()));
}

#[tokio::test]
async fn progress_is_coalesced_and_a_message_overtakes_it() {
    let bot = Bot::start(nothing).await;
    bot.progress("0%").await;
    assert_eq!(bot.said().await, "post lobby: 0%");
    bot.chat.fail("edit", outage());
    for percent in 1..=100 {
        bot.progress(&format!("{percent}%")).await;
    }
    bot.post(&lobby(), "A word.").await;
    bot.sees("A word.").await;
    // A try that is under way with an older version still fails.
    bot.chat.fail_with(|line| (!line.ends_with("100%")).then(outage));
    assert_eq!(bot.said().await, "post lobby: A word.\nedit lobby: 100%");

    bot.progress("100%").await;
    assert_eq!(bot.said().await, "");
}

#[tokio::test]
async fn deleted_progress_is_posted_afresh() {
    let bot = Bot::start(nothing).await;
    bot.progress("1").await;
    bot.said().await;
    bot.chat.fail("edit", Failure::MessageGone);
    bot.progress("2").await;
    assert_eq!(bot.said().await, "post lobby: 2");
}

#[tokio::test]
async fn a_thread_opens_once_when_first_spoken_in() {
    let bot = Bot::start(nothing).await;
    let thread = bot.thread().await;
    assert_eq!(bot.said().await, "");
    bot.post(&thread, "One.").await;
    bot.post(&thread, "Two.").await;
    assert_snapshot!(bot.said().await, @r"
    open lobby: A job
    post thread-job: One.
    post thread-job: Two.
    ");

    let olga = bot.caller("olga").await.person;
    assert_eq!(bot.host.caller(olga, "thread-job").await.unwrap().place, thread);
    assert_ne!(bot.thread().await, thread);
}

#[tokio::test]
async fn with_no_thread_the_job_carries_on_where_it_was_asked() {
    let bot = Bot::start(nothing).await;
    bot.chat.fail("open", forbidden());
    let thread = bot.thread().await;
    bot.open(card("a", &thread)).await;
    assert_snapshot!(bot.said().await, @r#"
    post lobby: *A question* Go on? / Card 1, open until (time) [Approve] [Decline] ping:olga ping:omar
    post lobby: No thread for "A job" (Missing permission), so it carries on here.
    "#);
    assert!(bot.press("olga", "Approve").await.starts_with("edit lobby"));
    bot.archive(&thread).await;
    assert_eq!(bot.said().await, "", "the channel itself is never archived");
}

#[tokio::test]
async fn the_open_cards_of_a_deleted_thread_move_to_its_parent() {
    let bot = Bot::start(nothing).await;
    bot.open(card("a", &bot.thread().await)).await;
    bot.said().await;
    bot.chat.fail("post thread-job", Failure::PlaceGone("It was deleted.".into()));
    bot.host.thread_deleted("thread-job").await.unwrap();
    assert_snapshot!(bot.said().await, @r#"
    post lobby: *A question* Go on? / Card 1, open until (time) [Approve] [Decline] ping:olga ping:omar
    post lobby: No thread for "A job" (It was deleted), so it carries on here.
    "#);
}

#[tokio::test]
async fn a_locked_thread_sends_its_messages_to_the_parent_but_never_its_cards() {
    let bot = Bot::start(nothing).await;
    let thread = bot.thread().await;
    bot.chat.fail("post thread-job", forbidden());
    let id = bot.open(card("a", &thread)).await;
    bot.post(&thread, "The result.").await;
    assert_snapshot!(bot.said().await, @r"
    open lobby: A job
    post lobby: Meant for #thread-job (Missing permission). / The result.
    ");
    assert!(matches!(bot.host.settled(id).await, Ok(CardState::Void { .. })));
}

#[tokio::test]
async fn a_message_that_trips_the_surface_does_not_stop_the_rest() {
    let bot = Bot::start(nothing).await;
    bot.chat.fail_with(|line| if line.contains("Poison") { panic!("on purpose") } else { None });
    bot.post(&lobby(), "Poison.").await;
    bot.post(&lobby(), "Next.").await;
    assert_eq!(bot.said().await, "post lobby: Next.");
}

#[tokio::test]
async fn a_thread_is_archived_last_and_never_with_an_open_card() {
    let bot = Bot::start(nothing).await;
    let thread = bot.thread().await;
    bot.open(card("a", &thread)).await;
    bot.archive(&thread).await;
    assert!(!bot.said().await.contains("archive"));

    bot.write(move |tx| {
        tx.archive(&thread)?;
        tx.void_cards("a", "Stopped.")
    })
    .await;
    assert_snapshot!(bot.said().await, @r"
    edit thread-job: *A question* Go on? / Void. Stopped.
    archive thread-job
    ");
}
