//! The service: the configured forges, and which of them an address belongs to.

use std::fmt;
use std::sync::Arc;

use threadwright_host::{Host, Settings};
use url::Url;

use crate::config::Site;
use crate::http::Clients;
use crate::{Item, Kind, Project, Result, address};

/// The configured forges. Config and tokens are read at each call, so a [`Project`] is best kept only briefly.
pub struct Forges {
    pub(crate) sites: Settings<Vec<Site>>,
    pub(crate) clients: Arc<Clients>,
}

/// What git needs to log in at a forge over https.
#[derive(Clone)]
#[non_exhaustive]
pub struct GitLogin {
    /// The user name that the forge expects with a token.
    pub user: &'static str,
    /// The token.
    pub token: String,
}

impl fmt::Debug for GitLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitLogin").finish_non_exhaustive()
    }
}

impl Forges {
    pub(crate) fn new(host: Host, sites: Settings<Vec<Site>>) -> Self {
        Self { sites, clients: Arc::new(Clients::new(host)) }
    }

    /// The project behind a git remote's https or ssh URL, or `None` if no configured forge has it. Nothing is sent.
    pub fn project(&self, remote: &str) -> Result<Option<Project>> {
        let sites = self.sites.get();
        let found = sites.iter().find_map(|site| Some((site, site.project_of(remote.trim())?)));
        found.map(|(site, path)| Project::new(&self.clients, site, path)).transpose()
    }

    /// The issues and pull requests on configured forges that a message links to, in order and each once. Nothing
    /// is sent. The token may see more than whoever wrote the message, so check the project before reading.
    pub fn links(&self, text: &str) -> Result<Vec<(Project, Item)>> {
        let sites = self.sites.get();
        let mut links = Vec::new();
        for word in address::words(text) {
            if let Some((site, (path, item))) =
                sites.iter().find_map(|site| Some((site, site.item_of(word)?)))
            {
                let link = (Project::new(&self.clients, site, path)?, item);
                if !links.contains(&link) {
                    links.push(link);
                }
            }
        }
        Ok(links)
    }

    /// The login for one git command that talks to this URL, if a configured forge is there. An App's expires.
    pub async fn git_login(&self, remote: &Url) -> Result<Option<GitLogin>> {
        let sites = self.sites.get();
        let Some(site) = sites.iter().find(|site| site.url.origin() == remote.origin()) else {
            return Ok(None);
        };
        let path = site.project_of(remote.as_str()).unwrap_or_else(|| remote.path()[1..].to_owned());
        let token = self.clients.for_project(site, &path)?.token().await?;
        let user = if site.kind == Kind::GitHub { "x-access-token" } else { "oauth2" };
        Ok(Some(GitLogin { user, token }))
    }

    /// Reading the secrets has them redacted from then on.
    pub(crate) fn learn_secrets(&self) {
        for site in self.sites.get().iter() {
            for (_, credentials) in site.all_credentials() {
                if let Err(error) = self.clients.for_account(site, credentials) {
                    tracing::warn!(%error, "a forge has no login");
                }
            }
        }
    }
}
