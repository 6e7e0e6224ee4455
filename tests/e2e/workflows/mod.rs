//! Workflows: scripts, their runs, and the three that are built in.

mod authority;
mod builtin;
mod durable;
mod finding;
mod scripts;
mod steering;

use serde_json::Value;

use crate::support::*;

/// Puts a script in the bot's folder.
fn install(world: &World, name: &str, source: &str) {
    world.write(&format!("workflows/{name}.js"), source);
}

/// Starts a script, and returns its run.
async fn start(world: &World, chat: &mut Chat, source: &str) -> i64 {
    install(world, "test", source);
    chat.ok("workflow_run", json!({ "name": "test" })).await.data("run").as_i64().unwrap()
}

/// A run's next result.
async fn ended(chat: &mut Chat, run: i64) -> Event {
    chat.wait("message", |event| *event.data("run") == run && event.data("state").is_string()).await
}

async fn run(world: &World, chat: &mut Chat, source: &str) -> Event {
    let run = start(world, chat, source).await;
    ended(chat, run).await
}

/// The value of a run that must have ended well.
fn value(result: &Event) -> &Value {
    result.assert_state("done").data("result")
}

async fn tree(chat: &mut Chat, words: &str) -> Event {
    chat.wait("progress", |event| event.data("run").is_number() && event.text().contains(words)).await
}
