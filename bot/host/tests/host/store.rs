//! Migrations, the lock on the data directory, and a full disk.

use std::sync::Arc;

use insta::assert_snapshot;
use serde_json::json;
use tempfile::TempDir;
use threadwright_host::{Arg, Error, Message, Registry, Result, Tier};

use crate::support::{Bot, Register, STORE, TIERS, card, command, lobby, nothing, wait_until};

const CREATE: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('first')";
const EXTEND: &str = "ALTER TABLE notes ADD COLUMN stars INTEGER DEFAULT 3";

fn version<const STEPS: usize>(registry: &mut Registry) -> Result<()> {
    registry.migrations(&[CREATE, EXTEND, "DELETE FROM notes; nonsense"][..STEPS]);
    Ok(())
}

async fn refusal(folder: &Arc<TempDir>, register: Register) -> String {
    let error = Bot::start_in(folder.clone(), register).await.err().expect("a refusal");
    error.to_string().replace(folder.path().to_str().unwrap(), "…")
}

async fn notes(bot: &Bot) -> String {
    let query = "SELECT group_concat(text || stars) FROM notes";
    bot.host.read(|sql| Ok(sql.query_row(query, [], |row| row.get(0))?)).await.unwrap()
}

#[tokio::test]
async fn each_migration_runs_once() {
    let old = Bot::start(version::<1>).await;
    let new = Bot::start_in(old.remains(), version::<2>).await.unwrap();
    assert_eq!(notes(&new.crash().await).await, "first3");
}

#[tokio::test]
async fn a_failed_migration_changes_nothing() {
    let folder = Bot::start(version::<1>).await.remains();
    assert!(refusal(&folder, version::<3>).await.starts_with("Migration 3 of `test` failed"));
    let old = Bot::start_in(folder, version::<1>).await.unwrap();
    assert_eq!(notes(&Bot::start_in(old.remains(), version::<2>).await.unwrap()).await, "first3");
}

#[tokio::test]
async fn a_store_from_a_newer_build_is_refused() {
    let folder = Bot::start(version::<2>).await.remains();
    assert_snapshot!(refusal(&folder, version::<1>).await, @"The store was written by a newer Threadwright (`test` is at version 2, and this build knows 1). Upgrade again; nothing was changed.");
    assert_eq!(notes(&Bot::start_in(folder, version::<2>).await.unwrap()).await, "first3");
}

#[tokio::test]
async fn a_second_host_is_refused() {
    let first = Bot::start(nothing).await;
    assert_snapshot!(refusal(&first.folder, nothing).await, @"Another Threadwright is using …/data. Stop that one, or give this one its own `data_dir`.");
    assert!(first.run("olga", "help").await.contains("Your commands"));
}

#[tokio::test]
async fn a_data_directory_that_cannot_be_used_is_named_and_left_alone() {
    let mut refusals = Vec::new();
    for name in ["data", STORE] {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let (path, content) = (folder.path().join(name), "something else entirely\n".repeat(50));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, &content).unwrap();
        refusals.push(refusal(&folder, nothing).await);
        assert_eq!(std::fs::read_to_string(path).unwrap(), content);
    }
    assert_snapshot!(refusals.join("\n"), @r"
    The data directory …/data cannot be used (File exists (os error 17)). Set `data_dir` to a folder that you can write.
    The store …/data/threadwright.db cannot be opened (file is not a database). Check that you can write it and that its disk has room, or restore it from a backup.
    ");
}

#[tokio::test]
async fn a_panic_in_a_transaction_rolls_it_back() {
    let bot = Bot::start(version::<2>).await;
    let panicked = bot.host.write(|tx| -> Result<()> {
        tx.execute_batch("DELETE FROM notes")?;
        panic!("on purpose")
    });
    assert!(matches!(panicked.await, Err(Error::Fault(_))));
    bot.write(|tx| Ok(tx.execute_batch("UPDATE notes SET stars = 4")?)).await;
    assert_eq!(notes(&bot).await, "first4");
}

fn work(registry: &mut Registry) -> Result<()> {
    registry.command(command("work", Tier::Member).arg(Arg::long_text("task", "What")).needs_disk());
    Ok(())
}

#[tokio::test]
async fn a_nearly_full_disk_refuses_only_new_work() {
    let bot = Bot::start(work).await;
    bot.configure(&format!("min_free_disk = '1000 PB'{TIERS}"));
    let said = bot.call("max", "work", json!({ "task": "a" })).await;
    assert!(said.starts_with("refused: The bot's disk is nearly full"), "{said}");
    assert!(bot.run("max", "help").await.contains("Your commands"));
}

#[tokio::test]
async fn a_full_disk_refuses_a_call_whole_and_keeps_what_must_not_be_lost() {
    let bot = Bot::start(work).await;
    bot.configure(&format!("min_free_disk = 0{TIERS}"));
    // At its page limit, SQLite fails just as it does on a full disk.
    let limit =
        async |pages: u32| bot.write(move |tx| Ok(tx.pragma_update(None, "max_page_count", pages)?)).await;
    let (task, reserve) = (json!({ "task": "x".repeat(90_000) }), bot.host.data_dir().join("reserve"));
    let result = Message::new("Kept.").file("big", "x".repeat(90_000));
    std::fs::write(&reserve, "room").unwrap();
    limit(1).await;

    assert_snapshot!(bot.call("max", "work", task.clone()).await, @"refused: The bot's disk is full, so nothing was changed. Free some space there, then try again.");
    assert_eq!((bot.audit(), reserve.exists()), (String::new(), false));

    let sure = bot.host.write_retrying(move |tx| tx.post(&lobby(), result));
    tokio::join!(biased; sure, limit(1 << 20)).0.unwrap();
    assert_eq!(bot.said().await.matches("Kept.").count(), 1);
    assert_eq!(bot.call("max", "work", task).await, "post lobby: Ran work.");
    let check =
        bot.host.read(|sql| Ok(sql.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))?));
    assert_eq!(check.await.unwrap(), "ok");
}

#[tokio::test]
async fn old_events_cards_and_heard_messages_go_unless_something_needs_them() {
    fn never_handles(registry: &mut Registry) -> Result<()> {
        registry.subscribe("awaited", |_| std::future::pending());
        Ok(())
    }
    let bot = Bot::start(never_handles).await;
    let open = bot.open(card("open", &lobby())).await;
    let settled = bot.open(card("settled", &lobby())).await;
    bot.write(move |tx| tx.void_card(settled, "Never mind.")).await;
    bot.said().await;
    let many = "WITH RECURSIVE many (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM many WHERE n < 10100)";
    let grow = format!(
        "INSERT INTO events (at, topic, payload) VALUES ('', 'awaited', '1');
         {many} INSERT INTO events (at, topic, payload) SELECT '', 'other', n FROM many;
         INSERT INTO heard VALUES ('quiet', 'last');
         {many} INSERT INTO heard SELECT 'busy', n FROM many;
         {many} INSERT INTO cards (key, kind, place, message, choices, approvers, payload, open, state, \
         handled, expires_at)
             SELECT n, kind, place, message, choices, approvers, payload, 0, state, 1, expires_at
             FROM many, cards WHERE id = {settled}"
    );
    let bot = bot.crash_and(&grow).await;
    let left =
        "SELECT (SELECT count(*) FROM events), (SELECT min(topic) FROM events), (SELECT count(*) FROM heard),
                       (SELECT max(place) FROM heard), (SELECT count(*) FROM cards),
                       (SELECT group_concat(key) FROM outbox)";
    type Left = (i64, String, i64, String, i64, String);
    let store = rusqlite::Connection::open(bot.host.data_dir().join("threadwright.db")).unwrap();
    let left = || store.query_row(left, [], |row| Left::try_from(row)).unwrap();
    wait_until("the tables are pruned", || left().0 < 10_100).await;
    assert_eq!(left(), (10_001, "awaited".into(), 10_001, "quiet".into(), 10_001, format!("card:{open}")));
    assert_eq!(bot.host.open_cards().await.unwrap()[0].id, open);
}

#[tokio::test]
async fn a_jobs_part_of_the_audit_record_is_found_by_index() {
    let bot = Bot::start(nothing).await;
    bot.write(|tx| {
        tx.audit(None, "named", json!({ "job": 1 }))?;
        tx.audit(None, "another", json!({ "job": 2 }))?;
        tx.audit(None, "command", json!({ "place": lobby(), "args": { "job": 1 } }))?;
        tx.audit(None, "card", json!({ "about": { "job": 1 } }))?;
        tx.audit(None, "command", json!({ "place": lobby() }))?;
        tx.audit(None, "command", json!({ "place": "elsewhere" }))?;
        tx.audit(None, "no command", json!({ "place": lobby() }))
    })
    .await;
    let found =
        bot.host.read(|sql| threadwright_host::audit::about_job(sql, 1, Some(&lobby()))).await.unwrap();
    let actions: Vec<_> = found.iter().map(|entry| entry.action.as_str()).collect();
    assert_eq!(actions, ["named", "command", "card", "command"]);
}
