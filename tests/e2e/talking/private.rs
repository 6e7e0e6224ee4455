//! A job that is asked for in a private thread never speaks in public.

use discord_standin::{BOT, Call, Fault, GENERAL, Permission};

use crate::support::*;

async fn with_private_thread() -> (Guild, u64) {
    let guild = Guild::with_app(&format!("results_channel = {GENERAL}")).await;
    let thread = guild.discord.add_private_thread(GENERAL, "security", &[200, BOT]);
    (guild, thread)
}

fn assert_nothing_is_public(guild: &Guild) {
    assert_eq!(guild.discord.messages(GENERAL).len(), 1, "only `repo_add` was answered there");
    assert!(guild.discord.threads().iter().all(|thread| guild.discord.members(thread.id).is_some()));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_gets_a_private_thread_with_the_asker_in_it_and_falls_back_to_where_it_was_asked() {
    let (guild, asked_in) = with_private_thread().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    guild.world.model.script("Patch").say("Done.").bash("git reset --hard").say("Reset it.");
    discord.fail(Call::OpenThread, 1, Fault::DropAfter);
    let started = ada.run(asked_in, "repo_task", &[("repo", APP), ("task", "Patch the hole")]).await;
    discord.wait_for_edit(&started, "#acme/app #1: Patch the hole").await;
    let thread = discord.wait_for_thread("Patch").await;
    guild.ended(thread, 1).await;
    assert_eq!((discord.threads().len(), discord.members(thread)), (2, Some(vec![ada.id, BOT])));

    ada.run(thread, "repo_run", &[("repo", APP), ("command", "touch beside")]).await;
    guild.ended(discord.wait_for_thread("beside").await, 2).await;

    ada.say(thread, "Start over");
    guild.offering(thread, "Run this?", "Approve").await;
    discord.delete_channel(thread);
    ada.press(&guild.offering(asked_in, "Run this?", "Approve").await, "Approve").await;
    discord.wait_for(asked_in, "Reset it.").await;
    assert_nothing_is_public(&guild);
}

#[tokio::test(flavor = "multi_thread")]
async fn where_no_private_thread_can_open_it_carries_on_where_it_was_asked() {
    let (guild, asked_in) = with_private_thread().await;
    guild.discord.revoke(GENERAL, Permission::CreatePrivateThreads);
    guild.ada.run(asked_in, "repo_run", &[("repo", APP), ("command", "touch patch")]).await;
    assert_snapshot!(guild.discord.wait_for(asked_in, "No thread").await, @r#"bot: No thread for "acme/app #1: $ touch patch" (the bot lacks the Create Private Threads permission), so it carries on here."#);
    guild.ended(asked_in, 1).await;
    assert_nothing_is_public(&guild);
}
