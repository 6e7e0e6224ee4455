//! The repositories in a folder, their submodules, and the source file to break in each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regex::Regex;
use threadwright_bench::{Result, git};

const EXTENSIONS: &str = "py|[cm]?[jt]sx?|rs|go|c|cc|cpp|h|java|kt|rb|sh|bash";

/// Words in the paths of files that are not the project's own code.
const ASIDES: &str = "tests?|specs?|examples?|docs?|website|bench|benches|benchmarks?|perf|fuzz|fuzzing|\
    vendor|scripts|tools|config|d|min";

/// A repository, bare or not.
pub struct Repository {
    /// `OWNER/NAME`, from its last two folders.
    pub name: String,
    pub path: PathBuf,
}

/// Those at `NAME` or `OWNER/NAME` in the folder, with or without `.git`.
pub fn repositories(folder: &Path) -> Result<Vec<Repository>> {
    let is_repository = |path: &Path| path.join(".git").exists() || path.join("objects").is_dir();
    let folder = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = Vec::new();
    for outer in subfolders(&folder)? {
        if is_repository(&outer) {
            paths.push(outer);
        } else {
            paths.extend(subfolders(&outer)?.into_iter().filter(|path| is_repository(path)));
        }
    }
    paths.sort();
    Ok(paths.into_iter().map(|path| Repository { name: last_two(&path.to_string_lossy()), path }).collect())
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(folder.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect())
}

fn last_two(address: &str) -> String {
    let mut parts = address.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let name = parts.next().unwrap_or_default();
    format!("{}/{name}", parts.next().unwrap_or_default())
}

/// Each submodule's URL, with the repository in the folder that stands in for it.
pub fn submodules(all: &[Repository]) -> Vec<(String, &Repository)> {
    let mut found = Vec::new();
    for repo in all {
        let listed = git(&repo.path, &["config", "--blob", "HEAD:.gitmodules", "--get-regexp", r"\.url$"]);
        for url in listed.unwrap_or_default().lines().filter_map(|line| line.rsplit(' ').next()) {
            let stand_in = all.iter().find(|other| other.name.eq_ignore_ascii_case(&last_two(url)));
            found.extend(stand_in.map(|stand_in| (url.to_owned(), stand_in)));
        }
    }
    found
}

impl Repository {
    /// The largest source file in the language that has the most code. The bot chooses its own faults otherwise.
    pub fn main_source(&self) -> Result<String> {
        let source = Regex::new(&format!(r"^100\d+ blob \w+ +(\d+)\t(.+\.({EXTENSIONS}))$"))?;
        let aside = Regex::new(&format!(r"(?i)(^|[/_.-])({ASIDES})[/_.-]|^[._]"))?;
        let mut by_language = BTreeMap::<String, Vec<(u64, String)>>::new();
        for entry in git(&self.path, &["ls-tree", "-r", "-l", "-z", "HEAD"])?.split('\0') {
            if let Some(found) = source.captures(entry).filter(|found| !aside.is_match(&found[2])) {
                by_language
                    .entry(found[3].to_owned())
                    .or_default()
                    .push((found[1].parse()?, found[2].to_owned()));
            }
        }
        let most =
            by_language.into_values().max_by_key(|files| files.iter().map(|(size, _)| size).sum::<u64>());
        Ok(most.into_iter().flatten().max().ok_or("it has no source file to break")?.1)
    }
}
