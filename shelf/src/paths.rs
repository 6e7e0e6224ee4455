//! The paths in which two commits differ, and commits that take some of them from each.

use crate::bare::{self, with_repo};
use crate::{JobRepo, Result, Sha};

/// A path that differs between two commits. A rename is two of them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChangedPath {
    /// From the repository's root.
    pub path: String,
    /// Whether the second commit lacks it.
    pub is_deleted: bool,
    /// Whether both commits have it, with the same mode.
    pub is_edit: bool,
    /// Whether it is a submodule in either.
    pub is_submodule: bool,
    /// Whether it is a symbolic link in the second.
    pub is_link: bool,
}

impl JobRepo {
    /// Every path that differs between two commits, which need not be related.
    pub async fn changed_paths(&self, from: Sha, to: Sha) -> Result<Vec<ChangedPath>> {
        with_repo(&self.dir, move |repo| {
            let from = bare::commit(repo, from)?.tree()?;
            let to = bare::commit(repo, to)?.tree()?;
            let diff = crate::trees::compare(repo, Some(&from), &to)?;
            let describe = |delta: git2::DiffDelta<'_>| ChangedPath {
                path: String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned(),
                is_deleted: delta.status() == git2::Delta::Deleted,
                is_edit: delta.old_file().mode() == delta.new_file().mode(),
                is_link: delta.new_file().mode() == git2::FileMode::Link,
                is_submodule: [delta.old_file(), delta.new_file()]
                    .iter()
                    .any(|file| file.mode() == git2::FileMode::Commit),
            };
            Ok(diff.deltas().map(describe).collect())
        })
        .await
    }

    /// Makes a commit on `parent` with the files of `onto`, but for these paths. Each gets its text, or with none
    /// becomes as it is in `donor`. No ref leads to the commit, and the same arguments give the same one.
    pub async fn graft(
        &self,
        parent: Sha,
        onto: Sha,
        donor: Sha,
        paths: Vec<(String, Option<String>)>,
    ) -> Result<Sha> {
        with_repo(&self.dir, move |repo| {
            let index_of = |commit| -> Result<git2::Index> {
                let mut index = git2::Index::new()?;
                index.read_tree(&bare::commit(repo, commit)?.tree()?)?;
                Ok(index)
            };
            let mut index = index_of(onto)?;
            let donor = index_of(donor)?;
            for (path, text) in paths {
                let Some(mut entry) = donor.get_path(path.as_ref(), 0) else {
                    index.remove_path(path.as_ref())?;
                    continue;
                };
                if let Some(text) = text {
                    entry.id = repo.blob(text.as_bytes())?;
                }
                index.add(&entry)?;
            }
            let tree = repo.find_tree(index.write_tree_to(repo)?)?;
            let parent = bare::commit(repo, parent)?;
            let author = git2::Signature::new("Threadwright", "threadwright@localhost", &parent.time())?;
            Ok(Sha(repo.commit(None, &author, &author, "Replay tests\n", &tree, &[&parent])?))
        })
        .await
    }
}
