//! Starting, the gateway's closes, and the config.

use std::path::Path;
use std::time::Duration;

use discord_standin::{Call, Fault, GENERAL};
use insta::assert_snapshot;
use threadwright_host::{Config, Message, SecretSource};

use super::stage::{Stage, forget_log, general, log, until};
use crate::DiscordConfig;

fn section(text: &str) -> Result<DiscordConfig, String> {
    let config = Config::from_text(Path::new("/config.toml"), &format!("[discord]\n{text}")).unwrap();
    config.section("discord").map_err(|error| error.to_string())
}

/// For faults that show only at a heartbeat.
async fn with_quick_heartbeats() -> Stage {
    let mut stage = Stage::set();
    stage.discord.change_limits(|limits| limits.heartbeat = Duration::from_secs(5));
    stage.connect().await;
    stage
}

#[test]
fn the_config_takes_ids_in_either_form_and_explains_mistakes() {
    let config = section("guilds = [100, \" 1234567890123456789 \"]").unwrap();
    assert_eq!(config.guilds.iter().map(|it| it.get()).collect::<Vec<_>>(), [100, 1_234_567_890_123_456_789]);
    assert_eq!(config.token_source(), SecretSource::Env("DISCORD_TOKEN".into()));
    let mistakes =
        ["guild = [1]", "guilds = [\"My Server\"]", "guilds = 1", "connect_to = \"x\"", "timeout = \"0s\""];
    assert_snapshot!(mistakes.map(|it| section(it).unwrap_err()).join("\n"), @r"
    /config.toml, line 2: unknown key `guild`. Did you mean `guilds`?
    /config.toml, line 2: `My Server` is not a server's id. Switch on Developer Mode in Discord, then choose Copy Server ID.
    /config.toml, line 2: invalid type: integer `1`, expected a sequence. Put it in square brackets.
    /config.toml, line 2: `x` is not an IP address with a port, such as `127.0.0.1:8443`.
    /config.toml, line 2: the time must be above zero and at most a day.
    ");
}

#[tokio::test]
async fn a_start_that_cannot_work_ends_with_the_fix() {
    let mut errors = String::new();
    for (token, ca_file) in
        [("wrong.token", None), ("two words", None), ("", None), ("any.token", Some("token"))]
    {
        let mut stage = Stage::set();
        std::fs::write(stage.folder.path().join("token"), token).unwrap();
        stage.config = stage.discord.config() + "token_file = \"token\"\n";
        if let Some(name) = ca_file {
            stage.config = stage.config.replace(stage.discord.ca_file().to_str().unwrap(), name);
        }
        stage.launch();
        let error = stage.ended().await.unwrap_err().to_string();
        errors += &(error.replace(stage.folder.path().to_str().unwrap(), "FOLDER") + "\n");
        assert_eq!(stage.discord.identifies(), 0);
    }
    assert_snapshot!(errors, @r"
    Discord refused the token (401, or close code 4004): reset it on the developer portal's Bot page and use the new one. The client secret and the public key are not the token
    the Discord token has spaces or characters that no token has: copy it again from the developer portal's Bot page, with nothing around it
    Put the Discord token in the file `token`, which is empty.
    cannot use discord.ca_file (FOLDER/token): it holds no PEM certificate
    ");
}

#[tokio::test]
async fn fatal_closes_end_the_bot_with_their_fix() {
    let mut errors = String::new();
    for code in [4004, 4011, 4012, 4013] {
        let mut stage = Stage::start().await;
        stage.discord.close_gateway(code);
        errors += &format!("{}\n", stage.ended().await.unwrap_err());
        assert_eq!(stage.discord.identifies(), 1);
    }
    assert_snapshot!(errors, @r"
    Discord refused the token (401, or close code 4004): reset it on the developer portal's Bot page and use the new one. The client secret and the public key are not the token
    the bot is in too many servers for one connection (close code 4011): give Threadwright an application of its own, with Public Bot switched off
    Discord no longer serves API version 10 (close code 4012): update Threadwright
    Discord refused the bot's intents (close code 4013), even without Message Content: update Threadwright, and look for a notice on the developer portal's Bot page
    ");
}

#[tokio::test]
async fn when_message_content_is_withdrawn_the_bot_goes_on_without_it() {
    let stage = Stage::start().await;
    stage.discord.change_limits(|limits| limits.message_content = false);
    stage.discord.close_gateway(4014);
    assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.content, "Done.");
    assert!(log().contains("the Message Content intent is off"));
}

#[tokio::test]
async fn other_closes_are_recovered_from() {
    let stage = Stage::start().await;
    for code in [4000, 1001, 1005, 4007, 4009] {
        stage.discord.close_gateway(code);
        assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.content, "Done.", "after {code}");
    }
}

#[tokio::test]
async fn a_gateway_that_falls_silent_is_given_up_and_resumed() {
    let stage = with_quick_heartbeats().await;
    let (_, thread) = stage.job().await;
    stage.discord.silence_gateway();
    stage.owner.say(thread, "during");
    assert_eq!(stage.heard(1).await, ["during"]);
    assert_eq!((stage.discord.identifies(), stage.discord.resumes()), (1, 1));
}

#[tokio::test]
async fn an_event_that_cannot_be_read_is_logged_and_the_next_is_acted_on() {
    let stage = Stage::start().await;
    stage.discord.send_event("INTERACTION_CREATE", serde_json::json!({"id": "1"}));
    until("the error", || log().contains("INTERACTION_CREATE event could not be read and was skipped")).await;
    forget_log();
    assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.content, "Done.");
}

#[tokio::test]
async fn a_token_reset_while_running_ends_the_bot_and_loses_no_message() {
    let mut stage = Stage::start().await;
    stage.discord.fail(Call::Post, usize::MAX, Fault::Refuse(401, 0));
    stage.post(&general(), Message::new("Kept.")).await;
    assert!(stage.ended().await.unwrap_err().to_string().contains("refused the token"));
    stage.discord.calm();
    stage.connect().await;
    stage.discord.wait_for(GENERAL, "Kept.").await;
}

#[tokio::test]
async fn a_start_during_an_outage_waits_it_out() {
    let mut stage = Stage::set();
    stage.discord.outage();
    stage.launch();
    stage.discord.wait_for_calls(Call::Any, 2).await;
    stage.discord.calm();
    assert_eq!(stage.owner.run(GENERAL, "show", &[]).await.content, "Done.");
}

#[tokio::test]
async fn the_last_identifies_of_the_day_are_not_spent_and_the_bot_can_still_be_stopped() {
    let mut stage = Stage::set();
    stage.discord.change_limits(|limits| {
        (limits.session_starts, limits.session_starts_reset) = (5, Duration::from_secs(3600));
    });
    stage.launch();
    until("the warning", || log().contains("so the bot waits 3600 s")).await;
    stage.post(&general(), Message::new("Still speaking.")).await;
    stage.discord.wait_for(GENERAL, "Still speaking.").await;
    stage.stop().await;
    assert_eq!(stage.discord.identifies(), 0);
}
