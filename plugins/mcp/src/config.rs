//! The `[mcp.NAME]` sections.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use reqwest::header::HeaderName;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use threadwright_host::{Config, ConfigError, SecretSource, Tier};
use threadwright_support::schema::DurationText;
use url::Url;

use crate::names;

const LONGEST_NAME: usize = 16;
const TIMEOUT: Duration = Duration::from_mins(1);
const TIER: Tier = Tier::Owner;
const IS_HELD: bool = true;

/// An MCP server. Each of its tools becomes a command. Give either `command` or `url`.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ServerConfig {
    /// A program and its arguments, spoken to over stdio. No shell reads it.
    pub command: Vec<String>,
    /// Where the program runs. Unset: the config's folder.
    pub folder: Option<PathBuf>,
    /// The program's plain variables.
    pub env: BTreeMap<String, String>,
    /// The program's secret variables, each `{ env = "NAME" }` or `{ file = "path" }`.
    pub secrets: BTreeMap<String, Secret>,
    /// More files to hide from sandboxes, such as the program's own login.
    pub private_files: Vec<PathBuf>,
    /// A Streamable HTTP endpoint. Redirects are not followed.
    #[schemars(with = "String")]
    pub url: Option<Url>,
    /// The environment variable that holds its bearer token.
    token_env: Option<String>,
    /// A file that holds the token, in place of `token_env`.
    token_file: Option<PathBuf>,
    /// More HTTP headers, each `{ env = "NAME" }` or `{ file = "path" }`.
    pub headers: BTreeMap<String, Secret>,
    /// How long each call may take, at most a day.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText", extend("default" = humantime_serde::Serde::from(TIMEOUT)))]
    timeout: Option<Duration>,
    /// The tools to offer, by the server's names. Unset: all.
    pub only: Option<Vec<String>>,
    /// The lowest tier that may use its tools.
    #[schemars(extend("default" = TIER))]
    tier: Option<Tier>,
    /// Whether each call waits for a card.
    #[schemars(extend("default" = IS_HELD))]
    hold: Option<bool>,
    /// The repositories whose workers get its tools, or `["*"]` for all.
    workers: Vec<String>,
    /// Settings for one tool, which win over the server's.
    #[schemars(extend("propertyNames" = { "title": "TOOL" }))]
    pub tools: BTreeMap<String, ToolConfig>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ToolConfig {
    /// The name of its command: 1 to 32 lower-case letters, digits or `_`.
    pub name: Option<String>,
    /// The lowest tier that may use it.
    tier: Option<Tier>,
    /// Whether each call waits for a card.
    hold: Option<bool>,
    /// The repositories whose workers get it.
    workers: Option<Vec<String>>,
}

/// `{ env = "NAME" }` or `{ file = "path" }`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct Secret(pub SecretSource);

/// By hand, since serde's errors would quote a secret that was written in place.
impl TryFrom<serde_json::Value> for Secret {
    type Error = &'static str;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        match (value["env"].as_str(), value["file"].as_str(), value.as_object().map(|fields| fields.len())) {
            (Some(name), _, Some(1)) => Ok(Self(SecretSource::Env(name.to_owned()))),
            (_, Some(path), Some(1)) => Ok(Self(SecretSource::File(path.into()))),
            _ => Err("say where the secret is, as { env = \"NAME\" } or { file = \"path\" }."),
        }
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "title": "secret",
            "type": "object",
            "properties": { "env": { "type": "string" }, "file": { "type": "string" } },
            "additionalProperties": false,
            "minProperties": 1,
            "maxProperties": 1,
        })
    }
}

/// Who may use a tool, and how. Nothing that a server says goes into it.
#[derive(Clone)]
pub(crate) struct Grant {
    pub tier: Tier,
    pub is_held: bool,
    workers: Vec<String>,
}

impl Grant {
    pub fn is_for_workers_in(&self, repo: &str) -> bool {
        self.workers.iter().any(|named| named == "*" || named.eq_ignore_ascii_case(repo))
    }
}

impl ServerConfig {
    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(TIMEOUT)
    }

    pub fn token(&self) -> Option<SecretSource> {
        SecretSource::from_keys(self.token_env.as_deref(), self.token_file.as_deref())
    }

    pub fn credentials(&self) -> impl Iterator<Item = SecretSource> {
        self.secrets.values().chain(self.headers.values()).map(|secret| secret.0.clone()).chain(self.token())
    }

    pub fn grant(&self, tool: &str) -> Grant {
        let own = self.tools.get(tool).cloned().unwrap_or_default();
        Grant {
            tier: own.tier.or(self.tier).unwrap_or(TIER),
            is_held: own.hold.or(self.hold).unwrap_or(IS_HELD),
            workers: own.workers.unwrap_or_else(|| self.workers.clone()),
        }
    }

    /// Whether workers in this repository could get any of its tools.
    pub fn serves_workers_in(&self, repo: &str) -> bool {
        self.tools.keys().map(String::as_str).chain([""]).any(|tool| self.grant(tool).is_for_workers_in(repo))
    }

    fn problem(&self) -> Option<(&'static str, &'static str)> {
        let is_program = !self.command.is_empty();
        let has_program_keys = self.folder.is_some() || !self.env.is_empty() || !self.secrets.is_empty();
        let url_is = |wrong: fn(&Url) -> bool| self.url.as_ref().is_some_and(wrong);
        let mut repos =
            self.tools.values().flat_map(|tool| tool.workers.iter().flatten()).chain(&self.workers);
        let mut variables = self.env.keys().chain(self.secrets.keys());
        let checks = [
            (
                is_program == self.url.is_some(),
                "url",
                "give either `command`, a program and its arguments, or `url`.",
            ),
            (
                url_is(|url| !["http", "https"].contains(&url.scheme())),
                "url",
                "`url` must start with https:// or http://.",
            ),
            (
                url_is(|url| !url.username().is_empty() || url.password().is_some()),
                "url",
                "`url` must hold no credentials. Use `token_env`, `token_file` or `headers`.",
            ),
            (
                !is_program && has_program_keys,
                "url",
                "`folder`, `env` and `secrets` go with `command`. With `url`, use `token_env` or `headers`.",
            ),
            (
                is_program && (self.token().is_some() || !self.headers.is_empty()),
                "command",
                "`token_env`, `token_file` and `headers` go with `url`. With `command`, use `secrets`.",
            ),
            (
                self.token_env.is_some() && self.token_file.is_some(),
                "token_file",
                "give `token_env` or `token_file`, not both.",
            ),
            (
                self.headers.keys().any(|name| name.parse::<HeaderName>().is_err()),
                "headers",
                "a header's name has only letters, digits and `-`.",
            ),
            (
                variables.any(|name| name.is_empty() || name.contains(['=', '\0'])),
                "env",
                "a variable's name cannot be empty or have `=` in it.",
            ),
            (
                self.timeout().is_zero() || self.timeout() > Duration::from_hours(24),
                "timeout",
                "`timeout` must be above zero and at most a day.",
            ),
            (
                repos.any(|repo| repo != "*" && (!repo.contains('/') || repo.contains('*'))),
                "workers",
                "`workers` lists repositories as `owner/name`, or has \"*\" for all.",
            ),
        ];
        checks.into_iter().find(|(is_wrong, ..)| *is_wrong).map(|(_, key, problem)| (key, problem))
    }
}

pub(crate) fn parse(config: &Config) -> Result<BTreeMap<String, ServerConfig>, ConfigError> {
    let servers: BTreeMap<String, ServerConfig> = config.section("mcp")?;
    let mut prefixes = Vec::new();
    let mut chosen = Vec::new();
    for (name, server) in &servers {
        let prefix = names::prefix(name);
        if !prefix.starts_with(|c: char| c.is_ascii_lowercase())
            || prefix.len() > LONGEST_NAME
            || prefixes.contains(&prefix)
        {
            let problem = format!(
                "a server's name starts its commands' names, so its letters and digits must start with a letter, be \
                 at most {LONGEST_NAME}, and differ from every other's."
            );
            return Err(config.error_at(&["mcp", name], problem));
        }
        prefixes.push(prefix);
        if let Some((key, problem)) = server.problem() {
            return Err(config.error_at(&["mcp", name, key], problem));
        }
        for (tool, command) in server.tools.iter().filter_map(|(tool, own)| Some((tool, own.name.as_ref()?)))
        {
            if !names::is_valid(command) || chosen.contains(&command) {
                let problem =
                    "`name` must be 1 to 32 lower-case letters, digits or `_`, and no other tool's.";
                return Err(config.error_at(&["mcp", name, "tools", tool, "name"], problem));
            }
            chosen.push(command);
        }
    }
    Ok(servers)
}
