//! The bot as a GitHub App, and what a login may not do.

use forge_standin::Person::{Bot, Owner};
use forge_standin::{Forge, Kind, Role};

use super::{BY_PULL, Stage, shown};
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_app_serves_git_and_the_api_as_its_tokens_expire_and_says_what_it_may_not_push() {
    let forge = Forge::start(Kind::GitHub).await;
    let login = forge.install_app(&["acme"]);
    let options = "pull_request = { draft = true, reviewers = ['victor'] }";
    let world = World::new(&format!("[coding.repos.'acme/app']\n{BY_PULL}\n{options}\n{login}")).await;
    let stage = Stage { world, app: forge.repo("app").await, forge };
    let Stage { world, app, forge } = &stage;
    forge.expire_app_tokens(4);
    let (mut chat, _) = stage.add().await;
    let report = chat.reported("touch one; sleep 4").await;
    assert_snapshot!(shown(chat.ship(&report).await), @"
    Pushed: job 1 · acme/app
    `threadwright/job-N` is now at `<sha>` (1 commit, 1 file, +0 -0).
    Approved by @local.
    Pull request #1: <url>
    ⚠ `victor` could not be asked for a review. The forge `test` refused `POST /api/v3/repos/acme/app/pulls/1/requested_reviewers`. It said: Reviews may only be requested from collaborators.
    ");
    let pull = app.pulls().await.remove(0);
    assert_eq!((&*pull.author, pull.is_draft, &*pull.sha), ("wright[bot]", true, report.sha()));
    assert!(
        forge.app_tokens().len() > 1
            && forge.app_tokens().iter().all(|it| it.starts_with("acme Some([\"app\"])"))
    );

    forge.withhold(&["workflows", "checks"]);
    let report = chat.reported("mkdir -p .github/workflows; touch .github/workflows/ci.yml").await;
    assert!(!report.assert_has("which the bot's login may not push").buttons().contains(&"Push"));
    let doctor = world.printed(&["doctor"], "");
    let lines: Vec<_> =
        doctor.lines().filter(|line| line.contains("Forge") || line.contains("Commits")).collect();
    assert_snapshot!(lines.join("\n"), @r#"
    ok    Forge test: it is the App wright[bot], installed on acme, and renews its tokens
    warn  Forge test: on acme it lacks workflows (write), checks (read). Add them to the App's permissions, and accept the change there.
    ok    Forge of acme/app: `main` takes pushes
    warn  Forge of acme/app: The token may not read other apps' checks. An App with that permission can, as can a classic token.
    warn  Commits: commits are by threadwright@localhost, whom no forge knows. Set `author_email = "5+wright[bot]@users.noreply.127.0.0.1"` under `[coding]`.
    "#);
    forge.withhold(&[]);
    let report = chat.report(2).await;
    chat.ship(&report).await;

    let elsewhere = forge.personal_repo(Owner, "tool").await;
    chat.run("repo_add", json!({ "source": elsewhere.url() }))
        .await
        .assert_has("is not installed on alice/tool");
    let key = std::fs::read_to_string(forge.app_key_file()).unwrap();
    for secret in ["ghs_0", key.lines().nth(3).unwrap()] {
        assert!(!(chat.transcript() + &chat.log()).contains(secret) && !world.store_holds(secret));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_ruleset_gets_the_offer_and_a_stale_fork_is_synced_before_the_push() {
    let stage = Stage::new(Kind::GitHub, "").await;
    let Stage { app, forge, .. } = &stage;
    let (mut chat, _) = stage.add().await;
    app.add_rule("main", "required_signatures");
    let report = chat.reported("touch one").await;
    let refused = chat.press(&report, "Push").await;
    assert_eq!(
        refused.assert_has("GH013").assert_has("`main` is protected.").buttons(),
        ["Use pull requests"]
    );

    let app = forge.repo("lib").await;
    app.set_role(Bot, Role::Read).await;
    app.fork(Bot, "lib").await;
    app.commit(Owner, "main", ".github/workflows/ci.yml", "on: push").await;
    forge.withhold(&["workflows"]);
    let added = chat.ok("repo_add", json!({ "source": app.url() })).await;
    chat.press(&added, "Use pull requests").await;
    chat.ok("repo_run", json!({ "repo": "acme/lib", "command": "touch two" })).await;
    chat.ended(2).await;
    let report = chat.report(2).await;
    chat.ship(&report).await.assert_has("Pull request #1");
}
