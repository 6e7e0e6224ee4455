//! Calls in flight when the host dies or stops: one result each, and nothing repeated unasked.

use std::future::pending;

use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Call, Command, Error, Message, Registry, Reply, Result, Tier};

use crate::support::{Bot, card, command, lobby, nothing, reply};

async fn hang<T>(call: &Call) -> Result<T> {
    call.host().write(|tx| tx.post(&lobby(), Message::new("Hanging."))).await?;
    pending().await
}

/// Each command gets stuck at another point.
fn before(registry: &mut Registry) -> Result<()> {
    for name in ["plain", "repeatable", "recovering", "removed"] {
        registry.command(Command::new(name, "Hang", Tier::Member, async |call| hang(&call).await));
    }
    registry.command(Command::new("committed", "Hang", Tier::Member, async |call| {
        call.commit(|_| Ok(reply("Committed."))).await?;
        hang(&call).await
    }));
    registry
        .command(Command::new("approved", "Hang", Tier::Member, async |call| hang(&call).await).hold("Why."));
    registry.command(command("unchecked", Tier::Member));
    registry.hold_rule("slow", async |call| match call.command() {
        "unchecked" => hang(&call).await,
        _ => Ok(None),
    });
    registry.command(Command::new("polite", "Wind down", Tier::Member, async |call| -> Result<Reply> {
        call.host().write(|tx| tx.post(&lobby(), Message::new("Hanging."))).await?;
        call.host().stopping().await;
        Err(Error::user("Cut short."))
    }));
    Ok(())
}

fn after(registry: &mut Registry) -> Result<()> {
    for name in ["plain", "committed", "unchecked"] {
        registry.command(command(name, Tier::Member));
    }
    registry.command(command("approved", Tier::Member).hold("Why."));
    registry.command(command("repeatable", Tier::Member).repeatable());
    registry.command(command("recovering", Tier::Member).recover(async |_| Ok(reply("Recovered."))));
    Ok(())
}

async fn stuck_in(command: &str) -> Bot {
    let bot = Bot::start(before).await;
    let admitted = bot.host.admit(&bot.caller("max").await, command, &json!({})).await.unwrap();
    tokio::spawn(admitted.run("request"));
    if command == "approved" {
        bot.sees("[Approve]").await;
        bot.host.answer(&bot.caller("olga").await, "1".parse().unwrap(), "approve", None).await.unwrap();
    }
    bot.sees("Hanging.").await;
    bot.host.delivered().await.unwrap();
    bot
}

#[tokio::test]
async fn a_call_in_flight_gets_one_result_and_runs_again_only_if_that_is_safe() {
    let mut results = Vec::new();
    for command in ["plain", "approved", "repeatable", "recovering", "committed", "unchecked", "removed"] {
        let bot = Bot::start_in(stuck_in(command).await.remains(), after).await.unwrap();
        results.push(format!("{command} → {}", bot.said().await).trim_end().to_owned());
        assert_eq!(bot.crash().await.said().await, "", "{command}");
    }
    assert_snapshot!(results.join("\n"), @r"
    plain → post lobby: ✗ The bot restarted while `plain` was running, so its outcome is unknown. It was not run again: check, and repeat it if need be.
    approved → post lobby: ✗ The bot restarted while `approved` was running, so its outcome is unknown. It was not run again: check, and repeat it if need be.
    repeatable → post lobby: Ran repeatable.
    recovering → post lobby: Recovered.
    committed →
    unchecked → post lobby: Ran unchecked.
    removed → post lobby: ✗ `removed` was cut off with an unknown outcome, and the bot no longer has that command.
    ");
}

#[tokio::test]
async fn a_held_call_waits_on_and_then_runs() {
    let bot = Bot::start(after).await;
    bot.run("max", "approved").await;
    let approve = bot.chat.button("Approve");
    let bot = bot.crash().await;
    assert_eq!(bot.said().await, "");
    assert!(bot.press_id("olga", &approve).await.ends_with("post lobby: Ran approved."));
}

#[tokio::test]
async fn a_settled_card_waits_for_a_start_with_its_handler() {
    let bot = Bot::start(nothing).await;
    bot.open(card("a", &lobby()).action("later", json!(null))).await;
    bot.said().await;
    bot.press("olga", "Approve").await;
    let bot = Bot::start_in(bot.remains(), |registry| {
        registry.card_handler("later", async |_| Err(Error::user("It has moved on.")));
        Ok(())
    });
    let bot = bot.await.unwrap();
    assert_eq!(bot.said().await, "post lobby: Card 1 could not be acted on. It has moved on.");
    assert_eq!(bot.crash().await.said().await, "");
}

#[tokio::test]
async fn a_shutdown_lets_work_wind_down_and_frees_the_data_directory() {
    let bot = stuck_in("polite").await;
    bot.host.shutdown().await;
    let refusal = bot.host.write(|_| Ok(())).await.unwrap_err();
    assert_eq!(refusal.to_string(), "The bot is shutting down. Try again once it is back.");

    let next = Bot::start_in(bot.folder.clone(), before).await.unwrap();
    assert!(bot.chat.shows("✗ Cut short."));
    assert_eq!(next.said().await, "");
}
