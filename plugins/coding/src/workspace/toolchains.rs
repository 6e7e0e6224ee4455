//! The plugin's use of the store of toolchains.

use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use threadwright_host::{Result, Tx};
use threadwright_shelf::RepoName;
use threadwright_toolchains::{Needs, Progress, Provided, Toolchains};

use crate::context::Core;

pub(crate) fn store(core: &Core) -> Result<&Toolchains> {
    let crew = core.crew()?;
    let open = || Toolchains::new(core.host.data_dir().join("toolchains"), crew.sandboxes().clone());
    Ok(core.environments.toolchains.get_or_init(open))
}

fn key_of(wanted: &Needs) -> String {
    wanted.iter().map(|(name, version)| format!("{name} {version}\n")).collect()
}

/// Finds these toolchains, and installs those that are missing.
pub(crate) async fn provide(core: &Core, wanted: &Needs, show: Progress<'_>) -> Result<Provided> {
    if wanted.is_empty() {
        return Ok(Provided::default());
    }
    let provided = store(core)?.provide(wanted, show).await;
    core.environments.provided.insert(key_of(wanted), provided.clone());
    Ok(provided)
}

/// What was last provided. Unlike [`provide`], it does not try a failed install again.
pub(crate) async fn at_hand(core: &Core, wanted: &Needs) -> Result<Provided> {
    let latest = core.environments.provided.get(&key_of(wanted)).map(|latest| latest.clone());
    match latest {
        Some(provided) => Ok(provided),
        None => provide(core, wanted, &|_| {}).await,
    }
}

/// Provides a repository's toolchains, and records their exact versions, which its check results depend on.
pub(crate) async fn give(
    core: &Core,
    repo: &RepoName,
    wanted: &Needs,
    show: Progress<'_>,
) -> Result<Provided> {
    let provided = provide(core, wanted, show).await?;
    if wanted.is_empty() || !provided.problems.is_empty() {
        return Ok(provided);
    }
    let fingerprint = provided.fingerprint();
    let name = repo.clone();
    if core.host.read(move |sql| last_given(sql, &name)).await?.as_ref() != Some(&fingerprint) {
        let row = [repo.key().to_owned(), fingerprint];
        let record =
            move |tx: &Tx<'_>| Ok(tx.execute("INSERT OR REPLACE INTO toolchains_given VALUES (?, ?)", row)?);
        core.host.write_retrying(record).await?;
    }
    Ok(provided)
}

pub(crate) fn last_given(sql: &Connection, repo: &RepoName) -> Result<Option<String>> {
    let mut query = sql.prepare_cached("SELECT fingerprint FROM toolchains_given WHERE repo = ?")?;
    Ok(query.query_row([repo.key()], |row| row.get(0)).optional()?)
}

pub(crate) async fn collect_hourly(core: Core) -> Result<()> {
    loop {
        core.environments.provided.clear();
        let unused_for = core.host.retention().caches;
        match store(&core)?.collect(unused_for).await {
            Ok(removed) => {
                removed.iter().for_each(|name| tracing::info!("the unused toolchain {name} was removed"))
            }
            Err(error) => tracing::warn!(%error, "unused toolchains were not removed"),
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}
