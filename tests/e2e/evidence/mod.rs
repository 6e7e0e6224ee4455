//! What the host replays: results test by test, and the tests of each side on the other's code.

mod comparing;
mod runners;

use crate::support::*;

/// The names in one of the lists of a report's `data.tests`.
fn names<'a>(report: &'a Event, list: &str) -> Vec<&'a str> {
    let names = report.data("tests")[list].as_array().unwrap_or_else(|| panic!("no {list} in {}", report.0));
    names.iter().map(|name| name.as_str().unwrap()).collect()
}
