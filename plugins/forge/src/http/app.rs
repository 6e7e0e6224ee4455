//! Logging in as a GitHub App. Its key signs a short-lived claim, which buys a token for one repository.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::Http;
use super::limits::forge_time;
use crate::error::Optional;
use crate::{Error, Result};

/// All that the bot does. A token gets no more, whatever else the App may do.
pub(crate) const PERMISSIONS: [(&str, &str); 8] = [
    ("contents", "write"),
    ("pull_requests", "write"),
    ("issues", "write"),
    ("workflows", "write"),
    ("actions", "read"),
    ("checks", "read"),
    ("statuses", "read"),
    ("metadata", "read"),
];

pub(crate) type Permissions = BTreeMap<String, String>;

pub(crate) struct AppKey {
    id: String,
    pair: RsaKeyPair,
}

impl AppKey {
    /// `None` unless the text holds an RSA key in PEM. In a variable, its line breaks are often spelled `\n`.
    pub fn parse(id: &str, pem: &str) -> Option<Self> {
        let pair = match PrivateKeyDer::from_pem_slice(pem.replace("\\n", "\n").as_bytes()).ok()? {
            PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
            other => RsaKeyPair::from_pkcs8(other.secret_der()),
        };
        Some(Self { id: id.to_owned(), pair: pair.ok()? })
    }

    /// A JSON Web Token. GitHub allows ten minutes, and this leaves one at each end for clocks that differ.
    pub fn claim(&self) -> Result<String> {
        let now = Utc::now().timestamp();
        let issuer = self.id.parse::<u64>().map_or_else(|_| json!(self.id), |number| json!(number));
        let header = json!({ "alg": "RS256", "typ": "JWT" });
        let claims = json!({ "iat": now - 60, "exp": now + 540, "iss": issuer });
        let signed = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.pair.public().modulus_len()];
        self.pair
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| Error::Unusable("The App's key could not sign. Generate a new one.".into()))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// The App on one account.
#[derive(Deserialize)]
pub(crate) struct Installed {
    pub id: u64,
    pub permissions: Permissions,
    pub account: serde_json::Value,
    pub suspended_at: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Minted {
    pub token: String,
    pub permissions: Permissions,
    renew_at: DateTime<Utc>,
}

/// What an installation's tokens are for.
pub(crate) enum Reach {
    Repository(String),
    /// Looking up accounts, by way of the installation with this id.
    Accounts(u64),
}

pub(crate) struct Installation {
    pub app: Arc<Http>,
    reach: Reach,
    minted: Mutex<Option<Minted>>,
}

impl Installation {
    pub fn new(app: Arc<Http>, reach: Reach) -> Self {
        Self { app, reach, minted: Mutex::default() }
    }

    /// A token with at least half of its life left, since git keeps one for a whole command.
    pub async fn current(&self) -> Result<Minted> {
        let mut minted = self.minted.lock().await;
        match minted.as_ref().filter(|minted| Utc::now() < minted.renew_at) {
            Some(fresh) => Ok(fresh.clone()),
            None => Ok(minted.insert(self.mint().await?).clone()),
        }
    }

    /// Has the next request get a new token.
    pub async fn forget(&self) {
        self.minted.lock().await.take();
    }

    async fn mint(&self) -> Result<Minted> {
        #[derive(Deserialize)]
        struct Issued {
            token: String,
            expires_at: DateTime<Utc>,
            #[serde(default)]
            permissions: Permissions,
        }
        let (id, fields) = match &self.reach {
            Reach::Accounts(id) => (*id, json!({ "permissions": { "metadata": "read" } })),
            Reach::Repository(path) => {
                let installed = self.on(path).await?;
                let name = path.rsplit('/').next();
                (
                    installed.id,
                    json!({ "repositories": [name], "permissions": narrowed(&installed.permissions) }),
                )
            }
        };
        let path = format!("app/installations/{id}/access_tokens");
        let (issued, headers) = self.app.write_with_headers::<Issued>(Method::POST, &path, fields).await?;
        // The redactor knows the usual form, and would otherwise grow by the hour.
        if self.app.redact(&issued.token) != "[redacted]" {
            self.app.redactor.learn(&issued.token);
        }
        let life = TimeDelta::seconds(issued.expires_at.timestamp() - forge_time(&headers));
        Ok(Minted { token: issued.token, permissions: issued.permissions, renew_at: Utc::now() + life / 2 })
    }

    async fn on(&self, path: &str) -> Result<Installed> {
        self.app.get(&format!("repos/{path}/installation")).await.if_found()?.ok_or_else(|| {
            Error::Unusable(format!(
                "The App of the forge `{}` is not installed on {path}. Install it there, or give that owner a token \
                 under `owners`.",
                self.app.site.name
            ))
        })
    }
}

/// GitHub refuses a token that asks for more than the installation has.
fn narrowed(granted: &Permissions) -> BTreeMap<&str, &str> {
    let lesser = |(name, wanted): (&'static str, &'static str)| {
        Some((name, if granted.get(name)? == "read" { "read" } else { wanted }))
    };
    PERMISSIONS.into_iter().filter_map(lesser).collect()
}
