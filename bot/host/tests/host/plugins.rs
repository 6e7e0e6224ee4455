//! What plugins contribute besides commands, and what refuses a start.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Arg, Command, Error, Hearing, Host, Message, Registry, Result, Tier};

use crate::support::{Bot, Named, Register, command, config, lobby, nothing, reply};

struct Clock(u32);

fn everything(registry: &mut Registry) -> Result<()> {
    registry.command(command("look", Tier::Member));
    registry.hold_rule("rule", async |_| Ok(None));
    registry.card_handler("handler", async |_| Ok(()));
    registry.task("task", async || Ok(()));
    registry.settings("section", |_| Ok(()))?;
    registry.provide(Arc::new(7_u32));
    Ok(())
}

fn refusal(plugins: [Named; 2]) -> String {
    Host::new(config("/".as_ref(), ""), &[&plugins[0], &plugins[1]]).err().expect("a refusal").to_string()
}

#[test]
fn every_duplicate_name_is_reported() {
    assert_snapshot!(refusal([Named("a", everything), Named("b", everything)]), @r"
    `a` and `b` both have the command `look`. Rename or remove one.
    `a` and `b` both have the hold rule `rule`. Rename or remove one.
    `a` and `b` both have the card handler `handler`. Rename or remove one.
    `a` and `b` both have the task `task`. Rename or remove one.
    `a` and `b` both have the config section `section`. Rename or remove one.
    `a` and `b` both have the service `u32`. Rename or remove one.
    ");
    assert_snapshot!(refusal([Named("a", everything), Named("host", nothing)]), @"`host` and `host` both have the plugin name `host`. Rename or remove one.");
}

#[test]
fn a_missing_service_or_a_command_that_no_surface_could_show_refuses_the_start() {
    let wrong: Register = |registry| {
        registry.require::<u64>();
        registry.command(command("Look-Up", Tier::Member));
        registry.command(command("late", Tier::Member).arg(Arg::flag("a", "A")).arg(Arg::text("b", "B")));
        registry.command(command("twice", Tier::Member).arg(Arg::text("a", "A")).arg(Arg::text("a", "A")));
        Ok(())
    };
    assert_snapshot!(refusal([Named("a", everything), Named("b", wrong)]), @r"
    The command `Look-Up` of `b` is wrong: the name `Look-Up` must be 1 to 32 lower-case letters, digits or `_`.
    The command `late` of `b` is wrong: it may have 25 arguments, with the required ones first.
    The command `twice` of `b` is wrong: two arguments have one name.
    `b` needs the service `u64`. Add the plugin that provides it.
    ");
}

#[tokio::test]
async fn a_service_may_be_required_before_it_is_provided() {
    let bot = Bot::start(|registry| {
        let clock = registry.require::<Clock>();
        registry.command(Command::new("time", "Tell", Tier::Member, move |_| {
            std::future::ready(clock.get().map(|clock| reply(format!("It is {}.", clock.0))))
        }));
        registry.provide(Arc::new(Clock(12)));
        Ok(())
    });
    assert_eq!(bot.await.run("max", "time").await, "post lobby: It is 12.");
}

#[tokio::test]
async fn a_failed_start_hook_refuses_the_start() {
    let started = Bot::start_in(Arc::new(tempfile::tempdir().unwrap()), |registry| {
        registry.on_start(async || Err(Error::user("No git.")));
        Ok(())
    });
    assert_eq!(started.await.err().unwrap().to_string(), "No git.");
}

/// Says this, except on the first try, which panics.
async fn stumble(host: Host, has_tried: Arc<AtomicBool>, text: String) -> Result<()> {
    assert!(has_tried.swap(true, Ordering::Relaxed), "on purpose");
    host.write(move |tx| tx.post(&lobby(), Message::new(text))).await
}

#[tokio::test]
async fn a_task_that_panics_runs_again() {
    let bot = Bot::start(|registry| {
        let (host, has_tried) = (registry.host().clone(), Arc::<AtomicBool>::default());
        registry.task("tick", move || stumble(host.clone(), has_tried.clone(), "Tick.".into()));
        Ok(())
    });
    bot.await.sees("Tick.").await;
}

#[tokio::test]
async fn a_subscriber_sees_each_event_from_its_first_start_on_and_in_order() {
    let subscriber: Register = |registry| {
        let (host, has_tried) = (registry.host().clone(), Arc::<AtomicBool>::default());
        registry.subscribe("news", move |event| stumble(host.clone(), has_tried.clone(), event.to_string()));
        Ok(())
    };
    let emit = async |bot: &Bot, topic: &'static str, number: u32| {
        bot.write(move |tx| tx.emit(topic, json!(number))).await;
    };
    let bot = Bot::start(nothing).await;
    emit(&bot, "news", 1).await;

    let bot = Bot::start_in(bot.remains(), subscriber).await.unwrap();
    emit(&bot, "news", 2).await;
    emit(&bot, "other", 3).await;
    emit(&bot, "news", 4).await;
    bot.sees("4").await;
    assert_eq!(bot.said().await, "post lobby: 2\npost lobby: 4");

    let bot = Bot::start_in(bot.remains(), nothing).await.unwrap();
    emit(&bot, "news", 5).await;
    let bot = Bot::start_in(bot.remains(), subscriber).await.unwrap();
    bot.sees("5").await;
    assert_eq!(bot.said().await, "post lobby: 5");
}

#[tokio::test]
async fn a_message_is_acted_on_once_however_often_it_comes() {
    let hear = async |bot: &Bot, id: &str, text: &str| {
        bot.host.hear(bot.caller("max").await, Some(id.into()), text.into()).await.unwrap()
    };
    let bot = Bot::start(|registry| {
        registry.listener(async |heard| match heard.text.as_str() {
            "bot?" => {
                heard.commit(|tx| tx.post(&lobby(), Message::new("Yes?")).map(|()| Hearing::Taken)).await
            }
            _ => Ok(Hearing::Ignored),
        });
        Ok(())
    })
    .await;
    assert_eq!(hear(&bot, "1", "chatter").await, Hearing::Ignored);
    assert_eq!(hear(&bot, "2", "bot?").await, Hearing::Taken);
    assert_eq!(bot.said().await, "post lobby: Yes?");

    let bot = bot.crash().await;
    assert_eq!(hear(&bot, "2", "bot?").await, Hearing::Repeated);
    assert_eq!(bot.said().await, "");
}
