//! The bot under load: `bench/run load [crowd|history|endurance]`. It prints what it measured, and fails only if
//! something was lost.
#![allow(clippy::unwrap_used, clippy::expect_used)]

mod crowd;
mod endurance;
mod history;
#[allow(dead_code, unused_imports, reason = "it is the tests' own, and they use the rest")]
#[path = "../../../tests/e2e/support/mod.rs"]
mod support;

use std::time::Duration;

/// The program that `support` runs.
fn program() -> std::path::PathBuf {
    threadwright_bench::setting("THREADWRIGHT").unwrap().into()
}

/// The value that this share of the times is at or below.
fn quantile(times: &[Duration], share: f64) -> Duration {
    let mut sorted = times.to_vec();
    sorted.sort();
    sorted[((sorted.len() as f64 * share).ceil() as usize).clamp(1, sorted.len()) - 1]
}

fn spread(times: &[Duration]) -> String {
    let [median, p99, most] = [0.5, 0.99, 1.0].map(|share| quantile(times, share).as_secs_f64() * 1e3);
    format!("median {median:.0} ms, p99 {p99:.0} ms, slowest {most:.0} ms, of {}", times.len())
}

#[tokio::main]
async fn main() {
    let named: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let parts = ["crowd", "history", "endurance"];
    assert!(named.iter().all(|name| parts.contains(&name.as_str())), "the parts are {parts:?}");
    let is_wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    threadwright_bench::print_machine();
    if is_wanted("crowd") {
        crowd::run().await;
    }
    if is_wanted("history") {
        history::run().await;
    }
    if is_wanted("endurance") {
        endurance::run().await;
    }
}
