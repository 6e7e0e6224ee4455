//! Reading jobs and the shelf. It changes nothing, and knows a remote as of its last fetch.

use std::sync::Arc;

use async_trait::async_trait;
use threadwright_host::{Access, Call, Caller, Person, Result, Suggestion};

use crate::{Entry, Extension, FileContent, Happening, JobView, ListedFile, Sha};

/// The service. Ask for it with `registry.require::<Jobs>()`.
pub type Jobs = dyn JobService;

/// It does not check who is reading: give a command [`Self::access`] for that.
#[async_trait]
pub trait JobService: Send + Sync {
    /// Adds to every worker from now on. Call it when the plugin starts.
    fn extend(&self, extension: Arc<dyn Extension>);

    /// A job as it stands now, if there is one with this number. It is cheap to ask again.
    async fn view(&self, job: i64) -> Result<Option<JobView>>;

    /// Everyone whose words have reached a job's worker since it last shipped, with the roles that they had then.
    async fn requesters(&self, job: i64) -> Result<Vec<Person>>;

    /// What happened to a job, oldest first. This reads the whole audit record.
    async fn timeline(&self, job: i64) -> Result<Vec<Happening>>;

    /// What a job's worker was told, said and did.
    async fn transcript(&self, job: i64) -> Result<Vec<Entry>>;

    /// Fetches a repository, so that views of its jobs know where its branches stand. A push does not.
    async fn fetch(&self, repo: &str) -> Result<()>;

    /// Whether a repository may be spoken of where the caller is. Config can keep one to certain channels.
    fn is_open_to(&self, repo: &str, caller: &Caller) -> bool;

    /// The job that a call means: its optional integer argument `job`, or else the thread's.
    async fn meant_by(&self, call: &Call) -> Result<i64>;

    /// Who may read about the job that a call means, for [`Command::access`](threadwright_host::Command::access).
    async fn access(&self, call: Call) -> Result<Access>;

    /// Values for the argument `job`, for [`Arg::suggest`](threadwright_host::Arg::suggest).
    async fn suggest(&self, call: Call, typed: &str) -> Result<Vec<Suggestion>>;

    /// The repositories on the shelf, as `owner/name`.
    fn repos(&self) -> Result<Vec<String>>;

    /// The URL or path that a repository was added from. It tells a repository from an earlier one of its name.
    fn upstream(&self, repo: &str) -> Result<String>;

    /// The repository that config binds the caller's place to.
    fn bound_repo(&self, caller: &Caller) -> Option<String>;

    /// Where a repository's default branch stands, unless it has no commits.
    async fn default_tip(&self, repo: &str) -> Result<Option<Sha>>;

    /// Up to `limit` bytes of a file in one of upstream's commits.
    async fn read_file(
        &self,
        repo: &str,
        commit: Sha,
        path: &str,
        limit: usize,
    ) -> Result<Option<FileContent>>;

    /// Up to `most` of the regular files at any depth under a folder, in one of upstream's commits.
    async fn list_files(&self, repo: &str, commit: Sha, folder: &str, most: usize)
    -> Result<Vec<ListedFile>>;
}
