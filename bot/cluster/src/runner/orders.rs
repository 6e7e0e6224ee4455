//! What a runner does for each of the host's orders.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use threadwright_sandbox::remote::{
    Channel, FolderIndex, LaunchSettings, Launched, LayerSource, LayerTarget, Sender, relay,
};
use threadwright_sandbox::{Ended, Error};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use crate::blocking;
use crate::cluster::ALL_TASKS_VARIABLE;
use crate::digest::Digest;
use crate::protocol::{Order, Reply};

/// Layers may take this much besides twice the files before a whole one replaces them.
const SLACK: u64 = 64 << 20;
/// About what a record takes, besides a file's contents.
const RECORD_SIZE: u64 = 128;

pub struct Runner {
    folder: PathBuf,
    state: PathBuf,
    cache: OnceLock<Cache>,
    /// What the host has of the state folder.
    checkpointed: Mutex<FolderIndex>,
    end: CancellationToken,
    /// The task that sees the sandbox's processes gone.
    running: Mutex<Option<JoinHandle<Ended>>>,
}

impl Runner {
    pub fn new(folder: PathBuf) -> io::Result<Self> {
        let state = folder.join("state");
        fs::create_dir(&state)?;
        Ok(Self {
            folder,
            state,
            cache: OnceLock::new(),
            checkpointed: Mutex::default(),
            end: CancellationToken::new(),
            running: Mutex::default(),
        })
    }

    pub async fn handle(self: Arc<Self>, order: Order, channel: Channel) {
        let sender = channel.sender.clone();
        let _host_has_gone = match self.carry_out(order, channel).await {
            Ok(None) => return,
            Ok(Some(reply)) => sender.reply(&reply).await,
            Err(error) => {
                sender.fail(error.to_string().trim_start_matches("The sandbox cannot start: ")).await
            }
        };
    }

    /// Returns the reply that is still to be sent.
    async fn carry_out(self: &Arc<Self>, order: Order, channel: Channel) -> io::Result<Option<Reply>> {
        match order {
            Order::Begin { cache, .. } => self.begin(cache)?,
            Order::Ping => {}
            Order::Apply { mount } => self.apply(mount, channel).await?,
            Order::Offer { mount, path, mode, digest } => {
                self.take_offer(mount, path.into(), LayerTarget::mount_mode(mode), digest, channel).await?;
            }
            Order::Launch(settings) => {
                self.launch(settings, channel).await.map_err(io::Error::other)?;
                return Ok(None);
            }
            Order::Checkpoint { stored } => return self.checkpoint(stored, &channel.sender).await,
            Order::Stop => return Ok(Some(stopped(self.stop().await))),
        }
        Ok(Some(Reply::Done))
    }

    fn begin(&self, cache: Option<(OsString, u64)>) -> io::Result<()> {
        let Some((folder, size)) = cache else { return Ok(()) };
        let cache = Cache::open(folder.clone().into(), size).map_err(|error| {
            io::Error::other(format!("the `cache_dir` {} cannot be used: {error}", folder.display()))
        })?;
        self.cache.get_or_init(|| cache);
        Ok(())
    }

    fn mount_folder(&self, number: usize) -> PathBuf {
        self.folder.join(format!("mount-{number}"))
    }

    fn target(&self, mount: Option<usize>) -> io::Result<LayerTarget> {
        let Some(folder) = mount.map(|number| self.mount_folder(number)) else {
            return LayerTarget::of_state(&self.state);
        };
        fs::create_dir_all(&folder)?;
        LayerTarget::of_mount(&folder)
    }

    async fn apply(&self, mount: Option<usize>, channel: Channel) -> io::Result<()> {
        let target = self.target(mount)?;
        let applied = channel.receiver.receive_with(move |layers| target.apply(layers)).await;
        applied.map_err(|error| io::Error::other(format!("the sandbox's files cannot be written: {error}")))
    }

    async fn take_offer(
        self: &Arc<Self>,
        mount: usize,
        path: PathBuf,
        mode: u32,
        digest: Digest,
        channel: Channel,
    ) -> io::Result<()> {
        let runner = self.clone();
        let wanted = path.clone();
        let take =
            move || runner.target(Some(mount))?.put(&wanted, |to| runner.cache()?.take(&digest, mode, to));
        if blocking(take).await.is_ok() {
            return Ok(());
        }
        channel.sender.reply(&Reply::NotCached).await?;
        let runner = self.clone();
        channel
            .receiver
            .receive_with(move |data| {
                runner.target(Some(mount))?.put(&path, |to| runner.cache()?.keep(&digest, mode, data, to))
            })
            .await
    }

    fn cache(&self) -> io::Result<&Cache> {
        self.cache.get().ok_or_else(|| io::Error::other("no cache was named"))
    }

    /// Starts the helper just as the host would on its own machine, and joins its stream to the channel.
    async fn launch(&self, settings: LaunchSettings, channel: Channel) -> Result<(), Error> {
        let mut running = self.running.lock().await;
        let plan = settings.plan(&self.state, |number| self.mount_folder(number), self.own_folders()).await?;
        let state = self.state.clone();
        let restored = blocking(move || LayerSource::of_state(&state)?.settle_and_scan()).await;
        *self.checkpointed.lock().await = restored.map_err(Error::host("read", &self.state))?;

        let reply = Reply::Launched(plan.info());
        let (stream, launched) = plan.launch().await?;
        let relay = async move {
            if channel.sender.reply(&reply).await.is_ok() {
                relay(channel, stream).await;
            }
        };
        *running = Some(tokio::spawn(supervise(launched, relay, self.end.clone())));
        Ok(())
    }

    /// What no sandbox may see.
    fn own_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.folder.clone()];
        folders.extend(std::env::var_os(ALL_TASKS_VARIABLE).and_then(|tasks| fs::canonicalize(tasks).ok()));
        folders.extend(self.cache.get().map(|cache| cache.folder.clone()));
        folders
    }

    /// Returns once every process is gone.
    pub async fn stop(&self) -> Ended {
        self.end.cancel();
        let mut running = self.running.lock().await;
        let Some(gone) = running.as_mut() else { return Ended::Stopped };
        let ended = gone.await.unwrap_or(Ended::Stopped);
        *running = None;
        ended
    }

    async fn checkpoint(&self, stored: u64, sender: &Sender) -> io::Result<Option<Reply>> {
        let mut checkpointed = self.checkpointed.lock().await;
        let source = LayerSource::of_state(&self.state)?;
        let (mut found, source) = blocking(move || Ok((source.settle_and_scan()?, source))).await?;
        let changed = layer_size(&checkpointed, &found);
        if stored > 0 && changed == 0 && found.len() == checkpointed.len() {
            return Ok(Some(Reply::Done));
        }
        let most_stored = layer_size(&FolderIndex::new(), &found).saturating_mul(2).saturating_add(SLACK);
        let is_whole = stored == 0 || stored.saturating_add(changed) > most_stored;
        let mut known = std::mem::take(&mut *checkpointed);
        if is_whole {
            known.clear();
        }
        sender.reply(&Reply::Layer { is_whole }).await?;
        let layer = sender.send_with(move |sink| {
            source.write_layer(&known, &mut found, sink)?;
            source.write_new_objects(&known, &mut found, sink)?;
            Ok(found)
        });
        *checkpointed = layer.await?;
        Ok(None)
    }
}

/// Runs `relay` until it ends, a limit is passed or `end` is cancelled. Returns once every process is gone.
async fn supervise(launched: Launched, relay: impl Future<Output = ()>, end: CancellationToken) -> Ended {
    // Leaving this closes the helper's stream.
    let limit = tokio::select! {
        limit = launched.limit_passed() => Some(limit),
        _ = end.run_until_cancelled(relay) => None,
    };
    // Only the host knows whether it wished this, so the helper's last output is read in any case.
    launched.finish(limit.map_or(Ended::HelperDied(String::new()), Ended::Limit)).await
}

fn stopped(ended: Ended) -> Reply {
    match ended {
        Ended::Limit(limit) => Reply::Stopped { limit: Some(limit), last_output: None },
        Ended::HelperDied(output) if !output.is_empty() => {
            Reply::Stopped { limit: None, last_output: Some(output) }
        }
        _ => Reply::Stopped { limit: None, last_output: None },
    }
}

/// About how large the layer from `old` to `new` is.
fn layer_size(old: &FolderIndex, new: &FolderIndex) -> u64 {
    let changed = new.iter().filter(|(path, stamp)| !stamp.is_in(old, path));
    changed.fold(0, |size, (_, stamp)| size.saturating_add(stamp.size).saturating_add(RECORD_SIZE))
}
