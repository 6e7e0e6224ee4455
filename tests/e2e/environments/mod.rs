//! A repository's environment: worked out, proven in a sandbox, and accepted with one press.

mod ecosystems;
mod proving;
mod repairing;

use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const ADD: &str = "exports.add = (a, b) => a + b;\n";
const ADDS: &str = "const { test } = require('node:test');\nconst assert = require('node:assert');
test('adds', () => assert.equal(require('../index.js').add(1, 2), 3));\n";

/// A world whose `acme/app` is a Node project with these scripts, and these files besides or instead.
async fn node_project(config: &str, scripts: serde_json::Value, files: Files<'_>) -> World {
    let world = World::new(config).await;
    let package =
        json!({ "name": "app", "version": "1.0.0", "main": "index.js", "scripts": scripts }).to_string();
    let own = [("package.json", package.as_str()), ("index.js", ADD), ("test/add.test.js", ADDS)];
    world.app.push("Add the project", &[&own, files].concat());
    world
}

/// Waits for the next environment card, which must be proven, and approves it.
async fn accept(chat: &mut Chat) -> Event {
    let card = chat.card("environment").await;
    assert_eq!(card.data("proven"), true, "{}", card.0);
    chat.answer(&card, "approve").await;
    card
}

/// What a person sees of a message, less the versions that this machine has.
fn shown(event: &Event) -> String {
    let lines: Vec<_> = event.to_string().lines().map(String::from).collect();
    lines.into_iter().filter(|line| !line.starts_with("It ran on ")).collect::<Vec<_>>().join("\n")
}
