//! Bounded reads of the script files in a folder or a repository.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use threadwright_host::Result;
use tokio::io::AsyncReadExt;

use super::{Broken, Found, Origin, Script};
use crate::core::Core;
use crate::view::words::line;

const IN_A_REPO: &str = ".threadwright/workflows";
const LARGEST_SCRIPT: usize = 100_000;
/// Of one folder, in a list. A script beyond these can still be run by name.
const MOST_LISTED: usize = 200;
const FETCH_WAIT: Duration = Duration::from_secs(20);

/// Fetches a repository. If its remote is down, the last fetch serves.
pub(super) async fn refresh(core: &Core, origin: &Origin) {
    let (Origin::Repo(repo), Ok(jobs)) = (origin, core.jobs.get()) else { return };
    if !matches!(tokio::time::timeout(FETCH_WAIT, jobs.fetch(repo)).await, Ok(Ok(()))) {
        tracing::debug!(repo, "workflows are read as of the last fetch");
    }
}

/// All of an origin's scripts, or the one of this name.
pub(super) async fn read(core: &Core, origin: &Origin, only: Option<&str>) -> Vec<Found> {
    if only.is_some_and(|name| !is_name(name)) {
        return Vec::new();
    }
    let files = match origin {
        Origin::Repo(repo) => in_repo(core, repo, only).await,
        Origin::Folder => in_folder(&core.settings.get().folder, only).await,
        Origin::BuiltIn | Origin::Inline => Ok(Vec::new()),
    };
    let mut files =
        files.unwrap_or_else(|error| vec![(only.unwrap_or("*").to_owned(), Err(error.to_string()))]);
    files.sort();
    let judge = |(name, bytes): File| match bytes.and_then(|bytes| source_of(&name, bytes)) {
        Ok(source) => Ok(Script { name, origin: origin.clone(), source }),
        Err(problem) => Err(Broken { name: line(&name, 60), origin: origin.clone(), problem }),
    };
    files.into_iter().map(judge).collect()
}

/// A script's name, and its bytes or why they cannot be had.
type File = (String, Result<Vec<u8>, String>);

fn is_name(name: &str) -> bool {
    let is_plain = |c: u8| c.is_ascii_lowercase() || c.is_ascii_digit() || b"_-".contains(&c);
    (1..=40).contains(&name.len()) && name.bytes().all(is_plain)
}

fn name_of(file: &str) -> Option<String> {
    file.strip_suffix(".js").filter(|name| !name.starts_with('.') && !name.contains('/')).map(str::to_owned)
}

fn source_of(name: &str, bytes: Vec<u8>) -> Result<String, String> {
    if !is_name(name) {
        return Err("Rename it with up to 40 lower-case letters, digits, `_` or `-`.".to_owned());
    }
    if bytes.len() > LARGEST_SCRIPT {
        return Err(format!("It has more than {LARGEST_SCRIPT} bytes."));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text.ok_or("Save it as UTF-8 text.")?.trim_start_matches('\u{feff}').to_owned())
}

async fn in_repo(core: &Core, repo: &str, only: Option<&str>) -> Result<Vec<File>> {
    let jobs = core.jobs.get()?;
    if !jobs.repos()?.iter().any(|known| known.eq_ignore_ascii_case(repo)) {
        return Ok(Vec::new());
    }
    let Some(tip) = jobs.default_tip(repo).await? else { return Ok(Vec::new()) };
    let names = match only {
        Some(name) => vec![name.to_owned()],
        None => {
            let listed = jobs.list_files(repo, tip, IN_A_REPO, MOST_LISTED).await?;
            listed
                .iter()
                .filter_map(|file| name_of(file.path.strip_prefix(IN_A_REPO)?.strip_prefix('/')?))
                .collect()
        }
    };
    let mut files = Vec::new();
    for name in names {
        let bytes = match jobs.read_file(repo, tip, &format!("{IN_A_REPO}/{name}.js"), LARGEST_SCRIPT).await {
            Ok(None) => continue,
            Ok(Some(file)) if file.is_cut() => Err(format!("It has more than {LARGEST_SCRIPT} bytes.")),
            Ok(Some(file)) => Ok(file.bytes),
            Err(error) => Err(error.to_string()),
        };
        files.push((name, bytes));
    }
    Ok(files)
}

async fn in_folder(folder: &Path, only: Option<&str>) -> Result<Vec<File>> {
    let mut names: Vec<_> = only.map(str::to_owned).into_iter().collect();
    if only.is_none() && tokio::fs::try_exists(folder).await? {
        let mut entries = tokio::fs::read_dir(folder).await?;
        while let Some(entry) = entries.next_entry().await?.filter(|_| names.len() < MOST_LISTED) {
            names.extend(name_of(&entry.file_name().to_string_lossy()));
        }
    }
    let mut files = Vec::new();
    for name in names {
        match start_of(&folder.join(format!("{name}.js"))).await {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            bytes => files.push((name, bytes.map_err(|error| format!("It cannot be read: {error}.")))),
        }
    }
    Ok(files)
}

async fn start_of(path: &Path) -> std::io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if !tokio::fs::metadata(path).await?.is_file() {
        return Err(std::io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    tokio::fs::File::open(path).await?.take(LARGEST_SCRIPT as u64 + 1).read_to_end(&mut bytes).await?;
    Ok(bytes)
}
