//! Runs plugins on a real host in a temporary folder, with a chat that writes down what is said.
//!
//! Each action waits until nothing more will happen, and returns what people saw, a line for each message.
//! Whatever goes wrong with the kit itself panics, as a test should.
//!
//! ```
//! use threadwright_host::{Command, Message, Plugin, Registry, Reply, Result, Tier};
//! use threadwright_testkit::Bot;
//!
//! struct Ping;
//!
//! impl Plugin for Ping {
//!     fn name(&self) -> &str {
//!         "ping"
//!     }
//!
//!     fn register(&self, registry: &mut Registry) -> Result<()> {
//!         let pong = async |_| Ok(Reply::new(Message::new("Pong.")));
//!         registry.command(Command::new("ping", "Answer", Tier::Admin, pong));
//!         Ok(())
//!     }
//! }
//!
//! # #[tokio::main] async fn main() {
//! let bot = Bot::start(Ping).await;
//! assert_eq!(bot.run("admin", "ping").await, "post lobby: Pong.");
//! assert!(bot.run("member", "ping").await.starts_with("refused: `ping` is for admins"));
//! # }
//! ```

mod actions;
mod bot;
mod chat;

use std::fmt::Display;
use std::time::Duration;

pub use bot::{Bot, Setup};
pub use chat::Chat;

/// Only a test that is failing waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

/// Waits until something is so. `what` names it if the test gives up.
pub async fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let polling = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    patiently(what, polling).await;
}

#[track_caller]
fn must<T>(outcome: Result<T, impl Display>) -> T {
    outcome.unwrap_or_else(|error| panic!("{error}"))
}
