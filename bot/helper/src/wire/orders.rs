//! The connection between a host and a runner: the backend's own orders and replies, and bulk data.

use std::io::{self, BufWriter, Read, Write};

use bytes::{Buf, Bytes};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::{CHUNK, Channel, Incoming, Item, Mux, Note, Receiver, Request, Sender, Side};

const LONGEST_FAILURE: usize = 2000;

impl Mux {
    /// The host's end, and the future that moves the bytes. Each channel that the runner opens is refused.
    pub fn for_host(stream: impl AsyncRead + AsyncWrite) -> (Self, impl Future<Output = io::Error>) {
        let (mux, _, driver) = Self::new(stream, Side::Host);
        (mux, driver)
    }

    /// Sends an order, on a channel of its own.
    pub fn order(&self, order: &impl Serialize) -> io::Result<Channel> {
        self.open(&Request::Runner(encode(order)?))
    }
}

/// The runner's end.
pub struct Orders(Incoming);

impl Orders {
    /// Also returns the future that moves the bytes.
    pub fn new(stream: impl AsyncRead + AsyncWrite) -> (Self, impl Future<Output = io::Error>) {
        let (_, incoming, driver) = Mux::new(stream, Side::Helper);
        (Self(incoming), driver)
    }

    /// `None` once the host has gone, or has sent something that is no order.
    pub async fn receive<T: DeserializeOwned>(&mut self) -> Option<(T, Channel)> {
        let (Request::Runner(order), channel) = self.0.recv().await? else { return None };
        Some((postcard::from_bytes(&order).ok()?, channel))
    }
}

impl Sender {
    /// Answers an order.
    pub async fn reply(&self, reply: &impl Serialize) -> io::Result<()> {
        Ok(self.note(&Note::Runner(encode(reply)?)).await?)
    }

    /// Says why an order could not be carried out.
    pub async fn fail(&self, why: &str) -> io::Result<()> {
        let message = why.chars().take(LONGEST_FAILURE).collect();
        Ok(self.note(&Note::Failed { not_found: false, message }).await?)
    }

    /// Sends what `write` writes, and marks the end. It runs on a thread that may block.
    pub async fn send_with<T: Send + 'static>(
        &self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let mut writer = BufWriter::with_capacity(CHUNK, BlockingWriter(Handle::current(), self.clone()));
        let write_all = move || write(&mut writer).and_then(|value| writer.flush().map(|()| value));
        let value = spawn_blocking(write_all).await??;
        self.note(&Note::End).await?;
        Ok(value)
    }
}

impl Receiver {
    /// The reply to an order, or why it failed. `None` if the channel has closed, or brings anything else.
    pub async fn reply<T: DeserializeOwned>(&mut self) -> Option<Result<T, String>> {
        match self.next().await? {
            Item::Note(Note::Runner(reply)) => postcard::from_bytes(&reply).ok().map(Ok),
            Item::Note(Note::Failed { message, .. }) => {
                Some(Err(message.chars().take(LONGEST_FAILURE).collect()))
            }
            _ => None,
        }
    }

    /// Gives `read` what [`Sender::send_with`] sends, on a thread that may block.
    pub async fn receive_with<T: Send + 'static>(
        self,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let mut reader =
            BlockingReader { runtime: Handle::current(), receiver: self, unread: Some(Bytes::new()) };
        spawn_blocking(move || read(&mut reader)).await?
    }
}

fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(message).map_err(io::Error::other)
}

struct BlockingWriter(Handle, Sender);

impl Write for BlockingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.block_on(self.1.data(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct BlockingReader {
    runtime: Handle,
    receiver: Receiver,
    /// `None` after `End`.
    unread: Option<Bytes>,
}

impl Read for BlockingReader {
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
