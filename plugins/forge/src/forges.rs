//! The service: the configured forges, and which of them an address belongs to.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_host::{Host, Settings};

use crate::config::Site;
use crate::http::Http;
use crate::{Error, Item, Kind, Project, Result, address};

/// The configured forges. Config and tokens are read at each call, so a [`Project`] is best kept only briefly.
pub struct Forges {
    host: Host,
    sites: Settings<Vec<Site>>,
    /// By name. A client knows its rate limit and earlier answers, so it lasts until its config or token changes.
    clients: Mutex<HashMap<String, Arc<Http>>>,
}

/// What git needs to log in at a forge over https.
#[derive(Clone)]
#[non_exhaustive]
pub struct GitLogin {
    /// The forge's home page.
    pub url: String,
    /// The user name that the forge expects with a token.
    pub user: &'static str,
    /// The token.
    pub token: String,
}

impl fmt::Debug for GitLogin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GitLogin").field("url", &self.url).finish_non_exhaustive()
    }
}

impl Forges {
    pub(crate) fn new(host: Host, sites: Settings<Vec<Site>>) -> Self {
        Self { host, sites, clients: Mutex::default() }
    }

    /// The project behind a git remote's https or ssh URL, or `None` if no configured forge has it. Nothing is sent.
    pub fn project(&self, remote: &str) -> Result<Option<Project>> {
        let sites = self.sites.get();
        let found = sites.iter().find_map(|site| Some((site, site.project_of(remote.trim())?)));
        found.map(|(site, path)| Ok(Project::new(self.client(site)?, path))).transpose()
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
                let link = (Project::new(self.client(site)?, path), item);
                if !links.contains(&link) {
                    links.push(link);
                }
            }
        }
        Ok(links)
    }

    /// A login for each forge whose token can be read. The others are logged.
    pub fn git_logins(&self) -> Vec<GitLogin> {
        let login = |site: &Site| {
            let token =
                self.token(site).inspect_err(|error| tracing::warn!(%error, "a forge has no token")).ok()?;
            let user = if site.kind == Kind::GitHub { "x-access-token" } else { "oauth2" };
            Some(GitLogin { url: site.url.to_string(), user, token })
        };
        self.sites.get().iter().filter_map(login).collect()
    }

    fn token(&self, site: &Site) -> Result<String> {
        let what = format!("the token of the forge `{}`", site.name);
        let token =
            self.host.secret(&what, &site.token).map_err(|error| Error::Unusable(error.to_string()))?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Error::Unusable(format!("Put {what}, and nothing else, in {}.", site.token)));
        }
        Ok(token)
    }

    fn client(&self, site: &Site) -> Result<Arc<Http>> {
        let token = self.token(site)?;
        let mut clients = self.clients.lock();
        if let Some(client) = clients.get(&site.name).filter(|client| client.is_for(site, &token)) {
            return Ok(Arc::clone(client));
        }
        let client = Arc::new(Http::new(site.clone(), token, self.host.redactor().clone())?);
        clients.insert(site.name.clone(), Arc::clone(&client));
        Ok(client)
    }
}
