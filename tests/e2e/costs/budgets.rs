//! One job's budget: a warning, a card, and all that can come of it.

use super::{calls, paying, routed};
use crate::support::*;

#[tokio::test]
async fn a_job_is_warned_once_then_waits_across_a_crash_for_an_owner() {
    let (world, mut chat) = paying("[budgets]\njob = 1\nwarn_percent = 50").await;
    let script = calls(&world, "long", 6);
    let job = chat.start_task("long").await;
    let card = chat.card("budget").await;
    assert_snapshot!(card, @"
    Raise the budget?
    The budget for job 1 is used up: $1.00 of $1.00.
    It is paused until you choose.
    To change it for good, set `job` under `[budgets]`.
    Card 1, open until <date>
    [Raise to $2.00] [Stop]
    ");
    let warnings: Vec<_> = chat
        .seen("message")
        .into_iter()
        .filter(|it| it.data("budget") == "job")
        .map(Event::to_string)
        .collect();
    assert_snapshot!(warnings.join("\n"), @"The budget for job 1 is running low: $0.50 of $1.00. At the limit, work pauses for an owner.");
    chat.progress(job, "Waiting for a person").await;
    assert_eq!(chat.as_user("300").answer(&card, "raise").await["ok"], false);

    chat.kill().await;
    let mut chat = world.chat().await;
    assert_eq!(chat.card("budget").await["card"], card["card"]);
    chat.progress(job, "Waiting for a person").await;
    assert_eq!(script.requests().len(), 4);
    chat.answer(&card, "raise").await;
    assert_eq!(chat.ended(job).await.assert_state("done").data("usage")["dollars"], 1.5);
    assert_eq!(chat.seen("card").len(), 1);
    assert_eq!(world.audited("budget.raised").len(), 1);
    chat.ok("usage", json!({ "job": job })).await.assert_has("$1.50 of $2.00");
    world.model.assert_no_violations();
}

#[tokio::test]
async fn only_a_raise_lets_a_job_go_on() {
    let (world, mut chat) = paying("[budgets]\njob = 0.25").await;
    let script = calls(&world, "long", 2);
    let job = chat.start_task("long").await;
    let card = chat.card("budget").await;
    chat.answer(&card, "stop").await;
    let ended = chat.ended(job).await;
    assert_snapshot!(ended, @"
    Job 1 failed · acme/app
    The budget for job 1 is used up ($0.25 of $0.25), and an owner chose not to raise it. If you resume it, an owner is asked again.
    Nothing changed, so there is nothing to ship.
    Used: <tokens>
    [Resume]
    ");

    chat.press(&ended, "Resume").await;
    let card = chat.card("budget").await;
    chat.ok("job_cancel", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("cancelled");
    assert_eq!(chat.wait("card_settled", |it| it["card"] == card["card"]).await["state"], "void");

    chat.stop().await;
    routed(&world, "[budgets]\njob = 0.25\n[cards]\nwait = \"1s\"");
    let mut chat = world.chat().await;
    chat.ok("job_resume", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("failed").assert_has("nobody raised it in time");
    assert_eq!(script.requests().len(), 1);

    chat.stop().await;
    routed(&world, "[budgets]\njob = \"none\"");
    let mut chat = world.chat().await;
    chat.ok("job_resume", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("done");
}

#[tokio::test]
async fn tokens_are_capped_where_the_price_is_unknown_and_not_where_it_is_nothing() {
    let budgets = "[budgets]\njob = { tokens = 100 }";
    let (world, mut chat) = World::with_app(budgets).await;
    let script = calls(&world, "short", 2);
    let job = chat.start_task("short").await;
    let card = chat.card("budget").await;
    card.assert_has("of 100 tokens at an unknown price").assert_has("Give the model a `price`");
    // Lines from one place run in order, so the words are stored once the command has answered.
    chat.go_to(&card["place"]).send(json!({ "text": "said while paused" })).await;
    chat.ok("job_show", json!({ "job": job })).await;
    chat.answer(&card, "raise").await;
    chat.ended(job).await.assert_state("done");
    assert_eq!(script.user_texts().len(), 2);

    chat.stop().await;
    let model = world.model.config(scripted_model::Api::OpenAi);
    world.configure_without_model(&format!(
        "{budgets}\n[models.default]\n{model}price = {{ input = 0, output = 0 }}"
    ));
    let mut chat = world.chat().await;
    chat.task("short").await.assert_state("done").assert_has("out), $0.00");
}
