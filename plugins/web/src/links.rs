//! Links that open one job's page until a set time. They are signed, so that only the key is stored.

use std::net::SocketAddr;
use std::sync::OnceLock;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use parking_lot::RwLock;
use ring::hmac;
use ring::rand::SystemRandom;
use threadwright_host::{Error, Host, Person, Result};
use threadwright_jobs::JobLink;

use crate::config::WebConfig;

pub(crate) const MIGRATIONS: &[&str] = &["CREATE TABLE web_key (id INTEGER PRIMARY KEY, key BLOB NOT NULL)"];

/// A token is the expiry, in seconds, and then the whole signature.
const EXPIRY_BYTES: usize = 7;
/// A posted link changes this often in its lifetime, rather than at every edit of its message.
const EDITIONS: i64 = 72;

pub(crate) struct Links {
    host: Host,
    lifetime: i64,
    base: OnceLock<String>,
    key: RwLock<Option<hmac::Key>>,
}

pub(crate) struct Link {
    pub url: String,
    pub expires_at: DateTime<Utc>,
}

/// Why a link opens nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Invalid {
    Wrong,
    Expired,
}

impl Links {
    pub fn new(host: Host, config: &WebConfig) -> Self {
        let public = config.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').to_owned());
        let base = public.map_or_else(OnceLock::new, OnceLock::from);
        Self { host, lifetime: config.link_lifetime.as_secs().cast_signed(), base, key: RwLock::new(None) }
    }

    /// Loads the key, or makes the first. `address` is where the server listens.
    pub async fn open(&self, address: SocketAddr) -> Result<()> {
        self.base.get_or_init(|| format!("http://{address}"));
        let first = random_bytes()?;
        let key = self.host.write(move |tx| {
            tx.execute("INSERT OR IGNORE INTO web_key VALUES (1, ?)", [&first[..]])?;
            Ok(tx.query_row("SELECT key FROM web_key", [], |row| row.get::<_, Vec<u8>>(0))?)
        });
        let key = key.await?;
        *self.key.write() = Some(hmac::Key::new(hmac::HMAC_SHA256, &key));
        Ok(())
    }

    /// Ends every link given so far.
    pub async fn revoke(&self, by: Person) -> Result<()> {
        let key = random_bytes()?;
        let store = self.host.write(move |tx| {
            tx.execute("UPDATE web_key SET key = ?", [&key[..]])?;
            tx.audit(Some(&by), "web.revoked", serde_json::json!({}))
        });
        store.await?;
        *self.key.write() = Some(hmac::Key::new(hmac::HMAC_SHA256, &key));
        Ok(())
    }

    /// A link with its whole lifetime ahead.
    pub fn fresh(&self, job: i64) -> Result<Link> {
        self.issued_at(job, Utc::now().timestamp()).ok_or(Error::NotRunning)
    }

    fn issued_at(&self, job: i64, second: i64) -> Option<Link> {
        let expires_at = DateTime::from_timestamp(second + self.lifetime, 0)?;
        let token = sign(self.key.read().as_ref()?, job, expires_at);
        Some(Link { url: format!("{}/job/{job}/{token}", self.base.get()?), expires_at })
    }

    pub fn check(&self, job: i64, token: &str) -> Result<DateTime<Utc>, Invalid> {
        verify(self.key.read().as_ref().ok_or(Invalid::Wrong)?, job, token, Utc::now())
    }
}

impl JobLink for Links {
    fn link(&self, job: i64) -> Option<(String, String)> {
        let now = Utc::now().timestamp();
        let link = self.issued_at(job, now - now % (self.lifetime / EDITIONS).max(1))?;
        Some((LABEL.to_owned(), link.url))
    }
}

pub(crate) const LABEL: &str = "Open in the browser";

pub(crate) fn random_bytes() -> Result<[u8; 32]> {
    let random = ring::rand::generate(&SystemRandom::new());
    Ok(random.map_err(|_| Error::fault("the system gave no random bytes"))?.expose())
}

fn signed_text(job: i64, expiry: &[u8]) -> Vec<u8> {
    [&job.to_be_bytes(), expiry].concat()
}

fn sign(key: &hmac::Key, job: i64, expires_at: DateTime<Utc>) -> String {
    let expiry = &expires_at.timestamp().to_le_bytes()[..EXPIRY_BYTES];
    URL_SAFE_NO_PAD.encode([expiry, hmac::sign(key, &signed_text(job, expiry)).as_ref()].concat())
}

/// Returns when the token expires. Only one that was really given out is ever called expired.
fn verify(key: &hmac::Key, job: i64, token: &str, now: DateTime<Utc>) -> Result<DateTime<Utc>, Invalid> {
    let bytes = URL_SAFE_NO_PAD.decode(token).map_err(|_| Invalid::Wrong)?;
    let (expiry, signature) = bytes.split_at_checked(EXPIRY_BYTES).ok_or(Invalid::Wrong)?;
    hmac::verify(key, &signed_text(job, expiry), signature).map_err(|_| Invalid::Wrong)?;
    let seconds = expiry.iter().rev().fold(0, |sum, byte| sum << 8 | i64::from(*byte));
    DateTime::from_timestamp(seconds, 0).filter(|expires_at| now < *expires_at).ok_or(Invalid::Expired)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_good_for_one_job_and_key_until_its_second_and_only_as_written() {
        let [key, other] = [b"one", b"two"].map(|key| hmac::Key::new(hmac::HMAC_SHA256, key));
        let [before, end] = [1_999_999_999, 2_000_000_000].map(|at| DateTime::from_timestamp(at, 0).unwrap());
        let token = sign(&key, 7, end);
        assert_eq!(verify(&key, 7, &token, before), Ok(end));
        assert_eq!(verify(&key, 7, &token, end), Err(Invalid::Expired));
        assert_eq!(verify(&key, 8, &token, end), Err(Invalid::Wrong));
        assert_eq!(verify(&other, 7, &token, before), Err(Invalid::Wrong));
        for at in 0..token.len() {
            let (head, tail) = token.split_at(at);
            let changed = format!("{head}{}{}", if tail.starts_with('A') { 'B' } else { 'A' }, &tail[1..]);
            for wrong in [head, &changed] {
                assert_eq!(verify(&key, 7, wrong, before), Err(Invalid::Wrong), "{wrong}");
            }
        }
    }
}
