//! The saved scripts. The store has them all, and the folder that jobs mount is made from it.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use threadwright_host::rusqlite::{self, Connection, Params, params};
use threadwright_host::{Error, Json, Result};

use super::Script;
use crate::core::Core;
use crate::entries::{self, Kind, Provenance, Scope};

const MOUNT: &str = "/scripts";

pub(super) struct Version {
    pub script: Script,
    pub number: u32,
    pub provenance: Provenance,
    /// Its entry, unless it is archived.
    pub entry: Option<i64>,
}

fn select(sql: &Connection, condition: &str, values: impl Params) -> Result<Vec<Version>> {
    let mut query =
        sql.prepare_cached(&format!("SELECT * FROM scripts WHERE {condition} ORDER BY name, version"))?;
    let rows = query.query_map(values, |row| {
        let (name, number, text, Json(provenance), entry) = row.try_into()?;
        Ok(Version { script: Script { name, text }, number, provenance, entry })
    })?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

pub(super) fn current(sql: &Connection) -> Result<Vec<Version>> {
    select(sql, "entry IS NOT NULL", [])
}

/// Oldest first.
pub(super) fn versions(sql: &Connection, name: &str) -> Result<Vec<Version>> {
    select(sql, "name = ?", [name])
}

pub(super) fn in_use(sql: &Connection, name: &str) -> Result<Option<Version>> {
    Ok(versions(sql, name)?.pop().filter(|version| version.entry.is_some()))
}

/// Takes a script out of the library, and returns the version that it had there.
pub(super) fn archive(sql: &Connection, name: &str) -> Result<Option<u32>> {
    let Some(Version { number, entry: Some(entry), .. }) = in_use(sql, name)? else { return Ok(None) };
    entries::remove(sql, entry)?;
    sql.execute("UPDATE scripts SET entry = NULL WHERE name = ?", [name])?;
    Ok(Some(number))
}

/// Returns its version, and the one that it replaces.
pub(super) fn save(
    sql: &Connection,
    script: &Script,
    provenance: &Provenance,
) -> Result<(usize, Option<u32>)> {
    let archived = archive(sql, &script.name)?;
    let number = versions(sql, &script.name)?.len() + 1;
    let (entry, _) = entries::add(sql, &Scope::Scripts, Kind::Script, &script.line(), provenance)?;
    let row = params![script.name, number as u32, script.text, Json(provenance), entry];
    sql.execute("INSERT INTO scripts VALUES (?, ?, ?, ?, ?)", row)?;
    Ok((number, archived))
}

fn folder(core: &Core) -> Result<PathBuf> {
    Ok(std::path::absolute(core.host.data_dir().join("scripts"))?)
}

/// Where commands see the library.
pub(crate) fn seen_at(core: &Core) -> Result<String> {
    Ok(if core.crew()?.is_sandboxed() { MOUNT.to_owned() } else { folder(core)?.display().to_string() })
}

/// Brings the folder up to date with the store, and returns its mount unless it is empty.
pub(crate) async fn mount(core: &Core) -> Result<Option<(PathBuf, PathBuf)>> {
    let _writing = core.lock_library().await;
    let scripts = core.host.read(current).await?;
    let folder = folder(core)?;
    let mount = (!scripts.is_empty()).then(|| (folder.clone(), MOUNT.into()));
    if mount.is_some() || folder.exists() {
        tokio::task::spawn_blocking(move || write_out(&folder, &scripts)).await.map_err(Error::fault)??;
    }
    Ok(mount)
}

fn write_out(folder: &Path, scripts: &[Version]) -> std::io::Result<()> {
    // Whatever the umask: under a bot that runs as root, a sandbox reads only what every user may.
    let open_to_all = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o755));
    fs::create_dir_all(folder)?;
    open_to_all(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let is_wanted = scripts.iter().any(|it| entry.file_name() == *it.script.name);
        match entry.file_type()? {
            kind if kind.is_dir() => fs::remove_dir_all(entry.path())?,
            kind if kind.is_file() && is_wanted => {}
            _ => fs::remove_file(entry.path())?,
        }
    }
    for Version { script, .. } in scripts {
        let path = folder.join(&script.name);
        let draft = folder.with_extension("draft");
        if fs::read_to_string(&path).ok().as_ref() != Some(&script.text) {
            // A job that is running the old version goes on reading that.
            fs::write(&draft, &script.text)?;
            fs::rename(draft, &path)?;
        }
        open_to_all(&path)?;
    }
    Ok(())
}
