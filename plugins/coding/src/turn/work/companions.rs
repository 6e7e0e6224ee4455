//! Shows a worker the other repositories that its job may read.

use std::path::{Path, PathBuf};

use threadwright_jobs::Kit;
use threadwright_shelf::{RepoName, Sha};
use threadwright_worker::sandbox::Sandbox;

use crate::assignment::Runner;
use crate::context::{Core, companions};
use crate::model::{Failure, Job};
use crate::workspace::cleanup;

/// A repository's files on the host, for as long as a worker is at work.
pub(super) struct Companion {
    repo: RepoName,
    commit: Sha,
    folder: PathBuf,
}

fn folder(core: &Core, job: i64) -> PathBuf {
    core.job_folder(job).join("with")
}

impl Runner<'_> {
    /// Writes out each one at its fresh tip. The config may have changed since the job was asked for.
    pub(super) async fn bring_companions(&self, job: &Job) -> Result<Vec<Companion>, Failure> {
        let Some(wanted) = job.companions.as_ref().filter(|_| job.turn.needs_worker()) else {
            return Ok(Vec::new());
        };
        self.live.phase("Fetching");
        self.remove_companions().await;
        let mut brought = Vec::new();
        for name in wanted.repos.iter().filter(|repo| companions::may_read(self.core, &wanted.caller, repo)) {
            let Ok(repo) = self.core.repo(name) else { continue };
            let about = |error| Failure::new(format!("{name} could not be brought in. {error}"));
            let Some(commit) = repo.fetch().await.map_err(about)?.tip else { continue };
            let folder = folder(self.core, job.id).join(name.as_str());
            repo.export_files(commit, &folder).await.map_err(about)?;
            brought.push(Companion { repo: name.clone(), commit, folder });
        }
        Ok(brought)
    }

    pub(super) async fn remove_companions(&self) {
        cleanup::remove(&folder(self.core, self.id)).await;
    }
}

pub(super) fn mount(companions: &[Companion], kit: &mut Kit) {
    for Companion { repo, commit, folder } in companions {
        kit.mounts.push((folder.clone(), Path::new("/with").join(repo.as_str())));
        kit.disclosures.push(format!("It can read {repo} at `{}`.", commit.short()));
    }
}

/// Tells the worker where they are, which only a running sandbox knows.
pub(super) fn describe(companions: &[Companion], sandbox: &Sandbox) -> Option<String> {
    let paths = companions.iter().filter_map(|companion| sandbox.mount_path(&companion.folder));
    let lines: String = paths.map(|path| format!("\n- {}", path.display())).collect();
    (!lines.is_empty()).then(|| {
        format!(
            "You can also read these repositories. They are plain files that you cannot change, and the host's \
             checks run without them:{lines}"
        )
    })
}
