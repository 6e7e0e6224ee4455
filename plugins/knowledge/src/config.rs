//! The `[knowledge]` section.

use std::collections::BTreeMap;
use std::time::Duration;

use chrono::NaiveTime;
use schemars::JsonSchema;
use serde::de::{Error, IgnoredAny};
use serde::{Deserialize, Deserializer};
use threadwright_host::schema::DurationText;
use threadwright_host::{Config, ConfigError, Id};
use threadwright_worker::agent::Models;

/// What the bot remembers about repositories and people, and puts in prompts.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct KnowledgeConfig {
    /// How many characters of each kind of entry a prompt may carry.
    pub budget: usize,
    /// The name of a small `[models.NAME]` that chooses among the 40 best-ranked entries. Unset: the ranking alone
    /// decides.
    pub picker: Option<String>,
    /// How long the picker may take. If it is late or fails, the ranking stands.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub pick_within: Duration,
    /// When undecided discoveries are merged and listed in a digest, in the machine's time zone.
    #[serde(deserialize_with = "time_of_day")]
    #[schemars(with = "String")]
    pub nightly_at: NaiveTime,
    /// One channel for the digests of all repositories that may be seen there.
    pub digest_channel: Option<Id>,
}

impl Default for KnowledgeConfig {
    fn default() -> Self {
        Self {
            budget: 4_000,
            picker: None,
            pick_within: Duration::from_millis(1_500),
            nightly_at: NaiveTime::MIN + chrono::Duration::hours(3),
            digest_channel: None,
        }
    }
}

fn time_of_day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NaiveTime, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse().map_err(|_| Error::custom(format!("`{text}` is no time of day. Write it as \"03:00\"")))
}

impl KnowledgeConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let own: Self = config.section("knowledge")?;
        let models: BTreeMap<String, IgnoredAny> = config.section("models")?;
        match &own.picker {
            Some(name) if name != Models::DEFAULT && !models.contains_key(name) => Err(config.error_at(
                &["knowledge", "picker"],
                format!("there is no `[models.{name}]`. Add it, or take `picker` out."),
            )),
            _ => Ok(own),
        }
    }
}
