//! The host's connection to one runner. Whatever comes over it is bounded in size and in time.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use humantime_serde::re::humantime::format_duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Ended;
use crate::remote::protocol::{Order, Reply};
use crate::wire::{Channel, Item, Mux, Note, Receiver, Request, Side};

/// The longest that one transfer may take, however lively the node is.
const TRANSFER_LIMIT: Duration = Duration::from_hours(1);

pub struct Line {
    pub node: String,
    mux: Mux,
    closed: CancellationToken,
    /// Why it closed, if that was not the host's wish.
    cause: Arc<OnceLock<String>>,
    _closes: DropGuard,
}

impl Line {
    pub fn new(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        node: String,
        lost_after: Duration,
    ) -> Self {
        // With `incoming` dropped, each channel that the runner opens is refused.
        let (mux, _, driver) = Mux::new(stream, Side::Host);
        let (closed, cause) = (CancellationToken::new(), Arc::new(OnceLock::new()));
        let (pinged, closing, why) = (mux.clone(), closed.clone(), cause.clone());
        tokio::spawn(async move {
            let mut driver = std::pin::pin!(driver);
            tokio::select! {
                biased;
                () = closing.cancelled() => {}
                error = &mut driver => drop(why.set(match error.kind() {
                    std::io::ErrorKind::InvalidData => error.to_string(),
                    _ => "its connection closed".to_owned(),
                })),
                () = until_silent(&pinged, lost_after) => {
                    drop(why.set(format!("it was silent for {}", format_duration(lost_after))));
                }
            }
            closing.cancel();
        });
        Self { node, mux, _closes: closed.clone().drop_guard(), closed, cause }
    }

    /// Cuts the node off: the sandbox can reach nothing any more, and its runner ends it.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// Closes the line when dropped, even while a transfer still holds it.
    pub fn closer(&self) -> DropGuard {
        self.closed.clone().drop_guard()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Closes the line, and gives the reason. The first cause is the one that counts.
    pub fn lose(&self, cause: &str) -> Ended {
        let cause = match self.mux.is_closed() {
            true => self.cause.get_or_init(|| "its connection closed".to_owned()),
            false => self.cause.get_or_init(|| cause.to_owned()),
        };
        self.close();
        Ended::NodeLost { node: self.node.clone(), cause: cause.clone() }
    }

    pub fn garbled(&self) -> Ended {
        self.lose("it did not answer as it should")
    }

    pub fn order(&self, order: Order) -> Result<Channel, Ended> {
        self.mux.open(&Request::Runner(order)).map_err(|_| self.garbled())
    }

    pub async fn reply(&self, receiver: &mut Receiver) -> Result<Reply, Ended> {
        match receiver.next().await {
            Some(Item::Note(Note::Runner(reply))) => Ok(reply),
            Some(Item::Note(Note::Failed { message, .. })) => {
                let message: String = message.chars().take(2000).collect();
                Err(Ended::HelperDied(format!("on the node {}: {message}", self.node)))
            }
            _ => Err(self.garbled()),
        }
    }

    pub async fn done(&self, receiver: &mut Receiver) -> Result<(), Ended> {
        match self.reply(receiver).await? {
            Reply::Done => Ok(()),
            _ => Err(self.garbled()),
        }
    }

    /// What became of sending. If the node closed the channel, it said why first.
    pub async fn sent<T>(&self, sent: std::io::Result<T>, receiver: &mut Receiver) -> Result<T, Ended> {
        match sent {
            Ok(value) => self.done(receiver).await.map(|()| value),
            Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {
                Err(self.done(receiver).await.err().unwrap_or_else(|| self.garbled()))
            }
            Err(error) => Err(unreadable(&error)),
        }
    }

    /// Closing the line also frees any thread that the transfer has blocked.
    pub async fn in_time<T>(&self, transfer: impl Future<Output = Result<T, Ended>>) -> Result<T, Ended> {
        let outcome = tokio::time::timeout(TRANSFER_LIMIT, transfer).await;
        outcome.unwrap_or_else(|_| Err(self.lose("moving its files took over an hour")))
    }
}

pub fn unreadable(error: &std::io::Error) -> Ended {
    Ended::HelperDied(format!("the host cannot read the files that it is to send: {error}"))
}

async fn until_silent(mux: &Mux, lost_after: Duration) {
    loop {
        tokio::time::sleep(lost_after / 6).await;
        let Ok(mut channel) = mux.open(&Request::Runner(Order::Ping)) else { continue };
        if tokio::time::timeout(lost_after, channel.receiver.next()).await.is_err() {
            return;
        }
    }
}
