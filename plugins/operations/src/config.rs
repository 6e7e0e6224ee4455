//! The `[operations]` section.

use std::net::SocketAddr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::schema::DurationText;
use threadwright_host::{Config, ConfigError, Id};

/// Health, metrics and alerts.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct OperationsConfig {
    /// The IP address and port that serve `/health` and `/metrics`. It must be on loopback, since there is no login.
    /// Unset: off.
    pub listen: Option<SocketAddr>,
    /// A channel that is told of the bot's own errors. Keep it to owners. A job that fails is not such an error.
    pub errors_channel: Option<Id>,
    /// The first error is posted at once. Later ones are gathered into one message in each interval, across restarts
    /// too. From a second to a day.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub errors_interval: Duration,
}

impl Default for OperationsConfig {
    fn default() -> Self {
        Self { listen: None, errors_channel: None, errors_interval: Duration::from_mins(10) }
    }
}

impl OperationsConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let operations: Self = config.section("operations")?;
        let wrong = |key: &str, problem: &str| Err(config.error_at(&["operations", key], problem));
        if operations.listen.is_some_and(|address| !address.ip().is_loopback()) {
            return wrong(
                "listen",
                "it asks for no login, so it must be on loopback, such as \"127.0.0.1:9464\".",
            );
        }
        if !(Duration::from_secs(1)..=Duration::from_hours(24)).contains(&operations.errors_interval) {
            return wrong("errors_interval", "`errors_interval` must be from \"1s\" to \"24h\".");
        }
        Ok(operations)
    }
}
