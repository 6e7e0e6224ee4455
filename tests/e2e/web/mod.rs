//! The web page: its links over HTTP, and what it shows in headless Chromium.

mod browser;
mod content;
mod links;
mod live;
mod preview;
mod verdicts;

use browser::{Browser, Key, Screen};

use crate::support::*;

/// Goes last in a config, so that a test can add keys.
const WEB: &str = "[web]\nlisten = \"127.0.0.1:0\"\n";

/// The address in a message's link.
fn link_in(message: impl ToString) -> String {
    let (message, pattern) =
        (message.to_string(), regex::Regex::new(r"https?://[^\s<>]+/job/[\w/-]+").unwrap());
    pattern.find(&message).unwrap_or_else(|| panic!("no link in {message}")).as_str().to_owned()
}

async fn link_to(chat: &mut Chat, job: i64) -> String {
    link_in(chat.ok("job_link", json!({ "job": job })).await.text())
}

fn client() -> reqwest::Client {
    threadwright_http::client().no_proxy().timeout(2 * PATIENCE).build().unwrap()
}

/// The status and the body.
async fn get(url: &str) -> (u16, String) {
    let response = client().get(url).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// A `listen` line for a test that must know its port. The address is this process's own, so no other
/// test's socket can take the port while the bot is down.
fn fixed_listen(port: u16) -> String {
    let [_, high, middle, low] = std::process::id().to_be_bytes();
    format!("127.{}.{middle}.{low}:{port}", high + 1)
}
