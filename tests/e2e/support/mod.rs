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
/// Only a test that is failing waits this long.
pub const PATIENCE: Duration = Duration::from_secs(240);

pub async fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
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
        let patterns = [
            (r"(/[\w.-]+)*/threadwright-world-\w+", "<world>"),
            (r"\b[0-9a-f]{40}\b", "<sha>"),
            (r"\b[0-9a-f]{7,12}\b", "<short>"),
            (r"\b\d+ (s|min)\b", "<time>"),
            (
                r"(about )?[\d.]+[kM]? tokens( \([^)]* out\), (price unknown|\$\d+\.\d+( plus \S+ at an unknown price)?))?",
                "<tokens>",
            ),
            (r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d)?( UTC)?", "<date>"),
            (r"127\.0\.0\.1:\d+", "<address>"),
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
