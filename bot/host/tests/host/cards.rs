//! A card is settled once, and only a person's answer can mean yes.

use futures::future::join_all;
use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{
    Approvers, Audience, CardState, Choice, Message, NewCard, Refusal, Registry, Result, Tier, Via,
};

use crate::support::forbidden;
use crate::support::{Bot, TIERS, card, command, lobby};

fn plugin(registry: &mut Registry) -> Result<()> {
    registry.command(command("wipe", Tier::Member).hold("It is for good."));
    registry.audience("keeper", |name: &str| Audience::user(name));
    let host = registry.host().clone();
    registry.card_handler("tell", move |card| {
        let host = host.clone();
        async move {
            host.write(move |tx| tx.post(&card.place, Message::new(format!("Handled {}.", card.payload))))
                .await
        }
    });
    Ok(())
}

fn action() -> NewCard {
    card("action", &lobby()).action("tell", json!(7))
}

#[tokio::test(flavor = "multi_thread")]
async fn of_many_answers_at_once_one_counts() {
    let bot = Bot::start(plugin).await;
    let id = bot.open(action()).await;
    let (olga, omar) = (bot.caller("olga").await, bot.caller("omar").await);
    let presses = [(&olga, "approve"), (&omar, "decline")].into_iter().cycle().take(20);
    let answers = join_all(presses.map(|(caller, choice)| bot.host.answer(caller, id, choice, None))).await;

    let taken: Vec<_> = answers.iter().flatten().collect();
    assert_eq!(taken.len(), 1);
    assert_eq!(answers.iter().filter(|answer| matches!(answer, Err(Refusal::Settled(_)))).count(), 19);
    assert_eq!(bot.host.settled(id).await.unwrap(), taken[0].state);
    assert_eq!(bot.said().await.matches("Handled 7.").count(), 1);
    assert_eq!(bot.audit().lines().count(), 1);
}

#[tokio::test]
async fn who_may_answer_is_resolved_at_the_press() {
    let bot = Bot::start(plugin).await;
    bot.open(card("a", &lobby())).await;
    bot.said().await;
    bot.configure("tiers.owner.users = ['max']");
    assert_eq!(bot.press("olga", "Approve").await, "refused: Only owners can answer this card.");
    assert!(bot.press("max", "Approve").await.contains("Approved by @max."));
}

#[tokio::test]
async fn a_named_group_answers_whatever_its_tier_and_an_unknown_one_is_nobody() {
    let bot = Bot::start(plugin).await;
    bot.open(card("a", &lobby()).approvers(Approvers::named("keeper", "nia"))).await;
    assert_snapshot!(bot.said().await, @"post lobby: *A question* Go on? / Card 1, open until (time) [Approve] [Decline] ping:nia");
    assert_eq!(bot.press("olga", "Approve").await, "refused: Only @nia can answer this card.");
    assert_snapshot!(bot.run("nia", "card_list").await, @"post lobby: Card 1: A question #lobby [Open 1]");
    let answer = json!({ "card": 1, "choice": "Decline", "note": "not now" });
    assert!(bot.call("nia", "card_answer", answer).await.contains("Declined by @nia: / > not now"));

    bot.open(card("b", &lobby()).approvers(Approvers::named("gone", "olga"))).await;
    bot.said().await;
    assert_snapshot!(bot.press("olga", "Approve").await, @"refused: Only people named in the config (it names nobody) can answer this card.");
}

#[tokio::test]
async fn nothing_answers_on_a_persons_behalf() {
    let bot = Bot::start(plugin).await;
    let id = bot.open(card("a", &lobby())).await;
    for via in [Via::Agent, Via::Schedule, Via::Result, Via::Live] {
        let mut caller = bot.caller("olga").await;
        caller.via = via;
        let args = json!({ "card": id, "choice": "approve" });
        bot.host.admit(&caller, "card_answer", &args).await.unwrap().run("").await.unwrap();
        assert_eq!(bot.host.open_cards().await.unwrap().is_empty(), via == Via::Live, "{via:?}");
    }
}

#[tokio::test]
async fn a_wrong_answer_leaves_the_card_open() {
    let bot = Bot::start(plugin).await;
    let id =
        bot.open(card("a", &lobby()).choices(vec![Choice::new("answer", "Write").written("Words")])).await;
    let (olga, long) = (bot.caller("olga").await, "x".repeat(20_001));
    let mut refusals = Vec::new();
    for (choice, note) in [("approve", None), ("answer", Some(" ")), ("answer", Some(long.as_str()))] {
        refusals.push(bot.host.answer(&olga, id, choice, note).await.unwrap_err().to_string());
    }
    assert_snapshot!(refusals.join("\n"), @r"
    Card 1 has no such choice. It takes `answer`.
    `Write` needs your words: give them as `note`.
    A note can have 20000 characters. Shorten it.
    ");
    bot.host.answer(&olga, id, "answer", Some("tabs")).await.unwrap();
}

#[tokio::test]
async fn there_is_one_reminder_and_then_expiry_means_no() {
    let bot = Bot::start(plugin).await;
    bot.run("max", "wipe").await;
    let approve = bot.chat.button("Approve");
    let bot = bot.hours_later(11).await;
    assert_eq!(bot.said().await, "");

    let bot = bot.hours_later(2).await;
    bot.sees("still waits").await;
    assert_snapshot!(bot.said().await, @"post lobby: Card 1 still waits for an answer: Allow wipe? / It expires (time). ping:olga ping:omar");

    let bot = bot.hours_later(10).await;
    assert_eq!(bot.said().await, "");

    let bot = bot.hours_later(2).await;
    bot.sees("Expired").await;
    assert_snapshot!(bot.press_id("olga", &approve).await, @r"
    refused: This card is already settled. Expired with no answer, which counts as no.
    edit lobby: *Allow wipe?* @max asks to run `wipe`. / It is for good. / Expired with no answer, which counts as no.
    post lobby: ✗ `wipe` was not run. Expired with no answer, which counts as no.
    ");
    assert!(bot.audit().contains("- card.expired"));
}

#[tokio::test]
async fn a_card_expires_while_the_host_runs() {
    let bot = Bot::start(plugin).await;
    bot.configure(&format!("cards.wait = '50ms'{TIERS}"));
    let id = bot.open(action()).await;
    assert_eq!(bot.host.settled(id).await.unwrap(), CardState::Expired);
    assert!(bot.said().await.contains("Handled 7."));
}

#[tokio::test]
async fn an_answer_past_the_deadline_is_late_even_if_the_timer_has_not_fired() {
    let bot = Bot::start(plugin).await;
    let id = bot.open(card("a", &lobby())).await;
    bot.said().await;
    bot.write(|tx| Ok(tx.execute_batch("UPDATE cards SET expires_at = '2001-01-01 00:00:00+00:00'")?)).await;
    assert!(bot.press("olga", "Approve").await.starts_with("refused: This card is already settled."));
    assert_eq!(bot.host.settled(id).await.unwrap(), CardState::Expired);
}

#[tokio::test]
async fn a_card_that_cannot_be_posted_means_no() {
    let bot = Bot::start(plugin).await;
    bot.chat.fail("post lobby: *Allow", forbidden());
    assert_snapshot!(bot.run("max", "wipe").await, @"post lobby: ✗ `wipe` was not run. Void. The card could not be posted: Missing permission.");
    assert!(bot.press("olga", "Approve").await.starts_with("refused: This card is already settled. Void."));
}

#[tokio::test]
async fn a_voided_card_says_why_and_takes_no_answer() {
    let bot = Bot::start(plugin).await;
    bot.open(card("kept", &lobby())).await;
    bot.open(card("dropped", &lobby())).await;
    bot.said().await;
    bot.write(|tx| tx.void_cards("dropped", "The job was stopped.")).await;
    assert_snapshot!(bot.press("olga", "Approve").await, @r"
    refused: This card is already settled. Void. The job was stopped.
    edit lobby: *A question* Go on? / Void. The job was stopped.
    ");
    assert_eq!(bot.host.open_cards().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_card_and_its_answer_outlive_crashes() {
    let bot = Bot::start(plugin).await;
    let id = bot.open(action()).await;
    bot.said().await;
    let approve = bot.chat.button("Approve");

    let bot = bot.crash().await;
    assert_eq!(bot.open(action()).await, id);
    assert_snapshot!(bot.press_id("olga", &approve).await, @r"
    edit lobby: *A question* Go on? / Approved by @olga.
    post lobby: Handled 7.
    ");

    let bot = bot.crash().await;
    assert_eq!(bot.open(action()).await, id);
    assert!(matches!(bot.host.settled(id).await, Ok(CardState::Answered(answer)) if answer.by.id == "olga"));
    assert_eq!(bot.said().await, "");
}

#[tokio::test]
async fn a_deleted_card_is_posted_again() {
    let bot = Bot::start(plugin).await;
    bot.open(card("a", &lobby()).choices(vec![Choice::approve()])).await;
    bot.said().await;
    let receipt = bot.chat.tries()[0].nonce.clone();
    bot.host.message_deleted(&receipt).await.unwrap();
    assert_snapshot!(bot.said().await, @"post lobby: *A question* Go on? / Card 1, open until (time) [Approve] ping:olga ping:omar");
}
