//! Outside agents: real ones from npm, and a puppet for what real ones cannot be made to do.

mod faults;
mod gateway;
mod holds;
mod learning;
mod logins;
mod real;
mod working;

use serde_json::Value;

use crate::support::*;

const ASKS_FIRST: &str = "git reset --hard";

/// A world whose default worker is the puppet. `plays` maps a cue in a prompt to what it then does.
async fn puppet_world(settings: &str, plays: Value) -> World {
    let world = World::new("").await;
    world.configure(&format!("worker = \"puppet\"\n{}", puppet(&world, settings, plays)));
    world
}

pub async fn puppet_chat(settings: &str, plays: Value) -> (World, Chat) {
    let world = puppet_world(settings, plays).await;
    let chat = world.chat_with_app().await;
    (world, chat)
}

/// Installs the puppet as a package, and returns its section.
fn puppet(world: &World, settings: &str, plays: Value) -> String {
    world.write("tools/node_modules/puppet/main.mjs", include_str!("puppet.mjs"));
    world.write("tools/node_modules/puppet/plays.json", &plays.to_string());
    format!("[workers.puppet]\ncommand = [\"tools/node_modules/puppet/main.mjs\"]\n{settings}")
}

/// Writes in a job's thread.
async fn write_to(chat: &mut Chat, job: i64, text: &str) {
    let place = chat.ok("job_show", json!({ "job": job })).await.data("place").clone();
    chat.send(json!({ "text": text, "place": place })).await;
}

/// The stored transcript, in short.
fn transcript(world: &World, job: i64) -> String {
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let mut query = store.prepare("SELECT entry FROM job_transcript WHERE job = ? ORDER BY id").unwrap();
    let line = |entry: Value| {
        let (kind, text) = (entry["kind"].as_str().unwrap(), entry["text"].as_str().unwrap_or_default());
        let call = entry["calls"].get(0).map(|call| format!(" -> {} {}", call["name"], call["arguments"]));
        format!("{kind}: {}{}\n", text.trim(), call.unwrap_or_default())
    };
    let entries = query.query_map([job], |row| row.get::<_, Value>(0)).unwrap();
    stable(entries.map(|entry| line(entry.unwrap())).collect::<String>())
}
