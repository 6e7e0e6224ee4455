//! MCP servers as plugins: the published reference server, and one that misbehaves.

mod lifetime;
mod published;
mod rights;

use std::path::{Path, PathBuf};

use discord_standin::GENERAL;

use crate::support::*;

const KEY: &str = "moody-key-1234";

fn installed() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/mcp");
    assert!(folder.join("installed.json").exists(), "the MCP server is not installed: use tests/run");
    folder
}

/// A world with `moody.py` as the server `moody`. `config` goes on from its section.
async fn with_moody(config: &str, moods: &[&str]) -> World {
    let world = World::new("").await;
    add_moody(&world, config, moods);
    world
}

/// The same on Discord, with `acme/app` on the shelf.
async fn guild_with_moody(config: &str) -> Guild {
    let mut guild = Guild::new("").await;
    add_moody(&guild.world, &format!("{config}\n{}", guild.discord.config()), &[]);
    guild.start().await;
    guild.ada.command(GENERAL, "repo_add", &[("source", APP)]).await.reply_with("Added").await;
    guild.ada.command(GENERAL, "mcp_status", &[("wait", "true")]).await.reply_with("is up").await;
    guild
}

fn add_moody(world: &World, config: &str, moods: &[&str]) {
    world.write("moody/server.py", include_str!("moody.py"));
    world.write("moody/api.key", KEY);
    for mood in moods {
        world.write(&format!("moody/{mood}"), "");
    }
    world.configure(&format!(
        "[mcp.moody]\ncommand = ['/usr/bin/python3', 'server.py', '{}']\nfolder = 'moody'\n\
         secrets = {{ API_KEY = {{ file = 'moody/api.key' }} }}\n{config}",
        world.marker()
    ));
}

/// How many of the messages that moody was sent start like this.
fn received(world: &World, start: &str) -> usize {
    let lines = std::fs::read_to_string(world.path("moody/received")).unwrap_or_default();
    lines.lines().filter(|line| line.starts_with(start)).count()
}

/// Waits until the first server's status passes a test.
async fn status(chat: &mut Chat, holds: impl Fn(&serde_json::Value) -> bool) -> Event {
    let start = std::time::Instant::now();
    loop {
        let status = chat.ok("mcp_status", json!({})).await;
        if holds(&status.data("servers")[0]) {
            return status;
        }
        assert!(start.elapsed() < PATIENCE, "{status}\n{}", chat.log());
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

async fn up(mut chat: Chat) -> Chat {
    status(&mut chat, |server| server["state"] == "up").await;
    chat
}
