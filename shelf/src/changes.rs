//! What a job's commits change, computed from git objects alone.

use std::collections::{BTreeSet, HashSet};

use git2::{FileMode, ObjectType, Oid, Repository};
use serde::{Deserialize, Serialize};

use crate::bare::{self, with_repo};
use crate::history::{self, NewCommits};
use crate::text::escape_path;
use crate::{Commit, FileChange, JobRepo, LfsPointer, Result, Sha, diff, lfs, trees};

/// The difference between a base and a tip.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ChangeSet {
    /// What the tip is compared with. `None` stands for an empty repository.
    pub base: Option<Sha>,
    /// The commit described.
    pub tip: Sha,
    /// Whether the base is in the tip's history. If not, the files also show the base's own changes undone.
    pub descends_from_base: bool,
    /// The commits in the tip's history and not in the base's, oldest first.
    pub commits: Vec<Commit>,
    /// Every file that differs between the two trees, whether or not the patch has room for it.
    pub files: Vec<FileChange>,
    /// Lines added, over all files.
    pub added: u64,
    /// Lines removed, over all files.
    pub removed: u64,
    /// A unified diff, for reading. Bytes outside UTF-8 are shown as `\xNN`; other content is unchanged.
    pub patch: String,
    /// Whether lines were left out of `patch`, because of the limit or a file too large to compare.
    pub patch_is_cut: bool,
    /// LFS pointers that any of the commits brings in, even if a later one removes them.
    pub lfs_pointers: Vec<LfsPointer>,
    /// Submodule commits that any of the commits points to anew. Nothing proves that they exist.
    pub gitlinks: Vec<Gitlink>,
}

/// A submodule entry.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gitlink {
    /// Where the submodule is, escaped like [`FileChange::path`].
    pub path: String,
    /// The commit that it points to.
    pub commit: Sha,
}

impl JobRepo {
    /// Describes what `tip` changes against `base`, with a patch of at most `patch_limit` bytes.
    ///
    /// Attributes, diff drivers and replace refs play no part, so the commits cannot hide anything.
    pub async fn changes(&self, base: Option<Sha>, tip: Sha, patch_limit: usize) -> Result<ChangeSet> {
        with_repo(&self.dir, move |repo| {
            let old =
                base.map(|base| Ok::<_, crate::Error>(bare::commit(repo, base)?.tree()?)).transpose()?;
            let diff = diff::between(repo, old.as_ref(), &bare::commit(repo, tip)?.tree()?, patch_limit)?;
            let new = history::new_commits(repo, tip, base.as_slice())?;
            let (lfs_pointers, gitlinks) = outside_references(repo, &new)?;
            let commits = new.commits.iter().map(|id| Ok(Commit::of(&repo.find_commit(*id)?)));
            Ok(ChangeSet {
                base,
                tip,
                descends_from_base: base.map_or(Ok(true), |base| history::is_ancestor(repo, base, tip))?,
                commits: commits.collect::<Result<_>>()?,
                added: diff.files.iter().map(|file| file.added).sum(),
                removed: diff.files.iter().map(|file| file.removed).sum(),
                files: diff.files,
                patch: diff.patch.text,
                patch_is_cut: diff.patch.is_cut,
                lfs_pointers,
                gitlinks,
            })
        })
        .await
    }
}

/// What the new commits point to outside git's own objects, which a bundle does not carry.
pub(crate) fn outside_references(
    repo: &Repository,
    new: &NewCommits,
) -> Result<(Vec<LfsPointer>, Vec<Gitlink>)> {
    let mut pointers = Vec::new();
    let mut gitlinks = BTreeSet::new();
    let mut seen = HashSet::new();
    for id in &new.commits {
        for (path, id, is_gitlink) in introduced_by(repo, &repo.find_commit(*id)?)? {
            if is_gitlink {
                gitlinks.insert(Gitlink { path: escape_path(&path), commit: Sha(id) });
            } else if seen.insert(id) {
                pointers.extend(lfs::read_pointer(repo, id, &path)?.map(|pointer| (id, pointer)));
            }
        }
    }
    if !pointers.is_empty() {
        // A pointer that was only moved or copied is not new.
        let mut old = HashSet::new();
        for id in &new.boundary {
            collect_ids(repo, repo.find_commit(*id)?.tree_id(), &mut old)?;
        }
        pointers.retain(|(id, _)| !old.contains(id));
    }
    Ok((pointers.into_iter().map(|(_, pointer)| pointer).collect(), gitlinks.into_iter().collect()))
}

/// The path and id of each entry that differs from all of a commit's parents, and whether it is a gitlink.
pub(crate) fn introduced_by(
    repo: &Repository,
    commit: &git2::Commit<'_>,
) -> Result<BTreeSet<(Vec<u8>, Oid, bool)>> {
    let tree = commit.tree()?;
    let against = |parent: Option<&git2::Tree<'_>>| -> Result<BTreeSet<_>> {
        let diff = trees::compare(repo, parent, &tree)?;
        let files = diff.deltas().map(|delta| delta.new_file()).filter(|file| !file.id().is_zero());
        Ok(files
            .map(|f| (f.path_bytes().unwrap_or_default().to_vec(), f.id(), f.mode() == FileMode::Commit))
            .collect())
    };
    let mut parents = commit.parents();
    let mut entries = against(parents.next().map(|parent| parent.tree()).transpose()?.as_ref())?;
    for parent in parents {
        entries = &entries & &against(Some(&parent.tree()?))?;
    }
    Ok(entries)
}

fn collect_ids(repo: &Repository, root: Oid, ids: &mut HashSet<Oid>) -> Result<()> {
    let mut trees = vec![root];
    while let Some(tree) = trees.pop() {
        for entry in &repo.find_tree(tree)? {
            if ids.insert(entry.id()) && entry.kind() == Some(ObjectType::Tree) {
                trees.push(entry.id());
            }
        }
    }
    Ok(())
}
