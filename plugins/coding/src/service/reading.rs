//! The [`JobService`].

use std::sync::Arc;

use async_trait::async_trait;
use threadwright_host::{Access, Call, Caller, Error, Person, Result, Suggestion};
use threadwright_jobs::{Entry, Extension, FileContent, Happening, JobService, JobView, ListedFile, Sha};

use super::{change, job, timeline};
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::store::journal;

pub(crate) struct JobReader {
    core: Core,
    recent: change::Recent,
}

impl JobReader {
    pub fn new(core: Core) -> Self {
        Self { core, recent: change::Recent::default() }
    }
}

#[async_trait]
impl JobService for JobReader {
    fn extend(&self, extension: Arc<dyn Extension>) {
        self.core.extensions.add(extension);
    }

    async fn view(&self, job: i64) -> Result<Option<JobView>> {
        job::view(&self.core, &self.recent, job).await
    }

    async fn requesters(&self, job: i64) -> Result<Vec<Person>> {
        Ok(self.core.job(job).await?.requesters().to_vec())
    }

    async fn timeline(&self, job: i64) -> Result<Vec<Happening>> {
        timeline::of(&self.core, self.core.job(job).await?).await
    }

    async fn transcript(&self, job: i64) -> Result<Vec<Entry>> {
        self.core.host.read(move |sql| journal::transcript(sql, job)).await
    }

    async fn fetch(&self, repo: &str) -> Result<()> {
        self.core.repo(repo)?.fetch().await.map(drop).map_err(Error::user)
    }

    fn is_open_to(&self, repo: &str, caller: &Caller) -> bool {
        repo.parse().ok().is_none_or(|repo| self.core.repo_config(&repo).is_open_to(caller))
    }

    async fn meant_by(&self, call: &Call) -> Result<i64> {
        Ok(subject::job(&self.core, call).await?.id)
    }

    async fn access(&self, call: Call) -> Result<Access> {
        Right::Watch.decide(self.core.clone(), call).await
    }

    async fn suggest(&self, call: Call, typed: &str) -> Result<Vec<Suggestion>> {
        subject::suggest_jobs(self.core.clone(), call, typed.to_lowercase(), |_| true).await
    }

    fn repos(&self) -> Result<Vec<String>> {
        Ok(self.core.shelf()?.list().iter().map(|repo| repo.name().to_string()).collect())
    }

    fn upstream(&self, repo: &str) -> Result<String> {
        Ok(self.core.repo(repo)?.url().to_string())
    }

    fn bound_repo(&self, caller: &Caller) -> Option<String> {
        self.core.config().binding(caller).map(|binding| binding.repo.to_string())
    }

    async fn default_tip(&self, repo: &str) -> Result<Option<Sha>> {
        let repo = self.core.repo(repo)?;
        repo.branch_tip(&repo.default_branch()).await.map_err(Error::user)
    }

    async fn read_file(
        &self,
        repo: &str,
        commit: Sha,
        path: &str,
        limit: usize,
    ) -> Result<Option<FileContent>> {
        self.core.repo(repo)?.read_file(commit, path, limit).await.map_err(Error::user)
    }

    async fn list_files(
        &self,
        repo: &str,
        commit: Sha,
        folder: &str,
        most: usize,
    ) -> Result<Vec<ListedFile>> {
        self.core.repo(repo)?.list_files(commit, folder, most).await.map_err(Error::user)
    }
}
