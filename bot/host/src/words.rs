//! Small pieces of wording that every plugin needs.

use std::time::Duration;

pub use threadwright_support::text::{clip, count, count_irregular, cut, first_line, one_line, shorten};

/// `45 s`, `12 min`, `2 h 5 min`.
pub fn span_of_time(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}
