//! What people have allowed beyond one call: kinds of command, hosts and secrets.

use rusqlite::Connection;
use threadwright_host::{Result, Tx};
use threadwright_shelf::RepoName;
use threadwright_worker::sandbox::Decision;

pub(crate) const SHELL: &str = "shell";
pub(crate) const HOST: &str = "host";
/// A host that takes no uploads.
pub(crate) const HOST_TO_READ: &str = "host_to_read";
pub(crate) const SECRET: &str = "secret";
pub(crate) const EVERYWHERE: &str = "everywhere";

pub(crate) fn for_job(job: i64) -> String {
    format!("job:{job}")
}

pub(crate) fn for_repo(repo: &RepoName) -> String {
    format!("repo:{}", repo.key())
}

/// Says whether the grant is new.
pub(crate) fn add(tx: &Tx<'_>, scope: &str, kind: &str, subject: &str) -> Result<bool> {
    Ok(tx.prepare_cached("INSERT OR IGNORE INTO grants VALUES (?, ?, ?)")?.execute([scope, kind, subject])?
        == 1)
}

pub(crate) fn list(sql: &Connection, scope: &str, kind: &str) -> Result<Vec<String>> {
    let mut query =
        sql.prepare_cached("SELECT subject FROM grants WHERE scope = ? AND kind = ? ORDER BY subject")?;
    Ok(query.query_map([scope, kind], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// The most that any of these scopes allows at a host.
pub(crate) fn for_host(sql: &Connection, scopes: &[String], host: &str) -> Result<Option<Decision>> {
    let mut query =
        sql.prepare_cached("SELECT 1 FROM grants WHERE scope = ? AND kind = ? AND subject = ?")?;
    for (kind, decision) in [(HOST, Decision::Allow), (HOST_TO_READ, Decision::ReadOnly)] {
        for scope in scopes {
            if query.exists([scope, kind, host])? {
                return Ok(Some(decision));
            }
        }
    }
    Ok(None)
}

/// A host that is allowed beyond one job.
pub(crate) struct LastingHost {
    pub host: String,
    pub scope: String,
    pub is_read_only: bool,
}

pub(crate) fn lasting_hosts(sql: &Connection) -> Result<Vec<LastingHost>> {
    let mut query = sql.prepare(
        "SELECT subject, scope, min(kind = ?2) FROM grants WHERE kind IN (?1, ?2) AND scope NOT LIKE 'job:%'
         GROUP BY 1, 2 ORDER BY 1, 2",
    )?;
    let rows = query.query_map([HOST, HOST_TO_READ], |row| {
        Ok(LastingHost { host: row.get(0)?, scope: row.get(1)?, is_read_only: row.get(2)? })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Takes back every grant of a host, and says whether there was one.
pub(crate) fn forget_host(tx: &Tx<'_>, host: &str) -> Result<bool> {
    Ok(tx.execute("DELETE FROM grants WHERE kind IN (?, ?) AND subject = ?", [HOST, HOST_TO_READ, host])? > 0)
}
