//! Where the gateway leads, and the real key that it adds.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use threadwright_http::client_for;
use tokio::sync::OnceCell;
use url::Url;

use super::request::Call;
use crate::{Api, DriverError, Effort, Model, ModelConfig, catalogue};

/// How the names of the request headers that are passed on begin. Others could choose an account, or a key.
const PASSED_ON: [&str; 10] = [
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "session",
    "user-agent",
    "x-app",
    "x-claude-code-",
    "x-openai-internal-codex-responses-lite",
    "x-stainless-",
];

/// A provider, with the key or login for it.
#[derive(Clone)]
pub struct Upstream {
    pub(super) name: String,
    pub(super) api: Api,
    /// `None` for a login, which is good for any of its vendor's models and has no price.
    pub(super) configured: Option<Model>,
    pub(super) stall_timeout: Duration,
    pub(super) retries: u32,
    root: Url,
    key: Option<String>,
    client: Arc<OnceCell<reqwest::Client>>,
}

impl Upstream {
    /// A configured model. Its fallbacks are left out: an agent has chosen its model's ways before it calls.
    pub fn of(model: &Model) -> Result<Self, String> {
        let upstream = Self::new(model.name(), model.config(), model.first.key.clone())?;
        Ok(Self { configured: Some(model.clone()), ..upstream })
    }

    /// Anthropic, or the server at `base_url`, with a subscription's token.
    pub fn anthropic_login(name: &str, base_url: Option<&str>, token: &str) -> Result<Self, String> {
        let config =
            ModelConfig { api: Api::Anthropic, base_url: base_url.map(Into::into), ..ModelConfig::default() };
        Self::new(name, &config, Some(token.to_owned()))
    }

    fn new(name: &str, config: &ModelConfig, key: Option<String>) -> Result<Self, String> {
        let ModelConfig { api, stall_timeout, retries, .. } = *config;
        let name = name.to_owned();
        let root = config.root()?;
        Ok(Self { name, api, configured: None, stall_timeout, retries, root, key, client: Arc::default() })
    }

    /// Its wire format.
    pub fn api(&self) -> Api {
        self.api
    }

    /// The one model that may be asked for, by its name at the provider.
    pub fn model(&self) -> Option<&str> {
        Some(self.configured.as_ref()?.config().model.trim_start_matches("models/"))
    }

    /// That model's name as an agent is told it.
    pub fn full_id(&self) -> Option<&str> {
        self.model().map(catalogue::full_id)
    }

    /// How hard that model is to think, if anyone has said.
    pub fn effort(&self) -> Option<Effort> {
        let model = self.configured.as_ref()?;
        model.config().effort(model.thinking.or(model.config().thinking)?)
    }

    /// That model's context window, in tokens.
    pub fn context_window(&self) -> Option<u32> {
        Some(self.configured.as_ref()?.config().context_window)
    }

    /// Takes the real key out of what goes back in.
    pub(super) fn scrub(&self, text: &str) -> String {
        let Some(key) = self.key.as_deref().filter(|key| key.len() >= SHORTEST_KEY) else {
            return text.into();
        };
        text.replace(key, "[redacted]").replace(&key.replace('/', "\\/"), "[redacted]")
    }

    pub(super) async fn send(
        &self,
        call: &Call<'_>,
        headers: &HeaderMap,
    ) -> Result<reqwest::Response, DriverError> {
        let mut url = self.root.clone();
        url.set_path(&format!("{}/{}", self.root.path().trim_end_matches('/'), call.route.path));
        if let Some((name, value)) = call.route.query {
            url.query_pairs_mut().append_pair(name, value);
        }
        let client = self.client.get_or_try_init(|| async { client_for(&self.root).build() }).await?;
        let mut request = client.post(url).header("content-type", "application/json").body(call.body.clone());
        for (name, value) in headers {
            // An encoded answer could be neither counted nor scrubbed.
            if name != "accept-encoding" && PASSED_ON.iter().any(|start| name.as_str().starts_with(start)) {
                request = request.header(name, value);
            }
        }
        let request = match (&self.key, self.api) {
            (None, _) => request,
            (Some(key), Api::Anthropic) if self.configured.is_some() => request.header("x-api-key", key),
            (Some(key), Api::Gemini) => request.header("x-goog-api-key", key),
            (Some(key), _) => request.bearer_auth(key),
        };
        Ok(request.send().await?)
    }
}

/// A shorter one is a local server's placeholder, and a word that answers may well hold.
const SHORTEST_KEY: usize = 8;
