//! One repository on one forge. Its pull requests, CI and issues are in their own modules.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::api::{self, Api};
use crate::config::{Credentials, Site};
use crate::http::{Clients, Http};
use crate::text::{one_line, shorten};
use crate::{Error, Kind, Quota, Result};

/// Just within the lowest of the forges' limits, in characters.
const MAX_TITLE: usize = 250;
const MAX_BODY: usize = 60_000;
/// The pauses, in seconds, while a forge fills a new fork. GitHub may take five minutes.
const FORK_PAUSES: [u64; 17] = [1, 1, 2, 4, 8, 15, 30, 30, 30, 30, 30, 30, 30, 30, 30, 30, 0];

/// What the token's account may do to a branch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Access {
    /// It may push there.
    Direct,
    /// The branch takes pull requests, and the account may push other branches. GitHub tells only admins what
    /// a classic protection rule demands, so there every such rule counts.
    Protected,
    /// It may push nothing, so it needs a fork.
    ReadOnly,
}

/// A repository on a configured forge. Clones are cheap. Two are equal if they have the same forge and path.
#[derive(Clone)]
pub struct Project {
    pub(crate) http: Arc<Http>,
    clients: Arc<Clients>,
    path: String,
}

impl Project {
    pub(crate) fn new(clients: &Arc<Clients>, site: &Site, path: String) -> Result<Self> {
        Ok(Self { http: clients.for_project(site, &path)?, clients: Arc::clone(clients), path })
    }

    /// The forge's kind.
    pub fn kind(&self) -> Kind {
        self.http.site.kind
    }

    /// `owner/name`, or `group/subgroup/name` on GitLab.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// The https URL for git, at which the forge's [`GitLogin`](crate::GitLogin) works. Store this to find the
    /// project again with [`Forges::project`](crate::Forges::project).
    pub fn git_url(&self) -> String {
        format!("{}{}.git", self.http.site.url, self.path)
    }

    /// What is left of the token's rate limit, if the forge has said. Pollers should leave some for people.
    pub fn quota(&self) -> Option<Quota> {
        self.http.quota()
    }

    /// Whether the token's account may push to a branch. One that does not exist yet may be taken for open.
    pub async fn access(&self, branch: &str) -> Result<Access> {
        self.api().access(self, plain_branch(branch)?).await
    }

    /// Whether the forge confirms that only the project's members can read it, and its issues.
    pub async fn is_private(&self) -> Result<bool> {
        self.api().is_private(self).await
    }

    /// The account's own fork, made if there is none, and ready for a push.
    pub async fn fork(&self) -> Result<Self> {
        if self.http.installation().is_some() {
            return Err(Error::Unusable(format!(
                "An App has no account to keep a fork in. Ship {} by `pull_request`, or give a token under `owners` \
                 to both its owner and that token's account.",
                self.path
            )));
        }
        self.check_fork_login().await?;
        let fork = self.sibling(&self.api().fork(self).await?)?;
        for pause in FORK_PAUSES {
            if self.api().is_filled(&fork).await? {
                return Ok(fork);
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
        Err(self.http.unavailable(format!("the fork {} is still being made", fork.path)))
    }

    /// Git chooses its login by the fork's path, so that path needs a token of the account that will own it.
    async fn check_fork_login(&self) -> Result<()> {
        let account = self.account().await?;
        let site = &self.http.site;
        let path = format!("{account}/");
        if matches!(site.credentials_for(&path), Some(Credentials::Token(_))) {
            let pusher = self.clients.for_project(site, &path)?;
            if pusher.account().await? == account {
                return Ok(());
            }
        }
        Err(Error::Unusable(format!(
            "The fork of {} would belong to {account}, and the forge `{}` has no token to push there. Put that \
             account's token under `owners.{account}` in the config.",
            self.path, site.name
        )))
    }

    /// Brings a branch of this fork up to its upstream's. Otherwise GitHub takes upstream's changes to workflows
    /// for the pusher's, and wants the permission for them.
    pub async fn sync_fork(&self, branch: &str) -> Result<()> {
        self.api().sync_fork(self, plain_branch(branch)?).await
    }

    /// Whether a user is neither the token's account nor one who may write to the project. Anyone for whom the
    /// forge will not vouch is a stranger.
    pub async fn is_stranger(&self, login: &str) -> Result<bool> {
        Ok(self.writes(login).await? != Some(true))
    }

    /// `None` if the forge will not say.
    pub(crate) async fn writes(&self, login: &str) -> Result<Option<bool>> {
        if login.trim_matches('.').is_empty() {
            return Ok(Some(false));
        }
        if login.eq_ignore_ascii_case(&self.account().await?) {
            return Ok(Some(true));
        }
        self.api().writes(self, login).await
    }

    pub(crate) fn api(&self) -> &'static dyn Api {
        api::of(self.kind())
    }

    /// Another project on this forge, by a path that the forge gave. With no login of its own, it has this one's.
    pub(crate) fn sibling(&self, path: &str) -> Result<Self> {
        let path = self.http.site.checked(path).ok_or_else(|| {
            Error::Unusable(format!("`{}` is not the path of a project.", shorten(&one_line(path), 100)))
        })?;
        match self.http.site.credentials_for(&path) {
            Some(_) => Self::new(&self.clients, &self.http.site, path),
            None => Ok(Self { path, ..self.clone() }),
        }
    }

    /// A title fit to publish.
    pub(crate) fn title(&self, text: &str) -> String {
        shorten(&one_line(&self.http.redact(text)), MAX_TITLE)
    }

    /// A body fit to publish.
    pub(crate) fn body(&self, text: &str) -> String {
        let mut text = self.http.redact(text).replace(['\r', '\0'], "");
        if self.kind() == Kind::GitLab {
            // GitLab runs a line such as `/merge` as a command of the token's account. Unlike a space, an
            // invisible character cannot be trimmed away first.
            let defuse = |line: &str| match line.trim_start().strip_prefix('/') {
                Some(rest) if is_command(rest) => line.replacen('/', "\u{2060}/", 1),
                _ => line.to_owned(),
            };
            text = text.split('\n').map(defuse).collect::<Vec<_>>().join("\n");
        }
        shorten(&text, MAX_BODY)
    }
}

/// Whether text after a slash starts with one word, as a command does and a path or a comment does not.
fn is_command(rest: &str) -> bool {
    let word = rest.split(char::is_whitespace).next().unwrap_or_default();
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}

/// Refuses what would change the meaning of a URL, or of `owner:branch`.
pub(crate) fn plain_branch(branch: &str) -> Result<&str> {
    if branch.trim_matches('.').is_empty() || branch.contains(|c: char| c == ':' || c.is_control()) {
        return Err(Error::Unusable(format!("`{}` is not a branch name.", shorten(&one_line(branch), 100))));
    }
    Ok(branch)
}

impl PartialEq for Project {
    fn eq(&self, other: &Self) -> bool {
        self.http.site.url == other.http.site.url && self.path.eq_ignore_ascii_case(&other.path)
    }
}

impl Eq for Project {}

impl fmt::Debug for Project {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Project").field(&self.git_url()).finish()
    }
}
