//! Threadwright's Discord surface.

mod config;

pub use config::DiscordConfig;
use threadwright_host::{Error, Host, Result};
use tokio_util::sync::CancellationToken;

/// Runs the host on Discord until `stop` or a fault that needs a person, then shuts the host down.
pub async fn serve(_host: Host, _config: DiscordConfig, _stop: CancellationToken) -> Result<()> {
    Err(Error::Start("The Discord surface is not written yet.".into()))
}
