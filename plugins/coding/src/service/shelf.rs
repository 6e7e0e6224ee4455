//! What other plugins may read of the shelf, as of each repository's last fetch.

use threadwright_host::{Caller, Error, Result};
use threadwright_shelf::{FileContent, ListedFile, Sha};

use super::Jobs;

impl Jobs {
    /// The repositories on the shelf, as `owner/name`.
    pub fn repos(&self) -> Result<Vec<String>> {
        Ok(self.core.shelf()?.list().iter().map(|repo| repo.name().to_string()).collect())
    }

    /// The URL or path that a repository was added from. It tells a repository from an earlier one of its name.
    pub fn upstream(&self, repo: &str) -> Result<String> {
        Ok(self.core.repo(repo)?.url().to_string())
    }

    /// The repository that config binds the caller's place to.
    pub fn bound_repo(&self, caller: &Caller) -> Option<String> {
        self.core.config().binding(caller).map(|binding| binding.repo.to_string())
    }

    /// Where a repository's default branch stands, unless it has no commits.
    pub async fn default_tip(&self, repo: &str) -> Result<Option<Sha>> {
        let repo = self.core.repo(repo)?;
        repo.branch_tip(&repo.default_branch()).await.map_err(Error::user)
    }

    /// Up to `limit` bytes of a file in one of upstream's commits.
    pub async fn read_file(
        &self,
        repo: &str,
        commit: Sha,
        path: &str,
        limit: usize,
    ) -> Result<Option<FileContent>> {
        self.core.repo(repo)?.read_file(commit, path, limit).await.map_err(Error::user)
    }

    /// Up to `most` of the regular files at any depth under a folder, in one of upstream's commits.
    pub async fn list_files(
        &self,
        repo: &str,
        commit: Sha,
        folder: &str,
        most: usize,
    ) -> Result<Vec<ListedFile>> {
        self.core.repo(repo)?.list_files(commit, folder, most).await.map_err(Error::user)
    }
}
