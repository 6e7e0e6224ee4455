//! What people have allowed beyond one call: kinds of command, hosts and secrets.

use rusqlite::Connection;
use threadwright_host::{Result, Tx};
use threadwright_shelf::RepoName;

pub(crate) const SHELL: &str = "shell";
pub(crate) const HOST: &str = "host";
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

/// The hosts that are allowed beyond one job, each with its scope.
pub(crate) fn lasting_hosts(sql: &Connection) -> Result<Vec<(String, String)>> {
    let mut query = sql.prepare(
        "SELECT subject, scope FROM grants WHERE kind = 'host' AND scope NOT LIKE 'job:%' ORDER BY 1, 2",
    )?;
    Ok(query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?)
}
