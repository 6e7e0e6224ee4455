//! When a schedule runs: arithmetic on times that are passed in.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use serde::{Deserialize, Serialize};

use crate::zone::Zone;

pub(crate) type Time = DateTime<Utc>;

/// A clock that goes back further than any mistake about time zones could take it was wrong before.
const LARGEST_SET_BACK: TimeDelta = TimeDelta::hours(26);
/// Enough slots for a day's pattern to show its shortest gap.
const SAMPLED_SLOTS: usize = 70;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rule {
    Once(Time),
    /// In real time, whatever the zone's clocks do.
    Every {
        seconds: i64,
        from: Time,
    },
    Cron(String),
}

pub(crate) fn cron(pattern: &str) -> Result<Cron, croner::errors::CronError> {
    let parser =
        CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed).sloppy_ranges(true);
    parser.fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(pattern)
}

impl Rule {
    /// The first slot after a moment.
    pub fn after(&self, moment: Time, zone: Zone) -> Option<Time> {
        match self {
            Self::Once(at) => Some(*at).filter(|at| *at > moment),
            Self::Every { seconds, from } => {
                let passed = (moment.timestamp() - from.timestamp()).checked_div_euclid(*seconds)?;
                DateTime::from_timestamp(from.timestamp() + (passed + 1) * seconds, 0)
            }
            Self::Cron(pattern) => zone.next_match(&cron(pattern).ok()?, moment),
        }
    }

    pub fn slots(&self, moment: Time, zone: Zone) -> impl Iterator<Item = Time> {
        std::iter::successors(self.after(moment, zone), move |slot| self.after(*slot, zone))
    }

    /// The shortest time between two of its next slots, leaving clock changes aside.
    pub fn shortest_gap(&self, moment: Time) -> Option<Duration> {
        let slots: Vec<Time> = self.slots(moment, Zone::UTC).take(SAMPLED_SLOTS).collect();
        slots.windows(2).filter_map(|pair| (pair[1] - pair[0]).to_std().ok()).min()
    }
}

/// The slot that a schedule waits for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Plan {
    pub next: Option<Time>,
    made_at: Time,
}

impl Plan {
    pub fn new(rule: &Rule, zone: Zone, now: Time) -> Self {
        Self { next: rule.after(now, zone), made_at: now }
    }

    /// Says whether a slot has come, and moves past all that have.
    pub fn advance(&mut self, rule: &Rule, zone: Zone, now: Time) -> bool {
        let is_due = self.next.is_some_and(|next| next <= now);
        if matches!(rule, Rule::Once(_)) {
            self.next = self.next.filter(|_| !is_due);
        } else if is_due || (self.next.is_some() && self.made_at - now > LARGEST_SET_BACK) {
            *self = Self::new(rule, zone, now);
        }
        is_due
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use chrono::Timelike;

    use super::*;

    fn time(text: &str) -> Time {
        format!("{text}:00Z").parse().unwrap()
    }

    #[test]
    fn a_fixed_time_runs_once_on_the_days_that_clocks_change_and_an_interval_keeps_real_time() {
        // Berlin skips 02:00 to 03:00 at 01:00 UTC on 28 March 2027, and repeats it on 31 October.
        let cases = [
            ("30 2 * * *", "2027-03-27T12:00", "03-28T01:00 03-29T00:30 03-30T00:30"),
            ("15,45 2 * * *", "2027-03-27T12:00", "03-28T01:00 03-29T00:15 03-29T00:45"),
            ("30 2 * * *", "2027-10-30T12:00", "10-31T00:30 11-01T01:30 11-02T01:30"),
            ("30 2 * * *", "2027-10-31T01:10", "11-01T01:30 11-02T01:30 11-03T01:30"),
            ("30 2,14 * * *", "2027-10-30T13:00", "10-31T00:30 10-31T13:30 11-01T01:30"),
            ("30 * * * *", "2027-03-28T00:00", "03-28T00:30 03-28T01:30 03-28T02:30"),
            ("30 * * * *", "2027-10-31T00:00", "10-31T00:30 10-31T01:30 10-31T02:30"),
            ("0 9 * * mon", "2027-03-20T00:00", "03-22T08:00 03-29T07:00 04-05T07:00"),
            ("0 12 31 * *", "2027-01-31T11:00", "03-31T10:00 05-31T10:00 07-31T10:00"),
        ];
        for (pattern, from, expected) in cases {
            let rule = Rule::Cron(pattern.to_owned());
            let slots = rule.slots(time(from), Zone::named("Berlin").unwrap()).take(3);
            let slots: Vec<_> = slots.map(|slot| slot.format("%m-%dT%H:%M").to_string()).collect();
            assert_eq!(slots.join(" "), expected, "{pattern} from {from}");
        }
    }

    #[test]
    fn a_clock_that_is_set_neither_repeats_a_slot_nor_strands_the_schedule() {
        let daily = Rule::Cron("0 9 * * *".to_owned());
        let once = Rule::Once(time("2027-01-01T09:00"));
        // What the clock says at each look. A `!` marks a run.
        let cases = [
            (&daily, "2027-01-01T08:59 2027-01-01T09:00! 2027-01-01T09:00 2027-01-02T09:01!"),
            (&daily, "2027-01-20T12:00! 2027-01-20T12:01 2027-01-21T09:00!"),
            (
                &daily,
                "2027-01-01T09:00! 2026-12-31T08:59 2026-12-31T09:00 2027-01-01T09:00 2027-01-02T09:00!",
            ),
            (&daily, "2099-01-01T00:00! 2027-01-01T10:00 2027-01-02T09:00!"),
            (&daily, "1970-01-01T00:00 2027-01-01T10:00! 2027-01-02T09:00!"),
            (&once, "1970-01-01T00:00 2027-01-01T08:00 2027-02-01T00:00! 2026-01-01T00:00 2027-01-01T09:00"),
        ];
        for (rule, looks) in cases {
            let mut plan = Plan::new(rule, Zone::UTC, time("2027-01-01T00:00"));
            for look in looks.split(' ') {
                let ran = plan.advance(rule, Zone::UTC, time(look.trim_end_matches('!')));
                assert_eq!(ran, look.ends_with('!'), "at {look} of {looks}");
            }
        }
    }

    fn zones() -> [Zone; 6] {
        ["UTC", "Berlin", "New York", "Santiago", "Lord Howe", "Kathmandu"]
            .map(|name| Zone::named(name).unwrap())
    }

    #[test]
    fn a_daily_schedule_has_one_slot_on_every_day_of_a_year_in_every_zone() {
        let mut random = fastrand::Rng::with_seed(7);
        for zone in zones() {
            // Clocks change in the small hours.
            for (hour, minute) in [0, 1, 2, 3, 23].map(|hour| (hour, random.u32(..60))) {
                let rule = Rule::Cron(format!("{minute} {hour} * * *"));
                let slots = rule.slots(time("2027-01-01T00:00"), zone).take(366);
                let slots: Vec<_> = slots.map(|slot| zone.local(slot)).collect();
                let days = slots.windows(2).map(|pair| (pair[1].date() - pair[0].date()).num_days());
                assert_eq!(days.collect::<Vec<_>>(), [1; 365], "{rule:?} in {zone:?}");
                let moved = slots.iter().filter(|slot| (slot.hour(), slot.minute()) != (hour, minute));
                assert!(moved.count() <= 1, "{rule:?} in {zone:?}");
            }
        }
    }

    #[test]
    fn under_a_wandering_clock_a_run_comes_just_when_a_slot_has_passed_that_no_run_has_covered() {
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let start = time(["2027-03-26T00:00", "2027-10-29T00:00", "2027-04-02T00:00"][random.usize(..3)]);
            let rule = match random.u8(..3) {
                0 => Rule::Every { seconds: random.i64(600..90_000), from: start },
                1 => Rule::Cron(format!("{} */{} * * *", random.u8(..60), random.u8(1..9))),
                _ => Rule::Cron(format!("{} {} * * *", random.u8(..60), random.u8(..4))),
            };
            let zone = zones()[random.usize(..zones().len())];
            let end = start + TimeDelta::days(6);
            let mut uncovered: BTreeSet<Time> =
                rule.slots(start, zone).take_while(|slot| *slot < end).collect();
            let mut plan = Plan::new(&rule, zone, start);
            let mut truth = start;
            while truth < end - TimeDelta::days(1) {
                truth += TimeDelta::milliseconds(random.i64(..).rem_euclid(14_400_000));
                let now =
                    truth + TimeDelta::hours(if random.u8(..5) == 0 { random.i64(-12..=12) } else { 0 });
                let has_passed = uncovered.first().is_some_and(|slot| *slot <= now);
                uncovered.retain(|slot| *slot > now);
                assert_eq!(plan.advance(&rule, zone, now), has_passed, "seed {seed}: {rule:?} at {now}");
            }
        }
    }
}
