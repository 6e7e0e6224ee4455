//! Takes on the unpushed commits of an operator's own clone.

use std::path::Path;

use crate::bare::{self, with_repo};
use crate::error::At;
use crate::fetch::run_fetch;
use crate::upstream::Local;
use crate::{Error, JobRepo, Result, Sha, changes, history};

const INCOMING: &str = "refs/threadwright/incoming";

/// The unpushed work found in a clone.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Adopted {
    /// The clone's HEAD.
    pub tip: Sha,
    /// The branch checked out there, unless HEAD is detached.
    pub branch: Option<String>,
    /// The upstream branch that it tracks, else the one of the same name, else the default branch.
    pub upstream_branch: String,
    /// Where `tip` parts from `upstream_branch`. `None` if upstream is empty or unrelated.
    pub base: Option<Sha>,
}

impl JobRepo {
    /// Copies the commits at a clone's HEAD, or returns `None` if the mirror's branches and tags have them all.
    ///
    /// The clone is only read. The commits' LFS objects come too; uncommitted changes do not. Fetch the mirror
    /// first.
    pub async fn import_from_clone(&self, clone: &Path) -> Result<Option<Adopted>> {
        let git = &self.repo.inner.context.git;
        let local = Local::open(git, &clone.canonicalize().at(clone)?).await?;
        let head =
            git.within(&local.root, "rev-parse").args(["--quiet", "--verify", "HEAD"]).output().await?;
        match head.text().len() {
            0 => return Ok(None),
            64 => return Err(Error::Sha256),
            _ => {}
        }
        let branch = local.branch(git).await?;
        let merge_key = branch.as_ref().map(|branch| format!("branch.{branch}.merge"));
        let settings = local.settings(git).await?;
        let tracked = settings.iter().rfind(|(key, _)| Some(key) == merge_key.as_ref());
        let tracked = tracked.and_then(|(_, name)| name.strip_prefix("refs/heads/"));

        let mirrored = self.repo.mirrored_refs().await?;
        let tip_of = |branch: &str| mirrored.get(&format!("refs/heads/{branch}")).copied();
        let upstream_branch =
            [tracked, branch.as_deref()].into_iter().flatten().find(|b| tip_of(b).is_some());
        let upstream_branch = upstream_branch.map_or_else(|| self.repo.default_branch(), str::to_owned);
        let upstream_tip = tip_of(&upstream_branch);

        let fetch = self.git("fetch").talking_to(&local.root.to_string_lossy());
        run_fetch(fetch, &local.root, &[&format!("+HEAD:{INCOMING}")], &mut |_| {}).await?;
        let known: Vec<Sha> = mirrored.into_values().collect();
        let adopted = with_repo(&self.dir, move |repo| {
            let tip = bare::ref_target(repo, INCOMING)?.ok_or(Error::Shallow)?;
            let new = history::new_commits(repo, tip, &known)?;
            if new.commits.is_empty() {
                return Ok(None);
            }
            let (pointers, _) = changes::outside_references(repo, &new)?;
            let base = upstream_tip.map(|upstream| history::merge_base(repo, upstream, tip)).transpose()?;
            Ok(Some((Adopted { tip, branch, upstream_branch, base: base.flatten() }, pointers)))
        })
        .await?;
        let Some((adopted, pointers)) = adopted else { return Ok(None) };
        if !pointers.is_empty() {
            let store = local.lfs_objects_dir(git).await?;
            for pointer in pointers {
                // Content that the clone lacks is named when a push needs it.
                let file = store.join(pointer.object_path());
                if file.is_file() {
                    self.store_lfs_object(&pointer.oid, pointer.size, &file).await?;
                }
            }
        }
        self.record_tip(adopted.tip).await?;
        Ok(Some(adopted))
    }
}
