//! An outside crate's plugins, as people meet them on Discord.

use discord_standin::{BOT, GENERAL};

use super::manual::build_in;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn plugins_get_slash_commands_config_tables_threads_and_cards_beside_one_that_panics_and_hangs() {
    let mut guild = Guild::new("[notes]\nlimit = 1").await;
    guild.program = build_in(&guild.world.path("my_bot"), Some(include_str!("unruly.rs")));
    guild.start().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    assert_snapshot!(ada.run(GENERAL, "explode", &[]).await, @"bot: The bot ran into a fault: the command `explode` of the plugin `unruly` panicked; the log says where.");
    ada.command(GENERAL, "freeze", &[]).await;
    until("it hangs", || guild.world.path("frozen").exists()).await;

    guild.world.model.script("we need milk").call("note_add", json!({ "text": "milk" })).say("Kept.");
    ada.say(GENERAL, &format!("<@{BOT}> we need milk"));
    discord.wait_for(GENERAL, "Kept.").await;
    ada.command(GENERAL, "note_add", &[("text", "eggs")]).await.reply_with("The notebook is full.").await;

    discord.person(400, "di", &[]).run(GENERAL, "propose", &[("idea", "Tea at four")]).await;
    let thread = discord.wait_for_thread("Tea at four").await;
    ada.press(&guild.offering(thread, "Shall we?", "Approve").await, "Approve").await;
    until("the handler has run", || guild.world.store_holds("proposal.approved")).await;
    ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;

    guild.kill().await;
    assert!(guild.log().contains("on purpose"));
    // A guild fails its test for any panic in the log.
    guild.world.write("bot.log", "");
}
