//! `threadwright runner`: one sandbox on a node. It lasts as long as its connection to the host, and leaves nothing.

mod cache;
mod orders;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use threadwright_sandbox::remote::{Orders, remove_tree};
use threadwright_sandbox::{Error, Result};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::cluster::{NODE_VARIABLE, TASK_FOLDER_VARIABLE};
use crate::credentials::RunnerCredentials;
use crate::protocol::Order;
use orders::Runner;

const CONNECT_TRIES: u32 = 4;
const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// Until the host names its own figure.
const FIRST_SILENCE: Duration = Duration::from_secs(60);

/// Serves one sandbox to the host that this process's variables name, and returns once all of it is gone.
pub fn run_runner() -> Result<()> {
    let started_by_hand = || {
        let words = "The bot starts `runner` on a cluster's nodes, and there is no need to run it by hand. \
                     To use a cluster, set `sandbox.backend = \"nomad\"`.";
        Error::Invalid(words.into())
    };
    let credentials = RunnerCredentials::from_env().ok_or_else(started_by_hand)?;
    let parent = PathBuf::from(std::env::var_os(TASK_FOLDER_VARIABLE).ok_or_else(started_by_hand)?);
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("sandbox-").permissions(private).tempdir_in(&parent);
    let folder = folder.map_err(Error::host("make a folder in", &parent))?.keep();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(run(&credentials, folder.clone())));
    remove_tree(&folder).map_err(Error::host("remove", &folder))?;
    outcome.map_err(|error| Error::Invalid(error.to_string()))
}

async fn run(credentials: &RunnerCredentials, folder: PathBuf) -> io::Result<()> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let runner = Arc::new(Runner::new(folder)?);
    let outcome = tokio::select! {
        outcome = async { serve(&runner, connect(credentials).await?).await } => outcome,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    runner.stop().await;
    outcome
}

async fn connect(credentials: &RunnerCredentials) -> io::Result<impl AsyncRead + AsyncWrite> {
    let node = std::env::var(NODE_VARIABLE).unwrap_or_default();
    let mut tries = 1;
    loop {
        let outcome = timeout(CONNECT_WAIT, credentials.connect(&node)).await;
        match outcome.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => return Ok(stream),
            Err(error) if tries == CONNECT_TRIES => {
                let address = &credentials.address;
                return Err(io::Error::other(format!("Cannot reach the bot at {address}: {error}")));
            }
            Err(_) => sleep(Duration::from_millis(500) * tries).await,
        }
        tries += 1;
    }
}

/// Returns when the host closes the connection or falls silent.
async fn serve(runner: &Arc<Runner>, stream: impl AsyncRead + AsyncWrite) -> io::Result<()> {
    let (orders, driver) = Orders::new(stream);
    tokio::select! {
        _ = driver => Ok(()),
        outcome = handle_orders(runner, orders) => outcome,
    }
}

async fn handle_orders(runner: &Arc<Runner>, mut orders: Orders) -> io::Result<()> {
    let mut longest_silence = FIRST_SILENCE;
    let mut handlers = JoinSet::new();
    loop {
        let next = timeout(longest_silence, orders.receive()).await;
        let next = next.map_err(|_| io::Error::other("The bot stopped answering."))?;
        let Some((order, channel)) = next else { return Ok(()) };
        if let Order::Begin { lost_after, .. } = order {
            longest_silence = lost_after;
        }
        while handlers.try_join_next().is_some() {}
        handlers.spawn(runner.clone().handle(order, channel));
    }
}
