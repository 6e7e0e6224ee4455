//! One sandbox on a node, as the host sees it: its files going there and coming back, and its end.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::DropGuard;

use super::line::Line;
use super::mounts::{Digests, Mounted};
use super::placement::Placement;
use super::{Listener, News, Remote};
use crate::remote::protocol::{Order, Reply, receive_with, send_with};
use crate::remote::store::{Joined, Store};
use crate::sandbox::Keeper;
use crate::{Ended, Limit};

/// How long a node has to say that every process is gone, before it is cut off.
const STOP_WAIT: Duration = Duration::from_secs(60);
/// A runner sends a whole layer before those stored pass twice its files, so an honest one stays within this.
const STORED_PER_DISK_LIMIT: u64 = 3;
const STORED_BESIDES: u64 = 256 << 20;

pub struct Node {
    pub(super) line: Line,
    pub(super) mounts: Mutex<Vec<Mounted>>,
    pub(super) digests: Digests,
    /// `None` once no more layers can be added.
    pub(super) store: Mutex<Option<Store>>,
    pub(super) is_disposable: bool,
    pub(super) disk_limit: u64,
}

impl Node {
    pub(super) async fn restore(&self) -> Result<(), Ended> {
        let layers = self.store.lock().await.as_ref().map(Store::layers).unwrap_or_default();
        let mut channel = self.line.order(Order::Apply { mount: None })?;
        let sent = send_with(&channel.sender, move |sink| io::copy(&mut Joined::new(layers), sink)).await;
        self.line.sent(sent, &mut channel.receiver).await.map(drop)
    }

    /// Makes the node's copy of each mount what the host has now.
    pub async fn refresh_mounts(self: &Arc<Self>) -> Result<(), Ended> {
        self.to_the_end(|node| async move {
            for (number, mounted) in node.mounts.lock().await.iter_mut().enumerate() {
                mounted.refresh(&node.line, number, &node.digests).await?;
            }
            Ok(())
        })
        .await
    }

    /// Stores what has changed since the last time.
    pub async fn checkpoint(self: &Arc<Self>) -> Result<(), Ended> {
        if self.is_disposable {
            return Ok(());
        }
        self.to_the_end(|node| async move {
            // The runner builds each layer on the last that it sent, so after a failure the store stays taken.
            let mut slot = node.store.lock().await;
            *slot = Some(node.add_layer(slot.take().ok_or(Ended::Stopped)?).await?);
            Ok(())
        })
        .await
    }

    async fn add_layer(&self, mut store: Store) -> Result<Store, Ended> {
        let mut channel = self.line.order(Order::Checkpoint { stored: store.size() })?;
        let is_whole = match self.line.reply(&mut channel.receiver).await? {
            Reply::Done => return Ok(store),
            Reply::Layer { is_whole } => is_whole,
            _ => return Err(self.line.garbled()),
        };
        let bound = match self.disk_limit {
            0 => u64::MAX,
            limit => limit.saturating_mul(STORED_PER_DISK_LIMIT).saturating_add(STORED_BESIDES),
        };
        let added =
            receive_with(channel.receiver, move |layer| store.add(is_whole, layer, bound).map(|()| store));
        added.await.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => self.line.garbled(),
            io::ErrorKind::FileTooLarge => Ended::Limit(Limit::Disk(self.disk_limit)),
            _ => Ended::HelperDied(format!("the host cannot store its files: {error}")),
        })
    }

    /// In a task of its own, so that a caller who gives up does not leave the two ends at odds.
    async fn to_the_end<F>(self: &Arc<Self>, transfer: impl FnOnce(Arc<Self>) -> F) -> Result<(), Ended>
    where
        F: Future<Output = Result<(), Ended>> + Send + 'static,
    {
        let (node, transfer) = (self.clone(), transfer(self.clone()));
        tokio::spawn(async move { node.line.in_time(transfer).await }).await.unwrap_or(Err(Ended::Stopped))
    }

    /// Returns once every process is gone, with `reason` made more exact.
    async fn stop(&self, reason: &Ended) -> Result<Ended, Ended> {
        let mut channel = self.line.order(Order::Stop)?;
        match (tokio::time::timeout(STOP_WAIT, self.line.reply(&mut channel.receiver)).await, reason) {
            (Ok(Ok(Reply::Gone { limit: Some(limit), .. })), Ended::HelperDied(_)) => Ok(Ended::Limit(limit)),
            (Ok(Ok(Reply::Gone { last_words: Some(words), .. })), Ended::HelperDied(_)) => {
                Ok(Ended::HelperDied(words.chars().take(2000).collect()))
            }
            (Ok(Ok(Reply::Gone { .. })), _) => Ok(reason.clone()),
            _ => Err(self.line.lose("it did not stop the sandbox")),
        }
    }
}

/// A sandbox's hold on its node.
pub struct Tenancy {
    pub(super) node: Arc<Node>,
    pub(super) placement: Placement,
    pub(super) remote: Arc<Remote>,
    pub(super) listener: Listener,
    pub(super) _closer: DropGuard,
}

impl Tenancy {
    /// Cuts the node off and frees the state folder, before anyone hears of the end.
    pub(super) async fn leave(self, reason: Ended) -> Ended {
        self.node.line.close();
        self.node.store.lock().await.take();
        self.placement.remove().await;
        if let Ended::NodeLost { node, cause } = &reason {
            tracing::warn!(node, cause, "a node was lost");
            self.remote.note_lost(node);
            (self.listener)(News::Lost(node.clone()));
        }
        reason
    }
}

impl Keeper for Tenancy {
    async fn cut_short(&self) -> Ended {
        self.node.line.closed().await;
        self.node.line.garbled()
    }

    async fn finish(self, reason: Ended) -> Ended {
        let reason = match self.node.stop(&reason).await {
            Ok(reason) => {
                if let Err(failure) = self.node.checkpoint().await {
                    tracing::warn!(%failure, "a sandbox's files stay as they were after its last command");
                }
                reason
            }
            // Cut off is as good as stopped.
            Err(_) if reason == Ended::Stopped => reason,
            Err(lost) => lost,
        };
        self.leave(reason).await
    }
}
