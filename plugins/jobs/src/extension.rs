//! What other plugins add to jobs: prompt sections, tools and mounts going in, a look at what comes out, and a link.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use threadwright_host::{Person, PlaceId, Result};
use threadwright_shelf::Sha;
use threadwright_worker::HostTool;
use threadwright_worker::sandbox::Sandbox;

use crate::WorkerChoice;

/// Add one with [`JobService::extend`](crate::JobService::extend). It serves built-in and outside workers alike.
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
pub struct Task {
    /// The job's number, or the assignment's.
    pub job: i64,
    /// Whether its workspace is read-only. Such an assignment is in no list of jobs.
    pub is_read_only: bool,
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
    pub staff: WorkerChoice,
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

/// Adds a link to a job's progress message and its reports.
///
/// Provide it with `registry.provide::<dyn JobLink>(Arc::new(links))`.
pub trait JobLink: Send + Sync {
    /// The label and the address, or `None` for no link. This runs inside a transaction, so it must be quick.
    /// A progress message is edited whenever the answer changes.
    fn link(&self, job: i64) -> Option<(String, String)>;
}
