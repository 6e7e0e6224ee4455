//! The one byte stream between host and helper: what is said on it. `mux` is how.

#![allow(missing_docs, reason = "only the sandbox crate uses it, and what is not plain is said")]

mod mux;
mod orders;

use std::ffi::OsString;
use std::io;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

pub use mux::{CHUNK, Channel, Closed, Incoming, Mux, Receiver, Sender, Side};
pub use orders::Orders;

use crate::{Exit, Limit};

/// Each side writes this first. The number changes with any change to the frames or to the types below.
const GREETING: &[u8; 24] = b"threadwright-sandbox/04\n";

/// What a channel is opened for.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// The first channel. Answered by `Ready`, and later perhaps by `Passed`.
    Setup(Setup),
    /// Answered by `Started`, output and `Exited`. Input goes the other way, up to `End`.
    Run(Run),
    /// Answered by `File`, at most `limit` bytes and `End`.
    Read { path: OsString, limit: u64 },
    /// Answered by `File`.
    Resolve { path: OsString },
    /// Followed by data and `End`; answered by `File`. `mode` applies to a new file.
    Write { path: OsString, mode: u32 },
    /// From the helper: a connection came to the listener with this index. Data and `End` go both ways.
    Connection { listener: usize },
    /// An order for a runner, on the connection that carries a helper's stream to another machine.
    Runner(Vec<u8>),
    /// Answered by `Started`. After the host's `End` come the paths of the files that were used meanwhile, each
    /// ended by a NUL, and `End`.
    WatchOpens { folder: OsString },
    /// A connection to a loopback port inside. Answered by `Started`; then data and `End` go both ways.
    Connect { port: u16 },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Setup {
    /// Loopback ports to listen on; 0 is any.
    pub listen: Vec<u16>,
    pub max_connections: u16,
    /// The folders that count towards the disk limit: the workspace, the home and the temporary one.
    pub writable: Vec<OsString>,
    /// The limits that the helper is to watch.
    pub limits: Vec<Limit>,
    /// Whether its folders lie on a snapshot.
    pub has_overlays: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub argv: Vec<OsString>,
    pub cwd: OsString,
    pub env: Vec<(String, String)>,
    pub merge_output: bool,
    pub has_input: bool,
}

/// Anything on a channel that is not data.
#[derive(Debug, Serialize, Deserialize)]
pub enum Note {
    Ready {
        ports: Vec<u16>,
    },
    Passed(Limit),
    Started,
    Exited(Exit),
    File {
        real_path: OsString,
        size: u64,
    },
    End,
    Failed {
        not_found: bool,
        message: String,
    },
    /// A runner's reply.
    Runner(Vec<u8>),
}

impl Note {
    pub fn failed(what: impl std::fmt::Display, error: &io::Error) -> Self {
        let message = format!("{what}: {error}").chars().take(2000).collect();
        Self::Failed { not_found: error.kind() == io::ErrorKind::NotFound, message }
    }
}

/// One message on a channel.
#[derive(Debug)]
pub enum Item {
    Data(Bytes),
    ErrorData(Bytes),
    Note(Note),
}

/// Sends all that `source` gives, then `End`.
pub async fn send_stream(sender: &Sender, mut source: impl AsyncRead + Unpin) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(CHUNK);
    while source.read_buf(&mut buffer).await? > 0 {
        sender.data(&buffer).await?;
        buffer.clear();
    }
    Ok(sender.note(&Note::End).await?)
}

/// Writes data to `sink` up to `End`, then shuts it down.
pub async fn receive_stream(receiver: &mut Receiver, mut sink: impl AsyncWrite + Unpin) -> io::Result<()> {
    loop {
        match receiver.next().await {
            Some(Item::Data(bytes)) => sink.write_all(&bytes).await?,
            Some(Item::Note(Note::End)) => return sink.shutdown().await,
            _ => return Err(Closed.into()),
        }
    }
}

/// Joins a channel to a connection until both directions have ended.
pub async fn relay(channel: Channel, connection: impl AsyncRead + AsyncWrite) {
    let Channel { sender, mut receiver } = channel;
    let (source, sink) = tokio::io::split(connection);
    let outward = async {
        tokio::select! {
            // What the peer sent before it closed is still to be delivered, so closing is no failure here.
            result = send_stream(&sender, source) => if sender.is_closed() { Ok(()) } else { result },
            () = sender.interrupted() => Ok(()),
        }
    };
    let _ = tokio::try_join!(outward, receive_stream(&mut receiver, sink));
}
