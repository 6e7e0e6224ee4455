//! `[retention]` removes what is old, and never what is open.

use crate::support::*;

const SETUP: &str = "[coding.repos.\"acme/app\"]\nsetup = \"mkdir -p ~/.npm/_cacache && \
    head -c 100000 /dev/urandom > ~/.npm/_cacache/x\"";

fn transcripts(world: &World) -> Vec<i64> {
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    let mut query = store.prepare("SELECT DISTINCT job FROM job_transcript ORDER BY job").unwrap();
    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[tokio::test]
async fn transcripts_and_workspaces_of_closed_jobs_go_and_unshipped_work_stays() {
    let (world, mut chat) = World::with_app("").await;
    world.model.script("Ship").write("one", "1").say("Done.");
    world.model.script("Keep").write("two", "2").say("Done.").write("three", "3").say("Done again.");
    chat.task("Ship").await;
    let report = chat.report(1).await;
    chat.ship(&report).await;
    chat.task("Keep").await;
    chat.ok("config_reload", json!({})).await;
    assert_eq!(transcripts(&world), [1, 2]);

    world.configure("[retention]\ntranscripts = \"1ms\"\nworkspaces = \"1ms\"");
    chat.ok("config_reload", json!({})).await;
    until("the sweeps are over", || {
        transcripts(&world) == [2] && !world.path("data/jobs/2/sandbox-0").exists()
    })
    .await;
    assert_snapshot!(chat.run("job_amend", json!({ "job": 1, "note": "More" })).await, @"(refused) Job 1's transcript was removed under `retention.transcripts`, so it cannot go on. Start a new job.");
    chat.ok("job_show", json!({ "job": 1 })).await.assert_has("Pushed");
    assert_eq!(world.audited("push.landed").len(), 1);
    chat.ok("job_amend", json!({ "job": 2, "note": "More" })).await;
    chat.ended(2).await.assert_has("2 files");
}

#[tokio::test]
async fn caches_go_when_they_are_unused_or_too_large() {
    let (world, mut chat) = World::with_app(SETUP).await;
    let cache = world.path("data/caches/acme+app/snapshot");
    for limit in ["cache_size = \"50KiB\"", "caches = \"1ms\""] {
        world.configure(SETUP);
        chat.ok("config_reload", json!({})).await;
        chat.command("true").await.assert_state("done");
        assert!(cache.exists());
        world.configure(&format!("{SETUP}\n[retention]\n{limit}"));
        chat.ok("config_reload", json!({})).await;
        until(limit, || !world.path("data/caches/acme+app").exists()).await;
    }
    world.configure("[retention]\ntranscripts = \"0s\"");
    assert_snapshot!(chat.run("config_reload", json!({})).await, @r#"
    (refused) <world>/threadwright.toml, line 10: `transcripts` must be above zero and at most 100 years, such as "90d".
    The last good config stays in force.
    "#);
}

#[tokio::test]
async fn a_quiet_conversation_is_forgotten() {
    let (world, mut chat) = World::with_app("").await;
    let agent = world.model.script("Hello").say("Hi.").say("Hi again.");
    let greet = async |chat: &mut Chat| {
        chat.send(json!({ "text": "Hello" })).await;
        chat.wait("message", |message| message.text().starts_with("> Hi")).await.text().to_owned()
    };
    greet(&mut chat).await;
    world.configure("[retention]\ntranscripts = \"1h\"");
    chat.ok("config_reload", json!({})).await;
    assert_eq!(greet(&mut chat).await, "> Hi again.");

    world.configure("[retention]\ntranscripts = \"1ms\"");
    chat.ok("config_reload", json!({})).await;
    let store = rusqlite::Connection::open(world.path("data/threadwright.db")).unwrap();
    until("it is gone", || !store.prepare("SELECT 1 FROM chat_transcript").unwrap().exists([]).unwrap())
        .await;
    assert_eq!((greet(&mut chat).await.as_str(), agent.user_texts().len()), ("> Hi.", 1));
}
