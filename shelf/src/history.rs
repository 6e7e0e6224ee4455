//! Commits and their ancestry.

use std::collections::{BTreeSet, HashSet};

use chrono::{DateTime, Utc};
use git2::{Oid, Repository, Sort};
use serde::{Deserialize, Serialize};
use threadwright_support::text::shorten;

use crate::bare::{self, optional};
use crate::text::escape_line;
use crate::{Result, Sha};

/// One commit. Its text is cut to 300 characters, with hidden characters and invalid bytes spelled out.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Commit {
    /// The commit's id.
    pub sha: Sha,
    /// The first line of its message.
    pub subject: String,
    /// The author's name, as the commit claims it.
    pub author: String,
    /// The author's address, as the commit claims it.
    pub author_email: String,
    /// When it was committed.
    pub time: DateTime<Utc>,
}

impl Commit {
    pub(crate) fn of(commit: &git2::Commit<'_>) -> Self {
        let show = |bytes: &[u8]| shorten(&escape_line(bytes[..bytes.len().min(2000)].trim_ascii()), 300);
        let subject = commit.message_bytes().split(|&byte| byte == b'\n').next().unwrap_or_default();
        Self {
            sha: Sha(commit.id()),
            subject: show(subject),
            author: show(commit.author().name_bytes()),
            author_email: show(commit.author().email_bytes()),
            time: DateTime::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
        }
    }
}

/// The commits that a tip adds to some known history.
pub(crate) struct NewCommits {
    /// Parents before children.
    pub commits: Vec<Oid>,
    /// The known commits that they build on.
    pub boundary: BTreeSet<Oid>,
}

/// Walks from `tip` down to the history of `known`. Entries of `known` that are not here are skipped.
pub(crate) fn new_commits(repo: &Repository, tip: Sha, known: &[Sha]) -> Result<NewCommits> {
    let mut walk = repo.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
    walk.push(bare::commit(repo, tip)?.id())?;
    for sha in known {
        if let Ok(commit) = repo.find_object(sha.0, None).and_then(|object| object.peel_to_commit()) {
            walk.hide(commit.id())?;
        }
    }
    let commits = walk.collect::<Result<Vec<Oid>, _>>()?;
    let is_new: HashSet<&Oid> = commits.iter().collect();
    let mut boundary = BTreeSet::new();
    for id in &commits {
        boundary.extend(repo.find_commit(*id)?.parent_ids().filter(|parent| !is_new.contains(parent)));
    }
    Ok(NewCommits { commits, boundary })
}

/// The latest commits at or below `tip` that are no merges.
pub(crate) fn latest(repo: &Repository, tip: Sha, most: usize) -> Result<Vec<Commit>> {
    // Unsorted, a walk is newest first and reads only as far as it goes.
    let mut walk = repo.revwalk()?;
    let mut commits = Vec::new();
    walk.push(bare::commit(repo, tip)?.id())?;
    while let Some(id) = walk.next().filter(|_| commits.len() < most) {
        let commit = repo.find_commit(id?)?;
        commits.extend((commit.parent_count() < 2).then(|| Commit::of(&commit)));
    }
    Ok(commits)
}

pub(crate) fn is_ancestor(repo: &Repository, ancestor: Sha, descendant: Sha) -> Result<bool> {
    let ancestor = bare::commit(repo, ancestor)?.id();
    let descendant = bare::commit(repo, descendant)?.id();
    Ok(ancestor == descendant || repo.graph_descendant_of(descendant, ancestor)?)
}

pub(crate) fn merge_base(repo: &Repository, one: Sha, other: Sha) -> Result<Option<Sha>> {
    let one = bare::commit(repo, one)?.id();
    let other = bare::commit(repo, other)?.id();
    Ok(optional(repo.merge_base(one, other))?.map(Sha))
}

/// Whether merging the two would stop at a conflict.
pub(crate) fn conflict(repo: &Repository, one: Sha, other: Sha) -> Result<bool> {
    Ok(repo.merge_commits(&bare::commit(repo, one)?, &bare::commit(repo, other)?, None)?.has_conflicts())
}

/// The newest commit that `tip` adds to `base` and that changes this path, not counting merges.
pub(crate) fn last_to_change(
    repo: &Repository,
    base: Option<Sha>,
    tip: Sha,
    path: &str,
) -> Result<Option<Sha>> {
    let content = |commit: &git2::Commit<'_>| Some(commit.tree().ok()?.get_path(path.as_ref()).ok()?.id());
    for id in new_commits(repo, tip, base.as_slice())?.commits.into_iter().rev() {
        let commit = repo.find_commit(id)?;
        let before = commit.parents().next().and_then(|parent| content(&parent));
        if commit.parent_count() < 2 && content(&commit) != before {
            return Ok(Some(Sha(id)));
        }
    }
    Ok(None)
}
