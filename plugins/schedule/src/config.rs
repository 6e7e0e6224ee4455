//! The `[schedule]` section, and time zones by name.

use std::time::Duration;

use chrono_tz::{TZ_VARIANTS, Tz};
use serde::Deserialize;
use threadwright_host::{Config, ConfigError};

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
        zone_named(&section.zone).map_err(|problem| config.error_at(&["schedule", "zone"], problem))?;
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

fn folded(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "_")
}

/// A zone by its name or its city, in any case.
pub(crate) fn zone_named(name: &str) -> Result<Tz, String> {
    let wanted = folded(name);
    let by_name = TZ_VARIANTS.iter().find(|zone| folded(zone.name()) == wanted);
    // `Etc/GMT+2` is two hours behind, which nobody who types `GMT+2` means.
    let by_city = || {
        let mut places = TZ_VARIANTS.iter().filter(|zone| !zone.name().starts_with("Etc/"));
        places.find(|zone| folded(zone.name()).rsplit('/').next() == Some(&wanted))
    };
    by_name.or_else(by_city).copied().ok_or_else(|| {
        "That is no time zone. Give a name such as `Europe/Berlin`, `New York` or `UTC`.".to_owned()
    })
}

pub(crate) fn zones_like(typed: &str) -> impl Iterator<Item = &'static str> {
    let wanted = folded(typed);
    TZ_VARIANTS.iter().map(|zone| zone.name()).filter(move |name| folded(name).contains(&wanted))
}
