//! A commit's files, as the rules of `threadwright_environment` read them.

use threadwright_environment::{LONGEST_TEXT, Tree, wanted};
use threadwright_host::{Error, Result};
use threadwright_shelf::{Repo, Sha};

const MOST_FILES: usize = 200_000;

/// What `read` makes of a commit's files. That is slow enough to need a thread of its own.
pub(crate) async fn from_files<T: Send + 'static>(
    repo: &Repo,
    commit: Sha,
    read: impl FnOnce(&Tree) -> T + Send + 'static,
) -> Result<T> {
    let files = repo.list_files(commit, "", MOST_FILES).await.map_err(Error::user)?;
    let not_executable = files.iter().filter(|file| !file.is_executable && wanted(&file.path));
    let not_executable: Vec<_> = not_executable.map(|file| file.path.clone()).collect();
    let mut tree = Tree::new(files.into_iter().map(|file| file.path));
    for path in not_executable {
        tree.mark_not_executable(path);
    }
    for path in tree.wanted_paths() {
        if let Some(file) = repo.read_file(commit, &path, LONGEST_TEXT).await.map_err(Error::user)? {
            tree.insert(path, file.bytes);
        }
    }
    tokio::task::spawn_blocking(move || read(&tree)).await.map_err(Error::fault)
}
