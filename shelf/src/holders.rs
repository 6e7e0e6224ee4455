//! The jobs that build on a mirror. Each is given whatever upstream drops from then on, so that its work stays whole.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::bare::{self, with_repo};
use crate::error::At;
use crate::{JobRepo, Repo, Result, Sha, Shelf};

/// Has a file for each job, with the way from the shelf to its repository. So the data folder can be moved.
pub(crate) const FOLDER: &str = "holders";

impl JobRepo {
    /// Keeps a commit, and all else that the mirror has, readable for this job whatever upstream does. That lasts
    /// until the job's folder is removed.
    pub async fn pin(&self, commit: Sha) -> Result<()> {
        let _not_repacking = self.repo.inner.packing.lock().await;
        let job = self.clone();
        with_repo(&self.dir, move |repo| {
            bare::commit(repo, commit)?;
            job.repo.add_holder(&job.dir)
        })
        .await
    }
}

impl Repo {
    fn add_holder(&self, job: &Path) -> Result<()> {
        let way = threadwright_support::relative_path(&self.inner.context.dir, job);
        let way = way.as_os_str().as_bytes();
        bare::write_if_changed(&self.inner.holders.join(hex::encode(Sha256::digest(way))), way)
    }

    /// Their repositories. Those that are gone are struck off.
    pub(crate) fn holders(&self) -> Result<Vec<PathBuf>> {
        let mut jobs = Vec::new();
        for name in bare::names_in(&self.inner.holders)?.iter().filter(|name| !bare::is_temporary(name)) {
            let file = self.inner.holders.join(name);
            let Ok(way) = fs::read(&file) else { continue };
            let job = self.inner.context.dir.join(OsString::from_vec(way));
            if job.join("objects/pack").try_exists().at(&job)? {
                jobs.push(job);
            } else {
                let _another_caller_may_be_first = fs::remove_file(file);
            }
        }
        Ok(jobs)
    }
}

impl Shelf {
    /// Migrates mirrors that kept jobs' bases by refs of their own. `jobs` are all the job repositories there are.
    pub fn migrate_pins(&self, jobs: &[PathBuf]) -> Result<()> {
        for repo in self.list() {
            let pins = repo.path().join("refs/threadwright");
            if !pins.exists() {
                continue;
            }
            let mirror = repo.path().file_name().unwrap_or_default().to_string_lossy();
            for job in jobs {
                let lender = fs::read(job.join("objects/info/alternates")).unwrap_or_default();
                if lender.ends_with(format!("/{mirror}/objects\n").as_bytes()) {
                    repo.add_holder(&job.canonicalize().at(job)?)?;
                }
            }
            fs::remove_dir_all(&pins).at(&pins)?;
        }
        Ok(())
    }
}

/// Gives a holder a file, as a hard link unless it is on another disk.
pub(crate) fn give(file: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().unwrap_or(to);
    fs::create_dir_all(folder).at(folder)?;
    if !to.exists() && fs::hard_link(file, to).is_err() {
        let copy = bare::temporary_file(folder)?;
        fs::copy(file, &copy).at(to)?;
        bare::keep(copy, to)?;
    }
    fs::File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}
