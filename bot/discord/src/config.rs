//! The `[discord]` section.

use std::net::SocketAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use threadwright_host::{Id, SecretSource};
use threadwright_support::schema::DurationText;

use crate::transcription::TranscriptionConfig;

/// How `threadwright serve` reaches Discord.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct DiscordConfig {
    /// The environment variable that holds the bot's token.
    pub token_env: String,
    /// A file that holds the token, read in place of the variable.
    pub token_file: Option<PathBuf>,
    /// The servers that the bot serves. It always serves direct messages.
    #[serde(deserialize_with = "guild_ids")]
    #[schemars(with = "Vec<Id>")]
    pub guilds: Vec<NonZeroU64>,
    /// More commands to list as slash commands of their own, such as `["job_update", "workflow_*"]`. `["*"]` lists all.
    pub slash_commands: Vec<String>,
    /// The IP address and port at which `discord.com` and its attachment hosts are reached, for a proxy or a test
    /// server.
    #[serde(deserialize_with = "address")]
    pub connect_to: Option<SocketAddr>,
    /// One more certificate authority to trust, in PEM.
    pub ca_file: Option<PathBuf>,
    /// How long one request may take. An upload gets a second more for each 32 KiB.
    #[serde(deserialize_with = "duration", serialize_with = "humantime_serde::serialize")]
    #[schemars(with = "DurationText")]
    pub timeout: Duration,
    /// How long to send nothing after a 429 answer that names no wait.
    #[serde(deserialize_with = "duration", serialize_with = "humantime_serde::serialize")]
    #[schemars(with = "DurationText")]
    pub blocked_pause: Duration,
    pub(crate) transcription: Option<TranscriptionConfig>,
}

impl Default for DiscordConfig {
    fn default() -> Self {
        Self {
            token_env: "DISCORD_TOKEN".into(),
            token_file: None,
            guilds: Vec::new(),
            slash_commands: Vec::new(),
            connect_to: None,
            ca_file: None,
            timeout: Duration::from_secs(15),
            blocked_pause: Duration::from_mins(5),
            transcription: None,
        }
    }
}

impl DiscordConfig {
    /// Where all of the section's secrets are: the token, and any transcription key.
    pub fn secret_sources(&self) -> Vec<SecretSource> {
        let key = self.transcription.as_ref().and_then(TranscriptionConfig::key_source);
        [self.token_source()].into_iter().chain(key).collect()
    }

    /// Where the bot's token is.
    pub fn token_source(&self) -> SecretSource {
        match &self.token_file {
            Some(path) => SecretSource::File(path.clone()),
            None => SecretSource::Env(self.token_env.clone()),
        }
    }
}

fn guild_ids<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NonZeroU64>, D::Error> {
    let number = |id: &Id| {
        id.as_str().parse().map_err(|_| {
            de::Error::custom(format!(
                "`{}` is not a server's id. Switch on Developer Mode in Discord, then choose Copy Server ID.",
                id.as_str()
            ))
        })
    };
    Vec::<Id>::deserialize(deserializer)?.iter().map(number).collect()
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let wrong = || format!("`{text}` is not an IP address with a port, such as `127.0.0.1:8443`.");
    text.trim().parse().map(Some).map_err(|_| de::Error::custom(wrong()))
}

pub(crate) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration: Duration = humantime_serde::deserialize(deserializer)?;
    if duration.is_zero() || duration > Duration::from_hours(24) {
        return Err(de::Error::custom("the time must be above zero and at most a day."));
    }
    Ok(duration)
}
