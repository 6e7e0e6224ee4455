//! Schedules as people meet them in Discord. `plugins/schedule` tests the finer points of a run's life.

mod authority;

use discord_standin::GENERAL;
use scripted_model::Gate;

use crate::support::*;

/// Waits until the first schedule has a fact, as `schedule_list` gives it.
async fn listed(chat: &mut Chat, holds: impl Fn(&serde_json::Value) -> bool) {
    let start = std::time::Instant::now();
    while !holds(&chat.ok("schedule_list", json!({})).await.data("schedules")[0]) {
        assert!(start.elapsed() < PATIENCE, "{}", chat.transcript());
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_weekly_bump_is_silent_until_something_changes_and_is_listed_and_cancelled_in_chat() {
    let guild = Guild::listing("schedule_*", "[schedule]\nzone = 'Berlin'").await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    let offered = ada.autocomplete(GENERAL, "schedule_add", &[("when", "dec 31 2033 6pm")]).await;
    assert_eq!(offered[0].0, "dec 31 2033 6pm · first run Sat 31 Dec 2033, 18:00 CET");
    let bump = "repo_run acme/app message='Bump' test ! -e outdated || echo 2 >version";
    let add = ada.command(GENERAL, "schedule_add", &[("when", "every monday 9am")]).await;
    let added = add.form().await.submit(&[("Command", bump)]).await.reply_with("Schedule 1 added").await;

    ada.command(GENERAL, "schedule_run", &[("schedule", "1")]).await.reply_with("runs now").await;
    until("the job ends", || guild.world.audited("job.ended").len() == 1).await;
    let quiet = discord.add_channel("lists");
    while ada.command(quiet, "schedule_list", &[]).await.reply_with("Schedules").await.contains("Running") {}
    assert_eq!(discord.threads().len(), 0);
    ada.command(GENERAL, "schedule_list", &[]).await.reply_with("Schedules").await;
    assert_snapshot!(guild.show(GENERAL), @"
    bot:
      | # Added acme/app
      | A small app.
      | `main` at `<short>` Begin, <time>
      | A push triggers no CI.
      | /repo_task gives a worker a task in it.
    bot:
      | # Schedule 1 added
      | ```
      | repo_run acme/app message='Bump' test ! -e outdated || echo 2 >version
      | ```
      | `every monday 9am`, Europe/Berlin
      | Next runs:
      | <time>
      | <time>
      | <time>
      [Cancel]
    bot: Schedule 1 runs now.
    bot:
      | # Schedules
      | **Schedule 1**: /repo_run `acme/app message='Bump' test ! -e outdated || echo 2 >version`
      | `every monday 9am`, Europe/Berlin, for @ada in #general
      | Next: <time> · Last: <time>
    ");

    guild.world.app.push("Fall behind", &[("outdated", "")]);
    ada.run(GENERAL, "schedule_run", &[("schedule", "1")]).await;
    guild.offering(discord.wait_for_thread("#2").await, "· job 2 ·", "Push").await;
    ada.press(&added, "Cancel").await.reply_with("Schedule 1 is cancelled").await;
    ada.command(GENERAL, "schedule_list", &[]).await.reply_with("No schedules").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_slot_that_passes_while_the_bot_is_down_runs_when_it_is_back() {
    let mut guild = Guild::with_app("").await;
    let add =
        guild.ada.command(GENERAL, "schedule_add", &[("when", "in 1h"), ("command", "/repo_list")]).await;
    add.reply_with("Runs once").await;
    guild.kill().await;
    pass_the_slots(&guild.world);
    guild.start().await;
    assert!(guild.discord.wait_for(GENERAL, "ran.").await.contains(APP));
    guild.ada.command(GENERAL, "schedule_list", &[]).await.reply_with("No schedules").await;
    assert_eq!(guild.show(GENERAL).matches("ran.").count(), 1);
}

fn pass_the_slots(world: &World) {
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let earlier = "UPDATE schedules SET body = json_set(body, '$.plan.next', '2020-01-01T00:00:00Z')";
    assert!(store.execute(earlier, []).unwrap() > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_job_is_not_overlapped_even_across_a_crash_or_past_the_longest_run() {
    let (world, mut chat) = World::with_app("[schedule]\nshortest_interval = '1s'\nlongest_run = '1s'").await;
    let gate = Gate::new();
    world.model.script("Tidy").wait(&gate).say("Nothing to do.");
    chat.ok("schedule_add", json!({ "when": "every 1s", "command": "repo_task acme/app Tidy" })).await;
    gate.reached().await;
    listed(&mut chat, |it| it["skipped"].as_u64() >= Some(1)).await;
    chat.kill().await;

    let mut chat = world.chat().await;
    let skipped = chat.ok("schedule_list", json!({})).await.data("schedules")[0]["skipped"].as_u64().unwrap();
    listed(&mut chat, |it| it["skipped"].as_u64() >= Some(skipped + 3)).await;
    assert_eq!(world.audited("job.started").len(), 1);
    gate.release();
    listed(&mut chat, |it| it["runs"].as_u64() >= Some(2)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn in_a_bound_channel_a_cron_schedule_needs_no_repository_and_is_not_overlapped() {
    let mut guild = Guild::with_app(&format!("[coding.channels.{GENERAL}]\nrepo = 'acme/app'")).await;
    let gate = Gate::new();
    let worker = guild.world.model.script("Tidy up").wait(&gate).say("Nothing to do.");
    let args = [("when", "0 9 1 1 *"), ("command", "repo_task Tidy up"), ("zone", "Tokyo")];
    assert_snapshot!(stable(guild.ada.run(GENERAL, "schedule_add", &args).await), @r"
    bot:
      | # Schedule 1 added
      | ```
      | repo_task repo=acme/app Tidy up
      | ```
      | `0 9 1 1 *`, Asia/Tokyo
      | Next runs:
      | <time>
      | <time>
      | <time>
      [Cancel]
    ");
    assert!(guild.world.audited("schedule.added")[0].to_string().contains("-01-01T00:00:00Z"));

    guild.ada.run(GENERAL, "schedule_run", &[("schedule", "1")]).await;
    gate.reached().await;
    guild.kill().await;
    pass_the_slots(&guild.world);
    guild.start().await;
    guild
        .ada
        .command(GENERAL, "schedule_list", &[])
        .await
        .reply_with("Runs skipped while that one ran: 1")
        .await;
    gate.release();
    guild.ended(guild.discord.wait_for_thread("Tidy up").await, 1).await;
    assert_eq!((worker.user_texts(), guild.world.audited("job.started").len()), (vec!["Tidy up".into()], 1));
}

#[tokio::test]
async fn what_cannot_be_scheduled_is_refused_with_the_reason() {
    let (world, mut chat) = World::with_app("").await;
    let cases = [
        ("200", "soonish", "repo_list"),
        ("200", "every 10s", "repo_list"),
        ("200", "in 1h", "repo_lsit"),
        ("200", "in 1h", "repo_run acme/app"),
        ("200", "in 1h", "repo_task acme/ap Tidy"),
        ("200", "in 1h", "repo_run acme/ap make"),
        ("200", "in 1h", "help"),
        ("200", "in 1h", "schedule_add 'in 1h' repo_list"),
        ("200", "in 1h", "repo_run acme/app curl https://me:hunter2hunter2@example.test"),
        ("300", "in 1h", "repo_run acme/app make"),
        ("400", "in 1h", "repo_list"),
    ];
    let mut said = Vec::new();
    for (user, when, command) in cases {
        said.push(
            chat.as_user(user)
                .run("schedule_add", json!({ "when": when, "command": command }))
                .await
                .to_string(),
        );
    }
    assert_snapshot!(said.join("\n"), @"
    (refused) `when` cannot be read. Write it like `in 2h`, `tomorrow 9am`, `dec 31 18:00`, `every 30m`, `every day 9:00`, `every monday 9am`, `0 9 * * 1-5`.
    (refused) Runs must be at least 1m apart, as `shortest_interval` under `[schedule]` says.
    (refused) Nothing was scheduled. There is no command `repo_lsit`. Did you mean `repo_list`?
    (refused) Nothing was scheduled. `command` is missing. Usage: `repo_run <repo> <command> [message] [base]`
    (refused) acme/ap is not on the shelf. Did you mean acme/app?
    (refused) acme/ap is not on the shelf. Did you mean acme/app?
    (refused) `help` answers only the person who types it, so it cannot be scheduled.
    (refused) A schedule cannot add or start schedules.
    (refused) The command has a secret in it, which a schedule would keep and show. Leave it out.
    (refused) Nothing was scheduled. `repo_run` is for owners, and your tier is admin. An owner can add your id, `300`, under `[tiers]` in the config.
    (refused) `schedule_add` is for admins, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.
    ");
    assert!(!world.store_holds("hunter2"));
    world.configure("[schedule]\nzone = 'Mars'");
    assert_snapshot!(world.printed(&["config", "check"], ""), @"
    threadwright: <world>/threadwright.toml, line 10: That is not a time zone. Give a name such as `Europe/Berlin`, `New York` or `UTC`.
    (exit status: 1)
    ");
}
