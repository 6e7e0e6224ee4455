//! Whom a client speaks as, and which client serves which project.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_host::{Host, SecretSource};

use super::Http;
use super::app::{AppKey, Installation, Reach};
use crate::config::{Credentials, Site};
use crate::{Error, Result};

pub(crate) enum Login {
    Token(String),
    /// The App itself, which may only ask about its installations.
    App(Box<AppKey>),
    Installation(Installation),
    /// The config has nothing for the project at this path.
    Missing(String),
}

/// A secret, and the client that was made from it.
type Made = (String, Arc<Http>);

/// A client knows its rate limit and earlier answers, so it lasts until its config or secret changes.
pub(crate) struct Clients {
    host: Host,
    /// By forge and purpose.
    made: Mutex<HashMap<(String, String), Made>>,
}

impl Clients {
    pub fn new(host: Host) -> Self {
        Self { host, made: Mutex::default() }
    }

    pub fn for_project(&self, site: &Site, path: &str) -> Result<Arc<Http>> {
        match site.credentials_for(path) {
            Some(Credentials::Token(source)) => self.with_token(site, source),
            Some(Credentials::App { id, key }) => {
                let pem = self.secret(site, "the App's private key", key)?;
                let app = self.as_app(site, id, key, &pem)?;
                let login = Login::Installation(Installation::new(app, Reach::Repository(path.to_owned())));
                self.client(site, path.to_lowercase(), pem, Some(key), || Ok(login))
            }
            None => self
                .client(site, path.to_lowercase(), String::new(), None, || Ok(Login::Missing(path.into()))),
        }
    }

    /// The client for what concerns no one project.
    pub fn for_account(&self, site: &Site, credentials: &Credentials) -> Result<Arc<Http>> {
        match credentials {
            Credentials::Token(source) => self.with_token(site, source),
            Credentials::App { id, key } => {
                self.as_app(site, id, key, &self.secret(site, "the App's private key", key)?)
            }
        }
    }

    fn with_token(&self, site: &Site, source: &SecretSource) -> Result<Arc<Http>> {
        let token = self.secret(site, "the token", source)?;
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let name = &site.name;
            return Err(Error::Unusable(format!(
                "Put the token of the forge `{name}`, and nothing else, in {source}."
            )));
        }
        self.client(site, source.to_string(), token.clone(), Some(source), || Ok(Login::Token(token)))
    }

    fn as_app(&self, site: &Site, id: &str, key: &SecretSource, pem: &str) -> Result<Arc<Http>> {
        let login = || {
            AppKey::parse(id, pem).map(|key| Login::App(Box::new(key))).ok_or_else(|| {
                Error::Unusable(format!(
                    "Put the App's private key, the whole `.pem` file that GitHub generated, in {key}."
                ))
            })
        };
        self.client(site, "the App".to_owned(), pem.to_owned(), Some(key), login)
    }

    fn secret(&self, site: &Site, what: &str, source: &SecretSource) -> Result<String> {
        let what = format!("{what} of the forge `{}`", site.name);
        self.host.secret(&what, source).map_err(|error| Error::Unusable(error.to_string()))
    }

    fn client(
        &self,
        site: &Site,
        purpose: String,
        secret: String,
        source: Option<&SecretSource>,
        login: impl FnOnce() -> Result<Login>,
    ) -> Result<Arc<Http>> {
        let key = (site.name.clone(), purpose);
        let mut made = self.made.lock();
        if let Some((_, client)) = made.get(&key).filter(|(known, it)| *known == secret && it.site == *site) {
            return Ok(Arc::clone(client));
        }
        let place = source.map(SecretSource::to_string).unwrap_or_default();
        let client = match made.values().find(|(_, other)| other.site == *site) {
            Some((_, other)) => other.beside(login()?, place),
            None => Http::new(site.clone(), login()?, place, self.host.redactor().clone())?,
        };
        let client = Arc::new(client);
        made.insert(key, (secret, Arc::clone(&client)));
        Ok(client)
    }
}

impl Http {
    /// What goes in the `Authorization` header.
    pub async fn token(&self) -> Result<String> {
        match &self.login {
            Login::Token(token) => Ok(token.clone()),
            Login::App(key) => key.claim(),
            // Minting sends requests of its own.
            Login::Installation(installation) => Ok(Box::pin(installation.current()).await?.token),
            Login::Missing(path) => Err(Error::Unusable(format!(
                "The forge `{}` has no token for {path}. Give its owner one under `owners` in the config.",
                self.site.name
            ))),
        }
    }

    pub fn installation(&self) -> Option<&Installation> {
        match &self.login {
            Login::Installation(installation) => Some(installation),
            _ => None,
        }
    }
}
