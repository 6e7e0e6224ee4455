//! Keeps a mirror to what upstream's branches and tags lead to, since every sandbox can read all of its objects.

use std::fs;

use crate::bare::{self, Scratch, blocking};
use crate::error::At;
use crate::git::Invocation;
use crate::{Repo, Result, Sha, holders};

/// This file is there while the mirror is known to hold nothing that upstream has dropped.
pub(crate) const PURGED: &str = "purged";
/// Names a commit and the pack of all its history, which a purge leaves alone unless that commit is dropped.
const BASE_PACK: &str = "base-pack";
const MOST_PACKS: usize = 50;

impl Repo {
    /// Merges the packs that fetches leave, if there are more than 50. It is safe while jobs run; fetches wait for
    /// it. The shelf never does this by itself.
    pub async fn compact(&self) -> Result<()> {
        for mirror in self.with_submodule_mirrors()? {
            let _no_fetch = mirror.inner.fetching.lock().await;
            if mirror.packs()?.len() > MOST_PACKS {
                mirror.repack(None, mirror.branch_tip(&mirror.default_branch()).await?).await?;
            }
        }
        self.holders().map(drop)
    }

    /// Moves what no ref leads to out of the mirror, to the jobs that may need it. `tip` is the default branch's.
    pub(crate) async fn purge(&self, tip: Option<Sha>) -> Result<()> {
        self.repack(self.base_pack().await?, tip).await?;
        self.purge_lfs(tip).await?;
        bare::write_whole(&self.path().join(PURGED), b"")
    }

    /// Whether the refs no longer lead to one of these objects.
    pub(crate) async fn has_dropped(&self, objects: impl Iterator<Item = Sha>) -> Result<bool> {
        let list = self.git("rev-list").args(["--objects", "--max-count=1", "--stdin", "--not", "--all"]);
        let objects: String = objects.map(|id| format!("{id}\n")).collect();
        let output = list.input(objects, self.path())?.output().await?;
        Ok(!output.success || !output.stdout.is_empty())
    }

    /// Their names, such as `pack-1f3a…`.
    pub(crate) fn packs(&self) -> Result<Vec<String>> {
        let files = bare::names_in(&self.objects_dir().join("pack"))?;
        Ok(files.iter().filter_map(|name| name.strip_suffix(".idx")).map(str::to_owned).collect())
    }

    async fn base_pack(&self) -> Result<Option<(Sha, String)>> {
        let record = fs::read_to_string(self.path().join(BASE_PACK)).unwrap_or_default();
        let Some((Ok(commit), pack)) = record.split_once(' ').map(|(id, pack)| (id.parse(), pack.to_owned()))
        else {
            return Ok(None);
        };
        let holds = self.packs()?.contains(&pack) && !self.has_dropped([commit].into_iter()).await?;
        Ok(holds.then_some((commit, pack)))
    }

    /// Leaves two packs. Branches are deleted every day, and only the second, which is small, is then written again.
    async fn repack(&self, mut base: Option<(Sha, String)>, tip: Option<Sha>) -> Result<()> {
        let _no_new_holder = self.inner.packing.lock().await;
        let prefix = self.objects_dir().join("pack/pack");
        if let (None, Some(tip)) = (&base, tip)
            && let Some(pack) = self.write_pack(self.pack_objects().arg(&prefix), &format!("{tip}\n")).await?
        {
            bare::write_whole(&self.path().join(BASE_PACK), format!("{tip} {pack}").as_bytes())?;
            base = Some((tip, pack));
        }
        let not_the_base = base.as_ref().map(|(commit, _)| format!("^{commit}\n")).unwrap_or_default();
        let rest = self.write_pack(self.pack_objects().arg("--all").arg(&prefix), &not_the_base).await?;
        let kept: Vec<String> = base.map(|(_, pack)| pack).into_iter().chain(rest).collect();
        self.give_away_all_but(&kept).await?;
        self.remove_all_but(&kept)
    }

    /// Gives each holder the objects that these packs lack.
    pub(crate) async fn give_away_all_but(&self, kept: &[String]) -> Result<()> {
        let jobs = self.holders()?;
        if jobs.is_empty() {
            return Ok(());
        }
        let scratch = Scratch::new(self.path())?;
        let others = self.pack_objects().arg("--keep-unreachable");
        let others = others.args(kept.iter().map(|pack| format!("--keep-pack={pack}.pack")));
        let Some(pack) = self.write_pack(others.arg(scratch.path().join("pack")), "").await? else {
            return Ok(());
        };
        blocking(move || {
            // Readers find a pack by its index, so that comes last.
            for name in [format!("{pack}.pack"), format!("{pack}.idx")] {
                for job in &jobs {
                    holders::give(&scratch.path().join(&name), &job.join("objects/pack").join(&name))?;
                }
            }
            Ok(())
        })
        .await
    }

    pub(crate) fn remove_all_but(&self, kept: &[String]) -> Result<()> {
        let folder = self.objects_dir().join("pack");
        let mut files = bare::names_in(&folder)?;
        files.retain(|name| !kept.iter().any(|pack| name.starts_with(pack)));
        files.sort_by_key(|name| !name.ends_with(".idx"));
        files.iter().try_for_each(|name| fs::remove_file(folder.join(name)).at(&folder))
    }

    fn pack_objects(&self) -> Invocation {
        let pack = self.git("pack-objects").set("pack.packSizeLimit", "0");
        pack.args(["--revs", "--non-empty", "--delta-base-offset", "-q"])
    }

    /// Returns the pack's name, unless there was nothing to put in it.
    async fn write_pack(&self, pack: Invocation, revisions: &str) -> Result<Option<String>> {
        let hash = pack.input(revisions, self.path())?.run().await?.text();
        Ok((!hash.is_empty()).then(|| format!("pack-{hash}")))
    }
}
