//! Voice notes, and all that can go wrong with them.

use discord_standin::{Draft, GENERAL, Transcriber};
use insta::assert_snapshot;
use threadwright_host::Config;

use super::stage::{Stage, log};
use crate::DiscordConfig;

async fn stage(ears: &Transcriber, key: &str) -> Stage {
    let mut stage = Stage::set();
    std::fs::write(stage.folder.path().join("key"), key).unwrap();
    stage.config += &format!("{}key_file = \"key\"\n", ears.config());
    stage.connect().await;
    stage
}

#[tokio::test]
async fn only_notes_for_the_bot_are_paid_for_and_a_long_one_is_shown_whole() {
    let ears = Transcriber::start().await;
    let stage = stage(&ears, Transcriber::KEY).await;
    stage.kit.go.add_permits(1);
    let (dm, words) = (stage.owner.dm(), "word ".repeat(600) + "end");
    stage.stranger.send(stage.stranger.dm(), Draft::voice("from a stranger", 2));
    stage.owner.send(GENERAL, Draft::voice("to the others", 2));
    ears.fail(&[503]);
    stage.discord.repeat_events();
    stage.owner.send(dm, Draft::voice(&words, 200));
    assert_eq!(stage.discord.next_message(dm).await.files[0].text(), words);
    assert_eq!((stage.heard(1).await, ears.requests()), (vec![words], 2));
}

#[tokio::test]
async fn each_failure_is_explained_and_nothing_is_heard() {
    let ears = Transcriber::start().await;
    let mut stage = stage(&ears, Transcriber::KEY).await;
    let (dm, mut shown) = (stage.owner.dm(), Vec::new());
    let mut speak = async |stage: &Stage, words: &str, seconds: u32| {
        stage.owner.send(dm, Draft::voice(words, seconds));
        shown.push(stage.discord.next_message(dm).await.content.lines().next().unwrap().to_owned());
    };
    speak(&stage, " ", 1).await;
    speak(&stage, "a speech", 601).await;
    ears.fail(&[500, 500, 200]);
    speak(&stage, "hello", 1).await;
    speak(&stage, "hello", 1).await;
    std::fs::write(stage.folder.path().join("key"), "another-key-altogether").unwrap();
    stage.restart().await;
    speak(&stage, "hello", 1).await;
    drop(ears);
    stage.restart().await;
    speak(&stage, "hello", 1).await;
    assert_snapshot!(shown.join("\n").replace('\\', ""), @"
    `voice-message.ogg` was not read: no words were heard in it. Send it again, or type it.
    `voice-message.ogg` was not read: a voice note may last 10m. Send a shorter one.
    `voice-message.ogg` was not read: the transcription endpoint answered 500 (No capacity for [redacted].). Send it again, or type it.
    `voice-message.ogg` was not read: the transcription endpoint answered with no `text`, so its `base_url` may be wrong. Send it again, or type it.
    `voice-message.ogg` was not read: the transcription endpoint refused the key under `[discord.transcription]`. Send it again, or type it.
    `voice-message.ogg` was not read: the transcription endpoint cannot be reached (Connection refused (os error 111)). Send it again, or type it.
    ");
    assert!(stage.kit.heard.lock().is_empty() && !log().contains(Transcriber::KEY));
}

#[tokio::test]
async fn a_wrong_section_or_a_missing_key_is_named() {
    let mut shown = Vec::new();
    for url in ["127.0.0.1:8000", "http://me:secret@127.0.0.1/v1"] {
        let text = format!("[discord.transcription]\nmodel = \"m\"\nbase_url = \"{url}\"\n");
        let config = Config::from_text("/etc/bot.toml".as_ref(), &text).unwrap();
        shown.push(config.section::<DiscordConfig>("discord").unwrap_err().to_string());
    }
    let mut stage = Stage::set();
    stage.config += &format!("{}key_env = \"NO_SUCH_KEY\"\n", Transcriber::start().await.config());
    stage.launch();
    shown.push(stage.ended().await.unwrap_err().to_string());
    assert_snapshot!(shown.join("\n"), @"
    /etc/bot.toml, line 3: `base_url` must be an http or https address, such as `http://127.0.0.1:8000/v1`.
    /etc/bot.toml, line 3: `base_url` may hold no password. Use `key_env` or `key_file`.
    Put the transcription key in the environment variable `NO_SUCH_KEY`, which is not set.
    ");
}
