//! Time zones by name, and their clocks.

use std::sync::LazyLock;

use chrono::{DateTime, NaiveDateTime, TimeDelta};
use croner::Cron;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::rule::Time;

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut names: Vec<_> = jiff::tz::db().available().map(|name| name.as_str().to_owned()).collect();
    // The database's placeholder for a machine that has not been set up.
    names.retain(|name| name != "Factory");
    names.sort();
    names
});

#[derive(Clone, Copy, Debug)]
pub(crate) struct Zone(&'static str);

impl Zone {
    pub const UTC: Self = Self("UTC");

    /// A zone by its name or its city, in any case.
    pub fn named(name: &str) -> Result<Self, String> {
        let wanted = folded(name);
        let by_name = NAMES.iter().find(|name| folded(name) == wanted);
        // `Etc/GMT+2` is two hours behind, which nobody who types `GMT+2` means.
        let by_city = || {
            let mut places = NAMES.iter().filter(|name| !name.starts_with("Etc/"));
            places.find(|name| folded(name).rsplit('/').next() == Some(&wanted))
        };
        by_name.or_else(by_city).map(|name| Self(name)).ok_or_else(|| {
            "That is not a time zone. Give a name such as `Europe/Berlin`, `New York` or `UTC`.".to_owned()
        })
    }

    /// A zone by exactly the name that [`name`](Self::name) gave.
    pub fn stored(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| *known == name).map(|name| Self(name))
    }

    pub fn names_like(typed: &str) -> impl Iterator<Item = &'static str> {
        let wanted = folded(typed);
        NAMES.iter().map(String::as_str).filter(move |name| folded(name).contains(&wanted))
    }

    pub fn name(self) -> &'static str {
        self.0
    }

    /// What its clocks show at a moment.
    pub fn local(self, moment: Time) -> NaiveDateTime {
        let offset = self.rules().to_offset(timestamp(moment));
        moment.naive_utc() + TimeDelta::seconds(offset.seconds().into())
    }

    /// The local time in a `strftime` format, and then the zone's abbreviation.
    pub fn show(self, moment: Time, format: &str) -> String {
        let rules = self.rules();
        let offset = rules.to_offset_info(timestamp(moment));
        format!("{} {}", self.local(moment).format(format), offset.abbreviation())
    }

    /// The first moment at which its clocks show a time. `None` if they skip it.
    pub fn first_moment(self, local: NaiveDateTime) -> Option<Time> {
        let local = TimeZone::UTC.to_datetime(timestamp(local.and_utc()));
        let moments = self.rules().to_ambiguous_timestamp(local);
        if matches!(moments.offset(), AmbiguousOffset::Gap { .. }) {
            return None;
        }
        DateTime::from_timestamp(moments.earlier().ok()?.as_second(), 0)
    }

    /// The first moment after this one at which its clocks fit the pattern.
    pub fn next_match(self, pattern: &Cron, moment: Time) -> Option<Time> {
        let start = timestamp(moment).to_zoned_datetime(self.rules());
        let next = pattern.find_next_occurrence(&start, false).ok()?;
        DateTime::from_timestamp(next.timestamp().as_second(), 0)
    }

    fn rules(self) -> TimeZone {
        TimeZone::get(self.0).unwrap_or(TimeZone::UTC)
    }
}

/// In whole seconds, and within the years that zones are known for.
fn timestamp(moment: Time) -> Timestamp {
    let nearest = if moment.timestamp() < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(moment.timestamp()).unwrap_or(nearest)
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "_")
}
