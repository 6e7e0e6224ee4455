//! A run has its creator's authority as it is then, and never that of a live speaker.

use discord_standin::{BOT, GENERAL};

use crate::support::*;

const FIRST: [(&str, &str); 1] = [("schedule", "1")];

#[tokio::test(flavor = "multi_thread")]
async fn a_run_has_the_roles_that_its_creator_has_by_then() {
    let mut guild = Guild::with_app("[commands.repo_list]\ntier = 'admin'").await;
    let cy = guild.discord.person(301, "cy", &[300]);
    let add = json!({ "when": "every day", "command": "repo_list" });
    guild.world.model.script("each day").call("schedule_add", add).say("It is set.");
    cy.say(GENERAL, &format!("<@{BOT}> list the repositories each day"));
    guild.discord.wait_for(GENERAL, "It is set.").await;
    cy.run(GENERAL, "schedule_run", &FIRST).await;
    guild.discord.wait_for(GENERAL, "ran.").await;

    guild.kill().await;
    let cy = guild.discord.person(301, "cy", &[]);
    super::pass_the_slots(&guild.world);
    guild.start().await;
    assert_snapshot!(guild.discord.wait_for(GENERAL, "failed.").await, @"
    bot (pings @cy):
      @cy
      Schedule 1, /repo_list, failed. Further failures are not reported until 10 in a row pause it.
      /repo_list is for admins, and you have no tier. An owner can add your id, `301`, under `[tiers]` in the config.
    ");
    cy.command(GENERAL, "schedule_cancel", &FIRST).await.reply_with("is cancelled").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_scheduled_push_asks_on_a_card_even_under_the_owner_policy() {
    let guild = Guild::with_app("owner_repos = ['acme/app']").await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "touch one")]).await;
    guild.ended(discord.wait_for_thread("touch one").await, 1).await;
    let report = ada.run(GENERAL, "repo_report", &[("job", "1")]).await.to_string();
    let sha = regex::Regex::new("[0-9a-f]{40}").unwrap().find(&report).unwrap().as_str();

    let args = [("when", "in 1s"), ("command", &format!("repo_push {APP} {sha}"))];
    ada.command(GENERAL, "schedule_add", &args).await.reply_with("wait for a card").await;
    let card = guild.offering(GENERAL, "Push to acme/app?", "Approve").await;
    assert_ne!(guild.world.app.tip(), sha);
    ada.press(&card, "Approve").await;
    discord.wait_for(GENERAL, "ran.").await;
    assert_eq!(guild.world.app.tip(), sha);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_can_schedule_a_request_and_start_it_without_having_spent_the_cooldown() {
    let config = "[coding.repos.'acme/app']\nmay_request = { tier = 'member' }\n[commands.schedule_add]\n\
        tier = 'member'";
    let guild = Guild::with_app(config).await;
    let di = guild.discord.person(400, "di", &[]);
    let args = [("when", "weekly"), ("command", "repo_request acme/app Update the changelog")];
    assert!(di.run(GENERAL, "schedule_add", &args).await.contains("Each run will wait for a card."));
    assert_snapshot!(di.run(GENERAL, "schedule_run", &FIRST).await, @"bot: Schedule 1 runs now.");
    guild.offering(GENERAL, "Start a job on acme/app?", "Approve").await;
}
