//! What the host asks of a runner, each on a channel of its own. A runner asks nothing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, BufWriter, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use crate::Limit;
use crate::wire::{CHUNK, Item, Note, Receiver, Sender};

/// A file's SHA-256.
pub type Digest = [u8; 32];

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The first. Answered by `Done`.
    Begin { lost_after: Duration, cache: Option<(OsString, u64)> },
    /// Answered by `Done`.
    Ping,
    /// Followed by layers and `End`; answered by `Done`. They go to a mount, or else to the state folder.
    Apply { mount: Option<usize> },
    /// A large file of a mount. Answered by `Done`, or by `Lacking`, which asks for data and `End` first.
    Offer { mount: usize, path: OsString, mode: u32, digest: Digest },
    /// Answered by `Launched`. Then the channel is the helper's stream.
    Launch(Launch),
    /// Answered by `Done` if nothing has changed, or else by `Layer`, data and `End`. The host holds `stored` bytes.
    Checkpoint { stored: u64 },
    /// Answered by `Gone`, once every process is.
    Stop,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub read_only_workspace: bool,
    pub checkout_name: Option<String>,
    /// The name of each mount in its folder, and where it is seen inside.
    pub mounts: Vec<(OsString, OsString)>,
    /// These four are paths on the node.
    pub hidden: Vec<OsString>,
    pub read_only: Vec<OsString>,
    pub programs: Vec<OsString>,
    pub trust_files: Vec<OsString>,
    /// Memory, processes, disk and output.
    pub limits: [u64; 4],
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Lacking,
    Launched {
        env: BTreeMap<String, String>,
        watched: Vec<Limit>,
    },
    /// A whole layer replaces all before it.
    Layer {
        is_whole: bool,
    },
    Gone {
        limit: Option<Limit>,
        last_words: Option<String>,
    },
}

/// Sends what `write` writes, and then `End`. It runs on a thread that may block.
pub async fn send_with<T: Send + 'static>(
    sender: &Sender,
    write: impl FnOnce(&mut dyn Write) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let mut outlet = BufWriter::with_capacity(CHUNK, Outlet(Handle::current(), sender.clone()));
    let written = aside(move || write(&mut outlet).and_then(|value| outlet.flush().map(|()| value))).await?;
    sender.note(&Note::End).await?;
    Ok(written)
}

/// Gives `read` the data up to `End`, on a thread that may block.
pub async fn receive_with<T: Send + 'static>(
    receiver: Receiver,
    read: impl FnOnce(&mut dyn Read) -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    let mut inlet = Inlet { runtime: Handle::current(), receiver, unread: Some(Bytes::new()) };
    aside(move || read(&mut inlet)).await
}

pub async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

struct Outlet(Handle, Sender);

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.block_on(self.1.data(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Inlet {
    runtime: Handle,
    receiver: Receiver,
    /// `None` after `End`.
    unread: Option<Bytes>,
}

impl Read for Inlet {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.as_ref().is_some_and(Bytes::is_empty) {
            self.unread = match self.runtime.block_on(self.receiver.next()) {
                Some(Item::Data(bytes)) if !bytes.is_empty() => Some(bytes),
                Some(Item::Note(Note::End)) => None,
                _ => return Err(io::ErrorKind::BrokenPipe.into()),
            };
        }
        self.unread.as_mut().map_or(Ok(0), |unread| unread.reader().read(buffer))
    }
}

/// Copies all of `source`, and returns its digest.
pub fn copy_and_digest(source: &mut dyn Read, sink: &mut dyn Write) -> io::Result<Digest> {
    let (mut context, mut buffer) = (ring::digest::Context::new(&ring::digest::SHA256), vec![0; CHUNK]);
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return context.finish().as_ref().try_into().map_err(io::Error::other);
        }
        context.update(&buffer[..length]);
        sink.write_all(&buffer[..length])?;
    }
}
