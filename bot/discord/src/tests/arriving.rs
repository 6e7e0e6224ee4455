//! The first minute in a server, and coming back after a gap.

use discord_standin::{Draft, GENERAL};
use insta::assert_snapshot;
use serde_json::json;

use super::stage::{Stage, log, until};

#[tokio::test]
async fn a_new_server_is_greeted_once_with_a_button_for_the_first_step() {
    let mut stage = Stage::set();
    stage.config = stage.config.replace("[\"100\"]", "[100, 888]");
    stage.connect().await;
    let lobby = stage.discord.add_guild(888);
    let greeting = stage.discord.wait_for(lobby, "How to begin").await;
    assert_snapshot!(greeting, @"
    bot:
      | # How to begin
      | **1.** `task` starts a job.
      | /help shows all commands.
      [Start a job]
    ");
    assert_snapshot!(stage.owner.press(&greeting, "Start a job").await.form().await, @"
    form: Start a job
      Which one?: [Where to work]
    ");

    stage.restart().await;
    stage.owner.run(lobby, "show", &[]).await;
    stage.quiet().await;
    assert_eq!(stage.discord.show_all().matches("How to begin").count(), 1);
}

#[tokio::test]
async fn a_server_that_is_not_in_the_config_is_told_to_the_owner_and_to_whoever_calls_there() {
    let mut stage = Stage::start().await;
    let lobby = stage.discord.add_guild(777);
    assert_snapshot!(stage.discord.wait_for(stage.owner.dm(), "777").await, @"
    bot:
      | # A server is not in the config
      | The bot is in the server **guild 777**, and does nothing there. To serve it, add `777` to `guilds` under `[discord]`, and restart.
    ");
    stage.restart().await;
    stage.owner.say(lobby, "<@900> hello");
    assert_snapshot!(stage.discord.wait_for(lobby, "777").await, @"bot: This bot does not serve this server. Its operator can add `777` to `guilds` under `[discord]`.");
    stage.quiet().await;
    assert_eq!(stage.discord.messages(stage.owner.dm()).len(), 1);
    assert!(stage.kit.heard.lock().is_empty());
}

#[tokio::test]
async fn a_bare_mention_is_answered() {
    let stage = Stage::start().await;
    // Whether a stranger has any command is asked of `guarded` too.
    stage.kit.go.add_permits(1);
    for person in [&stage.member, &stage.member, &stage.stranger] {
        person.say(GENERAL, "<@900>");
    }
    assert_snapshot!(stage.discord.wait_for(GENERAL, "no tier").await, @"bot: /help is for members, and you have no tier. An owner can add your id, `500`, under `[tiers]` in the config.");
    stage.quiet().await;
    assert_eq!(stage.discord.show(GENERAL).matches("How to begin").count(), 2);
}

#[tokio::test]
async fn mentions_and_direct_messages_from_a_gap_are_heard_once() {
    let mut stage = Stage::start().await;
    let theirs = stage.discord.add_thread(GENERAL, "chat");
    stage.member.say(GENERAL, "<@900> ignored then, and so for good");
    stage.owner.say(GENERAL, "<@900> before");
    stage.heard(1).await;
    stage.stop().await;

    stage.discord.person(400, "member", &[300]);
    stage.owner.say(GENERAL, "not for the bot");
    stage.owner.say(GENERAL, "<@900> in a channel");
    stage.owner.say(theirs, "<@900> in a thread");
    stage.owner.say(stage.owner.dm(), "in private");
    stage.connect().await;
    stage.heard(4).await;
    stage.restart().await;
    stage.owner.say(GENERAL, "<@900> last");
    let mut heard = stage.heard(5).await;
    heard.sort();
    assert_eq!(heard, ["before", "in a channel", "in a thread", "in private", "last"]);
}

#[tokio::test]
async fn a_message_that_serenity_cannot_read_does_not_block_a_catch_up() {
    let mut stage = Stage::start().await;
    let (_, thread) = stage.job().await;
    stage.stop().await;
    stage.owner.send(thread, Draft::new("a picture").embed(json!({ "image": { "width": 1 } })));
    stage.owner.send(thread, Draft::new("odd").embed(json!({ "fields": 7 })));
    stage.owner.say(thread, "plain");
    stage.connect().await;
    assert_eq!(stage.heard(2).await, ["a picture", "plain"]);
    assert!(log().contains("cannot be read, and is left out"));
}

#[tokio::test]
async fn another_bots_alert_is_read_whatever_it_is_made_of() {
    let stage = Stage::start().await;
    let monitor = stage.discord.other_bot(600, "monitor");
    let inside = json!([{ "type": 10, "content": "Disk full" }, { "type": 10, "content": "on db1" }]);
    let alerts = [
        Draft::of_components(json!([{ "type": 17, "components": inside }])),
        Draft::new("").embed(json!({ "title": "Crash", "url": "https://errors.example/7" })),
    ];
    for alert in alerts {
        let alert = monitor.send(GENERAL, alert);
        stage.owner.send(GENERAL, Draft::new("<@900> look").reply_to(&alert));
    }
    assert_snapshot!(stage.heard(2).await.join("\n---\n"), @"
    look

    In reply to this message by monitor (a bot):
    > Disk full
    > on db1
    ---
    look

    In reply to this message by monitor (a bot):
    > Crash
    > https://errors.example/7
    ");
}

#[tokio::test]
async fn the_status_follows_the_hosts_presence_across_sessions() {
    let stage = Stage::start().await;
    stage.host().set_presence("1 working".into());
    stage.discord.wait_for_presence("1 working").await;
    stage.discord.invalidate_session();
    stage.host().set_presence("1 ready".into());
    stage.discord.wait_for_presence("1 ready").await;
    until("a new session", || stage.discord.identifies() == 2).await;
}
