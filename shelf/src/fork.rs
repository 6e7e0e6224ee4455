//! A job's dealings with what the mirror does not follow: forks, and the heads of pull requests.

use std::path::Path;

use git2::{ObjectType, Repository};

use crate::bare::{self, Scratch, blocking, with_repo};
use crate::bundle::{check_commits, move_packs};
use crate::fetch::run_fetch_as_set;
use crate::remote::Target;
use crate::source::Location;
use crate::text::scrub;
use crate::{Error, JobRepo, Result, Sha, Source, SourceError};

const INCOMING: &str = "refs/threadwright/incoming";

impl JobRepo {
    /// The same repository, with the fork at `url` in place of the upstream for [`Self::destination`],
    /// [`Self::push`], [`Self::landed`], [`Self::fetch_ref`] and [`Self::fetch_lfs`].
    ///
    /// The URL is https or ssh. It may have come from a forge, so it can never name a folder on the host.
    pub fn at_fork(&self, url: &str) -> Result<Self> {
        match Source::parse_remote(url, Path::new("/")).map(|source| source.location) {
            Ok(Location::Network(url)) => Ok(Self { fork: Some(url), ..self.clone() }),
            Ok(Location::Folder(_)) | Err(SourceError::NoSuchFolder(_)) => Err(Error::LocalFork),
            Err(error) => Err(error.into()),
        }
    }

    /// Where a push goes, after the operator's rewrites, without credentials.
    pub async fn destination(&self) -> Result<String> {
        Ok(scrub(self.repo.address(&self.push_target().await?)))
    }

    /// Fetches one ref, such as `refs/heads/fix` or `refs/pull/7/head`, and returns its commit, or `None` if the
    /// remote has no such ref.
    ///
    /// The commits may be a stranger's: they are checked as a bundle's are, and stay out of the mirror. The job's
    /// tip does not move; [`Self::export_bundle`] takes them to a workspace. Fetch the mirror first.
    pub async fn fetch_ref(&self, name: &str) -> Result<Option<Sha>> {
        let name = bare::ref_name("", name)?;
        if !name.starts_with("refs/") {
            return Err(Error::BadRefName(scrub(&name)));
        }
        let job = self.dir.clone();
        let quarantine = blocking(move || {
            let quarantine = Scratch::new(&job)?;
            bare::init(quarantine.path())?;
            bare::borrow(&quarantine.path().join("objects"), &job.join("objects"))?;
            Ok(quarantine)
        })
        .await?;

        let url = self.fork.as_deref().unwrap_or(self.repo.url());
        let fetch = self.repo.inner.context.git.bare(quarantine.path(), "fetch").talking_to(url);
        let fetch = fetch.set("fetch.fsckObjects", "true");
        let refspec = format!("{name}:{INCOMING}");
        match run_fetch_as_set(fetch, url, &[&refspec], &mut |_| {}).await {
            Err(Error::Git { detail, .. }) if detail.contains("couldn't find remote ref") => return Ok(None),
            other => other?,
        }

        let known: Vec<Sha> = self.repo.mirrored_refs().await?.into_values().collect();
        let packs = self.dir.join("objects/pack");
        let admit = move |job: &Repository| {
            let fetched = Repository::open_bare(quarantine.path())?;
            let tip = bare::ref_target(&fetched, INCOMING)?.ok_or(Error::Shallow)?;
            if fetched.odb()?.read_header(tip.0)?.1 != ObjectType::Commit {
                return Err(Error::UnknownRevision(name));
            }
            check_commits(&fetched, tip, &known)?;
            move_packs(&quarantine.path().join("objects/pack"), &packs)?;
            job.reference(&format!("refs/threadwright/imports/{tip}"), tip.0, true, "fetch")?;
            Ok(Some(tip))
        };
        with_repo(&self.dir, admit).await
    }

    pub(crate) async fn push_target(&self) -> Result<Target> {
        match &self.fork {
            Some(url) => self.repo.fork_target(url, "push").await,
            None => Ok(Target::Push(self.repo.push_url().await?)),
        }
    }

    pub(crate) async fn fetch_target(&self) -> Result<Target> {
        match &self.fork {
            Some(url) => self.repo.fork_target(url, "fetch").await,
            None => Ok(Target::Fetch),
        }
    }
}
