//! The life of a run, beside a plugin whose commands fail, wait for cards and start lasting work when told to.

use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::surface::Failure;
use threadwright_host::{Arg, Command, Error, Message, Plugin, Registry, Reply, Result, Tier};
use threadwright_testkit::Bot;

use crate::Schedules;

const TIERS: &str = "[tiers]\nowner.users = ['owner']\nadmin = { users = ['admin'], roles = ['staff'] }\n";

struct Chores;

impl Plugin for Chores {
    fn name(&self) -> &str {
        "chores"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let ring = async |_| Ok(Reply::new(Message::new("Ring.")));
        registry.command(Command::new("ring", "Ring", Tier::Admin, ring));
        registry.command(Command::new("wipe", "Wipe", Tier::Admin, ring).hold("It wipes."));
        registry.command(Command::new("hang", "Never end", Tier::Admin, async |call| {
            let place = call.caller().place.clone();
            call.host().write(move |tx| tx.post(&place, Message::new("Hanging."))).await?;
            std::future::pending().await
        }));
        registry.command(Command::new("open", "Needs the file `key`", Tier::Admin, async |call| match call
            .host()
            .config()
            .folder()
            .join("key")
            .exists()
        {
            true => Ok(Reply::new(Message::default())),
            false => Err(Error::user("No key.")),
        }));
        let bake = Command::new("bake", "Start lasting work", Tier::Admin, async |call| {
            let ticket = call.caller().ticket.clone().filter(|_| call.args().flag("quick"));
            call.commit(move |tx| {
                ticket.iter().try_for_each(|ticket| tx.report_back(ticket, &Message::default()))?;
                Ok(Reply::new(Message::new("Baking.")).lasting())
            })
            .await
        });
        registry.command(bake.arg(Arg::flag("quick", "End before the call does")));
        Ok(())
    }
}

async fn start(settings: &str) -> Bot {
    Bot::with(Schedules)
        .plugin(Chores)
        .config(&format!("[schedule]\n{settings}\n{TIERS}"))
        .start()
        .await
        .unwrap()
}

/// Crashes, and comes back long after every schedule's next slot.
async fn much_later(bot: Bot) -> Bot {
    bot.said().await;
    bot.crash_and("UPDATE schedules SET body = json_set(body, '$.plan.next', '2020-01-01T00:00:00Z')").await
}

fn runs(bot: &Bot) -> usize {
    bot.audit().matches(r#""via":"schedule""#).count()
}

#[tokio::test]
async fn missed_slots_run_once_and_a_crash_repeats_nothing() {
    let bot = start("").await;
    bot.run("admin", "schedule_add 'every 1h' ring").await;
    let bot = much_later(bot).await;
    assert_eq!(bot.said().await, "post lobby: Schedule 1, `ring`, ran. / Ring.");
    assert_eq!(bot.crash().await.said().await, "");
}

#[tokio::test]
async fn a_call_that_a_crash_cuts_off_is_told_and_not_made_again() {
    let bot = start("").await;
    let caller = bot.caller("admin").await;
    let add = bot.host.admit(&caller, "schedule_add", &json!({ "when": "in 1s", "command": "hang" })).await;
    add.unwrap().run("request").await.unwrap();
    bot.sees("Hanging.").await;
    bot.host.delivered().await.unwrap();
    let bot = bot.crash().await;
    assert_snapshot!(bot.said().await, @"post lobby: Schedule 1, `hang`, failed. / The bot restarted while `hang` was running, so its outcome is unknown. It was not run again: check, and repeat it if need be. ping:admin");
    assert_eq!(
        bot.run("admin", "schedule_list").await,
        "post lobby: No schedules. `schedule_add` makes one."
    );
    assert_eq!(runs(&bot), 1);
}

#[tokio::test]
async fn a_run_that_waits_for_a_card_is_not_overlapped_and_cancelling_voids_the_card() {
    let bot = start("").await;
    assert!(
        bot.run("admin", "schedule_add 'every 1h' wipe").await.contains("Each run will wait for a card.")
    );
    let bot = much_later(much_later(bot).await).await;
    assert_eq!(bot.said().await, "");
    assert_snapshot!(bot.run("admin", "schedule_list").await, @"post lobby: *Schedules* Schedule 1: `wipe` / `every 1h`, for @admin in #lobby / Waits for a card · Next: (time) · Last: (time) · Runs skipped while that one ran: 1");
    assert!(bot.run("owner", "card_answer 1 approve").await.contains("Schedule 1, `wipe`, ran. / Ring."));

    let bot = much_later(bot).await;
    assert!(bot.said().await.contains("Allow wipe?"));
    let said = bot.run("admin", "schedule_cancel 1").await;
    assert!(said.contains("Void. Its schedule was cancelled.") && !said.contains("failed"), "{said}");
    assert!(bot.press("owner", "Approve").await.starts_with("refused: This card is already settled."));
}

#[tokio::test]
async fn lasting_work_is_silent_and_not_overlapped_until_it_reports_back() {
    let bot = start("").await;
    bot.run("admin", "schedule_add 'every 1h' bake").await;
    let bot = much_later(much_later(bot).await).await;
    assert_eq!((bot.said().await.as_str(), runs(&bot)), ("", 1));
    assert!(bot.run("admin", "schedule_run 1").await.contains("never overlaps itself"));
    bot.host.write(|tx| tx.report_back("schedule:1:1", &Message::default())).await.unwrap();
    let bot = much_later(bot).await;
    assert_eq!((bot.said().await.as_str(), runs(&bot)), ("", 2));

    bot.run("admin", "schedule_add 'every 1h' bake quick").await;
    for _ in 0..5 {
        assert_eq!(bot.run("admin", "schedule_run 2").await, "post lobby: Schedule 2 runs now.");
    }
}

#[tokio::test]
async fn work_that_never_reports_back_does_not_wedge_its_schedule() {
    let bot = start("longest_run = '1s'").await;
    bot.run("admin", "schedule_add 'every 1h' bake").await;
    let bot = much_later(bot).await;
    bot.sees("has not reported back").await;
    assert_snapshot!(bot.said().await, @"post lobby: Schedule 1, `bake`, failed. Further failures are not reported until 10 in a row pause it. / The work that it started has not reported back in 1s, so it counts as over. ping:admin");
    assert!(bot.run("admin", "schedule_run 1").await.contains("runs now"));
}

#[tokio::test]
async fn failures_are_told_once_and_enough_of_them_pause_the_schedule() {
    let bot = start("pause_after = 3").await;
    bot.run("admin", "schedule_add 'every 1h' open").await;
    let (key, mut said) = (bot.folder.path().join("key"), Vec::new());
    for has_key in [false, false, true, true, false, false, false] {
        let _missing = if has_key { std::fs::write(&key, "") } else { std::fs::remove_file(&key) };
        said.push(bot.run("admin", "schedule_run 1").await.replace("post lobby: Schedule 1 runs now.", ""));
    }
    let said: Vec<_> =
        said.iter().map(|said| if said.is_empty() { "(nothing)" } else { said.trim() }).collect();
    assert_snapshot!(said.join("\n"), @"
    post lobby: Schedule 1, `open`, failed. Further failures are not reported until 3 in a row pause it. / No key. ping:admin
    (nothing)
    post lobby: Schedule 1, `open`, works again.
    (nothing)
    post lobby: Schedule 1, `open`, failed. Further failures are not reported until 3 in a row pause it. / No key. ping:admin
    (nothing)
    post lobby: Schedule 1, `open`, is paused. Failures in a row: 3. / No key. [Run and resume] [Cancel] ping:admin
    ");
    let resume = bot.chat.button("Run and resume");
    let bot = much_later(bot).await;
    assert_eq!((bot.said().await.as_str(), runs(&bot)), ("", 7));
    assert!(bot.press_id("owner", &resume).await.contains("only they can start it"));
    assert!(bot.press_id("admin", &resume).await.contains("no longer paused"));
}

#[tokio::test]
async fn a_run_waits_for_its_creators_current_roles_and_has_only_those() {
    let bot = start("").await;
    bot.set_roles("ada", &["staff"]);
    bot.run("ada", "schedule_add 'every 1h' ring").await;
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    bot.chat.fail_with(move |line| {
        let fails = line.starts_with("roles") && !has_failed.swap(true, std::sync::atomic::Ordering::Relaxed);
        fails.then(|| Failure::Retry { why: "Down.".into(), after: None })
    });
    assert!(bot.run("ada", "schedule_run 1").await.contains("Ring."));

    bot.set_roles("ada", &[]);
    let bot = much_later(bot).await;
    assert_snapshot!(bot.said().await, @"post lobby: Schedule 1, `ring`, failed. Further failures are not reported until 10 in a row pause it. / `ring` is for admins, and you have no tier. An owner can add your id, `ada`, under `[tiers]` in the config. ping:ada");
    assert!(bot.run("admin", "schedule_cancel 1").await.contains("someone else's"));
    assert!(bot.run("ada", "schedule_cancel 1").await.contains("is cancelled"));
}

#[tokio::test]
async fn a_schedule_waits_for_the_surface_that_it_was_made_on() {
    let bot = start("per_person = 1").await;
    bot.run("admin", "schedule_add 'every 1h' ring").await;
    assert!(bot.run("admin", "schedule_add 'every 1h' ring").await.contains("raise `per_person`"));
    let move_away = "UPDATE places SET surface = 'other';
                     UPDATE schedules SET body = json_set(body, '$.plan.next', '2020-01-01T00:00:00Z')";
    let bot = bot.crash_and(move_away).await;
    bot.go_to("hall");
    assert!(bot.run("admin", "schedule_list").await.contains("only on the surface where it was made"));
    assert_eq!(runs(&bot), 0);
}
