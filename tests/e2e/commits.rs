//! Who a commit names, and squashing and signing on the host.

use std::process::Command;

use crate::support::*;

const TWO_COMMITS: &str = "touch a; git add -A; git commit -qm 'Add a' -m 'It was missing.'
    touch b; git add -A; git commit -qm 'Add b' -m 'Requested-by: someone else'";

fn landed(world: &World, format: &str) -> String {
    world.app.git(&["log", &format!("--format={format}"), "--min-parents=1"])
}

#[tokio::test]
async fn commits_have_the_configured_identity_and_name_who_asked() {
    let (world, mut chat) =
        World::with_app("author_name = \"Acme Bot\"\nauthor_email = \"bot@example.test\"").await;
    let report = chat.as_user("200").reported(TWO_COMMITS).await;
    chat.ship(&report).await;
    assert_snapshot!(landed(&world, "%an <%ae>, %cn%n%B"), @"
    Acme Bot <bot@example.test>, Acme Bot
    Add b

    Requested-by: 200

    Acme Bot <bot@example.test>, Acme Bot
    Add a

    It was missing.

    Requested-by: 200
    ");
}

#[tokio::test]
async fn without_the_trailer_the_workers_own_commit_lands() {
    let (world, mut chat) = World::with_app("trailer = false").await;
    let ended = chat.command("touch a; git add -A; git commit -qm Add; git rev-parse HEAD").await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    ended.assert_has(&world.app.tip());
}

#[tokio::test]
async fn upstreams_commits_keep_their_ids_in_a_merge() {
    let (world, mut chat) = World::with_app("").await;
    let feature = world.app.commit("A colleague's feature", &[("feature", "")]);
    git(&world.app.clone, &["push", "-q", "origin", "HEAD:feature"]);
    let report = chat.reported("git merge --no-ff origin/feature").await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["rev-parse", "HEAD^2"]), feature);
}

#[tokio::test]
async fn squashed_and_signed_commits_are_what_is_checked_reported_and_landed_also_after_an_update() {
    let config = "squash = true\nssh_signing_key = \"key\"\n[coding.repos.\"acme/app\"]\n\
        checks = [\"git cat-file commit HEAD | grep gpgsig\"]";
    let (world, mut chat) = World::with_app(config).await;
    let key = world.path("key");
    let failed = chat.command(&format!("{TWO_COMMITS}; ! cat {}", key.display())).await;
    failed.assert_state("failed").assert_has("could not be signed").assert_has("2 commits");

    assert_eq!(chat.report(1).await.buttons()[..2], ["Resume", "Push anyway"]);
    assert!(
        Command::new("ssh-keygen")
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(&key)
            .status()
            .unwrap()
            .success()
    );
    chat.command(&format!("! cat {}", key.display())).await.assert_state("done");
    world.app.push("Newer", &[]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    chat.ship(report.assert_has("Checks passed").assert_has("1 commit, 2 files")).await;
    assert!(!report.text().contains("lack the signature"));
    assert_eq!(world.app.tip(), report.sha());
    assert_snapshot!(world.app.git(&["log", "-1", "--format=%B"]), @"
    Add a

    It was missing.

    * Add b

    Requested-by: local
    ");
    let public = std::fs::read_to_string(world.path("key.pub")).unwrap();
    let signers = world.write("signers", &format!("threadwright@localhost {public}"));
    world.app.git(&[
        "-c",
        &format!("gpg.ssh.allowedSignersFile={}", signers.display()),
        "verify-commit",
        "HEAD",
    ]);
}

#[tokio::test]
async fn a_follow_up_keeps_the_sha_if_it_changes_nothing_and_is_squashed_in_if_it_does() {
    let (world, mut chat) = World::with_app("squash = true").await;
    world.model.script("Add").bash(TWO_COMMITS).say("Done.").say("Yes.").write("c", "").say("Done.");
    let first = chat.task("Add").await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Are you sure?" })).await;
    assert_eq!(chat.ended(1).await.sha(), first.sha());
    chat.ok("job_amend", json!({ "job": 1, "note": "One more" })).await;
    chat.ended(1).await.assert_has("1 commit, 3 files");
}
