//! The `[operations]` section.

use std::net::SocketAddr;
use std::time::Duration;

use serde::Deserialize;
use threadwright_host::{Config, ConfigError, Id};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct OperationsConfig {
    pub listen: Option<SocketAddr>,
    pub errors_channel: Option<Id>,
    #[serde(with = "humantime_serde")]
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
