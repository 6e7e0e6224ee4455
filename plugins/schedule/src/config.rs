//! The `[schedule]` section.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use threadwright_host::schema::DurationText;
use threadwright_host::{Config, ConfigError};

use crate::zone::Zone;

/// Commands that run at set times.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ScheduleConfig {
    /// The time zone of schedules that name none. Each schedule keeps the zone that it was made with.
    pub zone: String,
    /// The least time between two runs of a schedule.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub shortest_interval: Duration,
    /// A run that has not reported back after this much of the bot's uptime counts as failed, unless it is a job that
    /// is still going.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
    pub longest_run: Duration,
    /// How many schedules one person can have.
    pub per_person: usize,
    /// A schedule is paused after this many failures in a row.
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
