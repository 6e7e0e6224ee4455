//! The example in `docs/plugins.md` is real.

mod notes;

use serde_json::json;
use threadwright_host::Plugin;

use crate::support::{Bot, TIERS};

#[test]
fn the_manual_shows_the_example_as_it_is() {
    let manual = include_str!("../../../../../docs/plugins.md");
    assert!(manual.contains(include_str!("notes.rs")), "copy notes.rs into docs/plugins.md");
}

#[tokio::test]
async fn the_example_works() {
    let bot = Bot::start(|registry| notes::Notes.register(registry)).await;
    bot.configure(&format!("notes.limit = 1{TIERS}"));
    let add = async || bot.run_with("max", "note_add", json!({ "text": "milk" })).await;
    assert_eq!(add().await, "post lobby: Noted: / > milk");
    assert_eq!(add().await, "post lobby: ✗ The notebook is full. `note_clear` empties it.");
    bot.run("ada", "note_clear").await;
    assert!(bot.press("olga", "Approve").await.contains("Notes deleted: 1."));
}
