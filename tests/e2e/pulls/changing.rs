//! Pull requests and branches that change under a job.

use forge_standin::Kind;
use forge_standin::Person::Teammate;

use super::{BY_PULL, Stage};
use crate::support::*;

/// A job on a plain remote whose branch is published, and which has one more commit to ship.
async fn published_with_more(world: &World, meanwhile: impl FnOnce(&str)) -> (Chat, String) {
    world.model.script("touch one").write("two", "").say("Done.").write("three", "").say("Done.");
    let mut chat = world.chat_with_app().await;
    let report = chat.reported("touch one").await;
    let branch = chat.ship(&report).await.data("branch").as_str().unwrap().to_owned();
    meanwhile(&branch);
    chat.ok("job_amend", json!({ "job": 1, "note": "More" })).await;
    chat.ended(1).await.assert_state("done");
    (chat, branch)
}

#[tokio::test]
async fn an_update_does_not_bring_back_what_was_forced_out_of_the_branch() {
    let world = World::new(&format!("[coding.repos.\"acme/app\"]\n{BY_PULL}")).await;
    let leak = |branch: &str| {
        git(&world.app.clone, &["pull", "-q", "origin", branch]);
        world.app.commit("Leak", &[("customers.csv", "all")]);
        git(&world.app.clone, &["push", "-q", "origin", &format!("HEAD:{branch}")]);
    };
    let (mut chat, branch) = published_with_more(&world, leak).await;
    world.app.git(&["branch", "-f", &branch, &format!("{branch}~1")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["log", "--format=", "--name-only", &format!("main..{branch}")]), "two\none");
}

#[tokio::test]
async fn a_merge_keeps_upstreams_change_to_a_path_that_config_overlays() {
    let config =
        format!("[coding.repos.\"acme/app\"]\n{BY_PULL}\nfiles = {{ \"greeting.txt\" = \"private\" }}");
    let world = World::new(&config).await;
    world.write("private", "Not for the remote\n");
    let (mut chat, branch) = published_with_more(&world, |_| {}).await;
    let main = world.app.push("Greet", &[("greeting.txt", "Hello\n")]);
    chat.ok("job_update", json!({ "job": 1 })).await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.git(&["rev-parse", &format!("{branch}^2")]), main);
    assert_eq!(world.app.git(&["show", &format!("{branch}:greeting.txt")]), "Hello");
}

#[tokio::test]
async fn a_job_goes_on_after_its_branch_is_merged_and_deleted() {
    let world = World::new(&format!("[coding.repos.\"acme/app\"]\n{BY_PULL}")).await;
    let merge = |branch: &str| _ = world.app.git(&["branch", "-M", branch, "main"]);
    let (mut chat, branch) = published_with_more(&world, merge).await;
    let report = chat.report(1).await;
    assert_eq!(report.data("base"), &json!(world.app.tip()));
    assert_ne!(chat.ship(&report).await.data("branch"), &json!(branch));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_that_ends_after_the_report_refuses_the_push_and_the_work_gets_a_new_one() {
    let stage = Stage::new(Kind::GitHub, BY_PULL).await;
    let theirs = stage.app.commit(Teammate, "feature", "theirs.txt", "").await;
    let number = stage.app.open_pull(Teammate, &stage.app, "feature", "A feature").await;
    let (mut chat, _) = stage.add().await;
    chat.ok("repo_run", json!({ "repo": APP, "command": "touch one", "base": format!("#{number}") })).await;
    chat.ended(1).await;
    let report = chat.report(1).await;
    stage.app.merge(number).await;
    chat.press(&report, "Push").await.assert_has("Its pull request is no longer open");
    assert_eq!(stage.app.tip("feature").await.unwrap(), theirs);

    let anew = chat.report(1).await;
    chat.ship(anew.assert_has("This is for a pull request into `main`.")).await.assert_has("Pull request #2");
}
