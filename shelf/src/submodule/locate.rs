//! Finds where the host would fetch a submodule from, and whether a person must agree first.

use std::path::{Path, PathBuf};

use super::{Submodule, address};
use crate::upstream::Local;
use crate::{Error, Repo, Result, Shelf, Source, SourceError};

/// Where a submodule comes from. It holds no credentials, so it is safe to show.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SubmoduleSource {
    /// What `.gitmodules` says, made absolute.
    pub url: String,
    /// What the host fetches: that URL, the same by the repository's own transport, or a local copy.
    pub address: String,
    /// Whether it has the repository's owner and forge, or lies beside a local repository. So must its parent.
    pub is_own: bool,
}

impl Shelf {
    /// Locates a submodule of `top`, or with `parent` a submodule of that submodule. No remote is contacted.
    pub async fn locate_submodule(
        &self,
        top: &Repo,
        parent: Option<&SubmoduleSource>,
        submodule: &Submodule,
    ) -> Result<SubmoduleSource> {
        let parent_url = parent.map_or(top.url(), |parent| &parent.url);
        let url = address::resolve(parent_url, &submodule.url)?;
        let (address, is_own) = match (address::is_local(&url), address::is_local(parent_url)) {
            (true, false) => return Err(Error::LocalSubmodule),
            (true, true) => self.locate_folder(top, &url, submodule).await?,
            (false, _) => self.locate_remote(top, &url, submodule).await?,
        };
        Ok(SubmoduleSource { url, address, is_own: is_own && parent.is_none_or(|parent| parent.is_own) })
    }

    async fn locate_folder(&self, top: &Repo, url: &str, submodule: &Submodule) -> Result<(String, bool)> {
        let folder = match folder_at(url) {
            Some(folder) => Local::open(&top.inner.context.git, &folder).await?.root,
            None => {
                let copy = self.local_copy(top, url, submodule).await?;
                copy.ok_or_else(|| SourceError::NoSuchFolder(url.into()))?
            }
        };
        Ok((folder.to_string_lossy().into_owned(), is_beside(Path::new(top.url()), &folder)))
    }

    async fn locate_remote(&self, top: &Repo, url: &str, submodule: &Submodule) -> Result<(String, bool)> {
        Source::parse_remote(url, Path::new("/"))?;
        if let Some(address) = address::beside(top.url(), url) {
            return Ok((address, true));
        }
        // The operator's `insteadOf` may lead both to one owner.
        let real_top = top.rewritten(top.url()).await?;
        let real = top.rewritten(url).await?;
        let is_own = match folder_at(&real_top).zip(folder_at(&real)) {
            Some((top, folder)) => is_beside(&top, &folder),
            None => address::beside(&real_top, &real).is_some(),
        };
        if !is_own && let Some(copy) = self.local_copy(top, url, submodule).await? {
            return Ok((copy.to_string_lossy().into_owned(), is_beside(Path::new(top.url()), &copy)));
        }
        Ok((url.to_owned(), is_own))
    }

    /// For a local repository: one beside it or on the shelf that has the submodule's name, and also its commit.
    async fn local_copy(&self, top: &Repo, url: &str, submodule: &Submodule) -> Result<Option<PathBuf>> {
        if !address::is_local(top.url()) {
            return Ok(None);
        }
        let git = &top.inner.context.git;
        let name = address::name_of(url);
        let mut candidates = vec![Path::new(top.url()).with_file_name(name).to_string_lossy().into_owned()];
        for repo in self.list().iter().filter(|repo| repo.name().name().eq_ignore_ascii_case(name)) {
            candidates.push(repo.url().to_owned());
        }
        for folder in candidates.iter().filter_map(|candidate| folder_at(candidate)) {
            let Ok(local) = Local::open(git, &folder).await else { continue };
            let find = git.within(&local.root, "cat-file").args(["-e", &submodule.commit.to_string()]);
            if find.output().await?.success {
                return Ok(Some(local.root));
            }
        }
        Ok(None)
    }
}

impl Repo {
    /// An address after the operator's rewrites, which may put credentials in it.
    async fn rewritten(&self, address: &str) -> Result<String> {
        Ok(self.git("ls-remote").args(["--get-url", "--", address]).run().await?.text())
    }
}

/// The folder that git would find at an address, if it is a local one.
fn folder_at(address: &str) -> Option<PathBuf> {
    let find =
        |address: &str| Some(Source::parse_remote(address, Path::new("/")).ok()?.local_path()?.to_owned());
    find(address).or_else(|| find(&format!("{}.git", address.trim_end_matches('/'))))
}

fn is_beside(top: &Path, folder: &Path) -> bool {
    folder.parent() == top.parent() || folder.starts_with(top)
}
