//! Promise 1: what you approved is what lands.

use crate::support::*;

const FIX: &str = "echo Hello > greeting.txt";

/// Opens a push card, lets `meanwhile` happen, approves, and returns the result.
async fn approve_after(world: &World, chat: &mut Chat, meanwhile: impl FnOnce(&World)) -> Event {
    let report = chat.reported(FIX).await;
    let push = chat.begin_push(&report).await;
    let card = chat.card("push").await;
    meanwhile(world);
    let refs = world.app.git(&["for-each-ref"]);
    chat.answer(&card, "approve").await;
    let result = chat.result(push).await;
    assert_eq!(world.app.git(&["for-each-ref"]) != refs, result["ok"] == true, "{result}");
    result
}

#[tokio::test]
async fn control_with_nothing_changed_the_push_lands() {
    let (world, mut chat) = World::with_app("").await;
    assert_eq!(approve_after(&world, &mut chat, |_| {}).await.sha(), world.app.tip());
}

#[tokio::test]
async fn a_moved_tip_refuses_the_push() {
    let (world, mut chat) = World::with_app("").await;
    assert_snapshot!(approve_after(&world, &mut chat, |world| _ = world.app.push("More", &[])).await, @"
    (refused) Not pushed: job 1 · acme/app
    The remote's main changed from <short> to <short>. Nothing was pushed. `job_update` brings the job up to date and makes a new report.
    [Update]
    ");
}

#[tokio::test]
async fn a_rewound_remote_does_not_get_its_commits_back() {
    let (world, mut chat) = World::with_app("").await;
    world.app.push("Leak a password", &[("password.txt", "oops")]);
    let rewind = |world: &World| _ = world.app.git(&["update-ref", "refs/heads/main", "main~1"]);
    approve_after(&world, &mut chat, rewind).await.assert_has("Not pushed");

    let report = chat.report(1).await;
    assert_eq!(report.data("pushable"), false);
    chat.press(&report, "Update").await;
    let report = chat.ended(1).await;
    chat.ship(&report).await;
    assert_eq!(world.app.subjects(), ["Run echo Hello > greeting.txt", "Begin"]);
}

#[tokio::test]
async fn a_changed_default_branch_refuses_the_push() {
    let (world, mut chat) = World::with_app("").await;
    let switch = |world: &World| {
        world.app.git(&["branch", "trunk"]);
        world.app.git(&["symbolic-ref", "HEAD", "refs/heads/trunk"]);
    };
    assert_snapshot!(approve_after(&world, &mut chat, switch).await, @"
    (refused) Not pushed: job 1 · acme/app
    The default branch changed from main to trunk. Nothing was pushed. `repo_report` makes a new report.
    ");
    let report = chat.report(1).await;
    assert_eq!(chat.ship(&report).await.data("branch"), "trunk");
}

#[tokio::test]
async fn a_changed_destination_refuses_the_push() {
    let (world, mut chat) = World::with_app("").await;
    let other = world.remote("acme/other", "main");
    let redirect = |world: &World| {
        let rule = format!("[url {:?}]\npushInsteadOf = {:?}\n", other.bare, world.app.bare);
        world.write("home/.gitconfig", &rule);
    };
    assert_snapshot!(approve_after(&world, &mut chat, redirect).await, @"
    (refused) Not pushed: job 1 · acme/app
    The destination changed from <world>/forge/acme/app.git to <world>/forge/acme/other.git. Nothing was pushed. `repo_report` makes a new report.
    ");
    assert_eq!(other.git(&["for-each-ref"]), "");
}

#[tokio::test]
async fn new_commits_void_the_old_report_and_its_card() {
    let (world, mut chat) = World::with_app("").await;
    world
        .model
        .script("Greet")
        .bash("echo Hi > greeting.txt")
        .say("Done.")
        .bash("echo Yo > greeting.txt")
        .say("Done.");
    chat.task("Greet").await;
    let old = chat.report(1).await;
    let push = chat.begin_push(&old).await;
    let card = chat.card("push").await;
    chat.ok("job_amend", json!({ "job": 1, "note": "Less formal" })).await;
    chat.ended(1).await;

    assert_snapshot!(chat.answer(&card, "approve").await, @"
    Push to acme/app?
    @local asks to land job 1: Greet
    Commit `<sha>`
    To `main` at `<world>/forge/acme/app.git`
    Base `<short>`
    1 commit, 1 file, +1 -1
    Void. local requested changes.
    ");
    assert_eq!(chat.result(push).await["ok"], false);
    assert_eq!(chat.press(&old, "Push").await["ok"], false);
    assert_snapshot!(chat.run("repo_push", json!({ "repo": APP, "sha": old.sha() })).await, @"(refused) Nothing was pushed for `<short>`. local requested changes.");
    assert_eq!(world.app.subjects(), ["Begin"]);
    let new = chat.report(1).await;
    chat.ship(&new).await;
    assert_eq!(world.app.file("greeting.txt"), "Yo");
}

#[tokio::test]
async fn only_a_reported_commit_can_be_pushed() {
    let (world, mut chat) = World::with_app(r#"owner_repos = ["acme/app"]"#).await;
    let ended = chat.command(&format!("git commit -q --allow-empty -m First; {FIX}")).await;
    let first =
        &ended.data("commits").as_array().unwrap().iter().find(|it| it["subject"] == "First").unwrap()["sha"];
    assert_snapshot!(chat.run("repo_push", json!({ "repo": APP, "sha": first })).await, @"(refused) No report of acme/app has the SHA `<sha>`, so nothing was pushed. `repo_report` makes one.");
    assert_snapshot!(chat.run("repo_push", json!({ "repo": APP, "sha": "+HEAD:main" })).await, @"(refused) `sha` is a reported commit's id: 4 to 40 hexadecimal digits. `repo_report` shows it.");
    assert_eq!(world.app.subjects(), ["Begin"]);

    let args = json!({ "repo": "ACME/App", "sha": ended.sha().to_uppercase() });
    assert_snapshot!(chat.run("repo_push", args.clone()).await, @"
    Pushed: job 1 · acme/app
    `main` is now at `<sha>` (2 commits, 1 file, +1 -1).
    Pushed by @local under the owner policy.
    ");
    assert_snapshot!(chat.run("repo_push", args).await, @"(refused) Nothing was pushed for `<short>`. It has landed.");
}

#[tokio::test]
async fn the_owner_policy_covers_exact_names_and_lifts_no_other_hold() {
    let cases = [
        (r#"owner_repos = ["acme/app"]"#, None),
        (r#"owner_namespaces = ["Acme"]"#, None),
        (r#"owner_repos = ["acme/ap", "acme/app2", "other/app"]"#, Some("push")),
        (r#"owner_namespaces = ["acm"]"#, Some("push")),
        ("owner_repos = [\"acme/app\"]\n[commands.repo_push]\nhold = true", Some("hold")),
    ];
    for (config, held_as) in cases {
        let (world, mut chat) = World::with_app(config).await;
        let report = chat.reported(FIX).await;
        let push = chat.begin_push(&report).await;
        if let Some(kind) = held_as {
            let card = chat.card(kind).await;
            chat.answer(&card, "decline").await;
        }
        assert_eq!(chat.result(push).await["ok"], held_as.is_none(), "{config}");
        assert_eq!(world.app.tip() == report.sha(), held_as.is_none(), "{config}");
    }
}

#[tokio::test]
async fn a_rejected_push_shows_the_servers_words_without_secrets_and_can_be_tried_again() {
    let (world, mut chat) = World::with_app("").await;
    let key = scripted_model::ScriptedModel::KEY;
    world.app.hook("pre-receive", &format!("printf 'main is frozen \\033[2J(token {key})\\n'; exit 1"));
    let report = chat.reported(FIX).await;
    assert_snapshot!(chat.press(&report, "Push").await, @"
    (refused) Not pushed: job 1 · acme/app
    The remote rejected the push: remote: main is frozen (token [redacted])
    [remote rejected] (pre-receive hook declined)
    ");
    world.app.hook("pre-receive", "exit 0");
    chat.ship(&report).await;
}
