//! One parsed config, swapped whole or not at all.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_support::schema::{DurationText, SizeText};

use super::{Config, ConfigError, DATA_DIR, Retention, unknown};
use crate::people::Tiers;
use crate::plugin::Contributions;
use crate::{Host, Tier};

const HOST_KEYS: [&str; 7] =
    ["data_dir", "min_free_disk", "plugin_timeout", "tiers", "commands", "cards", "retention"];
const MIN_FREE_DISK: ByteSize = ByteSize::mib(256);
const PLUGIN_TIMEOUT: Duration = Duration::from_mins(1);

type Section = Arc<dyn Any + Send + Sync>;
pub(crate) type SectionParser = Box<dyn Fn(&Config) -> Result<Section, ConfigError> + Send + Sync>;

/// A plugin's section of the config, which follows reloads.
pub struct Settings<T> {
    pub(crate) host: Host,
    pub(crate) name: String,
    pub(crate) first: Arc<T>,
}

impl<T> Clone for Settings<T> {
    fn clone(&self) -> Self {
        Self { host: self.host.clone(), name: self.name.clone(), first: Arc::clone(&self.first) }
    }
}

impl<T: Send + Sync + 'static> Settings<T> {
    /// The section as it stands now.
    pub fn get(&self) -> Arc<T> {
        let current = self.host.snapshot().sections.get(&self.name).cloned();
        current.and_then(|section| section.downcast().ok()).unwrap_or_else(|| Arc::clone(&self.first))
    }
}

pub(crate) struct Snapshot {
    pub config: Config,
    pub host: HostSettings,
    sections: BTreeMap<String, Section>,
}

impl Snapshot {
    pub(crate) fn of_host(config: Config) -> Result<Self, ConfigError> {
        Ok(Self { host: HostSettings::parse(&config)?, config, sections: BTreeMap::new() })
    }

    pub(crate) fn whole(config: Config, plugins: &Contributions) -> Result<Self, ConfigError> {
        let known: Vec<&str> =
            HOST_KEYS.into_iter().chain(plugins.sections.keys().map(String::as_str)).collect();
        config.refuse_unknown_sections(&known)?;
        let mut snapshot = Self::of_host(config)?;
        let commands: Vec<&str> = plugins.commands.keys().map(String::as_str).collect();
        if let Some(wrong) = snapshot.host.commands.keys().find(|name| !commands.contains(&name.as_str())) {
            return Err(snapshot.config.error_at(&["commands", wrong], unknown("command", wrong, &commands)));
        }
        for (name, parse) in &plugins.sections {
            snapshot.sections.insert(name.clone(), parse(&snapshot.config)?);
        }
        Ok(snapshot)
    }
}

#[derive(JsonSchema)]
pub(crate) struct HostSettings {
    /// The folder for all that the bot keeps: its database, repositories and workspaces. A change needs a restart.
    #[schemars(extend("default" = DATA_DIR))]
    pub data_dir: PathBuf,
    /// New work is refused while less than this is free.
    #[schemars(with = "SizeText", extend("default" = MIN_FREE_DISK))]
    pub min_free_disk: ByteSize,
    /// How long the bot waits for a plugin's checks and listeners. At most a day.
    #[schemars(with = "DurationText", extend("default" = humantime_serde::Serde::from(PLUGIN_TIMEOUT)))]
    pub plugin_timeout: Duration,
    pub tiers: Tiers,
    pub commands: BTreeMap<String, CommandSettings>,
    pub cards: CardSettings,
    pub retention: Retention,
}

impl HostSettings {
    fn parse(config: &Config) -> Result<Self, ConfigError> {
        let tiers: Tiers = config.section("tiers")?;
        tiers
            .validate()
            .map_err(|(tier, problem)| config.error_at(&["tiers", &tier.to_string()], problem))?;
        let cards: CardSettings = config.section("cards")?;
        if cards.wait.is_zero() || cards.wait > Duration::from_hours(365 * 24) {
            return Err(config.error_at(&["cards", "wait"], "`wait` must be above zero and at most a year."));
        }
        let min_free_disk = config.section::<Option<ByteSize>>("min_free_disk").map_err(|_| {
            config.error_at(&["min_free_disk"], "`min_free_disk` must be a size, such as \"256 MiB\".")
        })?;
        let plugin_timeout = config.section::<Option<humantime_serde::Serde<Duration>>>("plugin_timeout")?;
        let plugin_timeout = plugin_timeout.map_or(PLUGIN_TIMEOUT, |timeout| *timeout);
        if plugin_timeout.is_zero() || plugin_timeout > Duration::from_hours(24) {
            let problem = "`plugin_timeout` must be above zero and at most a day.";
            return Err(config.error_at(&["plugin_timeout"], problem));
        }
        Ok(Self {
            plugin_timeout,
            data_dir: config.data_dir()?,
            retention: Retention::parse(config)?,
            min_free_disk: min_free_disk.unwrap_or(MIN_FREE_DISK),
            tiers,
            commands: config.section("commands")?,
            cards,
        })
    }
}

/// Changes who may use the command `NAME`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CommandSettings {
    /// The lowest tier that may use it. This replaces the command's own tier.
    pub tier: Option<Tier>,
    /// Whether each use waits until an owner approves it on a card.
    pub hold: bool,
}

/// A card is a message with buttons that asks a person to decide something.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct CardSettings {
    /// How long a card stays open, at most a year. One reminder comes halfway.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub wait: Duration,
}

impl Default for CardSettings {
    fn default() -> Self {
        Self { wait: Duration::from_hours(24) }
    }
}
