//! Data folders that earlier builds wrote must open, whole, and go on where they were.
//!
//! When the stored format changes, run with `NEW_STORE_FIXTURE=tests/fixtures/store-N.tar.gz` to add one. Never
//! change or remove an old one.

use std::path::Path;
use std::process::Command;

use chrono::NaiveDateTime;
use regex::{Captures, Regex};

use crate::support::*;

const URL: &str = "git@forge.example.test:acme/app.git";

/// A script stands in for ssh, so that the remote's address is the same wherever the folder is unpacked.
async fn world() -> (World, scripted_model::Script) {
    let world = World::new("").await;
    let ssh = world
        .write("ssh", "#!/bin/sh\nfor last; do :; done\ncd \"$HOME/../forge\" && exec sh -c \"$last\"\n");
    world.write("home/.gitconfig", &format!("[core]\nsshCommand = {ssh:?}\n[ssh]\nvariant = simple\n"));
    let script =
        world.model.script("Tidy up").write("three", "3").bash("git clean -fd nothing").say("Tidied.");
    (world, script)
}

fn tar(world: &World, args: &[&str]) {
    assert!(Command::new("tar").arg("-C").arg(world.path("")).args(args).status().unwrap().success());
}

/// A shipped job, a reported one with its push held, and a worker that waits on a card.
async fn fill(world: &World) {
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": URL })).await;
    chat.ok("repo_checks", json!({ "repo": APP, "checks": "test -e README.md" })).await;
    let first = chat.reported("touch one").await;
    chat.ship(&first).await;
    let second = chat.reported("touch two").await;
    chat.begin_push(&second).await;
    chat.card("push").await;
    chat.start_task("Tidy up").await;
    chat.card("hold").await;
    chat.stop().await;
}

/// Moves every time in a store forward by the store's age, or its cards would have expired since it was kept.
fn make_recent(store: &Path) {
    let age = store.metadata().unwrap().modified().unwrap().elapsed().unwrap_or_default();
    let time = Regex::new(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d").unwrap();
    let later = |found: &Captures<'_>| {
        let format = format!("%F{}%T", &found[1]);
        (NaiveDateTime::parse_from_str(&found[0], &format).unwrap() + age).format(&format).to_string()
    };
    let sql = rusqlite::Connection::open(store).unwrap();
    let texts = |query: String| -> Vec<String> {
        sql.prepare(&query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    for table in texts("SELECT name FROM sqlite_schema WHERE type = 'table'".into()) {
        for column in texts(format!("SELECT name FROM pragma_table_info('{table}')")) {
            let (table, column) = (format!("[{table}]"), format!("[{column}]"));
            let all = format!(
                "SELECT DISTINCT {column} FROM {table} WHERE typeof({column}) = 'text' ORDER BY 1 DESC"
            );
            for old in texts(all).iter().filter(|text| time.is_match(text)) {
                let update = format!("UPDATE {table} SET {column} = ? WHERE {column} = ?");
                sql.execute(&update, [&*time.replace_all(old, later), old]).unwrap();
            }
        }
    }
}

async fn goes_on_from(archive: &Path) {
    let (world, script) = world().await;
    std::fs::remove_dir_all(world.path("forge")).unwrap();
    tar(&world, &["--no-same-owner", "-xzf", archive.to_str().unwrap()]);
    make_recent(&world.path("data/threadwright.db"));
    let mut chat = world.chat().await;
    let (push, hold) = (chat.card("push").await, chat.card("hold").await);
    let jobs = chat.ok("job_list", json!({})).await;
    jobs.assert_has("Job 3 · acme/app · running")
        .assert_has("Job 2 · acme/app · done, unshipped")
        .assert_has("Job 1 · acme/app · shipped");

    chat.answer(&push, "approve").await;
    chat.wait("result", |result| result["command"] == "repo_push").await.assert_has("Pushed: job 2");
    assert_eq!(world.app.tip(), push.sha());
    chat.answer(&hold, "approve").await;
    chat.ended(3).await.assert_has("1 commit, 1 file").assert_has("Checks passed");
    assert_eq!((script.requests().len(), script.tool_results().len()), (1, 2));
    assert_eq!(world.audited("push.landed").len(), 2);
}

#[tokio::test]
async fn every_kept_store_opens_and_goes_on() {
    let kept: Vec<_> =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").read_dir().unwrap().collect();
    assert!(!kept.is_empty());
    for archive in kept {
        goes_on_from(&archive.unwrap().path()).await;
    }
}

#[tokio::test]
async fn todays_store_can_be_moved_to_another_folder() {
    let (world, _) = world().await;
    fill(&world).await;
    let archive = std::env::var_os("NEW_STORE_FIXTURE").map_or(world.path("store.tar.gz"), Into::into);
    tar(
        &world,
        &["--owner=0", "--group=0", "--exclude=*.sample", "-czf", archive.to_str().unwrap(), "data", "forge"],
    );
    goes_on_from(&archive).await;
}
