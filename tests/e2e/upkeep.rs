//! The disk holds only what exists nowhere else, and the latest idle workspaces.

use crate::support::*;

#[tokio::test]
async fn closed_jobs_lose_their_folders_and_can_still_be_reverted_or_continued() {
    let (world, mut chat) = World::with_app("").await;
    let worker =
        world.model.script("Look around").say("Nothing to do.").bash("cat greeting.txt").say("Seen.");
    chat.task("Look around").await;
    let shipped = chat.reported("echo Hello > greeting.txt").await;
    chat.ship(&shipped).await;
    let unshipped = chat.command("echo kept > kept.txt").await;
    let mut idle = Vec::new();
    for _ in 0..20 {
        idle.push(chat.start_command("true").await);
    }
    for job in idle {
        chat.ended(job).await;
    }
    chat.stop().await;

    let mut chat = world.chat().await;
    let has = |path: &str| world.path(&format!("data/jobs/{path}")).exists();
    until("the sweep is over", || !has("1") && !has("2")).await;
    assert!(has("3/commits.git") && !has("3/sandbox-0") && has("4/sandbox-0"));
    assert_eq!(chat.report(3).await.sha(), unshipped.sha());

    chat.ok("job_amend", json!({ "job": 1, "note": "Look again" })).await;
    chat.ended(1).await.assert_state("done");
    assert_eq!(worker.tool_results()[0].text, "Hello");
    let revert = chat.ok("job_revert", json!({ "job": 2 })).await.job();
    let report = chat.ended(revert).await;
    chat.ship(&report).await;
    assert_eq!(world.app.file("greeting.txt").trim(), "Helo");
}
