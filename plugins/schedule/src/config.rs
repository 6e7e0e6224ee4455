//! The `[schedule]` section.

use std::time::Duration;

use serde::Deserialize;
use threadwright_host::{Config, ConfigError};

use crate::zone::Zone;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScheduleConfig {
    pub zone: String,
    #[serde(with = "humantime_serde")]
    pub shortest_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub longest_run: Duration,
    pub per_person: usize,
    pub pause_after: u32,
}

impl Default for ScheduleConfig {
    fn default() -> Self {
        Self {
            zone: "UTC".to_owned(),
            shortest_interval: Duration::from_mins(1),
            longest_run: Duration::from_hours(72),
            per_person: 25,
            pause_after: 10,
        }
    }
}

impl ScheduleConfig {
    pub fn parse(config: &Config) -> Result<Self, ConfigError> {
        let section: Self = config.section("schedule")?;
        Zone::named(&section.zone).map_err(|problem| config.error_at(&["schedule", "zone"], problem))?;
        let zeros = [
            ("shortest_interval", section.shortest_interval.is_zero()),
            ("longest_run", section.longest_run.is_zero()),
            ("pause_after", section.pause_after == 0),
        ];
        match zeros.into_iter().find(|(_, is_zero)| *is_zero) {
            Some((key, _)) => {
                Err(config.error_at(&["schedule", key], format!("`{key}` must be above zero.")))
            }
            None => Ok(section),
        }
    }
}
