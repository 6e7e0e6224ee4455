//! What 100,000 finished jobs in the store cost, beside 100.

use std::time::Instant;

use discord_standin::GENERAL;
use rusqlite::Connection;

use crate::quantile;
use crate::support::*;

const ROUNDS: usize = 15;

/// Copies job 1, which was shipped, with its thread, report, transcript, messages and audit rows.
fn multiply(store: &Connection, jobs: u32) {
    let copies = format!(
        "CREATE TEMP TABLE copies AS WITH RECURSIVE n(id) AS (SELECT max(id) + 1 FROM jobs UNION ALL SELECT id + 1 FROM n WHERE id < {jobs}) SELECT id AS n FROM n;
         INSERT INTO places (id, surface, parent, title, address, created_at, active_at)
             SELECT 'job-' || n, surface, parent, title, 'gone-' || n, '2020-01-01T00:00:00Z', '2020-01-01T00:00:00Z'
             FROM places, copies WHERE id = 'job-1';
         INSERT INTO jobs SELECT n, repo, 'job-' || n, active, unshipped, json_set(record, '$.id', n, '$.thread.place', 'job-' || n)
             FROM jobs, copies WHERE id = 1;
         INSERT INTO reports (job, sha, superseded, record)
             SELECT n, lower(hex(randomblob(20))), superseded, record FROM reports, copies WHERE job = 1;
         INSERT INTO job_transcript (job, entry) SELECT n, entry FROM copies CROSS JOIN job_transcript WHERE job = 1;
         INSERT INTO outbox (place, class, kind, message, key, token, nonce, version, sent_version, receipt, due_at, created_at)
             SELECT 'job-' || n, class, kind, message, key || ':' || n, token || n, nonce, 1, 1, receipt || n, due_at, created_at
             FROM outbox, copies WHERE key = 'progress:job:1:1';
         INSERT INTO audit (at, user, name, action, detail)
             SELECT at, user, name, action, detail FROM (SELECT * FROM audit ORDER BY id LIMIT 8), copies;
         DROP TABLE copies;"
    );
    store.execute_batch(&format!("BEGIN; {copies} COMMIT; PRAGMA wal_checkpoint(TRUNCATE);")).unwrap();
}

pub async fn run() {
    let mut guild = Guild::with_app("").await;
    guild.world.model.script("Fix it").bash("echo Hello > greeting.txt && git commit -qam Fix").say("Fixed.");
    let thread = guild.task("Fix it").await;
    guild.ada.press(&guild.offering(thread, "· job 1 ·", "Push").await, "Push").await;
    until("it has landed", || guild.world.audited("push.landed").len() == 1).await;
    guild.kill().await;

    println!(
        "finished jobs | start to first answer | job autocomplete | sha autocomplete | job_list (medians of {ROUNDS})"
    );
    for jobs in [100, 100_000] {
        multiply(&Connection::open(guild.world.path("data/threadwright.db")).unwrap(), jobs);
        let mut times = [(); 4].map(|()| Vec::new());
        for _ in 0..ROUNDS {
            // Or the starts together would pass Discord's global limit.
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            let mut clock = Instant::now();
            let mut lap =
                |which: usize| times[which].push(std::mem::replace(&mut clock, Instant::now()).elapsed());
            guild.start().await;
            guild.ada.run(GENERAL, "card_list", &[]).await;
            lap(0);
            assert_eq!(guild.ada.autocomplete(GENERAL, "job_show", &[("job", "")]).await.len(), 25);
            lap(1);
            guild.ada.autocomplete(GENERAL, "repo_push", &[("repo", APP), ("sha", "")]).await;
            lap(2);
            assert!(guild.ada.run(GENERAL, "job_list", &[]).await.contains(&format!("Job {jobs} ")));
            lap(3);
            guild.kill().await;
        }
        println!("{jobs} | {}", times.map(|times| format!("{:.1?}", quantile(&times, 0.5))).join(" | "));
    }
}
