//! What other plugins may read about jobs, add to them and assign. Reading changes nothing, and knows a remote as of its last fetch.
//!
//! Text comes as it is stored. Whoever shows it outside a [`Message`](threadwright_host::Message) must redact it.

mod change;
pub(crate) mod errand;
mod job;
pub(crate) mod requests;
mod shelf;
mod timeline;

pub use change::{Change, Check, Checks, Flag, Review};
pub use job::{Account, Activity, Failure, JobView, Stage};
use threadwright_host::{Access, Call, Caller, Error, Person, Result, Suggestion};
pub use threadwright_shelf::{
    ChangeSet, Commit, FileChange, FileContent, FileKind, FileStatus, ListedFile, Sha,
};
pub use threadwright_worker::agent::{Entry, ToolCall};
pub use timeline::Happening;

use crate::context::access::Right;
use crate::context::{Core, subject};
pub use crate::extension::{Extension, Kit, Task};
pub use crate::model::Staff;
use crate::store::journal;
pub use errand::{Errand, ErrandEnd, ErrandState, Errands};

/// The service. Ask for it with `registry.require::<Jobs>()`.
///
/// It does not check who is reading: give a command [`Self::access`] for that.
pub struct Jobs {
    core: Core,
    recent: change::Recent,
}

impl Jobs {
    pub(crate) fn new(core: Core) -> Self {
        Self { core, recent: change::Recent::default() }
    }

    /// Adds to every worker from now on. Call it when the plugin starts.
    pub fn extend(&self, extension: std::sync::Arc<dyn Extension>) {
        self.core.extensions.add(extension);
    }

    /// A job as it stands now, if there is one with this number. It is cheap to ask again.
    pub async fn view(&self, job: i64) -> Result<Option<JobView>> {
        job::view(&self.core, &self.recent, job).await
    }

    /// Everyone whose words have reached a job's worker since it last shipped, with the roles that they had then.
    pub async fn requesters(&self, job: i64) -> Result<Vec<Person>> {
        Ok(self.core.job(job).await?.requesters().to_vec())
    }

    /// What happened to a job, oldest first. This reads the whole audit record.
    pub async fn timeline(&self, job: i64) -> Result<Vec<Happening>> {
        timeline::of(&self.core, self.core.job(job).await?).await
    }

    /// What a job's worker was told, said and did.
    pub async fn transcript(&self, job: i64) -> Result<Vec<Entry>> {
        self.core.host.read(move |sql| journal::transcript(sql, job)).await
    }

    /// Fetches a repository, so that views of its jobs know where its branches stand. A push does not.
    pub async fn fetch(&self, repo: &str) -> Result<()> {
        self.core.repo(repo)?.fetch().await.map(drop).map_err(Error::user)
    }

    /// Whether a repository may be spoken of where the caller is. Config can keep one to certain channels.
    pub fn is_open_to(&self, repo: &str, caller: &Caller) -> bool {
        repo.parse().ok().is_none_or(|repo| self.core.repo_config(&repo).is_open_to(caller))
    }

    /// The job that a call means: its optional integer argument `job`, or else the thread's.
    pub async fn meant_by(&self, call: &Call) -> Result<i64> {
        Ok(subject::job(&self.core, call).await?.id)
    }

    /// Who may read about the job that a call means, for [`Command::access`](threadwright_host::Command::access).
    pub async fn access(&self, call: Call) -> Result<Access> {
        Right::Watch.decide(self.core.clone(), call).await
    }

    /// Values for the argument `job`, for [`Arg::suggest`](threadwright_host::Arg::suggest).
    pub async fn suggest(&self, call: Call, typed: &str) -> Result<Vec<Suggestion>> {
        subject::suggest_jobs(self.core.clone(), call, typed.to_lowercase(), |_| true).await
    }
}
