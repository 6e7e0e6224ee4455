//! A terminal beside Discord, in one running bot.

use discord_standin::GENERAL;

use crate::support::*;

const RISKY: &str = "git reset --hard; touch ran";

#[tokio::test(flavor = "multi_thread")]
async fn an_operator_lists_answers_and_stops_jobs_while_discord_is_down() {
    let guild = Guild::with_app("").await;
    let discord = &guild.discord;
    guild.world.model.script("Try").bash(RISKY).say("Done.");
    let asking = guild.task("Try").await;
    guild.offering(asking, "Run this?", "Approve").await;
    guild.ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "sleep 600")]).await;
    let sleeping = discord.wait_for_thread("sleep 600").await;
    discord.outage();

    let mut chat = guild.world.chat().await;
    assert_eq!(chat.ok("job_list", json!({})).await.data("jobs").as_array().unwrap().len(), 2);
    let card = chat.card("hold").await;
    assert_eq!(chat.answer(&card, "approve").await["user"], "local");
    chat.ok("job_cancel", json!({ "job": 2 })).await;
    chat.command("touch mine").await.assert_state("done");
    chat.stop().await;

    discord.calm();
    discord.wait_for(asking, "**Approved** by @local").await;
    discord.wait_for(sleeping, "Job 2 stopped").await;
    assert!(!discord.show_all().contains("touch mine"));
    guild.ada.command(GENERAL, "job_show", &[("job", "3")]).await.reply_with("touch mine").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn terminals_come_one_at_a_time_and_what_they_missed_waits_for_the_next() {
    let guild = Guild::with_app("").await;
    let world = &guild.world;
    assert_snapshot!(world.printed(&["chat"], "repo_run acme/app git reset --hard\n").lines().next().unwrap(), @"Attached to the running bot, which goes on when you leave. `job_list` shows its jobs.");

    let mut chat = world.chat().await;
    assert_snapshot!(world.printed(&["chat", "--json"], ""), @"
    threadwright: Another Threadwright is using <world>/data, and has a terminal connected already. Close that one first, or give this one its own `data_dir`.
    (exit status: 1)
    ");
    let card = chat.card("hold").await;
    chat.answer(&card, "approve").await;
    chat.ended(1).await.assert_state("done");
}
