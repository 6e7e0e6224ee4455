//! What all parts of the plugin share.

pub(crate) mod access;
pub(crate) mod asked;
pub(crate) mod attachments;
pub(crate) mod billing;
pub(crate) mod companions;
pub(crate) mod subject;
pub(crate) mod workers;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use threadwright_host::{Error, Host, Message, PlaceId, Result, Service, Settings, Tx};
use threadwright_shelf::{JobRepo, Repo, RepoName, Shelf};
use threadwright_worker::Crew;

use tokio::sync::OnceCell;

use crate::config::{CodingConfig, RepoConfig};
use crate::extension::Extensions;
use crate::hooks::{Moment, Wording};
use crate::live::{Environments, Queue, Snapshots};
use crate::model::{Event, Job};
use crate::store;

#[derive(Clone)]
pub(crate) struct Core(Arc<Shared>);

pub(crate) struct Shared {
    pub host: Host,
    pub queue: Queue,
    pub extensions: Extensions,
    pub snapshots: Snapshots,
    pub environments: Environments,
    settings: Settings<CodingConfig>,
    crew: Service<Crew>,
    shelf: OnceLock<Shelf>,
    sandbox_works: OnceCell<()>,
}

impl std::ops::Deref for Core {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl Core {
    pub fn new(host: Host, settings: Settings<CodingConfig>, crew: Service<Crew>) -> Self {
        Self(Arc::new(Shared {
            host,
            settings,
            crew,
            queue: Queue::default(),
            extensions: Extensions::default(),
            snapshots: Snapshots::default(),
            environments: Environments::default(),
            shelf: OnceLock::new(),
            sandbox_works: OnceCell::new(),
        }))
    }

    pub fn config(&self) -> Arc<CodingConfig> {
        self.settings.get()
    }

    pub fn repo_config(&self, repo: &RepoName) -> Arc<RepoConfig> {
        self.config().repo(repo)
    }

    /// The repository's settings as they apply inside this job's sandboxes.
    pub fn sandbox_config(&self, job: &Job) -> Arc<RepoConfig> {
        let config = self.repo_config(&job.repo);
        if job.is_untrusted || job.is_reader() { Arc::new(config.without_grants()) } else { config }
    }

    pub fn crew(&self) -> Result<Arc<Crew>> {
        self.crew.get()
    }

    /// Fails, with the fix, if no sandbox can start.
    pub async fn check_sandbox(&self) -> Result<()> {
        let check = async || self.crew()?.sandboxes().check().await.map_err(Error::user);
        self.sandbox_works.get_or_try_init(check).await.copied()
    }

    pub async fn open_shelf(&self) -> Result<()> {
        self.open_shelf_in(&self.host.data_dir().join("shelf")).await?;
        let folders = std::fs::read_dir(self.host.data_dir().join("jobs")).into_iter().flatten().flatten();
        let jobs: Vec<_> = folders.map(|folder| folder.path().join("commits.git")).collect();
        self.shelf()?.migrate_pins(&jobs).map_err(|error| Error::Start(error.to_string()))
    }

    pub async fn open_shelf_in(&self, folder: &std::path::Path) -> Result<()> {
        let shelf = Shelf::open(folder).await;
        let shelf = shelf.map_err(|error| Error::Start(error.to_string()))?;
        self.shelf.get_or_init(|| shelf);
        Ok(())
    }

    pub fn shelf(&self) -> Result<&Shelf> {
        self.shelf.get().ok_or(Error::NotRunning)
    }

    pub fn repo(&self, name: impl AsRef<str>) -> Result<Repo> {
        self.shelf()?.get(name).map_err(|error| match error {
            threadwright_shelf::Error::UnknownRepo { name, nearest: None } => Error::user(format!(
                "{name} is not on the shelf. `repo_add` adds it, and `repo_list` shows what is."
            )),
            error => Error::user(error),
        })
    }

    pub fn job_folder(&self, job: i64) -> PathBuf {
        self.host.data_dir().join("jobs").join(job.to_string())
    }

    /// Where the sandbox keeps the job's workspace. The host never looks inside.
    pub fn workspace_folder(&self, job: &Job) -> PathBuf {
        self.job_folder(job.id).join(format!("sandbox-{}", job.workspace.generation))
    }

    pub fn cache_folder(&self, repo: &RepoName) -> PathBuf {
        self.host.data_dir().join("caches").join(repo.key().replace('/', "+"))
    }

    pub async fn commits_of(&self, job: &Job) -> Result<JobRepo> {
        self.repo(&job.repo)?.job(self.job_folder(job.id).join("commits.git")).await.map_err(Error::user)
    }

    pub async fn job(&self, id: i64) -> Result<Job> {
        self.host.read(move |sql| Job::load(sql, id)).await
    }

    /// Applies an event to a job, and stores it with all that follows.
    pub fn apply(&self, tx: &Tx<'_>, job: &mut Job, event: Event) -> Result<()> {
        store::apply(&self.queue, tx, job, event)
    }

    /// Applies an event that must not be lost in a transaction of its own, and returns the job.
    pub async fn send(&self, id: i64, event: Event) -> Result<Job> {
        let core = self.clone();
        let apply = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            core.apply(tx, &mut job, event)?;
            Ok(job)
        };
        self.host.write_retrying(apply).await
    }

    /// Stores any other change that must not be lost, and returns the job.
    pub async fn change(
        &self,
        id: i64,
        change: impl FnOnce(&mut Job) + Clone + Send + 'static,
    ) -> Result<Job> {
        self.host.write_retrying(move |tx| Job::change(tx, id, change)).await
    }

    pub fn redact(&self, text: &str) -> String {
        self.host.redactor().redact(text)
    }

    pub fn worded(&self, moment: Moment, mut message: Message) -> Message {
        let wording = self.host.service::<dyn Wording>();
        if let Some((title, text)) = wording.and_then(|wording| wording.message(moment, &message)) {
            message.title = Some(title);
            message.text = text;
        }
        message
    }

    /// Copies a message to the results channel, if there is one and it was not said there already.
    pub fn copy_to_results(
        &self,
        tx: &Tx<'_>,
        job: &Job,
        said_in: &PlaceId,
        message: &Message,
    ) -> Result<()> {
        let config = self.config();
        let repo = self.repo_config(&job.repo);
        let Some(address) =
            repo.results_channel.as_ref().or(config.results_channel.as_ref().filter(|_| !repo.is_confined()))
        else {
            return Ok(());
        };
        let channel = tx.configured_channel(address.as_str())?;
        let is_private = match &job.thread.place {
            // A terminal counts as private, but only for want of other readers.
            Some(place) => tx.is_private(place)? || (job.thread.is_private && !tx.is_on_a_stream(place)?),
            None => job.thread.is_private,
        };
        if channel == *said_in || is_private || companions::reads_confined(self, job) {
            return Ok(());
        }
        let mut copy = message.clone();
        copy.pings.clear();
        if let Some(place) = job.reachable_place(tx)? {
            copy.text = copy.text.line().plain("From ").place(place);
        }
        tx.post(&channel, copy)
    }
}
