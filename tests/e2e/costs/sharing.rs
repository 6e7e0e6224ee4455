//! Budgets that many jobs share.

use super::{calls, paying, routed};
use crate::support::*;

const LIMITS: &str = "limits = { host = 4, person = 4, repository = 4 }";

async fn paused(chat: &mut Chat, card: &Event) -> Event {
    chat.wait("progress", |it| it.text().contains(&format!("Card {} in", card["card"].as_str().unwrap())))
        .await
}

#[tokio::test]
async fn jobs_share_one_card_which_outlives_the_job_that_opened_it() {
    let (world, mut chat) = paying(&format!("{LIMITS}\n[budgets]\nrepo = 0.75")).await;
    calls(&world, "spend", 3);
    let script = calls(&world, "wait", 1);
    chat.task("spend").await.assert_state("done");
    let first = chat.start_task("wait").await;
    let card = chat.card("budget").await;
    let others = [chat.start_task("wait").await, chat.start_task("wait").await];
    assert_snapshot!(paused(&mut chat, &card).await, @"Paused at the budget for acme/app today. Card 1 in #job-2 asks an owner to raise it.");
    paused(&mut chat, &card).await;
    assert_snapshot!(card, @"
    Raise the budget?
    The budget for acme/app today is used up: $0.75 of $0.75.
    All work that counts towards it is paused until you choose, or the day ends. A raise is for today only.
    To change it for good, set `repo` under `[budgets]`.
    Card 1, open until <date>
    [Raise to $1.50] [Stop]
    ");
    assert_eq!(chat.seen("card").len(), 1);

    chat.ok("job_cancel", json!({ "job": first })).await;
    let card = chat.card("budget").await;
    paused(&mut chat, &card).await;
    assert!(script.requests().is_empty());

    chat.stop().await;
    let mut chat = world.chat().await;
    chat.answer(&card, "raise").await;
    for job in others {
        chat.ended(job).await.assert_state("done");
    }
    assert_eq!(world.audited("budget.raised").len(), 1);
}

#[tokio::test]
async fn a_stop_stands_until_it_is_taken_back_and_a_new_day_starts_afresh() {
    let config = |zone: &str| format!("{LIMITS}\n[budgets]\nperson = 0.25\ntime_zone = {zone:?}");
    // Two zones a whole day apart, in which it is not about to be midnight.
    let is_near_noon = (11..13).contains(&chrono::Timelike::hour(&chrono::Utc::now()));
    let (here, there) =
        if is_near_noon { ("Etc/GMT+10", "Etc/GMT-14") } else { ("Etc/GMT+12", "Etc/GMT-12") };
    let (world, mut chat) = paying(&config(here)).await;
    let script = calls(&world, "one", 1);
    chat.as_user("200").task("one").await.assert_state("done");
    let job = chat.start_task("one").await;
    let card = chat.card("budget").await;
    chat.answer(&card, "stop").await;
    chat.ended(job).await.assert_state("failed");
    assert_snapshot!(chat.task("one").await, @"
    Job 3 failed · acme/app
    The budget for @200 today is used up ($0.25 of $0.25), and an owner chose not to raise it. Try again tomorrow, or after an owner runs `usage_reopen`.
    Nothing changed, so there is nothing to ship.
    [Resume]
    ");
    assert_eq!((chat.seen("card").len(), script.requests().len()), (1, 1));
    chat.as_user("201").task("one").await.assert_state("done");

    chat.as_user("200").ok("usage_reopen", json!({})).await.assert_has("Reopened");
    chat.ok("usage_reopen", json!({})).await.assert_has("No budget is stopped");
    let job = chat.start_task("one").await;
    let card = chat.card("budget").await;
    chat.kill().await;
    routed(&world, &config(there));
    let mut chat = world.chat().await;
    chat.ended(job).await.assert_state("done");
    chat.wait("card_settled", |it| it["card"] == card["card"]).await.assert_has("room in the budget again");
}
