//! What a release stored must open, whole, and go on where it was.
//!
//! `tests/fixtures/store-0.1.0.tar.gz` was written by that release, which was backed up and then killed. Never change
//! it: when a later release stores something new, add an archive of its own. It holds `data/`, `backup.tar.gz`, the
//! remotes in `forge/`, and a script in `workflows/`. The bot ran in `/srv/bot`, so opening it is also a move.
//!
//! | In | Jobs |
//! |---|---|
//! | `acme/app`, at rest | 1 shipped; 2 discarded; 3 and 4 failed; 5 with a `discoveries` and a `script` card; 6 and 7, stacked as 8 with a `push` card; 9 blocked; 10 stopped, with a note of the host's unread; 11 a revert of 1 |
//! | `acme/app`, waiting | 17 paused at its agent's usage limit; 18 on a `hold` card, with a note of the host's and a person's message and file unread; 19 to 22 on a `question`, `secret`, `network` and `budget` card; 23 queued |
//! | `acme/lib` | 13 repaired after failed checks; 15 and 16 of paused run 1; 24 in a tool call; 25 in its command; 26 in its checks |
//! | `acme/site` | 14 being pushed, which the remote has taken; 27 in a model's review |
//! | `acme/old`, removed | 12 |
//!
//! Beside them are a question about a repository that is answered and one that is not, run 2 in the middle of
//! reviewing job 13, a `hold` card for an inline workflow, a `request` card, a conversation, accepted checks, two
//! schedules, knowledge, a memory, usage and the audit record.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use chrono::NaiveDateTime;
use regex::{Captures, Regex};
use scripted_model::{Gate, Script};

use crate::support::*;

const ARCHIVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/store-0.1.0.tar.gz");
const LIB: &str = "acme/lib";

const CONFIG: &str = r#"
worker = "builtin"
limits = { host = 20, repository = 5 }

[coding.repos."acme/app"]
may_request = { tier = "member" }
secrets.STAGING_KEY = { file = "staging.key" }

[coding.repos."acme/site"]
review_model = "default"

[workers.puppet]
command = ["node_modules/puppet/main.mjs"]
login_file = "auth.json"
login_path = ".puppet/auth.json"

[sandbox.network]
registries = false
"#;

/// A script stands in for ssh, so that the remotes' addresses are the same wherever the folder is unpacked.
fn serve_remotes(world: &World) {
    let script = "#!/bin/sh\nfor last; do :; done\ncd \"$HOME/../forge\" && exec sh -c \"$last\"\n";
    let ssh = world.write("ssh", script);
    world.write("home/.gitconfig", &format!("[core]\nsshCommand = {ssh:?}\n[ssh]\nvariant = simple\n"));
}

fn tar(world: &World, args: &[&str]) {
    assert!(Command::new("tar").arg("-C").arg(world.path("")).args(args).status().unwrap().success());
}

/// The archive, in a world with all that its config named. Also returns its age.
async fn unpack() -> (World, Duration) {
    let (proxy, _) = crate::provisions::server().await;
    let world = World::new(&format!("{CONFIG}proxy = \"http://127.0.0.1:{proxy}\"")).await;
    serve_remotes(&world);
    world.write("staging.key", "granted-7c1e55aa90");
    world.write("auth.json", r#"{"token":"a-login-0123456789-abcdefghij"}"#);
    world.write("node_modules/puppet/main.mjs", include_str!("acp/puppet.mjs"));
    world.write("node_modules/puppet/plays.json", r#"{"": [{"say": "Toiled."}]}"#);
    std::fs::remove_dir_all(world.path("forge")).unwrap();
    tar(&world, &["--no-same-owner", "-xzf", ARCHIVE]);
    let written = world.path("backup.tar.gz").metadata().unwrap().modified().unwrap();
    (world, written.elapsed().unwrap_or_default())
}

/// Moves every time in a store forward, or its cards would have expired since it was kept.
fn make_recent(store: &Path, age: Duration) {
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

/// The script of a conversation whose first steps are in the archive. A model that is asked for one of those again
/// spoils its job.
fn after(world: &World, steps: usize, task: &str) -> Script {
    (0..steps).fold(world.model.script(task), |script, _| script.write("repeated", ""))
}

/// Each job's line in `job_list`, by number.
async fn standings(chat: &mut Chat) -> String {
    let listed = chat.ok("job_list", json!({})).await;
    let mut jobs: Vec<_> = listed.data("jobs").as_array().unwrap().iter().collect();
    jobs.sort_by_key(|job| job["job"].as_i64());
    let line = |job: &&serde_json::Value| {
        ["job", "repo", "state", "fate", "needs"].map(|key| job[key].to_string()).join(" ")
    };
    jobs.iter().map(line).collect::<Vec<_>>().join("\n").replace('"', "")
}

/// The result of a call that was made before the archive was.
async fn old_result(chat: &mut Chat, id: &str) -> Event {
    let result = chat.wait("result", |result| result["id"] == id).await;
    assert_eq!(result["ok"], true, "{result}");
    result
}

async fn run_ended(chat: &mut Chat, run: i64) -> Event {
    let ended = chat.wait("message", |it| *it.data("run") == run && it.data("state").is_string()).await;
    ended.assert_state("done").clone()
}

async fn answer(chat: &mut Chat, kind: &str, words: &str, choice: &str) {
    let card = chat.wait("card", |card| card["kind"] == kind && card.text().contains(words)).await;
    let settled = chat.answer(&card, choice).await;
    assert_eq!(settled["state"], "answered", "{settled}");
}

/// Pushes a job, and returns the names of the files at the remote's new tip.
async fn land(world: &World, chat: &mut Chat, job: i64) -> String {
    let report = chat.report(job).await;
    let push = chat.begin_push(&report).await;
    let card = chat.wait("card", |card| card["kind"] == "push" && card.sha() == report.sha()).await;
    chat.answer(&card, "approve").await;
    chat.result(push).await.assert_has("Pushed: job");
    let remote = world.path(&format!("forge/{}.git", report.data("repo").as_str().unwrap()));
    assert_eq!(git(&remote, &["rev-parse", "HEAD"]), report.sha());
    git(&remote, &["ls-tree", "--name-only", "HEAD"]).replace('\n', " ")
}

async fn land_all(world: &World, chat: &mut Chat, repo: &str, jobs: &str) -> String {
    let stack = chat.ok("repo_stack", json!({ "repo": repo, "jobs": jobs })).await.job();
    chat.ended(stack).await.assert_state("done").assert_has("Checks passed");
    land(world, chat, stack).await
}

async fn goes_on(world: &World, age: Duration) {
    make_recent(&world.path("data/threadwright.db"), age);
    let mut chat = starts_with_work_in_flight(world).await;
    holds_what_it_held(&mut chat).await;
    cards_take_answers(world, &mut chat).await;
    idle_work_resumes(world, &mut chat).await;

    let app = land_all(world, &mut chat, APP, "3 9 10 11 17 18 19 20 21 22 23").await;
    assert_eq!(
        app,
        "README.md blocked chosen costly failed fetched granted greeting.txt held paused queued stacked stopped"
    );
    let contents = ["greeting.txt", "held", "fetched"].map(|name| world.app.file(name));
    assert_eq!(contents, ["Hello", "ran", "served"]);
    let lib = land_all(world, &mut chat, LIB, "13 15 16 24 25 26").await;
    assert_eq!(lib, "README.md first-half greeting.txt in-call in-checks in-command repaired second-half");
    for ran_once in ["HEAD:in-call", "HEAD:in-command"] {
        assert_eq!(git(&world.path("forge/acme/lib.git"), &["show", ran_once]), "started");
    }
    chat.ok("job_update", json!({ "job": 27 })).await;
    chat.ended(27).await.assert_state("done");
    assert_eq!(land(world, &mut chat, 27).await, "README.md greeting.txt in-review pushed");
    assert_eq!(world.audited("push.landed").len(), 6);
    world.model.assert_no_violations();
}

/// What was cut off comes to its end unasked.
async fn starts_with_work_in_flight(world: &World) -> Chat {
    let sleeper = after(world, 1, "Sleep").say("Awake.");
    after(world, 0, "Review this change").say("Nothing to add.");
    after(world, 1, "Who wrote this").say("A colleague.");
    after(world, 1, "Review a change for scope").call("final_answer", json!({ "findings": [] }));
    let fetch = "curl -sS http://files.example.test/ > fetched";
    after(world, 1, "Fetch").bash(fetch).say("Fetched.");

    let mut chat = world.chat().await;
    old_result(&mut chat, "cut-push").await.assert_has("Pushed: job 14");
    old_result(&mut chat, "open-question").await.assert_has("A colleague.");
    chat.ended(23).await.assert_state("done");
    chat.ended(24).await.assert_state("done");
    assert!(sleeper.tool_results()[0].text.contains("was interrupted"));
    chat.ended(25).await.assert_state("failed").assert_has("It was not run again");
    chat.ended(26).await.assert_has("Checks passed");
    chat.ended(27).await.assert_state("done");
    chat.report(27).await.assert_has("Nothing to add.");
    assert_eq!(run_ended(&mut chat, 2).await.data("result")["job"], 13);
    chat
}

async fn holds_what_it_held(chat: &mut Chat) {
    let standings = standings(chat).await;
    // Two tests come here.
    insta::allow_duplicates!(assert_snapshot!(standings, @"
    1 acme/app done shipped null
    2 acme/app done discarded null
    3 acme/app failed open attention
    4 acme/app failed open attention
    5 acme/app done open null
    6 acme/app done open push
    7 acme/app done open push
    8 acme/app done open approval
    9 acme/app done open attention
    10 acme/app cancelled open attention
    11 acme/app done open push
    12 acme/old done removed null
    13 acme/lib done open push
    14 acme/site done shipped null
    15 acme/lib done open push
    16 acme/lib cancelled open attention
    17 acme/app queued open null
    18 acme/app running open approval
    19 acme/app running open answer
    20 acme/app running open approval
    21 acme/app running open approval
    22 acme/app running open approval
    23 acme/app done open push
    24 acme/lib done open push
    25 acme/lib failed open attention
    26 acme/lib done open push
    27 acme/site done open update
    "));
    let cards = chat.ok("card_list", json!({})).await;
    let cards = cards.data("cards").as_array().unwrap();
    let mut kinds: Vec<_> = cards.iter().map(|card| card["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    assert_eq!(kinds.join(" "), "budget discoveries hold hold network push question request script secret");

    chat.ok("workflow_show", json!({ "run": 1 })).await.assert_state("paused");
    chat.ok("repo_checks", json!({ "repo": APP })).await.assert_has("test -e README.md");
    chat.ok("knowledge_list", json!({ "repo": APP })).await.assert_has("Greetings live in greeting.txt");
    chat.ok("knowledge_search", json!({ "words": "greetings", "repo": APP })).await.assert_has("live in");
    chat.ok("memory_list", json!({})).await.assert_has("I like short commits");
    chat.ok("usage", json!({ "job": 7 })).await.assert_has("$0.50");
    let schedules = chat.ok("schedule_list", json!({})).await;
    schedules.assert_has("every 2 weeks").assert_has("Europe/Berlin");
    chat.report(13).await.assert_has("Checks passed");
}

async fn cards_take_answers(world: &World, chat: &mut Chat) {
    answer(chat, "push", "job 8", "approve").await;
    assert_eq!(old_result(chat, "held-push").await.sha(), world.app.tip());

    let tidier = after(world, 2, "Tidy up").say("Tidied.");
    let chooser = after(world, 1, "Choose").write("chosen", "").say("Chosen.");
    after(world, 1, "Smoke test").bash("test -n \"$STAGING_KEY\" && touch granted").say("Tested.");
    after(world, 1, "Spend").say("Spent.");
    after(world, 0, "Add a dark mode").say("It has one.");
    let answers = [
        ("hold", "git clean", "approve"),
        ("question", "Which way?", "2"),
        ("secret", "STAGING_KEY", "approve"),
        ("network", "files.example.test", "approve"),
        ("budget", "job 22", "raise"),
        ("discoveries", "sorted by name", "approve"),
        ("script", "seed.sh", "approve"),
        ("hold", "export default 42", "approve"),
        ("request", "dark mode", "approve"),
    ];
    for (kind, words, choice) in answers {
        answer(chat, kind, words, choice).await;
    }
    let requested = old_result(chat, "held-request").await.job();
    for job in (18..=22).chain([requested]) {
        chat.ended(job).await.assert_state("done");
    }
    let heard = tidier.user_texts().concat();
    for words in ["are blocked", "Not that one", "Read the notes too", "notes.txt"] {
        assert_eq!(heard.matches(words).count(), 1, "{words} in {heard}");
    }
    assert_eq!(chooser.tool_results()[0].text, "Right");
    assert_eq!(run_ended(chat, 3).await.data("result"), 42);
    chat.wait("message", |message| message.data("routed").is_array()).await;
    chat.ok("knowledge_list", json!({ "repo": APP })).await.assert_has("sorted by name");
    chat.wait("message", |message| message.data("version").is_number()).await;
    chat.ok("script_list", json!({})).await.assert_has("seed.sh");
}

async fn idle_work_resumes(world: &World, chat: &mut Chat) {
    after(world, 1, "Write the second half").say("Written.");
    chat.ok("workflow_resume", json!({ "run": 1 })).await;
    assert_eq!(*run_ended(chat, 1).await.data("result"), json!(["Two.", 15, 16]));

    let stopped = after(world, 2, "Be stopped").say("Went on.");
    chat.ok("job_cancel", json!({ "job": 17 })).await;
    chat.ended(17).await.assert_state("cancelled");
    for job in [10, 17] {
        chat.ok("job_resume", json!({ "job": job })).await;
        chat.ended(job).await.assert_state("done");
    }
    assert!(stopped.user_texts().concat().contains("are blocked"));

    let asked = Gate::new();
    let talk = after(world, 1, "Remember the word").wait(&asked).say("Zebra.");
    chat.send(json!({ "text": "Which word?", "place": "talk" })).await;
    asked.reached().await;
    asked.release();
    assert!(talk.user_texts().concat().contains("zebra"));

    chat.ok("schedule_run", json!({ "schedule": 2 })).await;
    chat.wait("message|result", |it| it.text().contains("ran.") && it.text().contains(LIB)).await;
}

#[tokio::test]
async fn a_released_data_folder_opens_and_goes_on() {
    let (world, age) = unpack().await;
    goes_on(&world, age).await;
}

#[tokio::test]
async fn a_released_backup_is_restored_and_goes_on() {
    let (world, age) = unpack().await;
    std::fs::remove_dir_all(world.path("data")).unwrap();
    let said = world.printed(&["restore", "backup.tar.gz", "--config", "threadwright.toml"], "");
    assert!(said.starts_with("Restored into <world>/data."), "{said}");
    goes_on(&world, age).await;
}

#[tokio::test]
async fn a_released_data_folder_can_be_backed_up_before_its_first_start() {
    let (world, _) = unpack().await;
    let said = world.printed(&["backup", "new.tar.gz"], "");
    assert!(world.path("new.tar.gz").exists(), "{said}");
}

#[tokio::test]
async fn todays_store_can_be_moved_to_another_folder() {
    let old = World::new("").await;
    serve_remotes(&old);
    old.model.script("Tidy up").write("tidy", "").bash("git clean -fd nothing");
    let mut chat = old.chat().await;
    chat.ok("repo_add", json!({ "source": "git@forge.example.test:acme/app.git" })).await;
    let report = chat.reported("touch one").await;
    chat.start_task("Tidy up").await;
    chat.card("hold").await;
    chat.stop().await;

    let world = World::new("").await;
    serve_remotes(&world);
    std::fs::remove_dir_all(world.path("forge")).unwrap();
    for folder in ["data", "forge"] {
        std::fs::rename(old.path(folder), world.path(folder)).unwrap();
    }
    drop(old);
    after(&world, 2, "Tidy up").say("Tidied.");
    let mut chat = world.chat().await;
    answer(&mut chat, "hold", "git clean", "approve").await;
    chat.ended(2).await.assert_has("1 commit, 1 file");
    assert_eq!(chat.ship(&report).await.sha(), world.app.tip());
}
