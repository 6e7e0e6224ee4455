//! How a repository ships: from the config, or else as an owner chose in chat.

use rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Json, Result, Tx};
use threadwright_shelf::RepoName;

use crate::config::Mode;
use crate::context::Core;

impl Mode {
    pub const NAMES: [&str; 3] = ["direct", "pull_request", "fork"];

    pub async fn of(core: &Core, repo: &RepoName) -> Result<Self> {
        let reader = core.clone();
        let repo = repo.clone();
        core.host.read(move |sql| Self::in_force(&reader, sql, &repo)).await
    }

    pub fn in_force(core: &Core, sql: &Connection, repo: &RepoName) -> Result<Self> {
        let mut query = sql.prepare_cached("SELECT mode FROM shipping WHERE repo = ?")?;
        let chosen = query.query_row([repo.key()], |row| row.get(0)).optional()?.map(|Json(mode)| mode);
        Ok(core.repo_config(repo).ship.or(chosen).unwrap_or_default())
    }

    pub fn choose(self, tx: &Tx<'_>, repo: &RepoName) -> Result<()> {
        tx.execute("INSERT OR REPLACE INTO shipping VALUES (?, ?)", params![repo.key(), Json(self)])?;
        Ok(())
    }

    pub fn in_words(self) -> &'static str {
        match self {
            Self::Direct => "straight to its branch",
            Self::PullRequest => "by pull request",
            Self::Fork => "by pull request, from the bot's fork",
        }
    }
}
