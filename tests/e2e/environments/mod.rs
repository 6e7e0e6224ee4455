//! A repository's environment: worked out, proven in a sandbox, and accepted with one press.

mod ecosystems;
mod proving;
mod repairing;
mod toolchains;

use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const ADD: &str = "exports.add = (a, b) => a + b;\n";
const ADDS: &str = "const { test } = require('node:test');\nconst assert = require('node:assert');
test('adds', () => assert.equal(require('../index.js').add(1, 2), 3));\n";

/// A world whose `acme/app` is a Node project with these scripts, and these files besides or instead.
async fn node_project(config: &str, scripts: serde_json::Value, files: Files<'_>) -> World {
    let world = World::new(config).await;
    let mut package = json!({ "name": "app", "version": "1.0.0", "main": "index.js", "scripts": scripts });
    // A project with no dependencies has no setup, and so nothing that would run the script.
    if package["scripts"]["postinstall"].is_string() {
        package["devDependencies"] = json!({ "ms": "2.1.3" });
    }
    let package = package.to_string();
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
