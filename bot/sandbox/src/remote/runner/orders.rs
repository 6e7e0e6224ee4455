//! What a runner does for each of the host's orders.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use bytesize::ByteSize;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::cache::Cache;
use crate::launch::Launcher;
use crate::remote::layer::{Index, Source, Target};
use crate::remote::protocol::{Digest, Launch, Order, Reply, aside, receive_with, send_with};
use crate::remote::ticket;
use crate::state::blocking;
use crate::wire::{self, Channel, Note, Sender};
use crate::{Ended, Limits, SandboxConfig, Spec};

/// Layers may take this much besides twice the files before a whole one replaces them.
const SLACK: u64 = 64 << 20;
/// About what a record takes, besides a file's contents.
const RECORD_SIZE: u64 = 128;

pub struct Runner {
    folder: PathBuf,
    state: PathBuf,
    cache: OnceLock<Cache>,
    /// What the host has of the state folder.
    checkpointed: Mutex<Index>,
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

    pub async fn obey(self: Arc<Self>, order: Order, channel: Channel) {
        let sender = channel.sender.clone();
        let outcome = match order {
            Order::Begin { cache, .. } => self.begin(cache).map(|()| Some(Reply::Done)),
            Order::Ping => Ok(Some(Reply::Done)),
            Order::Apply { mount } => self.apply(mount, channel).await.map(|()| Some(Reply::Done)),
            Order::Offer { mount, path, mode, digest } => self
                .take_offer(mount, path.into(), Target::mount_mode(mode), digest, channel)
                .await
                .map(|()| Some(Reply::Done)),
            Order::Launch(launch) => {
                self.launch(launch, channel).await.map(|()| None).map_err(io::Error::other)
            }
            Order::Checkpoint { stored } => self.checkpoint(stored, &sender).await,
            Order::Stop => Ok(Some(match self.stop().await {
                Ended::Limit(limit) => Reply::Gone { limit: Some(limit), last_words: None },
                Ended::HelperDied(words) if !words.is_empty() => {
                    Reply::Gone { limit: None, last_words: Some(words) }
                }
                _ => Reply::Gone { limit: None, last_words: None },
            })),
        };
        let note = match outcome {
            Ok(None) => return,
            Ok(Some(reply)) => Note::Runner(reply),
            Err(error) => {
                let message = error
                    .to_string()
                    .trim_start_matches("The sandbox cannot start: ")
                    .chars()
                    .take(2000)
                    .collect();
                Note::Failed { not_found: false, message }
            }
        };
        let _host_has_gone = sender.note(&note).await;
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

    fn target(&self, mount: Option<usize>) -> io::Result<Target> {
        let Some(folder) = mount.map(|number| self.mount_folder(number)) else {
            return Target::of_state(&self.state);
        };
        fs::create_dir_all(&folder)?;
        Target::of_mount(&folder)
    }

    async fn apply(&self, mount: Option<usize>, channel: Channel) -> io::Result<()> {
        let target = self.target(mount)?;
        let applied = receive_with(channel.receiver, move |layers| target.apply(layers)).await;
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
        let (runner, wanted) = (self.clone(), path.clone());
        let take =
            move || runner.target(Some(mount))?.put(&wanted, |to| runner.cache()?.take(&digest, mode, to));
        if aside(take).await.is_ok() {
            return Ok(());
        }
        channel.sender.note(&Note::Runner(Reply::Lacking)).await?;
        let runner = self.clone();
        receive_with(channel.receiver, move |data| {
            runner.target(Some(mount))?.put(&path, |to| runner.cache()?.keep(&digest, mode, data, to))
        })
        .await
    }

    fn cache(&self) -> io::Result<&Cache> {
        self.cache.get().ok_or_else(|| io::Error::other("no cache was named"))
    }

    /// Starts the helper just as the host would on its own machine, and joins its stream to the channel.
    async fn launch(&self, launch: Launch, channel: Channel) -> crate::Result<()> {
        let mut running = self.running.lock().await;
        let mut spec = Spec::new(&self.state).read_only_workspace(launch.read_only_workspace);
        spec.checkout_name = launch.checkout_name;
        for (number, (name, inside)) in launch.mounts.into_iter().enumerate() {
            spec = spec.mount(self.mount_folder(number).join(name), inside);
        }
        let spec = launch.programs.into_iter().fold(spec, Spec::program);
        let [memory, processes, disk, output] = launch.limits;
        let limits =
            Limits { memory: ByteSize(memory), processes, disk: ByteSize(disk), output: ByteSize(output) };
        let config = SandboxConfig {
            read_only: launch.read_only.into_iter().map(Into::into).collect(),
            ..Default::default()
        };
        let hidden = [self.folder.clone()]
            .into_iter()
            .chain(launch.hidden.into_iter().map(Into::into))
            .chain(std::env::var_os(ticket::TASKS).and_then(|tasks| fs::canonicalize(tasks).ok()))
            .chain(self.cache.get().map(|cache| cache.folder.clone()))
            .collect();
        let trust_files: Vec<PathBuf> = launch.trust_files.into_iter().map(Into::into).collect();
        let (plan, restored) = blocking(move || {
            let plan = Launcher::new(&config, hidden).plan(&spec, &limits, &trust_files)?;
            let restored = Source::of_state(&spec.state).and_then(|source| source.settle_and_scan());
            Ok((plan, restored.map_err(crate::Error::host("read", &spec.state))?))
        })
        .await?;
        *self.checkpointed.lock().await = restored;

        let reply = Reply::Launched { env: plan.env.clone(), watched: plan.watched.clone() };
        let (stream, launched) = plan.launch().await?;
        let end = self.end.clone();
        *running = Some(tokio::spawn(async move {
            let relay = async move {
                if channel.sender.note(&Note::Runner(reply)).await.is_ok() {
                    wire::relay(channel, stream).await;
                }
            };
            // Leaving this closes the helper's stream.
            let limit = tokio::select! {
                limit = launched.limit_passed() => Some(limit),
                _ = end.run_until_cancelled(relay) => None,
            };
            // Only the host knows whether it wished this, so the helper's last words are read in any case.
            launched.finish(limit.map_or(Ended::HelperDied(String::new()), Ended::Limit)).await
        }));
        Ok(())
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
        let (mut checkpointed, source) = (self.checkpointed.lock().await, Source::of_state(&self.state)?);
        let (mut found, source) = aside(move || Ok((source.settle_and_scan()?, source))).await?;
        let size_beyond = |known: &Index| {
            let new = found.iter().filter(|(path, stamp)| !stamp.is_in(known, path));
            new.fold(0, |size: u64, (_, stamp)| size.saturating_add(stamp.size).saturating_add(RECORD_SIZE))
        };
        let (changed, all) = (size_beyond(&checkpointed), size_beyond(&Index::new()));
        if stored > 0 && changed == 0 && found.len() == checkpointed.len() {
            return Ok(Some(Reply::Done));
        }
        let is_whole =
            stored == 0 || stored.saturating_add(changed) > all.saturating_mul(2).saturating_add(SLACK);
        let known = Some(std::mem::take(&mut *checkpointed)).filter(|_| !is_whole).unwrap_or_default();
        sender.note(&Note::Runner(Reply::Layer { is_whole })).await?;
        *checkpointed = send_with(sender, move |sink| {
            source.write_layer(&known, &mut found, sink)?;
            source.write_new_objects(&known, &mut found, sink).map(|()| found)
        })
        .await?;
        Ok(None)
    }
}
