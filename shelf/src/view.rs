//! What a sandbox is shown of a mirror: a repository with its branches and tags but none of its settings, which is a
//! workspace's `origin`, or the files of one commit.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::bare::{self, Scratch, with_repo};
use crate::bundle::check_size;
use crate::error::At;
use crate::fetch::mirrored_refs;
use crate::{Repo, Result, Sha};

impl Repo {
    /// The mirror as of its last fetch, for `git fetch` to read. Mount it read-only beside [`Repo::objects_dir`],
    /// and under the same name.
    pub fn view_dir(&self) -> PathBuf {
        self.path().join("origin.git")
    }

    /// Writes a commit's files into a new folder that all may read. No filter runs, so LFS files are pointers.
    pub async fn export_files(&self, commit: Sha, to: &Path) -> Result<()> {
        let to = to.to_owned();
        with_repo(self.path(), move |repo| {
            let tree = bare::commit(repo, commit)?.tree()?;
            check_size(repo, tree.id())?;
            let parent = to.parent().unwrap_or(&to);
            fs::create_dir_all(parent).at(parent)?;
            let scratch = Scratch::new(parent)?;
            write_tree(repo, &tree, scratch.path())?;
            fs::rename(scratch.path(), &to).at(&to)
        })
        .await
    }

    pub(crate) fn write_view(&self, default_branch: &str) -> Result<()> {
        let view = self.view_dir();
        fs::create_dir_all(view.join("refs")).at(&view)?;
        let refs = mirrored_refs(&git2::Repository::open_bare(self.path())?)?;
        let files = [
            ("objects/info/alternates", "../../objects\n".to_owned()),
            ("HEAD", format!("ref: refs/heads/{default_branch}\n")),
            ("packed-refs", refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect()),
        ];
        files.iter().try_for_each(|(name, text)| bare::write_if_changed(&view.join(name), text.as_bytes()))
    }
}

/// Upstream's trees are unchecked. Each entry is made anew, so none is written through a link of the same name.
fn write_tree(repo: &git2::Repository, tree: &git2::Tree<'_>, folder: &Path) -> Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o755)).at(folder)?;
    for entry in tree {
        let name = entry.name_bytes();
        if matches!(name, b"" | b"." | b"..") || name.eq_ignore_ascii_case(b".git") || name.contains(&b'/') {
            continue;
        }
        let path = folder.join(OsStr::from_bytes(name));
        match entry.filemode() {
            0o040_000 => {
                fs::create_dir(&path).at(&path)?;
                write_tree(repo, &repo.find_tree(entry.id())?, &path)?;
            }
            0o120_000 => {
                symlink(OsStr::from_bytes(repo.find_blob(entry.id())?.content()), &path).at(&path)?
            }
            mode @ (0o100_644 | 0o100_755) => {
                let mut file = File::create_new(&path).at(&path)?;
                file.write_all(repo.find_blob(entry.id())?.content()).at(&path)?;
                file.set_permissions(Permissions::from_mode(mode.cast_unsigned() & 0o777)).at(&path)?;
            }
            _ => {}
        }
    }
    Ok(())
}
