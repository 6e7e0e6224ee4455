//! Finds the repository that a source's changes are shipped to.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::diagnose::diagnose;
use crate::git::Git;
use crate::source::Location;
use crate::{Error, RepoName, Result, Source};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Upstream {
    pub url: String,
    pub push_url: Option<String>,
    pub is_work_tree: bool,
}

/// The upstream of a source, and the name that it suggests.
pub(crate) async fn locate(git: &Git, source: &Source) -> Result<(Upstream, RepoName)> {
    let mut target = source.clone();
    let mut push_url = None;
    let mut name = source.name.clone();
    let mut folder_name = String::new();
    if let Location::Folder(path) = &source.location {
        let local = Local::open(git, path).await?;
        folder_name = local.root.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // A bare repository is a destination, even if it was once cloned from somewhere.
        if let Some((url, push)) = if local.is_bare { None } else { local.remote(git).await? } {
            name = name.or_else(|| url.name.clone());
            target = url;
            push_url = push.map(|push| push.to_string());
        }
    }
    let (url, is_work_tree) = match &target.location {
        Location::Network(url) => (url.clone(), false),
        Location::Folder(path) => {
            let local = Local::open(git, path).await?;
            let url = local.root.to_str().ok_or(crate::SourceError::Malformed)?;
            (url.to_owned(), !local.is_bare)
        }
    };
    let name = name.unwrap_or_else(|| RepoName::approximate("local", &folder_name));
    Ok((Upstream { url, push_url, is_work_tree }, name))
}

/// One of the operator's own repositories. It is read with system git, which knows every format, and never written.
pub(crate) struct Local {
    /// The top of the work tree, or the bare repository itself.
    pub root: PathBuf,
    is_bare: bool,
}

impl Local {
    pub async fn open(git: &Git, path: &Path) -> Result<Self> {
        let flags = ["--is-bare-repository", "--is-inside-work-tree", "--absolute-git-dir", "--show-cdup"];
        let output = git.within(path, "rev-parse").args(flags).output().await?;
        if output.stderr.contains("not a git repository") {
            return Err(Error::NotARepository(path.to_owned()));
        }
        let lines: Vec<&OsStr> = output.stdout.split(|&byte| byte == b'\n').map(OsStr::from_bytes).collect();
        let (true, [is_bare, in_work_tree, git_dir, up, ..]) = (output.success, lines.as_slice()) else {
            return Err(diagnose("rev-parse", &output));
        };
        let git_dir = Path::new(git_dir);
        let root = match git_dir.parent() {
            _ if *in_work_tree == "true" => path.join(up),
            Some(parent) if *is_bare != "true" && git_dir.ends_with(".git") => parent.to_owned(),
            _ => git_dir.to_owned(),
        };
        Ok(Self { root: root.canonicalize().unwrap_or(root), is_bare: *is_bare == "true" })
    }

    /// The checked-out branch, unless HEAD is detached.
    pub async fn branch(&self, git: &Git) -> Result<Option<String>> {
        let output = git.within(&self.root, "symbolic-ref").args(["--quiet", "HEAD"]).output().await?;
        Ok(output.text().strip_prefix("refs/heads/").map(str::to_owned))
    }

    /// Where git-lfs keeps this repository's objects. Asking git-lfs itself would make it create folders there.
    pub async fn lfs_objects_dir(&self, git: &Git) -> Result<PathBuf> {
        let git_dir = git.within(&self.root, "rev-parse").arg("--git-common-dir").run().await?.text();
        let storage = git.within(&self.root, "config").args(["--default", "lfs", "--get", "lfs.storage"]);
        Ok(self.root.join(git_dir).join(storage.run().await?.text()).join("objects"))
    }

    /// The repository's own settings for remotes and branches.
    pub async fn settings(&self, git: &Git) -> Result<Vec<(String, String)>> {
        let flags = ["--local", "--includes", "-z", "--get-regexp", r"^(remote|branch)\."];
        let text = git.within(&self.root, "config").args(flags).output().await?.text();
        let pairs = text.split('\0').filter_map(|entry| entry.split_once('\n'));
        Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    /// The URL and push URL of the tracked remote, else of `origin`, else of the only remote.
    async fn remote(&self, git: &Git) -> Result<Option<(Source, Option<Source>)>> {
        let settings = self.settings(git).await?;
        let values = |key: String| settings.iter().filter(move |(k, _)| *k == key).map(|(_, v)| v.as_str());
        let branch = self.branch(git).await?;
        let tracked = branch.and_then(|branch| values(format!("branch.{branch}.remote")).next_back());
        let mut remotes: Vec<&str> = settings
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("remote.")?.strip_suffix(".url"))
            .collect();
        remotes.dedup();
        let only = remotes.first().copied().filter(|_| remotes.len() == 1);
        let Some(remote) =
            [tracked, Some("origin"), only].into_iter().flatten().find(|r| remotes.contains(r))
        else {
            return Ok(None);
        };
        let parse = |url: &str| {
            Source::parse_remote(url, &self.root)
                .map_err(|reason| Error::BadUpstream { clone: self.root.clone(), reason })
        };
        let urls: Vec<&str> = values(format!("remote.{remote}.url")).collect();
        let push_urls: Vec<&str> = values(format!("remote.{remote}.pushurl")).collect();
        match (urls.as_slice(), push_urls.as_slice()) {
            ([url], []) => Ok(Some((parse(url)?, None))),
            ([url, ..], [push_url]) => Ok(Some((parse(url)?, Some(parse(push_url)?)))),
            _ => Err(Error::SeveralDestinations),
        }
    }
}
