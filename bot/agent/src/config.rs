//! One `[models.NAME]` section of the config file.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use threadwright_support::schema::{DurationText, without_default};
use url::Url;

use crate::{Price, Thinking, ThinkingStyle, catalogue};

/// The wire format that a model server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Api {
    /// OpenAI chat completions, which OpenRouter, Ollama and llama.cpp speak too.
    #[default]
    #[serde(rename = "openai")]
    OpenAi,
    /// Anthropic messages.
    #[serde(rename = "anthropic")]
    Anthropic,
    /// OpenAI Responses.
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
    /// Gemini's `streamGenerateContent`.
    #[serde(rename = "gemini")]
    Gemini,
}

impl Api {
    fn vendor_url(self) -> &'static str {
        match self {
            Self::OpenAi | Self::OpenAiResponses => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com/v1",
            Self::Gemini => "https://generativelanguage.googleapis.com/v1beta",
        }
    }

    pub(crate) fn vendor_host(self) -> &'static str {
        self.vendor_url().split('/').nth(2).unwrap_or_default()
    }

    pub(crate) fn vendor_key_env(self) -> &'static str {
        match self {
            Self::OpenAi | Self::OpenAiResponses => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Gemini => "GEMINI_API_KEY",
        }
    }
}

/// How to reach one model. The one named `default` is used unless another is named. Many defaults come from the
/// catalogue, a built-in list of hosted models.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "Section")]
#[non_exhaustive]
#[schemars(with = "Section")]
pub struct ModelConfig {
    /// The wire format.
    pub api: Api,
    /// The server, with its version path. Unset: the vendor of `api`, with its usual key variable.
    pub base_url: Option<String>,
    /// The model's name at the provider. Required.
    pub model: String,
    /// The environment variable that holds the key.
    pub key_env: Option<String>,
    /// The file that holds the key.
    pub key_file: Option<PathBuf>,
    /// How many tokens the model takes in. History is compacted before it gets there.
    pub context_window: u32,
    /// The most tokens in one answer. Unset: the model's own limit.
    pub max_output: Option<u32>,
    /// The model's own limit, if the catalogue has it.
    #[serde(skip)]
    pub largest_output: Option<u32>,
    /// How hard it thinks. Unset: as the provider sees fit.
    pub thinking: Option<Thinking>,
    /// The levels that the model takes.
    pub thinking_levels: Vec<Thinking>,
    /// How it is told a level.
    pub thinking_style: ThinkingStyle,
    /// Whether it is sent pictures. One that turns them down is asked again without.
    pub vision: bool,
    /// Whether requests carry Anthropic's cache marks. Unset: in its own format, and for Claude in chat completions.
    pub cache_marks: Option<bool>,
    /// What it costs, unless the provider's answer says. `None`: unknown, which is not free.
    pub price: Option<Price>,
    /// The name of the model that takes over when this one is down or out of quota.
    pub fallback: Option<String>,
    /// How long the server may stay silent before the call is tried again.
    #[serde(with = "humantime_serde")]
    pub stall_timeout: Duration,
    /// How many times a failed call is tried again.
    pub retries: u32,
    /// The wait before the first retry. It doubles each time, up to a minute.
    #[serde(with = "humantime_serde")]
    pub retry_delay: Duration,
}

/// A section as it is written.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(extend("required" = ["model"]))]
struct Section {
    /// The model's name at the provider.
    #[schemars(transform = without_default)]
    model: String,
    /// The format of requests. `"openai"` is chat completions, which local servers speak too. Unset: the format that
    /// the model's maker prefers, or `"openai"` with a `base_url` other than OpenAI's.
    api: Option<Api>,
    /// The server's address, with its version path. Unset: the vendor's.
    base_url: Option<String>,
    /// The environment variable that holds the key. Unset: the vendor's usual variable, or no key if there is a
    /// `base_url`.
    key_env: Option<String>,
    /// A file that holds the key, in place of `key_env`.
    key_file: Option<PathBuf>,
    /// How many tokens the model takes in. The history is summarised at 80% of this, and after an overflow error.
    /// Unset: the catalogue's, or 128,000.
    context_window: Option<u32>,
    /// The most tokens in one answer. Unset: the provider's limit. Anthropic's format needs a number, so it gets the
    /// model's limit (32,000 if unknown), up to a quarter of the window.
    max_output: Option<u32>,
    /// How hard the model thinks. If it lacks this level, it gets the next lower one, or else its lowest. Unset: the
    /// provider decides.
    thinking: Option<Thinking>,
    /// The levels that the model takes. With `[]`, requests say nothing about thinking. Unset: the catalogue's.
    thinking_levels: Option<Vec<Thinking>>,
    /// Whether Anthropic's and Gemini's formats name a level or give a number of tokens. Unset: the catalogue's.
    thinking_style: Option<ThinkingStyle>,
    /// Whether the model is sent pictures. If not, it gets a note in place of each. Unset: the catalogue's, or `true`.
    vision: Option<bool>,
    /// Whether requests carry Anthropic's `cache_control` marks. Unset: on for `"anthropic"`, and for `"openai"` if
    /// `model` has `claude` in it.
    cache_marks: Option<bool>,
    /// US dollars for a million tokens. A cost in the provider's answer wins over this. Unset: the catalogue's, or
    /// unknown. For a free local model, write `{ input = 0, output = 0 }`.
    price: Option<Price>,
    /// The `NAME` of the model that takes over when this one is down, is out of quota or refuses.
    fallback: Option<String>,
    /// How long the server may stay silent before the call is tried again.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    stall_timeout: Duration,
    /// How many times a failed call is tried again.
    retries: u32,
    /// The wait before the first retry. It doubles each time, up to a minute.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    retry_delay: Duration,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            model: String::new(),
            api: None,
            base_url: None,
            key_env: None,
            key_file: None,
            context_window: None,
            max_output: None,
            thinking: None,
            thinking_levels: None,
            thinking_style: None,
            vision: None,
            cache_marks: None,
            price: None,
            fallback: None,
            stall_timeout: Duration::from_mins(5),
            retries: 8,
            retry_delay: Duration::from_secs(2),
        }
    }
}

impl From<Section> for ModelConfig {
    fn from(section: Section) -> Self {
        let host = section.base_url.as_deref().map(|base| {
            Url::parse(base).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
        });
        // OpenAI's current models refuse to think and call tools at once in chat completions.
        let api = section.api.unwrap_or_else(|| match &host {
            None => catalogue::maker(&section.model).unwrap_or(Api::OpenAiResponses),
            Some(host) if host.ends_with(Api::OpenAi.vendor_host()) => Api::OpenAiResponses,
            Some(_) => Api::OpenAi,
        });
        let facts = catalogue::facts(host.as_deref().unwrap_or(api.vendor_host()), &section.model);
        Self {
            api,
            base_url: section.base_url,
            model: section.model,
            key_env: section.key_env,
            key_file: section.key_file,
            context_window: section.context_window.unwrap_or(facts.window),
            max_output: section.max_output,
            largest_output: facts.output,
            thinking: section.thinking,
            thinking_levels: section.thinking_levels.unwrap_or(facts.levels),
            thinking_style: section.thinking_style.unwrap_or(facts.style),
            vision: section.vision.unwrap_or(facts.vision),
            cache_marks: section.cache_marks,
            price: section.price.map(|own| own.with_cache_rates_of(facts.price)).or(facts.price),
            fallback: section.fallback,
            stall_timeout: section.stall_timeout,
            retries: section.retries,
            retry_delay: section.retry_delay,
        }
    }
}

impl Default for ModelConfig {
    fn default() -> Self {
        Section { api: Some(Api::default()), ..Section::default() }.into()
    }
}

impl ModelConfig {
    /// The models that a provider's usual key variable selects when the config names none, in order.
    pub(crate) fn usual() -> [Self; 4] {
        let usual = |model: &str, key_env: &str, base_url: Option<&str>| {
            Self::from(Section {
                model: model.into(),
                key_env: Some(key_env.into()),
                base_url: base_url.map(Into::into),
                ..Section::default()
            })
        };
        [
            usual("claude-sonnet-5-6", "ANTHROPIC_API_KEY", None),
            usual("gpt-6.2-sol", "OPENAI_API_KEY", None),
            usual("gemini-4-hydrogen", "GEMINI_API_KEY", None),
            usual("anthropic/claude-sonnet-5.6", "OPENROUTER_API_KEY", Some("https://openrouter.ai/api/v1")),
        ]
    }

    /// What is wrong with this section taken alone. Never quotes a value that could be a key.
    pub(crate) fn check(&self) -> Result<(), String> {
        let problem = if self.model.trim().is_empty() {
            "`model` is missing. Set it to the model's name at the provider."
        } else if self.key_env.is_some() && self.key_file.is_some() {
            "it has both `key_env` and `key_file`. Keep one."
        } else if self.key_env.as_deref().is_some_and(|name| !is_variable_name(name)) {
            "`key_env` must be the name of an environment variable, such as OPENAI_API_KEY, not the key."
        } else if self.context_window < 2048 {
            "`context_window` is a number of tokens, and must be at least 2048."
        } else if self.max_output.is_some_and(|most| most == 0 || most >= self.context_window) {
            "`max_output` must be above 0 and below `context_window`."
        } else if self.price.is_some_and(|price| !price.is_valid()) {
            "`price` is in dollars for a million tokens, none below zero, such as { input = 3, output = 15 }."
        } else if self.cache_marks == Some(true) && !matches!(self.api, Api::OpenAi | Api::Anthropic) {
            "`cache_marks` is only for `api = \"openai\"` and `api = \"anthropic\"`. Remove it."
        } else if self.stall_timeout.is_zero() {
            "`stall_timeout` must be above zero, such as \"5m\"."
        } else {
            return Ok(());
        };
        Err(problem.into())
    }

    /// The server's address, up to and with its version path.
    pub(crate) fn root(&self) -> Result<Url, String> {
        let invalid = || "`base_url` must look like https://example.test/v1.".to_owned();
        let base = self.base_url.as_deref().unwrap_or(self.api.vendor_url());
        let mut url = Url::parse(base).map_err(|_| invalid())?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(invalid());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err("`base_url` must not hold credentials. Use `key_env` or `key_file`.".into());
        }
        // These two vendors' own clients take a base URL without its version, so people write it so.
        let root = match (self.api, url.path().trim_end_matches('/')) {
            (Api::Anthropic, path) if !path.ends_with("/v1") => format!("{path}/v1"),
            (Api::Gemini, "") => "/v1beta".into(),
            (_, path) => path.into(),
        };
        url.set_path(&root);
        Ok(url)
    }

    /// The address that model calls are posted to.
    pub(crate) fn endpoint(&self) -> Result<Url, String> {
        let mut url = self.root()?;
        let root = url.path().trim_end_matches('/').to_owned();
        let route = match self.api {
            Api::OpenAi => "chat/completions".into(),
            Api::Anthropic => "messages".into(),
            Api::OpenAiResponses => "responses".into(),
            Api::Gemini => {
                url.query_pairs_mut().append_pair("alt", "sse");
                format!("models/{}:streamGenerateContent", self.model.trim_start_matches("models/"))
            }
        };
        url.set_path(&format!("{root}/{route}"));
        Ok(url)
    }

    pub(crate) fn marks_cache(&self) -> bool {
        let is_claude = self.api == Api::OpenAi && self.model.to_lowercase().contains("claude");
        self.cache_marks.unwrap_or(self.api == Api::Anthropic || is_claude)
    }

    /// The limit to send. Only Anthropic's format needs one, and there it must fit beside the history.
    pub(crate) fn output_limit(&self) -> Option<u32> {
        let fitting = self.largest_output.unwrap_or(32_000).min(self.context_window / 4);
        self.max_output.or((self.api == Api::Anthropic).then_some(fitting))
    }
}

fn is_variable_name(name: &str) -> bool {
    let looks_like_a_key = name.len() >= 30 && name.contains(|c: char| c.is_ascii_lowercase());
    !name.is_empty() && !looks_like_a_key && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
