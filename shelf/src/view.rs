//! A repository that shows a mirror's branches and tags, and none of its settings. It is a workspace's `origin`.

use std::fs;
use std::path::PathBuf;

use crate::bare;
use crate::error::At;
use crate::fetch::mirrored_refs;
use crate::{Repo, Result};

impl Repo {
    /// The mirror as of its last fetch, for `git fetch` to read. Mount it read-only beside [`Repo::objects_dir`],
    /// and under the same name.
    pub fn view_dir(&self) -> PathBuf {
        self.path().join("origin.git")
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
