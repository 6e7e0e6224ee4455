//! Tells systemd, if it started the bot, that the bot is ready and still alive.
//!
//! Discord has no part in either: a restart would not end its outage, and would cut off jobs.

use sd_notify::NotifyState;
use threadwright_host::{Host, Result};

use crate::health;

/// The task is dropped as a shutdown begins.
struct Running(Host);

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.is_stopping() {
            let _it_will_see_the_exit = sd_notify::notify(&[NotifyState::Stopping]);
        }
    }
}

pub(crate) async fn keep_informed(host: Host) -> Result<()> {
    let _running = Running(host.clone());
    sd_notify::notify(&[NotifyState::Ready])?;
    let Some(deadline) = sd_notify::watchdog_enabled() else { return std::future::pending().await };
    loop {
        if health::store_answers(&host).await {
            sd_notify::notify(&[NotifyState::Watchdog])?;
        }
        tokio::time::sleep(deadline / 4).await;
    }
}
