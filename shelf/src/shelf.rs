//! The folder of mirrors.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use threadwright_support::text::shorten;

use crate::bare::{self, Scratch, blocking};
use crate::error::At;
use crate::git::Git;
use crate::guard::Guard;
use crate::repo::Metadata;
use crate::text::{escape_line, scrub};
use crate::token::{Lender, Loan};
use crate::{Error, Options, Progress, Repo, RepoName, Result, Source, holders, upstream};

/// The bare mirrors under one folder. Clones of a `Shelf` share their state.
#[derive(Debug, Clone)]
pub struct Shelf {
    context: Arc<Context>,
    repos: Arc<Mutex<BTreeMap<String, Repo>>>,
}

/// What a shelf and all its repositories share.
#[derive(Debug)]
pub(crate) struct Context {
    pub dir: PathBuf,
    pub git: Git,
    pub guard: Guard,
    pub opened: SystemTime,
    /// Held shared, so that a second process does not take work in progress for leftovers.
    in_use: File,
}

impl Drop for Context {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec has a copy of the descriptor.
        let _ = self.in_use.unlock();
    }
}

impl Shelf {
    /// Opens or creates the shelf in `dir`, clears what a crash left, and proves that the push guard runs.
    pub async fn open(dir: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(dir, Options::default()).await
    }

    /// Like [`Shelf::open`], with timeouts or environment for git.
    pub async fn open_with(dir: impl AsRef<Path>, options: Options) -> Result<Self> {
        let dir = dir.as_ref().to_owned();
        let git = Git::new(options).await?;
        let shelf = blocking(move || Self::load(&dir, git)).await?;
        shelf.context.guard.prove(&shelf.context.git, &shelf.context.dir).await?;
        Ok(shelf)
    }

    fn load(dir: &Path, git: Git) -> Result<Self> {
        fs::create_dir_all(dir).at(dir)?;
        let dir = dir.canonicalize().at(dir)?;
        let opened = SystemTime::now();
        let mut mirrors: Vec<PathBuf> =
            fs::read_dir(&dir).at(&dir)?.flatten().map(|entry| entry.path()).collect();
        mirrors.retain(|path| path.extension().is_some_and(|extension| extension == "git"));

        let in_use = File::create(dir.join("in-use")).at(&dir)?;
        if in_use.try_lock().is_ok() {
            mirrors.iter().chain([&dir]).for_each(|path| bare::sweep(path, opened));
        }
        in_use.lock_shared().at(&dir)?;

        let context = Arc::new(Context { guard: Guard::new(&dir), dir, git, opened, in_use });
        let mut repos = BTreeMap::new();
        for path in mirrors {
            match Metadata::read(&path) {
                Ok(metadata) => {
                    let repo = Repo::new(context.clone(), path, metadata);
                    if let Err(error) = repo.complete() {
                        tracing::warn!(%error, "the mirror of {} may be damaged", repo.name());
                    }
                    repos.insert(repo.name().key().to_owned(), repo);
                }
                Err(error) => tracing::warn!(%error, "skipping a damaged mirror"),
            }
        }
        Ok(Self { context, repos: Arc::new(Mutex::new(repos)) })
    }

    /// From now on, each clone, fetch, push and LFS transfer asks `lend` for a token, so one may be short-lived. At
    /// a token's origin the operator's credential helpers are neither asked nor told.
    pub fn borrow_tokens<F>(&self, lend: impl Fn(url::Url) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Loan> + Send + 'static,
    {
        *self.context.git.lender.write() = Some(Lender::new(lend));
    }

    /// Mirrors a source, under `name` or else the name that the source suggests.
    ///
    /// A local clone stands for its upstream. Nothing is left behind if this fails or the future is dropped.
    pub async fn add(
        &self,
        source: &Source,
        name: Option<RepoName>,
        mut on_progress: impl FnMut(Progress) + Send,
    ) -> Result<Repo> {
        let (upstream, suggested) = upstream::locate(&self.context.git, source).await?;
        let name = name.unwrap_or(suggested);
        let refuse_duplicate = |repos: &BTreeMap<String, Repo>| match repos.get(name.key()) {
            Some(existing) => Err(Error::Duplicate(existing.name().clone())),
            None => Ok(()),
        };
        refuse_duplicate(&self.repos.lock())?;

        let scratch = Scratch::new(&self.context.dir)?;
        let metadata = Repo::draft(&self.context, &scratch, name.clone(), upstream, &mut on_progress).await?;

        let dir = self.context.dir.join(format!("{}.git", name.key().replace('/', "+")));
        let mut repos = self.repos.lock();
        refuse_duplicate(&repos)?;
        if dir.exists() {
            // Its record was damaged. The jobs that built on it go on with this one.
            let _it_may_have_none =
                fs::rename(dir.join(holders::FOLDER), scratch.path().join(holders::FOLDER));
            fs::remove_dir_all(&dir).at(&dir)?;
        }
        fs::rename(scratch.path(), &dir).at(&dir)?;
        let repo = Repo::new(self.context.clone(), dir, metadata);
        repos.insert(name.key().to_owned(), repo.clone());
        Ok(repo)
    }

    /// Every repository, sorted by name.
    pub fn list(&self) -> Vec<Repo> {
        self.repos.lock().values().cloned().collect()
    }

    /// An error for each mirror that is damaged: see [`Repo::verify`].
    pub async fn verify(&self) -> Vec<Error> {
        let mut errors = Vec::new();
        let names = bare::names_in(&self.context.dir).unwrap_or_default();
        for dir in names.iter().filter(|name| name.ends_with(".git")).map(|name| self.context.dir.join(name))
        {
            if Metadata::read(&dir).is_err() && dir.exists() {
                errors.push(Error::DamagedRecord(dir));
            }
        }
        for repo in self.list() {
            errors.extend(repo.verify().await.err());
        }
        errors
    }

    /// Finds a repository by its name in any letter case. The error suggests the nearest name.
    pub fn get(&self, name: impl AsRef<str>) -> Result<Repo> {
        let name = name.as_ref().trim();
        let repos = self.repos.lock();
        if let Some(repo) = repos.get(&name.to_ascii_lowercase()) {
            return Ok(repo.clone());
        }
        let name = shorten(&escape_line(scrub(name).as_bytes()), 201);
        let wanted = name.to_ascii_lowercase();
        let nearest = repos
            .iter()
            .map(|(key, repo)| {
                let short = repo.name().name().to_ascii_lowercase();
                let distance = |to: &str| strsim::damerau_levenshtein(&wanted, to);
                (distance(key).min(distance(&short)), repo.name())
            })
            .filter(|(distance, _)| *distance <= (wanted.len() / 3).max(1))
            .min();
        Err(Error::UnknownRepo { name, nearest: nearest.map(|(_, name)| name.clone()) })
    }

    /// Deletes a mirror. Job repositories that borrow from it lose the history below their own commits.
    pub async fn remove(&self, name: impl AsRef<str>) -> Result<()> {
        let repo = self.get(name)?;
        let trash = Scratch::new(&self.context.dir)?;
        {
            let mut fetching = repo.inner.fetching.lock().await;
            fetching.check_present(repo.name())?;
            let mut repos = self.repos.lock();
            fs::rename(repo.path(), trash.path().join("mirror")).at(repo.path())?;
            repos.remove(repo.name().key());
            fetching.removed = true;
        }
        blocking(move || fs::remove_dir_all(trash.path()).at(trash.path())).await
    }
}
