//! What can go wrong, worded for the person who has to fix it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::{RepoName, Sha, SourceError};

/// The result of a shelf operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed shelf operation. Text quoted from git or a server is free of credentials and terminal escapes.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message is its description")]
pub enum Error {
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error(
        "A repository name looks like owner/name: two parts of up to 100 letters, digits, dots, dashes or underscores."
    )]
    BadName,
    #[error("A commit id is 40 hexadecimal digits.")]
    BadSha,
    #[error("`{0}` is not a valid git ref name. Use letters, digits, dashes and slashes.")]
    BadRefName(String),
    #[error("A token and its user name are each one word of printable ASCII. Check for stray characters.")]
    BadToken,
    #[error("A fork cannot be a folder on this machine. Give its https or ssh URL.")]
    LocalFork,
    #[error("{0} is already on the shelf. Choose another name, or remove it first with `repo_remove`.")]
    Duplicate(RepoName),
    #[error("{name} is not on the shelf. {}", match nearest {
        Some(nearest) => format!("Did you mean {nearest}?"),
        None => "Add it first.".to_owned(),
    })]
    UnknownRepo { name: String, nearest: Option<RepoName> },
    #[error("No branch, tag or commit is called `{0}`. Check the spelling, and that it has been pushed.")]
    UnknownRevision(String),
    #[error("More than one object starts with `{0}`. Give more digits.")]
    AmbiguousRevision(String),
    #[error("Commit {0} is not in this repository. Upstream may have dropped it by a force push.")]
    UnknownCommit(Sha),
    #[error("{} is not a git repository. Check the path, or run `git init` there.", .0.display())]
    NotARepository(PathBuf),
    #[error("The upstream of {} cannot be used. {reason} Change it there with `git remote set-url`.", clone.display())]
    BadUpstream { clone: PathBuf, reason: SourceError },
    #[error("The source is a shallow clone, so history is missing. Run `git fetch --unshallow` there first.")]
    Shallow,
    #[error("The repository uses SHA-256 object ids, which the bot cannot read. Use a SHA-1 repository.")]
    Sha256,
    #[error("The repository has several push URLs, and a push goes to exactly one. Remove the others.")]
    SeveralDestinations,
    #[error(
        "The remote refused the bot's credentials, or there are none. Give the bot a token with access \
         under `[forges]`, or its account an SSH key or a git credential helper. Git said: {0}"
    )]
    Auth(String),
    #[error(
        "The server's SSH host key is unknown or has changed. \
         Connect once with `ssh` as the account that runs the bot, and check the fingerprint. Git said: {0}"
    )]
    HostKey(String),
    #[error(
        "The remote repository was not found. Check the address; if it is private, give the bot access. Git said: {0}"
    )]
    NotFound(String),
    #[error("The remote could not be reached. Check the address and this machine's network. Git said: {0}")]
    Unreachable(String),
    #[error(
        "The repository belongs to another user, so git will not read it. \
         Add it to `safe.directory` in the git config of the account that runs the bot. Git said: {0}"
    )]
    ForeignOwner(String),
    #[error("The bot's disk is full. Free some space and try again.")]
    DiskFull,
    #[error(
        "`git {action}` was stopped after {after:.0?} without finishing. Check the remote, then try again."
    )]
    TimedOut { action: &'static str, after: Duration },
    #[error("`git {action}` failed: {detail}")]
    Git { action: &'static str, detail: String },
    #[error("git could not be started ({0}). Install git 2.31 or later and put it on the PATH.")]
    GitMissing(io::Error),
    #[error(
        "This repository uses Git LFS, but git-lfs is not installed on this machine. Install it and try again."
    )]
    LfsNotInstalled,
    #[error("The content given for LFS object {0} does not match its hash and size. Commit the file again.")]
    LfsMismatch(String),
    #[error("The job's commits were refused: {0}")]
    BadBundle(String),
    #[error("{0}")]
    BadPatch(String),
    #[error(
        "The pre-push guard in {} does not run, so pushes would not be safe. Keep the shelf on a file \
         system that allows programs to run (no `noexec`). Git said: {detail}", dir.display()
    )]
    GuardInactive { dir: PathBuf, detail: String },
    #[error("Cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(
        "The bot's copy of the repository could not be read or written: {0}. `threadwright doctor` looks for damage."
    )]
    Storage(String),
    #[error(
        "The mirror of {name} is damaged. Run `repo_list fetch=true` in the bot, which fetches it again and \
         keeps its jobs. Git said: {detail}"
    )]
    Damaged { name: RepoName, detail: String },
    #[error(
        "The mirror in {} is damaged: its record cannot be read. \
         Run `repo_add` for that repository again, which keeps its jobs.", .0.display()
    )]
    DamagedRecord(PathBuf),
    #[error("Its URL is a folder on this machine, which a remote repository may not name.")]
    LocalSubmodule,
}

impl From<git2::Error> for Error {
    fn from(error: git2::Error) -> Self {
        Self::Storage(crate::text::scrub(error.message()))
    }
}

/// Names the path that an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Error::DiskFull,
            _ => Error::Io { path: path.to_owned(), source },
        })
    }
}
