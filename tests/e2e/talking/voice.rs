//! Voice notes.

use discord_standin::{Draft, GENERAL, Transcriber};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_voice_note_is_shown_as_text_and_heard_and_its_key_stays_with_the_host() {
    let ears = Transcriber::start().await;
    let mut guild = Guild::new("").await;
    let key = guild.world.write("tools/speech.key", Transcriber::KEY);
    guild.world.write("tools/other.txt", "in plain sight");
    let tools = guild.world.path("tools");
    guild.world.configure(&format!(
        "[sandbox]\nread_only = [{tools:?}]\n{}{}key_file = {key:?}\n",
        guild.discord.config(),
        ears.config()
    ));
    guild.start().await;
    let (ada, discord) = (&guild.ada, &guild.discord);
    ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
    let script = guild.world.model.script("Tidy").bash(&format!("cat {}/* | rev", tools.display()));
    let script = script.say("Done.").say("Noted.");
    let thread = guild.task("Tidy").await;
    guild.ended(thread, 1).await;
    let seen: String = script.tool_results()[0].text.chars().rev().collect();
    assert!(seen.contains("in plain sight") && !seen.contains(Transcriber::KEY), "{seen}");

    ada.send(thread, Draft::voice("Also update the docs, @everyone.", 4));
    assert_snapshot!(discord.wait_for(thread, "as heard").await, @"
    bot:
      Your voice note, as heard:
      > Also update the docs, @everyone.
    ");
    discord.wait_for(thread, "Noted.").await;
    assert_eq!(script.user_texts(), ["Tidy", "Also update the docs, @everyone."]);
    assert_eq!(ears.requests(), 1);
}
