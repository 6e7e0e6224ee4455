//! A small project of each kind goes from `repo_add` to working checks, with no config.
//!
//! A test whose name starts with `installed` has the bot install a toolchain, unless the machine has one that fits.

mod compiled;
mod java;
mod javascript;
mod python;
mod ruby;
mod services;
mod shell;

use super::*;

/// `setup_or_check` is a part of the command that this kind of project must get. The project adds with `a + b` in
/// `source`. A job that subtracts there leaves it building, so that only its tests can notice. Its report is returned.
async fn is_proven_and_checked(files: Files<'_>, setup_or_check: &str, source: &str) -> Event {
    let world = World::new("").await;
    world.app.push("Add the project", files);
    let mut chat = world.chat_with_app().await;
    accept(&mut chat).await.assert_has(setup_or_check);
    let broken = chat.command(&format!("sed -i 's/a + b/a - b/' {source}")).await;
    // A job is blamed only if the same check passes on its base, so no second job need show that.
    broken.assert_has("Checks failed").assert_has("this job broke it").assert_has("1 commit, 1 file");
    assert_eq!(chat.seen("card").len(), 1);
    broken
}
