//! One sandbox's files, going to its node and coming back.

use std::io;
use std::sync::Arc;

use threadwright_sandbox::remote::LayerStore;
use threadwright_sandbox::{Ended, Limit};
use tokio::sync::Mutex;

use super::connection::RunnerConnection;
use super::mounts::MountSync;
use crate::protocol::{Order, Reply};

/// A runner sends a whole layer before those stored pass twice its files, so an honest one stays within this.
const STORED_PER_DISK_LIMIT: u64 = 3;
const STORED_BESIDES: u64 = 256 << 20;

pub struct FileSync {
    pub connection: Arc<RunnerConnection>,
    pub mounts: Mutex<Vec<MountSync>>,
    /// `None` once no more layers can be added.
    pub store: Mutex<Option<LayerStore>>,
    pub is_disposable: bool,
    pub disk_limit: u64,
}

impl FileSync {
    /// Gives the node what earlier sandboxes left.
    pub async fn restore(&self) -> Result<(), Ended> {
        let mut layers = self.store.lock().await.as_ref().ok_or(Ended::Stopped)?.reader();
        let mut channel = self.connection.order(Order::Apply { mount: None })?;
        self.connection.upload(&mut channel, move |sink| io::copy(&mut layers, sink)).await?;
        Ok(())
    }

    pub async fn refresh_mounts(self: &Arc<Self>) -> Result<(), Ended> {
        let files = self.clone();
        let transfer = async move {
            for (number, mount) in files.mounts.lock().await.iter_mut().enumerate() {
                mount.refresh(&files.connection, number).await?;
            }
            Ok(())
        };
        self.run_detached(transfer).await
    }

    pub async fn checkpoint(self: &Arc<Self>) -> Result<(), Ended> {
        if self.is_disposable {
            return Ok(());
        }
        let files = self.clone();
        let transfer = async move {
            // The runner builds each layer on the last that it sent, so after a failure the store stays taken.
            let mut slot = files.store.lock().await;
            let store = slot.take().ok_or(Ended::Stopped)?;
            *slot = Some(files.add_layer(store).await?);
            Ok(())
        };
        self.run_detached(transfer).await
    }

    async fn add_layer(&self, mut store: LayerStore) -> Result<LayerStore, Ended> {
        let mut channel = self.connection.order(Order::Checkpoint { stored: store.size() })?;
        let is_whole = match self.connection.reply(&mut channel.receiver).await? {
            Reply::Done => return Ok(store),
            Reply::Layer { is_whole } => is_whole,
            _ => return Err(self.connection.bad_answer()),
        };
        let bound = match self.disk_limit {
            0 => u64::MAX,
            limit => limit.saturating_mul(STORED_PER_DISK_LIMIT).saturating_add(STORED_BESIDES),
        };
        let added =
            channel.receiver.receive_with(move |layer| store.add(is_whole, layer, bound).map(|()| store));
        added.await.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => self.connection.bad_answer(),
            io::ErrorKind::FileTooLarge => Ended::Limit(Limit::Disk(self.disk_limit)),
            _ => Ended::HelperDied(format!("the bot cannot store its files: {error}")),
        })
    }

    /// In a task of its own, so that a caller who gives up does not leave the two ends at odds.
    async fn run_detached(
        &self,
        transfer: impl Future<Output = Result<(), Ended>> + Send + 'static,
    ) -> Result<(), Ended> {
        let connection = self.connection.clone();
        let task = tokio::spawn(async move { connection.limit_time(transfer).await });
        task.await.unwrap_or(Err(Ended::Stopped))
    }
}
