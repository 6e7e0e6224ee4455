//! How the command line reaches a running bot: an order and its answer, on a socket that is named after the
//! data folder.
//!
//! The socket is abstract, so that a crash leaves nothing in the folder. Each end checks who the other is.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{self, SocketAddr};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fs, io};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, recvmsg, sendmsg,
};
use serde::{Deserialize, Serialize};
use threadwright_host::{Error, Host, Registry, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Interest};
use tokio::net::{UnixListener, UnixStream};

use crate::{commands, health};

const LONGEST_ORDER: usize = 64;
const LONGEST_ANSWER: u64 = 64 << 10;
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
    /// To hand the connection to its [`Terminals`].
    Attach,
}

/// Runs a session for a terminal that has attached. Whoever puts the bot together provides this service.
pub struct Terminals(pub fn(Host, UnixStream));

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

/// The order comes with the data folder, opened. A process that only shares the machine's network cannot open it.
async fn write_order(stream: &UnixStream, order: Order, data_dir: &Path) -> io::Result<()> {
    let order = serde_json::to_vec(&order)?;
    let folder = fs::File::open(data_dir)?;
    let handles = [folder.as_fd()];
    let write = || {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&handles));
        Ok(sendmsg(stream, &[IoSlice::new(&order)], &mut control, SendFlags::NOSIGNAL)?)
    };
    stream.async_io(Interest::WRITABLE, write).await.map(drop)
}

/// `None` if the data folder did not come with it.
async fn read_order(stream: &UnixStream, data_dir: &Path) -> io::Result<Option<Order>> {
    let read = || {
        let mut bytes = [0; LONGEST_ORDER];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let received =
            recvmsg(stream, &mut [IoSliceMut::new(&mut bytes)], &mut control, RecvFlags::CMSG_CLOEXEC)?;
        let folder = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut handles) => handles.next().map(fs::File::from),
            _ => None,
        });
        Ok((serde_json::from_slice(&bytes[..received.bytes])?, folder))
    };
    let (order, folder) = tokio::time::timeout(PATIENCE, stream.async_io(Interest::READABLE, read)).await??;
    let Some(folder) = folder else { return Ok(None) };
    let given = folder.metadata()?;
    let own = fs::metadata(data_dir)?;
    Ok((given.dev() == own.dev() && given.ino() == own.ino()).then_some(order))
}

/// The connection to the bot that is running on `data_dir`, if one is.
fn connect(data_dir: &Path) -> Option<net::UnixStream> {
    net::UnixStream::connect_addr(&address(data_dir).ok()?).ok()
}

async fn exchange(stream: net::UnixStream, data_dir: &Path, order: Order) -> Result<(String, UnixStream)> {
    let exchange = async {
        stream.set_nonblocking(true)?;
        let mut stream = UnixStream::from_std(stream)?;
        if !is_trusted(&stream, data_dir)? {
            return Err(io::Error::other("another user holds its socket"));
        }
        write_order(&stream, order, data_dir).await?;
        if !matches!(order, Order::Attach) {
            stream.shutdown().await?;
        }
        let mut line = String::new();
        BufReader::new((&mut stream).take(LONGEST_ANSWER)).read_line(&mut line).await?;
        Ok((serde_json::from_str::<Answer>(&line)?, stream))
    };
    let outcome = tokio::time::timeout(PATIENCE, exchange).await.unwrap_or_else(|late| Err(late.into()));
    let (answer, stream) = outcome.map_err(|error| {
        Error::user(format!(
            "The bot on {} did not answer ({error}). Run this as its user, and look at its log. After an upgrade, \
             restart it first.",
            data_dir.display()
        ))
    })?;
    Ok((answer.map_err(Error::user)?, stream))
}

/// Gives an order to the bot that is running on `data_dir`, and returns what it says.
pub async fn send(data_dir: &Path, order: Order) -> Result<String> {
    let stream = connect(data_dir).ok_or_else(|| {
        Error::user(format!(
            "No bot is running on {}. Start it, or name its config with `--config`. If you have changed \
             `data_dir`, restart it.",
            data_dir.display()
        ))
    })?;
    Ok(exchange(stream, data_dir, order).await?.0)
}

/// Whether a bot is running on `data_dir`.
pub fn is_running(data_dir: &Path) -> bool {
    connect(data_dir).is_some()
}

/// A connection to the [`Terminals`] of the bot that is running on `data_dir`.
pub async fn open_terminal(data_dir: &Path) -> Result<UnixStream> {
    let stream = connect(data_dir).ok_or_else(|| Error::user("The bot has just stopped. Try again."))?;
    Ok(exchange(stream, data_dir, Order::Attach).await?.1)
}

pub(crate) fn register(registry: &mut Registry) {
    let host = registry.host().clone();
    let listener = Arc::new(OnceLock::new());
    let starter = host.clone();
    let slot = Arc::clone(&listener);
    registry.on_start(move || {
        match listen(starter.data_dir()) {
            Ok(listener) => drop(slot.set(listener)),
            Err(error) => {
                tracing::warn!(%error, "`threadwright chat`, `health` and `reload` cannot reach this bot")
            }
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
    let Some(order) = read_order(&stream, host.data_dir()).await? else { return Ok(()) };
    let terminals = host.service::<Terminals>().filter(|_| matches!(order, Order::Attach));
    let answer: Answer = match order {
        Order::Reload => {
            host.reload(None).await.map(|done| commands::describe(&done)).map_err(|error| error.to_string())
        }
        Order::Health => match health::problems(&host).await {
            problems if problems.is_empty() => Ok("The bot is well.".to_owned()),
            problems => Err(format!("The bot is running. {}", problems.join(" "))),
        },
        Order::Attach if terminals.is_some() => Ok(String::new()),
        Order::Attach => Err("The running bot does not let a terminal attach. Stop it first.".to_owned()),
    };
    let answer = answer.map_err(|problem| host.redactor().redact(&problem));
    stream.write_all((serde_json::to_string(&answer)? + "\n").as_bytes()).await?;
    if let Some(terminals) = terminals {
        terminals.0(host, stream);
    }
    Ok(())
}
