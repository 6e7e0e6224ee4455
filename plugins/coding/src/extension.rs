//! The extensions that other plugins have added, and what they are told of a job.

use std::sync::Arc;

use parking_lot::RwLock;
use threadwright_host::Result;
use threadwright_jobs::{Extension, Kit, Task};
use threadwright_worker::sandbox::Sandbox;

use crate::model::{self, Job, LastWords};

fn task_of(job: &Job) -> Task {
    Task {
        job: job.id,
        is_read_only: job.is_reader(),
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
        let task = Task { has_worker: true, ..task_of(job) };
        for extension in self.all() {
            extension.admit(&task).await?;
        }
        Ok(())
    }

    pub async fn equip(&self, job: &Job) -> Result<Kit> {
        let task = task_of(job);
        let mut kit = Kit::default();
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
            if let Err(error) = extension.collect(&task_of(job), sandbox).await {
                tracing::warn!(%error, "an extension could not collect from the workspace");
            }
        }
    }
}
