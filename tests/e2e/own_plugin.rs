//! Binaries with plugins of their own: `examples/house_rules.rs`, and the crate that `docs/guides/plugins.md` shows.

mod manual;
mod on_discord;

use std::path::Path;

use crate::support::*;

async fn start(world: &World) -> Chat {
    let program = Path::new(env!("CARGO_BIN_EXE_threadwright")).with_file_name("examples/house_rules");
    assert!(program.exists(), "the example is not built: use tests/run, or `cargo build --examples`");
    Chat::start(world.command_of(&program, &["chat", "--json"])).await
}

#[tokio::test]
async fn a_plugin_grants_pushes_words_cards_and_adds_shell_rules_but_lifts_no_hold() {
    let world = World::new("").await;
    world.app.git(&["branch", "drafts"]);
    let mut chat = start(&world).await;
    chat.ok("repo_add", json!({ "source": APP })).await;

    chat.ok("repo_run", json!({ "repo": APP, "command": "touch one", "base": "drafts" })).await;
    chat.ended(1).await;
    let draft = chat.report(1).await;
    let push = chat.begin_push(&draft).await;
    chat.result(push).await.assert_has("under the owner policy");

    let report = chat.reported("touch two").await;
    chat.begin_push(&report).await;
    let card = chat.card("push").await;
    card.assert_has("Is it worth shipping today?").assert_has(report.sha());
    assert_eq!(chat.as_user("300").answer(&card, "approve").await["event"], "error");

    chat.as_user("200").start_command("make release").await;
    chat.card("hold").await.assert_has("Releases are announced first.");
}
