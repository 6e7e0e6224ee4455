//! Calls that plugins make for people, and commands that come while the bot runs.

use insta::assert_snapshot;
use serde_json::{Value, json};
use threadwright_host::{
    Arg, CallFinished, Command, Event, Invocation, Invoked, Message, Registry, Reply, Result, Tier, Via,
    WorkEnded,
};

use crate::support::{Bot, command, lobby, nothing, outage};

fn plugin(registry: &mut Registry) -> Result<()> {
    registry.command(Command::new("draw", "Draw", Tier::Admin, async |_| {
        Ok(Reply::new(Message::new("Drawn.").file("a.txt", "art")).lasting())
    }));
    registry.command(command("wipe", Tier::Admin).hold("It wipes."));
    for topic in [CallFinished::TOPIC, WorkEnded::TOPIC] {
        let host = registry.host().clone();
        registry.subscribe(topic, move |mut event| {
            let host = host.clone();
            event.sort_all_objects();
            async move { host.write(move |tx| tx.post(&lobby(), Message::new(format!("{topic} {event}")))).await }
        });
    }
    Ok(())
}

async fn invoke(bot: &Bot, who: &str, command: &str) -> Invoked {
    let caller = bot.caller(who).await.acting(Via::Schedule, "ticket");
    bot.host.invoke(Invocation::new("key", &caller, command, Value::Null)).await.unwrap()
}

async fn take(bot: &Bot) -> Option<Reply> {
    bot.write(|tx| tx.take_result("key")).await
}

#[tokio::test]
async fn a_key_runs_once_and_its_result_is_kept_across_a_crash_until_it_is_taken() {
    let bot = Bot::start(plugin).await;
    tokio::join!(invoke(&bot, "ada", "draw"), invoke(&bot, "ada", "draw"));
    assert_snapshot!(bot.said().await, @r#"post lobby: call.finished {"key":"key","ticket":"ticket"}"#);
    let bot = bot.crash().await;
    assert!(matches!(invoke(&bot, "ada", "draw").await, Invoked::Finished(reply) if reply.is_lasting()));
    assert_eq!(bot.audit().lines().count(), 1);

    for _ in 0..2 {
        assert_eq!(take(&bot).await.unwrap().message().files.len(), 1);
        assert!(take(&bot).await.is_none() && bot.host.invoked("key").await.unwrap().is_none());
        invoke(&bot, "ada", "draw").await;
    }
    assert_eq!(bot.audit().lines().count(), 3);
}

#[tokio::test]
async fn the_gate_refuses_and_holds_such_a_call_like_any_other() {
    let bot = Bot::start(plugin).await;
    assert!(matches!(invoke(&bot, "max", "wipe").await, Invoked::Finished(reply) if !reply.is_ok()));
    assert!(matches!(invoke(&bot, "ada", "wipe").await, Invoked::Held(_)));
    bot.said().await;
    let bot = bot.crash().await;
    assert!(matches!(invoke(&bot, "ada", "wipe").await, Invoked::Held(_)));
    assert!(bot.run("olga", "card_answer 1 approve").await.contains(CallFinished::TOPIC));
    assert_eq!(take(&bot).await.unwrap().message().to_string(), "Ran wipe.");
}

#[tokio::test]
async fn a_held_call_does_not_run_once_it_is_withdrawn_or_its_absent_caller_has_lost_their_role() {
    let bot = Bot::start(plugin).await;
    invoke(&bot, "ada", "wipe").await;
    bot.write(|tx| tx.withdraw("key", "Never mind.")).await;
    bot.said().await;
    assert_snapshot!(take(&bot).await.unwrap().message(), @"`wipe` was not run. Void. Never mind.");

    invoke(&bot, "ada", "wipe").await;
    bot.chat.fail("roles", outage());
    bot.run("olga", "card_answer 2 approve").await;
    assert_snapshot!(take(&bot).await.unwrap().message(), @"The roles of ada could not be looked up: The chat is down.");
    bot.chat.mend();

    invoke(&bot, "ada", "wipe").await;
    bot.set_roles("ada", &[]);
    bot.run("olga", "card_answer 3 approve").await;
    assert_snapshot!(take(&bot).await.unwrap().message(), @"`wipe` was not run: whoever asked for it is no longer allowed to. `wipe` is for admins, and you have no tier. An owner can add your id, `ada`, under `[tiers]` in the config.");
}

#[tokio::test]
async fn what_lasting_work_reports_has_no_secrets() {
    let bot = Bot::start(plugin).await;
    bot.host.redactor().learn("open-sesame");
    bot.write(|tx| tx.report_back("ticket", &Message::new("open-sesame").data(json!(["open-sesame"])))).await;
    let stored = |sql: &threadwright_host::rusqlite::Connection| {
        Ok(sql.query_row("SELECT payload FROM events", [], |row| row.get::<_, String>(0))?)
    };
    assert_eq!(bot.host.read(stored).await.unwrap().matches("[redacted]").count(), 2);
    assert!(bot.said().await.contains(WorkEnded::TOPIC));
}

#[tokio::test]
async fn a_group_of_late_commands_is_replaced_whole_or_not_at_all() {
    let bot = Bot::start(nothing).await;
    let offer = |group, names: &[&str]| {
        bot.host.offer_commands(group, names.iter().map(|name| command(name, Tier::Member)).collect())
    };
    let changed = bot.host.commands_changed();
    offer("a", &["one", "two"]).unwrap();
    changed.await;
    for (group, names) in
        [("b", ["three", "one"]), ("a", ["three", "help"]), ("a", ["three", "three"]), ("a", ["three", "No"])]
    {
        assert!(offer(group, &names).is_err(), "{names:?}");
    }
    assert!(bot.host.command("three").is_none());
    offer("a", &["two"]).unwrap();
    assert_eq!(bot.run("max", "two").await, "post lobby: Ran two.");
    assert!(bot.run("max", "one").await.starts_with("refused: There is no command"));
}

#[tokio::test]
async fn json_and_verbatim_arguments_arrive_as_sent_and_agents_are_told_their_shape() {
    let bot = Bot::start(|registry| {
        let echo = Command::new("echo", "Echo", Tier::Member, async |call| {
            Ok(Reply::new(Message::new(
                json!([call.args().value("text"), call.args().value("list")]).to_string(),
            )))
        });
        let list = Arg::json("list", "A list", json!({ "type": "array" }));
        registry
            .command(echo.details("More.").arg(Arg::text("text", "Text").verbatim()).arg(list.optional()));
        Ok(())
    })
    .await;
    for list in [json!([1, { "a": null }]), json!("[1, {\"a\": null}]")] {
        let said = bot.call("max", "echo", json!({ "text": " a\r\n", "list": list })).await;
        assert_eq!(said, r#"post lobby: [" a\r\n",[1,{"a":null}]]"#);
    }
    let mut schema = bot.host.command("echo").unwrap().schema(&bot.caller("max").await);
    schema.sort_all_objects();
    assert_snapshot!(schema, @r#"{"description":"More.","properties":{"list":{"description":"A list","type":"array"},"text":{"description":"Text","type":"string"}},"required":["text"],"type":"object"}"#);
}
