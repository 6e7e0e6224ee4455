//! Finds damage in a mirror, and mends it by fetching everything again.

use std::fs;

use crate::bare::{self, Scratch};
use crate::bundle::move_packs;
use crate::diagnose::words;
use crate::error::At;
use crate::packing::PURGED;
use crate::repo::REMOTE;
use crate::{Error, Repo, Result};

/// Whichever process finds damage leaves this file, for the one that fetches.
const DAMAGED: &str = "damaged";

impl Repo {
    /// Reads every object of the mirror and of its submodules' mirrors. After [`Error::Damaged`], the next fetch
    /// mends them, whichever process makes it.
    pub async fn verify(&self) -> Result<()> {
        let mut found = None;
        for mirror in self.with_submodule_mirrors()? {
            found = mirror.find_damage().await?.or(found);
        }
        found.map_or(Ok(()), |detail| Err(Error::Damaged { name: self.name().clone(), detail }))
    }

    pub(crate) fn is_known_damaged(&self) -> bool {
        self.path().join(DAMAGED).exists()
    }

    /// Returns git's first complaint, and marks the mirror if there is one.
    pub(crate) async fn find_damage(&self) -> Result<Option<String>> {
        loop {
            let packs = self.packs()?;
            let Some(complaint) = self.complaint(&packs).await? else { return Ok(None) };
            // Another process may have repacked meanwhile.
            if self.packs()? == packs {
                bare::write_whole(&self.path().join(DAMAGED), b"")?;
                return Ok(Some(complaint));
            }
        }
    }

    /// `git fsck` would also complain of the odd old commits that well-known projects have.
    async fn complaint(&self, packs: &[String]) -> Result<Option<String>> {
        let mut checks = vec![self.git("remote get-url").arg(REMOTE)];
        for pack in packs {
            checks.push(self.git("verify-pack").arg(self.objects_dir().join(format!("pack/{pack}.idx"))));
        }
        checks.push(self.git("rev-list").env("GIT_REF_PARANOIA", "1").args([
            "--objects",
            "--quiet",
            "--all",
        ]));
        for check in checks {
            let output = check.output().await?;
            if let Some(after) = output.timed_out {
                return Err(Error::TimedOut { action: "verify-pack", after });
            }
            if !output.success {
                return Ok(words(&output.stderr).lines().next().map(str::to_owned));
            }
        }
        Ok(None)
    }

    /// Replaces all that the mirror holds. Its folders stay where they are, since running sandboxes have them mounted.
    pub(crate) async fn fetch_anew(&self) -> Result<()> {
        tracing::warn!("the mirror of {} is damaged, and is being fetched again", self.name());
        let scratch = Scratch::new(&self.inner.context.dir)?;
        let context = &self.inner.context;
        let upstream = self.inner.upstream.clone();
        let metadata = Self::draft(context, &scratch, self.name().clone(), upstream, &mut |_| {}).await?;
        let fresh = Self::new(context.clone(), scratch.path().to_owned(), metadata);
        let packs = fresh.packs()?;

        let _no_new_holder = self.inner.packing.lock().await;
        let dir = self.path();
        let _may_be_missing = fs::remove_dir_all(dir.join("refs"));
        bare::init(dir)?;
        move_packs(&fresh.objects_dir().join("pack"), &self.objects_dir().join("pack"))?;
        fs::rename(fresh.view_dir().join("packed-refs"), dir.join("packed-refs")).at(dir)?;
        for name in ["config", "HEAD", PURGED] {
            fs::rename(fresh.path().join(name), dir.join(name)).at(dir)?;
        }
        if let Err(error) = self.give_away_all_but(&packs).await {
            tracing::warn!(%error, "what upstream no longer has could not be read from the damaged mirror");
        }
        self.remove_all_but(&packs)?;
        fs::remove_file(dir.join(DAMAGED)).at(dir)
    }
}
