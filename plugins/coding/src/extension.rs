//! What other plugins add to workers: prompt sections, tools and mounts going in, and a look at what comes out.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::RwLock;
use threadwright_host::{Person, PlaceId, Result};
use threadwright_shelf::Sha;
use threadwright_worker::HostTool;
use threadwright_worker::sandbox::Sandbox;

use crate::model::{self, Job, LastWords, Staff};

/// Add one with [`Jobs::extend`](crate::service::Jobs::extend). It serves built-in and outside workers alike.
#[async_trait]
pub trait Extension: Send + Sync {
    /// May refuse a task before it is accepted. It has no number or place yet.
    async fn admit(&self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Runs each time that a sandbox starts for a worker or a command, but not for checks. An error fails the job.
    async fn equip(&self, _task: &Task, _kit: &mut Kit) -> Result<()> {
        Ok(())
    }

    /// Paths in a workspace that stay out of its commits. Commits that change them are made again without that.
    fn private_paths(&self) -> Vec<String> {
        Vec::new()
    }

    /// Runs when a turn's work is saved, however it ended, in a sandbox where nothing of the worker's is alive.
    /// It may run twice. An error is logged.
    async fn collect(&self, _task: &Task, _sandbox: &Sandbox) -> Result<()> {
        Ok(())
    }
}

/// A job or an assignment, as an [`Extension`] sees it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Task {
    /// The job's number. Below zero, it is an assignment with a read-only workspace.
    pub job: i64,
    /// Counts its turns from 1.
    pub turn: u32,
    /// The repository, as `owner/name` in lower case.
    pub repo: String,
    /// What was asked for: the task, or the command.
    pub request: String,
    /// Who asked.
    pub asker: Person,
    /// Where it speaks.
    pub place: Option<PlaceId>,
    /// Who works on it.
    pub staff: Staff,
    /// Whether it runs a stranger's code, which must be given nothing private.
    pub is_untrusted: bool,
    /// The worker's last message in this turn, once it has given one.
    pub account: Option<String>,
    /// Where it was asked for.
    pub origin: Option<PlaceId>,
    /// The commit that its workspace starts from, once that is settled.
    pub base: Option<Sha>,
    /// Whether a worker takes this turn. A command or an update has no use for a prompt.
    pub has_worker: bool,
}

impl Task {
    fn of(job: &Job) -> Self {
        Self {
            job: job.id,
            turn: job.turn.number,
            repo: job.repo.key().to_owned(),
            request: match &job.work {
                model::Work::Task { text } | model::Work::Command { command: text, .. } => text.clone(),
                _ => job.summary(str::to_owned),
            },
            asker: job.asker.clone(),
            place: job.thread.place.clone(),
            staff: job.worker.staff.clone(),
            is_untrusted: job.is_untrusted,
            account: match &job.turn.account {
                Some(LastWords::Worker(account)) => Some(account.clone()),
                _ => None,
            },
            origin: job.thread.origin.clone(),
            base: job.target.as_ref().and_then(|target| target.base),
            has_worker: job.turn.needs_worker(),
        }
    }
}

/// What extensions give one sandbox and its worker.
#[derive(Default)]
#[non_exhaustive]
pub struct Kit {
    /// Sections for the standing prompt. A job keeps those of its first model call.
    pub prompt: Vec<String>,
    /// Tools for the worker.
    pub tools: Vec<Arc<dyn HostTool>>,
    /// Folders of the host, each with the absolute path at which it is shown, read-only.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// Sentences that people see on the job.
    pub disclosures: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Extensions(RwLock<Vec<Arc<dyn Extension>>>);

impl Extensions {
    pub fn add(&self, extension: Arc<dyn Extension>) {
        self.0.write().push(extension);
    }

    fn all(&self) -> Vec<Arc<dyn Extension>> {
        self.0.read().clone()
    }

    pub async fn admit(&self, job: &Job) -> Result<()> {
        // It has no turn yet, and only work for a worker is admitted.
        let task = Task { has_worker: true, ..Task::of(job) };
        for extension in self.all() {
            extension.admit(&task).await?;
        }
        Ok(())
    }

    pub async fn equip(&self, job: &Job) -> Result<Kit> {
        let (task, mut kit) = (Task::of(job), Kit::default());
        for extension in self.all() {
            extension.equip(&task, &mut kit).await?;
        }
        Ok(kit)
    }

    pub fn private_paths(&self) -> Vec<String> {
        self.all().iter().flat_map(|extension| extension.private_paths()).collect()
    }

    pub async fn collect(&self, job: &Job, sandbox: &Sandbox) {
        for extension in self.all() {
            if let Err(error) = extension.collect(&Task::of(job), sandbox).await {
                tracing::warn!(%error, "an extension could not collect from the workspace");
            }
        }
    }
}
