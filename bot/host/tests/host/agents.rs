//! An agent's call waits for a person, unless its command is declared harmless.

use insta::assert_snapshot;
use serde_json::{Value, json};
use threadwright_host::{Arg, Registry, Result, Tier, Via};

use crate::support::{Bot, command};

fn plugin(registry: &mut Registry) -> Result<()> {
    registry.command(command("fresh", Tier::Member).routine_if(|_| false));
    registry.command(command("greet", Tier::Member));
    registry.command(command("wipe", Tier::Admin));
    registry.command(command("tidy", Tier::Admin).routine());
    registry.command(command("look", Tier::Admin).lookup());
    registry.command(command("held", Tier::Member).routine_if(|_| false).hold("It is for good."));
    let setting = command("setting", Tier::Member).arg(Arg::text("value", "Its new value").optional());
    registry.command(setting.lookup().routine_if(|call| call.args().text("value").is_none()));
    Ok(())
}

async fn ask(bot: &Bot, who: &str, via: Via, command: &str, args: Value) -> String {
    let caller = bot.caller(who).await.acting(via, "ticket");
    bot.host.admit(&caller, command, &args).await.unwrap().run("").await.unwrap();
    bot.said().await
}

#[tokio::test]
async fn only_what_is_declared_routine_runs_for_an_agent_with_no_card() {
    let bot = Bot::start(plugin).await;
    let cases = [
        ("fresh", json!({}), true),
        ("greet", json!({}), false),
        ("wipe", json!({}), true),
        ("tidy", json!({}), false),
        ("look", json!({}), false),
        ("setting", json!({}), false),
        ("setting", json!({ "value": "off" }), true),
    ];
    for (command, args, is_at_stake) in cases {
        for (via, is_agent) in
            [(Via::Agent, true), (Via::Result, true), (Via::Live, false), (Via::Schedule, false)]
        {
            let said = ask(&bot, "ada", via, command, args.clone()).await;
            assert_eq!(said.contains("Ran"), !(is_agent && is_at_stake), "{via:?} {command}: {said}");
        }
    }
}

#[tokio::test]
async fn the_speaker_answers_and_one_card_is_enough() {
    let bot = Bot::start(plugin).await;
    assert_snapshot!(ask(&bot, "max", Via::Agent, "fresh", json!({})).await, @"post lobby: *Allow fresh?* @max asks to run `fresh`. / Their agent made this call, which may destroy work or loosen a safeguard. / Card 1, open until (time) [Approve] [Decline] ping:olga ping:omar ping:max");
    assert!(bot.press("ada", "Approve").await.starts_with("refused"));
    assert!(bot.press("max", "Approve").await.contains("Ran fresh."));

    assert!(ask(&bot, "max", Via::Agent, "held", json!({})).await.contains("It is for good."));
    assert!(bot.press("olga", "Approve").await.contains("Ran held."));
}
