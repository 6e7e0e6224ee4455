//! A clock that is set back finds every stored time in its future. These tests move the stored times instead.

use chrono::{TimeDelta, Utc};
use threadwright_host::Message;

use crate::support::{Bot, card, lobby, nothing, outage, wait_until};

const AN_HOUR_AHEAD: &str = "
    UPDATE outbox SET due_at = datetime(due_at, '+1 hour') || '+00:00',
                      created_at = datetime(created_at, '+1 hour') || '+00:00'";

#[tokio::test]
async fn the_bot_goes_on_talking_and_a_restart_still_knows_what_may_have_been_sent() {
    let bot = Bot::start(nothing).await;
    bot.write(|tx| tx.progress(&lobby(), "job", Message::new("1%"))).await;
    bot.said().await;
    bot.write(|tx| {
        tx.progress(&lobby(), "job", Message::new("2%"))?;
        tx.post(&lobby(), Message::new("First."))?;
        Ok(tx.execute_batch(AN_HOUR_AHEAD)?)
    })
    .await;
    let said = bot.said().await;
    assert!(said.contains("post lobby: First.") && said.contains("edit lobby: 2%"), "{said}");

    bot.chat.fail("post", outage());
    bot.write(|tx| {
        tx.post(&lobby(), Message::new("Second."))?;
        Ok(tx.execute_batch(AN_HOUR_AHEAD)?)
    })
    .await;
    let bot = bot.crash_and("UPDATE outbox SET failures = 0").await;
    assert_eq!(bot.said().await, "post lobby: Second.");
    assert!(bot.chat.tries()[0].maybe_sent);
}

#[tokio::test]
async fn a_card_from_a_clock_that_was_years_ahead_waits_no_longer_than_a_new_one() {
    let bot = Bot::start(nothing).await;
    bot.open(card("a", &lobby())).await;
    bot.said().await;
    let bot = bot.crash_and("UPDATE cards SET expires_at = '2999-01-01 00:00:00+00:00'").await;
    wait_until("the card is edited", || bot.chat.shows("edit lobby")).await;
    let left = bot.host.open_cards().await.unwrap()[0].expires_at - Utc::now();
    assert!(TimeDelta::hours(23) < left && left <= TimeDelta::hours(24), "{left}");
}
