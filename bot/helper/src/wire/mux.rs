//! Many channels over one byte stream. Each may have only `WINDOW` messages unread, so a slow one stalls no
//! other, and a hostile peer can make this side hold only a bounded amount.
//!
//! A frame is a kind (1 byte), a channel id (8), a length (4) and that many bytes.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{GREETING, Item, Note, Request};

/// The most data in one frame.
pub const CHUNK: usize = 32 * 1024;
const LARGEST_REQUEST: usize = 4 << 20;
const WINDOW: usize = 8;
const CREDIT_STEP: usize = WINDOW / 2;
/// Data frames waiting to be written. Other frames never wait, and have the rest of the queue.
const QUEUED_DATA: usize = 32;
const QUEUED_FRAMES: usize = 16 * 1024;
const QUEUED_CHANNELS: usize = 1024;

const OPEN: u8 = 1;
const DATA: u8 = 2;
const ERROR_DATA: u8 = 3;
const NOTE: u8 = 4;
const CREDIT: u8 = 5;
const INTERRUPT: u8 = 6;
const CLOSE: u8 = 7;

/// Which end this is. The number is the parity of the channel ids that it makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Host = 0,
    Helper = 1,
}

/// The channel or the whole stream is gone.
#[derive(Debug)]
pub struct Closed;

impl From<Closed> for io::Error {
    fn from(_: Closed) -> Self {
        io::ErrorKind::BrokenPipe.into()
    }
}

/// The channels that the peer opens.
pub type Incoming = mpsc::Receiver<(Request, Channel)>;
type Frame = (Vec<u8>, Option<OwnedSemaphorePermit>);

/// One end of a byte stream that carries many channels.
#[derive(Clone)]
pub struct Mux(Arc<Shared>);

struct Shared {
    /// `None` once the stream has ended.
    slots: Mutex<Option<HashMap<u64, Slot>>>,
    next_id: AtomicU64,
    frames: mpsc::Sender<Frame>,
    room: Arc<Semaphore>,
    overflowed: CancellationToken,
}

struct Slot {
    inbox: mpsc::Sender<Item>,
    credit: Arc<Semaphore>,
    interrupted: CancellationToken,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.credit.close();
        self.interrupted.cancel();
    }
}

struct CloseAllOnDrop(Mux);

impl Drop for CloseAllOnDrop {
    fn drop(&mut self) {
        self.0.0.slots.lock().take();
        self.0.0.room.close();
    }
}

impl Mux {
    /// Also returns the future that moves the bytes. When it ends or is dropped, every channel closes.
    pub fn new(
        stream: impl AsyncRead + AsyncWrite,
        side: Side,
    ) -> (Self, Incoming, impl Future<Output = io::Error>) {
        let (frames, outgoing) = mpsc::channel(QUEUED_FRAMES);
        let (opened, incoming) = mpsc::channel(QUEUED_CHANNELS);
        let mux = Self(Arc::new(Shared {
            slots: Mutex::new(Some(HashMap::new())),
            next_id: AtomicU64::new(side as u64),
            frames,
            room: Arc::new(Semaphore::new(QUEUED_DATA)),
            overflowed: CancellationToken::new(),
        }));
        let guard = CloseAllOnDrop(mux.clone());
        let driver = async move {
            let guard = guard;
            let (source, sink) = tokio::io::split(stream);
            let result = tokio::select! {
                result = guard.0.read_frames(source, side, opened) => result,
                result = write_frames(sink, outgoing) => result,
                () = guard.0.0.overflowed.cancelled() => Err(violation("it stopped reading")),
            };
            result.err().unwrap_or_else(|| Closed.into())
        };
        (mux, incoming, driver)
    }

    /// Whether the stream has ended.
    pub fn is_closed(&self) -> bool {
        self.0.slots.lock().is_none()
    }

    pub fn open(&self, request: &Request) -> io::Result<Channel> {
        let payload = postcard::to_stdvec(request).map_err(io::Error::other)?;
        if payload.len() > LARGEST_REQUEST {
            return Err(io::ErrorKind::ArgumentListTooLong.into());
        }
        let id = self.0.next_id.fetch_add(2, Ordering::Relaxed);
        let channel = self.register(id)?;
        self.queue(OPEN, id, &payload, None);
        Ok(channel)
    }

    fn register(&self, id: u64) -> Result<Channel, Closed> {
        let (inbox, items) = mpsc::channel(WINDOW);
        let credit = Arc::new(Semaphore::new(WINDOW));
        let interrupted = CancellationToken::new();
        let slot = Slot { inbox, credit: credit.clone(), interrupted: interrupted.clone() };
        self.0.slots.lock().as_mut().ok_or(Closed)?.insert(id, slot);
        let handle = Arc::new(Handle { mux: self.clone(), id, credit, interrupted });
        Ok(Channel { sender: Sender(handle.clone()), receiver: Receiver { handle, items, taken: 0 } })
    }

    fn remove(&self, id: u64) -> bool {
        self.0.slots.lock().as_mut().is_some_and(|slots| slots.remove(&id).is_some())
    }

    fn queue(&self, kind: u8, id: u64, payload: &[u8], room: Option<OwnedSemaphorePermit>) {
        let frame = [&[kind][..], &id.to_be_bytes(), &(payload.len() as u32).to_be_bytes(), payload].concat();
        if self.0.frames.try_send((frame, room)).is_err() {
            self.0.overflowed.cancel();
        }
    }

    async fn read_frames(
        &self,
        source: impl AsyncRead + Unpin,
        side: Side,
        opened: mpsc::Sender<(Request, Channel)>,
    ) -> io::Result<()> {
        let mut source = BufReader::new(source);
        let mut greeting = [0; GREETING.len()];
        source.read_exact(&mut greeting).await?;
        if &greeting != GREETING {
            return Err(violation("it speaks another version"));
        }
        let largest = if side == Side::Host { CHUNK } else { LARGEST_REQUEST };
        loop {
            let kind = source.read_u8().await?;
            let id = source.read_u64().await?;
            let length = source.read_u32().await? as usize;
            if length > largest {
                return Err(violation("a frame is too long"));
            }
            let mut payload = vec![0; length];
            source.read_exact(&mut payload).await?;
            match kind {
                OPEN if id % 2 != side as u64 => {
                    let request = postcard::from_bytes(&payload).map_err(|_| violation("bad request"))?;
                    let new = (request, self.register(id)?);
                    match side {
                        // With the queue full, dropping the channel refuses it.
                        Side::Host => drop(opened.try_send(new)),
                        Side::Helper => drop(opened.send(new).await),
                    }
                }
                CLOSE => drop(self.remove(id)),
                _ => self.deliver(kind, id, payload)?,
            }
        }
    }

    fn deliver(&self, kind: u8, id: u64, payload: Vec<u8>) -> io::Result<()> {
        let slots = self.0.slots.lock();
        // Frames may cross with this side's closing of the channel.
        let Some(slot) = slots.as_ref().and_then(|slots| slots.get(&id)) else { return Ok(()) };
        let item = match kind {
            DATA => Item::Data(payload.into()),
            ERROR_DATA => Item::ErrorData(payload.into()),
            NOTE => Item::Note(postcard::from_bytes(&payload).map_err(|_| violation("bad note"))?),
            CREDIT if slot.credit.available_permits() + CREDIT_STEP <= WINDOW => {
                slot.credit.add_permits(CREDIT_STEP);
                return Ok(());
            }
            INTERRUPT => {
                slot.interrupted.cancel();
                return Ok(());
            }
            _ => return Err(violation("unexpected frame")),
        };
        match slot.inbox.try_send(item) {
            Err(mpsc::error::TrySendError::Full(_)) => Err(violation("it sent more than it had credit for")),
            _ => Ok(()),
        }
    }
}

async fn write_frames(
    mut sink: impl AsyncWrite + Unpin,
    mut frames: mpsc::Receiver<Frame>,
) -> io::Result<()> {
    sink.write_all(GREETING).await?;
    sink.flush().await?;
    while let Some((frame, _room)) = frames.recv().await {
        sink.write_all(&frame).await?;
        sink.flush().await?;
    }
    Ok(())
}

fn violation(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the other end broke the protocol: {what}"))
}

/// Closes once both halves are dropped.
pub struct Channel {
    /// The half that writes.
    pub sender: Sender,
    /// The half that reads.
    pub receiver: Receiver,
}

struct Handle {
    mux: Mux,
    id: u64,
    credit: Arc<Semaphore>,
    interrupted: CancellationToken,
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.mux.remove(self.id) {
            self.mux.queue(CLOSE, self.id, &[], None);
        }
    }
}

/// The half of a [`Channel`] that writes.
#[derive(Clone)]
pub struct Sender(Arc<Handle>);

impl Sender {
    pub async fn data(&self, bytes: &[u8]) -> Result<(), Closed> {
        self.send(DATA, bytes).await
    }

    pub async fn error_data(&self, bytes: &[u8]) -> Result<(), Closed> {
        self.send(ERROR_DATA, bytes).await
    }

    pub async fn note(&self, note: &Note) -> Result<(), Closed> {
        let payload = postcard::to_stdvec(note).ok().filter(|payload| payload.len() <= CHUNK);
        self.send(NOTE, &payload.ok_or(Closed)?).await
    }

    /// Signals the peer, ahead of any messages that it has not read.
    pub fn interrupt(&self) {
        self.0.mux.queue(INTERRUPT, self.0.id, &[], None);
    }

    /// Returns once the peer has interrupted or closed the channel.
    pub async fn interrupted(&self) {
        self.0.interrupted.cancelled().await;
    }

    pub fn is_closed(&self) -> bool {
        self.0.credit.is_closed()
    }

    async fn send(&self, kind: u8, bytes: &[u8]) -> Result<(), Closed> {
        for chunk in bytes.chunks(CHUNK) {
            let credit = self.0.credit.acquire().await.map_err(|_| Closed)?;
            let room = self.0.mux.0.room.clone().acquire_owned().await.map_err(|_| Closed)?;
            credit.forget();
            self.0.mux.queue(kind, self.0.id, chunk, Some(room));
        }
        Ok(())
    }
}

/// The half of a [`Channel`] that reads.
pub struct Receiver {
    handle: Arc<Handle>,
    items: mpsc::Receiver<Item>,
    taken: usize,
}

impl Receiver {
    /// The next message, or `None` once the channel has closed and all were read. Safe to cancel.
    pub async fn next(&mut self) -> Option<Item> {
        let item = self.items.recv().await?;
        self.taken += 1;
        if self.taken.is_multiple_of(CREDIT_STEP) {
            self.handle.mux.queue(CREDIT, self.handle.id, &[], None);
        }
        Some(item)
    }
}

#[cfg(test)]
mod tests;
