//! How the command line reaches a running bot: one line each way, on a socket that is named after the data folder.
//!
//! The socket is abstract, so that a crash leaves nothing in the folder. Each end checks who the other is.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use threadwright_host::{Error, Host, Registry, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::{commands, health};

const LONGEST_LINE: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(90);

/// What a running bot can be asked.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Order {
    /// To say whether it is well.
    Health,
    /// To read its config again.
    Reload,
}

type Answer = Result<String, String>;

fn address(data_dir: &Path) -> io::Result<SocketAddr> {
    let folder = fs::metadata(data_dir)?;
    SocketAddr::from_abstract_name(format!("threadwright/{}/{}", folder.dev(), folder.ino()))
}

/// Root, this user, or whoever owns the data folder.
fn is_trusted(stream: &UnixStream, data_dir: &Path) -> io::Result<bool> {
    Ok([0, rustix::process::geteuid().as_raw(), fs::metadata(data_dir)?.uid()]
        .contains(&stream.peer_cred()?.uid()))
}

async fn write(stream: &mut UnixStream, line: &impl Serialize) -> io::Result<()> {
    stream.write_all(&serde_json::to_vec(line)?).await?;
    stream.shutdown().await
}

async fn read<T: serde::de::DeserializeOwned>(stream: &mut UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    tokio::time::timeout(PATIENCE, stream.take(LONGEST_LINE).read_to_end(&mut line)).await??;
    Ok(serde_json::from_slice(&line)?)
}

/// Gives an order to the bot that is running on `data_dir`, and returns what it says.
pub async fn send(data_dir: &Path, order: Order) -> Result<String> {
    let shown = data_dir.display();
    let stream =
        address(data_dir).and_then(|address| net::UnixStream::connect_addr(&address)).map_err(|_| {
            Error::user(format!(
                "No bot is running on {shown}. Start it, or name its config with `--config`. If you have changed `data_dir`, restart it."
            ))
        })?;
    let exchange = async {
        stream.set_nonblocking(true)?;
        let mut stream = UnixStream::from_std(stream)?;
        if !is_trusted(&stream, data_dir)? {
            return Err(io::Error::other("another user holds its socket"));
        }
        write(&mut stream, &order).await?;
        read::<Answer>(&mut stream).await
    };
    let answer = exchange.await.map_err(|error| {
        Error::user(format!(
            "The bot on {shown} did not answer ({error}). Run this as its user, and look at its log."
        ))
    })?;
    answer.map_err(Error::user)
}

pub(crate) fn register(registry: &mut Registry) {
    let (host, listener) = (registry.host().clone(), Arc::new(OnceLock::new()));
    let (starter, slot) = (host.clone(), Arc::clone(&listener));
    registry.on_start(move || {
        match listen(starter.data_dir()) {
            Ok(listener) => drop(slot.set(listener)),
            Err(error) => tracing::warn!(%error, "`threadwright health` and `reload` cannot reach this bot"),
        }
        async { Ok(()) }
    });
    registry.task("operations.control", move || serve(host.clone(), Arc::clone(&listener)));
}

fn listen(data_dir: &Path) -> io::Result<UnixListener> {
    let listener = net::UnixListener::bind_addr(&address(data_dir)?)?;
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

async fn serve(host: Host, listener: Arc<OnceLock<UnixListener>>) -> Result<()> {
    let Some(listener) = listener.get() else { return Ok(()) };
    loop {
        let (stream, _) = listener.accept().await?;
        if is_trusted(&stream, host.data_dir()).unwrap_or(false) {
            tokio::spawn(obey(host.clone(), stream));
        }
    }
}

async fn obey(host: Host, mut stream: UnixStream) -> io::Result<()> {
    let answer: Answer = match read(&mut stream).await? {
        Order::Reload => {
            host.reload(None).await.map(|done| commands::describe(&done)).map_err(|error| error.to_string())
        }
        Order::Health => match health::problems(&host).await {
            problems if problems.is_empty() => Ok("The bot is well.".to_owned()),
            problems => Err(format!("The bot is running. {}", problems.join(" "))),
        },
    };
    write(&mut stream, &answer.map_err(|problem| host.redactor().redact(&problem))).await
}
