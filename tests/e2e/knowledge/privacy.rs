//! What a job found in a private thread stays there.

use discord_standin::{BOT, GENERAL};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_private_threads_discoveries_start_private_jobs_and_stay_out_of_the_digests_channel() {
    let mut guild = Guild::new("").await;
    guild.world.env.push(("TZ".into(), "UTC".into()));
    guild.start().await;
    guild.ada.run(GENERAL, "repo_add", &[("source", APP)]).await;
    let (ada, discord, model) = (&guild.ada, &guild.discord, &guild.world.model);
    let aside = discord.add_private_thread(GENERAL, "aside", &[200, BOT]);
    model.script("Look aside").say("## Worker Discoveries\n- [bug] One is broken\n- Two is broken\n- Hushed");
    model.script("Look openly").say("## Worker Discoveries\n- For all to see");
    model.script("is broken").say("Fixed.");
    ada.run(aside, "repo_task", &[("repo", APP), ("task", "Look aside")]).await;
    let thread = discord.wait_for_thread("Look aside").await;
    ada.press(&guild.offering(thread, "3 discoveries", "Change #1").await, "Change #1").await;
    ada.press(&guild.offering(thread, "1 discovery", "Accept").await, "Accept").await;
    assert!(discord.members(discord.wait_for_thread("One is broken").await).is_some());

    guild.offering(thread, "2 discoveries", "Change #2").await;
    ada.run(aside, "discovery_review", &[("repo", APP)]).await;
    ada.press(&guild.offering(aside, "2 discoveries", "Change #2").await, "Change #2").await;
    ada.choose(&guild.offering(aside, "1 discovery", "Accept").await, "New task").await;
    assert!(discord.members(discord.wait_for_thread("Two is broken").await).is_some());

    guild.offering(guild.task("Look openly").await, "For all to see", "Accept").await;
    guild.kill().await;
    let (digests, night) = (guild.discord.add_channel("digests"), chrono::Utc::now().format("%T%.9f"));
    let knowledge = format!("[knowledge]\nnightly_at = \"{night}\"\ndigest_channel = {digests}");
    guild.world.configure(&format!("{knowledge}\n{}", guild.discord.config()));
    guild.start().await;
    let digest = guild.discord.wait_for(digests, "Still undecided").await;
    assert!(digest.contains("For all to see") && !digest.contains("Hushed"));
    assert!(guild.discord.wait_for(thread, "Still undecided").await.contains("Hushed"));
}
