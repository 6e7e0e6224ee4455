//! A panic or a hang in one plugin, and what goes on working.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use insta::assert_snapshot;
use serde_json::{Value, json};
use threadwright_host::{Access, Arg, Command, Hearing, Message, Outcome, Registry, Result, Tier};
use threadwright_testkit::{Bot, Setup};

use crate::support::{Named, Register, command, lobby, reply};

fn healthy(registry: &mut Registry) -> Result<()> {
    registry.command(command("ping", Tier::Member));
    Ok(())
}

fn beside(broken: Register) -> Setup {
    Bot::with(Named("broken", broken)).plugin(Named("healthy", healthy)).config("plugin_timeout = '200ms'")
}

#[tokio::test]
async fn a_step_of_a_command_that_hangs_refuses_that_command_alone() {
    let bot = beside(|registry| {
        registry.command(command("door", Tier::Member).access(|_| pending()));
        registry.command(command("cook", Tier::Member).prepare(|_| pending()));
        let flavour = Arg::text("flavour", "Which").suggest(|_, _| pending());
        registry.command(command("pick", Tier::Member).arg(flavour.implied(|_| panic!("on purpose"))));
        registry.hold_rule(
            "ponder",
            async |call| if call.command() == "pick" { pending().await } else { Ok(None) },
        );
        Ok(())
    });
    let bot = bot.start().await.unwrap();
    let mut said = Vec::new();
    for line in ["door", "door", "cook", "pick lime", "ping", "help"] {
        said.push(bot.run("member", line).await);
    }
    assert_snapshot!(said.join("\n"), @"
    refused: The bot ran into a fault: the `access` step in the command `door` of the plugin `broken` gave no answer in 200ms.
    refused: The bot ran into a fault: the `access` step in the command `door` of the plugin `broken` gave no answer in 20ms.
    post lobby: ✗ The bot ran into a fault: the `prepare` step in the command `cook` of the plugin `broken` gave no answer in 200ms.
    post lobby: ✗ The bot ran into a fault: the hold rule `ponder` of the plugin `broken` gave no answer in 200ms.
    post lobby: Ran ping.
    post lobby: *Your commands (member)* Broken / `cook` A command / `pick <flavour>` A command / Cards / `card_answer <card> <choice> [note]` Answer an open card without its buttons / `card_list [card]` Show the open cards that you can answer / Healthy / `ping` A command
    ");
    assert_eq!(bot.host.complete(&bot.caller("member").await, "pick", "flavour", "", &Value::Null).await, []);
}

#[tokio::test]
async fn a_listener_that_hangs_or_panics_does_not_keep_a_message_from_the_next() {
    let echo: Register = |registry| {
        registry.listener(async |heard| match heard.text.ends_with('?') {
            true => heard.commit(|tx| tx.post(&lobby(), Message::new("Yes.")).map(|()| Hearing::Taken)).await,
            false => Ok(Hearing::Ignored),
        });
        Ok(())
    };
    let bot = beside(|registry| {
        registry.listener(async |heard| {
            if heard.text.starts_with("hang") { pending().await } else { panic!("on purpose") }
        });
        Ok(())
    });
    let bot = bot.plugin(Named("echo", echo)).start().await.unwrap();
    assert_snapshot!(bot.say("member", "panic").await, @"refused: The bot ran into a fault: the listener of the plugin `broken` panicked; the log says where.");
    assert_eq!(bot.say("member", "panic?").await, "post lobby: Yes.");
    assert_eq!(bot.say("member", "hang?").await, "post lobby: Yes.");
    assert_snapshot!(bot.say("member", "hang").await, @"refused: The bot ran into a fault: the listener of the plugin `broken` gave no answer in 20ms.");
}

#[tokio::test]
async fn a_start_or_a_busy_check_that_hangs_names_its_plugin() {
    let started = beside(|registry| {
        registry.on_start(pending);
        Ok(())
    });
    assert_snapshot!(started.start().await.err().unwrap(), @"The bot ran into a fault: the start of the plugin `broken` gave no answer in 2s.");
    let bot = beside(|registry| {
        registry.busy_while(pending);
        Ok(())
    });
    assert_snapshot!(bot.start().await.unwrap().host.idle().await.unwrap_err(), @"The bot ran into a fault: the busy check of the plugin `broken` gave no answer in 200ms.");
}

#[tokio::test]
async fn a_subscriber_that_hangs_gets_its_event_again() {
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    let bot = beside(|registry| {
        let host = registry.host().clone();
        registry.subscribe("news", move |_| {
            let host = host.clone();
            async move {
                if !HAS_TRIED.swap(true, Ordering::Relaxed) {
                    pending::<()>().await;
                }
                host.write(|tx| tx.post(&lobby(), Message::new("Read."))).await
            }
        });
        Ok(())
    });
    let bot = bot.start().await.unwrap();
    bot.host.write(|tx| tx.emit("news", json!(1))).await.unwrap();
    bot.sees("Read.").await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn code_that_blocks_its_thread_holds_up_nobody_else() {
    static IS_FREED: AtomicBool = AtomicBool::new(false);
    fn block() {
        while !IS_FREED.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    let bot = beside(|registry| {
        registry.task("spin", async || {
            block();
            Ok(())
        });
        registry.command(Command::new("stall", "Block", Tier::Member, async |_| {
            block();
            Ok(reply("At last."))
        }));
        registry.command(command("door", Tier::Member).access(async |_| {
            block();
            Ok(Access::Tier)
        }));
        Ok(())
    });
    let bot = bot.start().await.unwrap();
    let caller = bot.caller("member").await;
    let run = async |name| bot.host.admit(&caller, name, &Value::Null).await?.run("request").await;
    // This is what lets the terminal go on to its next line.
    assert_eq!(run("stall").await.unwrap(), Outcome::Running);
    assert!(run("door").await.unwrap_err().to_string().contains("gave no answer"));
    run("ping").await.unwrap();
    bot.sees("Ran ping.").await;
    IS_FREED.store(true, Ordering::Relaxed);
    bot.sees("At last.").await;
}

#[tokio::test]
async fn time_in_which_the_machine_or_the_store_stood_still_is_not_held_against_a_hook() {
    const STALL: Duration = Duration::from_secs(1);
    let bot = beside(|registry| {
        registry.command(command("frozen", Tier::Member).access(async |_| {
            tokio::task::yield_now().await;
            // This runtime has one thread, so everything stops, as under a suspend.
            std::thread::sleep(STALL);
            tokio::time::sleep(Duration::from_millis(5)).await;
            Ok(Access::Tier)
        }));
        registry.command(command("queued", Tier::Member).access(async |call| {
            call.host()
                .write(|_| {
                    std::thread::sleep(STALL);
                    Ok(Access::Tier)
                })
                .await
        }));
        Ok(())
    });
    let bot = bot.start().await.unwrap();
    assert_eq!(bot.run("member", "frozen").await, "post lobby: Ran frozen.");
    assert_eq!(bot.run("member", "queued").await, "post lobby: Ran queued.");
}
