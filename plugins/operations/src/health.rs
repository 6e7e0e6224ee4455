//! Whether the bot can do its work.

use std::time::Duration;

use threadwright_host::Host;

/// The name of the reading that says whether the surface is connected.
pub(crate) const CONNECTED: &str = "connected";
const PATIENCE: Duration = Duration::from_secs(10);

/// Whether the store's writer is getting through its queue. An empty transaction writes nothing.
pub(crate) async fn store_answers(host: &Host) -> bool {
    tokio::time::timeout(PATIENCE, host.write(|_| Ok(()))).await.is_ok_and(|written| written.is_ok())
}

/// What is wrong, as sentences.
pub(crate) async fn problems(host: &Host) -> Vec<String> {
    let found = [
        (host.is_stopping(), "It is shutting down."),
        (!host.is_connected(), "It is not connected to Discord, and keeps trying. Jobs go on meanwhile."),
        (!store_answers(host).await, "Its store does not answer. Look at the log and the disk."),
    ];
    let found = found.into_iter().filter(|(is_so, _)| *is_so).map(|(_, sentence)| sentence.to_owned());
    let disk = host.check_disk().err().map(|error| error.to_string());
    found.chain(host.store_damage().await).chain(disk).collect()
}
