//! Repositories that are on their way off the shelf. They take no new work, and a restart finishes their removal.

use rusqlite::Connection;
use threadwright_host::{Error, Result, Tx};
use threadwright_shelf::RepoName;

pub(crate) fn begin(tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
    check_none(tx, repo)?;
    tx.execute("INSERT INTO removals VALUES (?)", [repo.key()])?;
    Ok(())
}

pub(crate) fn end(tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
    tx.execute("DELETE FROM removals WHERE repo = ?", [repo.key()])?;
    Ok(())
}

pub(crate) fn check_none(sql: &Connection, repo: &RepoName) -> Result<()> {
    if sql.prepare_cached("SELECT 1 FROM removals WHERE repo = ?")?.exists([repo.key()])? {
        return Err(Error::user(format!(
            "{repo} is being taken off the shelf. Once it is gone, `repo_add` can add it again."
        )));
    }
    Ok(())
}

pub(crate) fn unfinished(sql: &Connection) -> Result<Vec<RepoName>> {
    let mut query = sql.prepare("SELECT repo FROM removals")?;
    let names = query.query_map([], |row| row.get::<_, String>(0))?;
    names.map(|name| name?.parse().map_err(Error::fault)).collect()
}
