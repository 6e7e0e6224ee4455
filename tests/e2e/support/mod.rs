//! What the tests share: a folder with remotes and a config, and the real binary on either surface.

mod chat;
mod event;
mod git;
mod guild;
mod world;

use std::io::Write;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use chat::Chat;
pub use event::Event;
pub use git::{Remote, git};
pub use guild::Guild;
#[cfg(test)]
pub use insta::assert_snapshot;
use regex::Regex;
pub use serde_json::json;
pub use world::World;

pub const APP: &str = "acme/app";
/// Only a test that is failing waits this long, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(240);
const SHORT_PATIENCE: Duration = Duration::from_secs(30);

/// How long one event may take. Someone who runs a few tests is watching, so a failure is told sooner, unless
/// `.config/nextest.toml` has the test in a group.
pub fn patience() -> Duration {
    let has_group = std::env::var("NEXTEST_TEST_GROUP").is_ok_and(|group| group != "@global");
    let is_watched = std::env::var("NEXTEST_PROFILE").is_ok_and(|profile| profile != "full");
    if is_watched && !has_group { SHORT_PATIENCE } else { PATIENCE }
}

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < patience(), "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Says something even in a test that passes, where the harness hides `eprintln!`.
pub fn remark(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Replaces what differs from run to run.
pub fn stable(text: impl ToString) -> String {
    static VARYING: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        // ASCII classes, since each test's process compiles these, and Unicode's are large.
        let patterns = [
            (r"(/[[:word:].-]+)*/threadwright-world-[[:word:]]+", "<world>"),
            (r"(?-u:\b)[0-9a-f]{40}(?-u:\b)", "<sha>"),
            (r"(?-u:\b)[0-9a-f]{7,12}(?-u:\b)", "<short>"),
            (r"(?-u:\b)[0-9]+ (s|min)(?-u:\b)", "<time>"),
            (
                r"(about )?[0-9.]+[kM]? tokens( \([^)]* out\), (price unknown|\$[0-9]+\.[0-9]+( plus \S+ at an unknown price)?))?",
                "<tokens>",
            ),
            (r"[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}(:[0-9]{2})?( UTC)?", "<date>"),
            (r"127\.0\.0\.1:[0-9]+", "<address>"),
            (r"(?m) +$", ""),
        ];
        patterns.map(|(pattern, name)| (Regex::new(pattern).unwrap(), name)).into()
    });
    VARYING
        .iter()
        .fold(text.to_string(), |text, (pattern, name)| pattern.replace_all(&text, *name).into_owned())
}

/// How many processes have this in their command line.
pub fn processes_with(needle: &str) -> usize {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.filter(|line| String::from_utf8_lossy(line).contains(needle)).count()
}
