//! Secrets reach neither the chat, the audit record nor the disk.

use insta::assert_snapshot;
use serde_json::json;
use threadwright_host::{Arg, Button, Error, Message, NewCard, Registry, Result, SecretSource, Text, Tier};

use crate::support::{Bot, command, lobby, nothing};

const SECRET: &str = "correct-horse-battery";

/// Whether any file holds these bytes, in a live row or a deleted one.
fn is_on_disk(bot: &Bot, text: &str) -> bool {
    let files = std::fs::read_dir(bot.host.data_dir()).unwrap().map(|file| file.unwrap().path());
    let mut stores = files.filter(|path| !path.ends_with("reserve")).map(|path| std::fs::read(path).unwrap());
    stores.any(|bytes| String::from_utf8_lossy(&bytes).contains(text))
}

#[tokio::test]
async fn a_secret_is_read_as_editors_save_it() {
    let bot = Bot::start(nothing).await;
    let read = |source| bot.host.secret("the token", &source).unwrap_or_else(|error| error.to_string());
    let utf16 = format!("\u{feff}{SECRET}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in
        [format!("{SECRET}\n").into_bytes(), format!("\u{feff} {SECRET}\r\n\r\n").into_bytes(), utf16]
    {
        std::fs::write(bot.folder.path().join("token"), bytes).unwrap();
        assert_eq!(read(SecretSource::File("token".into())), SECRET);
    }
    assert_eq!(bot.host.redactor().redact(SECRET), "[redacted]");

    std::fs::write(bot.folder.path().join("token"), "\n").unwrap();
    let mistakes = [
        SecretSource::File("token".into()),
        SecretSource::File("absent".into()),
        SecretSource::Env("THREADWRIGHT_NEVER_SET".into()),
        SecretSource::Env("pasted.in-place".into()),
        SecretSource::Env(format!("ghp_{}", "a1B2".repeat(9))),
    ];
    assert_snapshot!(mistakes.map(read).join("\n"), @r"
    Put the token in the file `token`, which is empty.
    Put the token in the file `absent`, which cannot be read (No such file or directory (os error 2)).
    Put the token in the environment variable `THREADWRIGHT_NEVER_SET`, which is not set.
    The config should give the name of the environment variable that holds the token, not its value.
    The config should give the name of the environment variable that holds the token, not its value.
    ");
}

#[tokio::test]
async fn every_part_of_a_message_a_card_and_an_audit_row_is_redacted() {
    let bot = Bot::start(nothing).await;
    bot.host.redactor().learn(SECRET);
    let text = Text::from(SECRET).strong(SECRET).code(SECRET).block("sh", SECRET).quote(SECRET);
    let message = Message::new(text).title(SECRET).file(SECRET, SECRET).data(json!({ SECRET: [SECRET] }));
    let id = bot
        .write(move |tx| {
            let thread = tx.thread(&lobby(), "job", SECRET)?;
            tx.post(&thread, message.clone().button(Button::command(SECRET, "help", json!({}))).tag("old"))?;
            tx.retire("old", SECRET)?;
            tx.progress(&thread, "job", message.clone())?;
            tx.audit(None, "noted", message.data.clone())?;
            tx.open_card(NewCard::new("a", "question", &thread, message))
        })
        .await;
    bot.host.answer(&bot.caller("olga").await, id, "decline", Some(SECRET)).await.unwrap();

    let seen = format!("{}\n{}\n{:?}", bot.said().await, bot.audit(), bot.chat.tries());
    assert!(seen.contains("[redacted]") && !seen.contains(SECRET), "{seen}");
    assert!(is_on_disk(&bot, "[redacted]") && !is_on_disk(&bot, SECRET));
}

fn picky(registry: &mut Registry) -> Result<()> {
    let add = command("add", Tier::Owner).arg(Arg::text("source", "Where from"));
    registry.command(add.prepare(async |call| {
        let source = call.required("source")?;
        if let Some((_, password)) = source.split_once("?key=") {
            call.host().redactor().learn(password);
            return Err(Error::user(format!("`{source}` has a key in it.")));
        }
        Err(Error::user("Leave the password out."))
    }));
    Ok(())
}

#[tokio::test]
async fn a_refused_call_is_stored_without_what_its_refusal_taught() {
    let bot = Bot::start(picky).await;
    let source = format!("https://example.com/a?key={SECRET}");
    assert_snapshot!(bot.call("olga", "add", json!({ "source": source })).await, @"post lobby: ✗ `https://example.com/a?key=[redacted]` has a key in it.");
    assert_snapshot!(bot.audit(), @r#"olga command {"args":{"source":"https://example.com/a?key=[redacted]"},"call":1,"command":"add","place":"lobby","via":"live"}"#);
    assert!(is_on_disk(&bot, "example.com") && !is_on_disk(&bot, SECRET));
}

#[tokio::test]
async fn a_refused_call_is_stored_without_a_urls_password_however_short() {
    let bot = Bot::start(picky).await;
    bot.call("olga", "add", json!({ "source": "https://me:hunter2@example.com/a" })).await;
    assert_snapshot!(bot.audit(), @r#"olga command {"args":{"source":"https://[redacted]@example.com/a"},"call":1,"command":"add","place":"lobby","via":"live"}"#);
    assert!(!is_on_disk(&bot, "hunter2"));
}

#[tokio::test]
async fn a_plugin_names_its_own_secret_files_as_the_config_stands() {
    let bot = Bot::start(|registry| {
        let key_file =
            |config: &threadwright_host::Config| config.section::<Option<std::path::PathBuf>>("key_file");
        registry.settings("key_file", key_file)?;
        registry.secret_files(move |config| Ok(key_file(config)?.into_iter().collect()));
        Ok(())
    })
    .await;
    assert!(bot.host.secret_files().unwrap().is_empty());
    bot.configure("key_file = 'keys/mine'");
    assert_eq!(bot.host.secret_files().unwrap(), [bot.folder.path().join("keys/mine")]);
}
