//! Renews Codex's login in the host. Its refresh token works once, so a sandbox that used it would end the login.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use humantime_serde::re::humantime;
use reqwest::Url;
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use threadwright_http::client_for;
use threadwright_support::SecretSource;

use super::login;
use super::presets::Preset;
use super::{Agent, AgentFailure};

const TOKEN_URL: &str = "https://auth.openai.com/oauth/token";
/// Codex's own, to which its tokens are bound. It is no secret.
const CLIENT_ID: &str = "app_EMoamEEZ73f0CkXaXp7hrann";
/// A login with less time left could run out during a job.
const MARGIN: Duration = Duration::from_hours(24);
/// How long Codex takes a token to last if it names no end.
const USUAL_LIFE: Duration = Duration::from_hours(8 * 24);

/// Two workers may name one file, so there is one lock for all.
static RENEWING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

enum NotRenewed {
    Refused,
    Failed(String),
}

impl<E: std::error::Error> From<E> for NotRenewed {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Agent {
    /// Renews its login file if that is due. Learn its [`secrets`](Self::secrets) afterwards.
    pub async fn renew_login(&self) -> Result<(), AgentFailure> {
        let (Some(Preset::Codex), Some(SecretSource::File(path))) = (self.config.preset, &self.login) else {
            return Ok(());
        };
        let url = self.config.login_url.clone().unwrap_or(TOKEN_URL.to_owned());
        // In a task of its own, so that a Stop cannot lose the new tokens.
        let renewal = tokio::spawn(renew_if_due(path.clone(), url));
        match renewal.await.unwrap_or_else(|error| Err(error.into())) {
            Ok(()) => Ok(()),
            Err(NotRenewed::Refused) => Err(self.expired()),
            Err(NotRenewed::Failed(why)) => Err(self.not_renewed(path, &why)),
        }
    }

    /// Its login as that is now, less Codex's refresh token.
    pub(super) fn login_for_sandbox(&self) -> Result<String, String> {
        let login = self.login.as_ref().map(login::read).transpose()?.unwrap_or_default();
        let mut fields: Value = serde_json::from_str(&login).unwrap_or_default();
        match (self.config.preset, fields.pointer_mut("/tokens/refresh_token")) {
            (Some(Preset::Codex), Some(token)) => *token = json!(""),
            _ => return Ok(login),
        }
        Ok(fields.to_string())
    }
}

async fn renew_if_due(path: PathBuf, url: String) -> Result<(), NotRenewed> {
    let _alone = RENEWING.lock().await;
    let login = login::read(&SecretSource::File(path.clone())).map_err(NotRenewed::Failed)?;
    let login: Value = serde_json::from_str(&login).unwrap_or_default();
    let left = end_of(&login).and_then(|end| end.duration_since(SystemTime::now()).ok());
    let can_renew = login["tokens"]["refresh_token"].as_str().is_some_and(|token| !token.is_empty());
    if !can_renew || left.is_some_and(|left| left > MARGIN) {
        return Ok(());
    }
    let outcome = renew(login, &path, &url).await;
    if outcome.is_err() && left.is_some() {
        tracing::warn!("the login in {} could not be renewed, and ends within a day", path.display());
        return Ok(());
    }
    outcome
}

fn end_of(login: &Value) -> Option<SystemTime> {
    let named = || {
        let claims = login["tokens"]["access_token"].as_str()?.split('.').nth(1)?;
        let claims: Value = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(claims).ok()?).ok()?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(claims["exp"].as_u64()?))
    };
    named().or_else(|| Some(humantime::parse_rfc3339(login["last_refresh"].as_str()?).ok()? + USUAL_LIFE))
}

async fn renew(mut login: Value, path: &Path, url: &str) -> Result<(), NotRenewed> {
    // The token is spent only once there is somewhere to keep the next.
    let path = path.canonicalize()?;
    let mut draft = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    let url = Url::parse(url)?;
    let token = &login["tokens"]["refresh_token"];
    let request = json!({ "client_id": CLIENT_ID, "grant_type": "refresh_token", "refresh_token": token });
    let client = client_for(&url).build()?;
    let answer = client.post(url).json(&request).timeout(Duration::from_mins(1)).send().await?;
    if matches!(answer.status().as_u16(), 400 | 401) {
        return Err(NotRenewed::Refused);
    }
    let renewed: Value = answer.error_for_status()?.json().await?;
    for name in ["id_token", "access_token", "refresh_token"] {
        if renewed[name].is_string() {
            login["tokens"][name] = renewed[name].clone();
        }
    }
    login["last_refresh"] = json!(humantime::format_rfc3339_seconds(SystemTime::now()).to_string());
    writeln!(draft, "{login:#}")?;
    draft.as_file().sync_all()?;
    // A file that is mounted into a container by itself cannot be replaced.
    if let Err(unmoved) = draft.persist(&path) {
        std::fs::copy(unmoved.file.path(), &path)?;
    }
    Ok(())
}
