//! What work costs: totals, budgets, and keeping the provider's cache.

mod budgets;
mod caching;
mod others;
mod sharing;
mod totals;

use scripted_model::{Api, Script};

use crate::support::*;

/// The scripted server says that each of this model's calls costs 25 cents, as OpenRouter would.
fn routed(world: &World, config: &str) {
    let model = world.model.config(Api::OpenAi).replace("\"scripted\"", "\"anthropic/claude-scripted\"");
    world.configure_without_model(&format!("{config}\n[models.default]\n{model}"));
}

async fn paying(config: &str) -> (World, Chat) {
    let world = World::new("").await;
    routed(&world, config);
    let chat = world.chat_with_app().await;
    (world, chat)
}

/// A task that takes this many model calls.
fn calls(world: &World, task: &str, count: usize) -> Script {
    (1..count).fold(world.model.script(task), |script, _| script.read("README.md")).say("Done.")
}

/// The line on what a job used, with its numbers.
fn used(ended: &Event) -> &str {
    ended.text().lines().find(|line| line.starts_with("Used: ")).unwrap()
}
