//! `threadwright runner`: one sandbox on a node. It lasts as long as its connection to the host, and leaves nothing.

mod cache;
mod orders;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::protocol::Order;
use super::ticket::{self, Ticket};
use crate::wire::{Mux, Request, Side};
use crate::{Error, Result, tree};
use orders::Runner;

const DIALS: u32 = 4;
const DIAL_WAIT: Duration = Duration::from_secs(10);
/// Until the host names its own figure.
const FIRST_SILENCE: Duration = Duration::from_secs(60);

/// Serves one sandbox to the host that this process's variables name, and returns once all of it is gone.
///
/// The program must have called [`run_helper_if_asked`](crate::run_helper_if_asked).
pub fn run_runner() -> Result<()> {
    let (Some(ticket), Some(parent)) =
        (Ticket::from_env(), std::env::var_os(ticket::FOLDER).map(PathBuf::from))
    else {
        return Err(Error::Invalid(
            "The bot starts `runner` on a cluster's nodes, and there is no need to run it by hand. To use a \
             cluster, set `sandbox.backend = \"nomad\"`."
                .into(),
        ));
    };
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let folder = tempfile::Builder::new().prefix("sandbox-").permissions(private).tempdir_in(&parent);
    let folder = folder.map_err(Error::host("make a folder in", &parent))?.keep();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.and_then(|runtime| runtime.block_on(run(&ticket, folder.clone())));
    tree::remove(&folder).map_err(Error::host("remove", &folder))?;
    outcome.map_err(|error| Error::Invalid(error.to_string()))
}

async fn run(ticket: &Ticket, folder: PathBuf) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let runner = Arc::new(Runner::new(folder)?);
    let outcome = tokio::select! {
        outcome = async { serve(&runner, dial(ticket).await?).await } => outcome,
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    };
    runner.stop().await;
    outcome
}

async fn dial(ticket: &Ticket) -> io::Result<impl AsyncRead + AsyncWrite> {
    let (node, mut tries) = (std::env::var(ticket::NODE).unwrap_or_default(), 1);
    loop {
        match timeout(DIAL_WAIT, ticket.dial(&node)).await.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => return Ok(stream),
            Err(error) if tries == DIALS => {
                return Err(io::Error::other(format!(
                    "Cannot reach the host at {}: {error}",
                    ticket.address
                )));
            }
            Err(_) => sleep(Duration::from_millis(500) * tries).await,
        }
        tries += 1;
    }
}

/// Returns when the host closes the connection or falls silent.
async fn serve(runner: &Arc<Runner>, stream: impl AsyncRead + AsyncWrite) -> io::Result<()> {
    let (_mux, mut incoming, driver) = Mux::new(stream, Side::Helper);
    let obey = async {
        let (mut silence, mut orders) = (FIRST_SILENCE, JoinSet::new());
        while let Some((Request::Runner(order), channel)) =
            timeout(silence, incoming.recv()).await.map_err(|_| io::Error::other("The host fell silent."))?
        {
            if let Order::Begin { lost_after, .. } = order {
                silence = lost_after;
            }
            while orders.try_join_next().is_some() {}
            orders.spawn(runner.clone().obey(order, channel));
        }
        Ok(())
    };
    tokio::select! {
        _ = driver => Ok(()),
        outcome = obey => outcome,
    }
}
