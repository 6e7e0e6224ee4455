//! A store that is gone or damaged is never passed over.

use std::fs;
use std::os::unix::fs::FileExt;

use insta::assert_snapshot;
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Json, Registry, Result, Severity};

use crate::support::{Bot, STORE};

fn notes(registry: &mut Registry) -> Result<()> {
    registry
        .migrations(&["CREATE TABLE notes (text TEXT, stars INTEGER); INSERT INTO notes VALUES ('[]', 3)"]);
    registry.stores_in(&["drafts"]);
    Ok(())
}

#[tokio::test]
async fn a_used_folder_does_not_start_as_new() {
    let bot = Bot::start(notes).await;
    let mut refusals = Vec::new();
    for loss in ["emptied", "deleted", "made afresh"] {
        let folder = bot.remains();
        let store = folder.path().join(STORE);
        let log = folder.path().join(format!("{STORE}-wal"));
        fs::remove_file(&store).unwrap();
        match loss {
            "emptied" => fs::write(&store, "").and(fs::write(&log, "the latest changes")).unwrap(),
            "deleted" => {
                fs::remove_file(folder.path().join("data/reserve")).unwrap();
                fs::create_dir_all(folder.path().join("data/drafts/1")).unwrap();
            }
            _ => Connection::open(&store).unwrap().execute_batch("VACUUM").unwrap(),
        }
        for _twice in 0..2 {
            let error = Bot::start_in(folder.clone(), notes).await.err().expect(loss);
            refusals.push(error.to_string().replace(folder.path().to_str().unwrap(), "…"));
        }
        assert_eq!(log.exists(), loss == "emptied");
        assert_eq!(store.exists(), loss != "deleted");
    }
    refusals.dedup();
    assert_snapshot!(refusals.join("\n"), @r"
    The store …/data/threadwright.db is empty, but its folder has been used: it holds `reserve`. Nothing was changed. Put the file back, or move the folder aside and then `threadwright restore` a backup or start as new.
    The store …/data/threadwright.db is missing, but its folder has been used: it holds `drafts`. Nothing was changed. Put the file back, or move the folder aside and then `threadwright restore` a backup or start as new.
    The store …/data/threadwright.db is empty, but its folder has been used: it holds `reserve`. Nothing was changed. Put the file back, or move the folder aside and then `threadwright restore` a backup or start as new.
    ");
}

#[tokio::test]
async fn every_check_names_a_damaged_table() {
    let sound = Bot::start(notes).await;
    assert_eq!(sound.host.store_damage().await, None);
    for harm in ["DROP TABLE notes", "ALTER TABLE notes DROP COLUMN stars", "overwrite"] {
        let folder = sound.remains();
        let store = Connection::open(folder.path().join(STORE)).unwrap();
        if harm == "overwrite" {
            let query =
                "SELECT (rootpage - 1) * page_size FROM sqlite_schema, pragma_page_size WHERE name = 'notes'";
            let offset: u32 = store.query_row(query, [], |row| row.get(0)).unwrap();
            let file = fs::File::options().write(true).open(folder.path().join(STORE)).unwrap();
            file.write_all_at(&[0xff; 100], offset.into()).unwrap();
        } else {
            store.execute_batch(harm).unwrap();
        }
        drop(store);
        let bot = Bot::start_in(folder, notes).await.unwrap();
        let damage = bot.host.store_damage().await.expect(harm);
        assert!(damage.contains("is damaged") && damage.contains("`threadwright restore`"), "{damage}");
        let findings = bot.host.checkup().await;
        assert!(findings.iter().any(|it| it.severity == Severity::Failure && it.text == damage));
        let backup = bot.folder.path().join("backup.tar.gz");
        assert!(bot.host.back_up(&backup, &[]).unwrap_err().to_string().ends_with(&damage));
        assert!(!backup.exists());
    }
}

#[tokio::test]
async fn a_record_that_cannot_be_read_counts_as_damage() {
    let bot = Bot::start(notes).await.crash_and("UPDATE notes SET text = '[1,'").await;
    let query = "SELECT text FROM notes";
    let read = bot.host.read(move |sql| Ok(sql.query_row(query, [], |row| row.get::<_, Json<Vec<u8>>>(0))?));
    assert!(read.await.unwrap_err().to_string().contains("It is damaged."));
    assert!(bot.host.store_damage().await.is_some());
}
