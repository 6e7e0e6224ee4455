//! The host's connection to one runner. Whatever comes over it is bounded in size and in time.

use std::io::{self, Write};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use humantime::format_duration;
use threadwright_sandbox::Ended;
use threadwright_sandbox::remote::{Channel, Mux, Receiver};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::protocol::{Order, Reply};

/// The longest that one transfer may take, however lively the node is.
const TRANSFER_LIMIT: Duration = Duration::from_hours(1);
const CLOSED: &str = "its connection closed";

pub struct RunnerConnection {
    pub node: String,
    mux: Mux,
    closed: CancellationToken,
    /// Why it closed, if that was not the host's wish.
    cause: Arc<OnceLock<String>>,
}

impl RunnerConnection {
    pub fn new(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        node: String,
        lost_after: Duration,
    ) -> Self {
        let (mux, driver) = Mux::for_host(stream);
        let closed = CancellationToken::new();
        let cause = Arc::new(OnceLock::new());
        let connection = Self { node, mux: mux.clone(), closed: closed.clone(), cause: cause.clone() };
        tokio::spawn(async move {
            // The channels close when this is dropped, which must be after the cause is set.
            let mut driver = std::pin::pin!(driver);
            let why = tokio::select! {
                biased;
                () = closed.cancelled() => return,
                error = &mut driver => match error.kind() {
                    io::ErrorKind::InvalidData => error.to_string(),
                    _ => CLOSED.to_owned(),
                },
                () = until_silent(&mux, lost_after) => {
                    format!("it was silent for {}", format_duration(lost_after))
                }
            };
            cause.get_or_init(|| why);
            closed.cancel();
        });
        connection
    }

    /// Cuts the node off: the sandbox can reach nothing any more, and its runner ends it.
    pub fn close(&self) {
        self.closed.cancel();
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// The first cause is the one that counts.
    pub fn close_as_lost(&self, cause: &str) -> Ended {
        let cause = if self.mux.is_closed() { CLOSED } else { cause };
        let cause = self.cause.get_or_init(|| cause.to_owned()).clone();
        self.close();
        Ended::NodeLost { node: self.node.clone(), cause }
    }

    /// Closes the connection too.
    pub fn bad_answer(&self) -> Ended {
        self.close_as_lost("it did not answer as it should")
    }

    pub fn order(&self, order: Order) -> Result<Channel, Ended> {
        self.mux.order(&order).map_err(|_| self.bad_answer())
    }

    pub async fn reply(&self, receiver: &mut Receiver) -> Result<Reply, Ended> {
        let reply = receiver.reply().await.ok_or_else(|| self.bad_answer())?;
        reply.map_err(|why| Ended::HelperDied(format!("on the node {}: {why}", self.node)))
    }

    pub async fn expect_done(&self, receiver: &mut Receiver) -> Result<(), Ended> {
        match self.reply(receiver).await? {
            Reply::Done => Ok(()),
            _ => Err(self.bad_answer()),
        }
    }

    /// Sends what `write` writes, and returns once the node has taken it.
    pub async fn upload<T: Send + 'static>(
        &self,
        channel: &mut Channel,
        write: impl FnOnce(&mut dyn Write) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Ended> {
        match channel.sender.send_with(write).await {
            Ok(value) => self.expect_done(&mut channel.receiver).await.map(|()| value),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                // A node that closes the channel says why first.
                self.expect_done(&mut channel.receiver).await?;
                Err(self.bad_answer())
            }
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Closing the connection also frees any thread that the transfer has blocked.
    pub async fn limit_time<T>(&self, transfer: impl Future<Output = Result<T, Ended>>) -> Result<T, Ended> {
        let outcome = timeout(TRANSFER_LIMIT, transfer).await;
        outcome.unwrap_or_else(|_| Err(self.close_as_lost("moving its files took over an hour")))
    }
}

pub fn unreadable(error: io::Error) -> Ended {
    Ended::HelperDied(format!("the bot cannot read the files that it is to send: {error}"))
}

async fn until_silent(mux: &Mux, lost_after: Duration) {
    loop {
        sleep(lost_after / 6).await;
        let Ok(mut channel) = mux.order(&Order::Ping) else { continue };
        if timeout(lost_after, channel.receiver.reply::<Reply>()).await.is_err() {
            return;
        }
    }
}
