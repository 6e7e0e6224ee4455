//! A running sandbox, as the host sees it.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::{mpsc, watch};

use crate::launch::{Launched, Layout};
use crate::remote::RemoteSandbox;
use crate::spec::Mount;
use crate::wire::{self, Channel, Incoming, Item, Mux, Note, Receiver, Request, Side};
use crate::{Backend, Ended, Error, HostPort, Result};

/// How long the helper has for an answer that waits on nothing but itself and the disk.
const ANSWER_WAIT: Duration = Duration::from_secs(120);

/// A running sandbox. Calls may overlap. Dropping it ends it, without waiting as [`stop`](Self::stop) does.
pub struct Sandbox {
    pub(crate) link: Link,
    pub(crate) backend: Backend,
    pub(crate) layout: Layout,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) read_only_workspace: bool,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) host_port: Option<HostPort>,
    /// Set if it runs on another machine.
    pub(crate) remote: Option<Arc<dyn RemoteSandbox>>,
    pub(crate) _toolchain_locks: Vec<Arc<File>>,
}

impl Sandbox {
    /// What confines it.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// The workspace as commands see it: `/checkout/NAME` or `/workspace`, or without a backend the host's path.
    pub fn workspace_path(&self) -> &Path {
        &self.layout.workspace
    }

    /// The private home as commands see it.
    pub fn home_path(&self) -> &Path {
        &self.layout.home
    }

    /// The temporary folder as commands see it.
    pub fn tmp_path(&self) -> &Path {
        &self.layout.tmp
    }

    /// Where commands see a host path that [`Spec::mount`](crate::Spec::mount) was given, or one below it.
    pub fn mount_path(&self, host: impl AsRef<Path>) -> Option<PathBuf> {
        self.mounts.iter().find_map(|mount| {
            let below = host.as_ref().strip_prefix(&mount.host).ok()?;
            Some(mount.inside.iter().chain(below).collect())
        })
    }

    /// The port that its spec asked for, if it did.
    pub fn host_port(&self) -> Option<&HostPort> {
        self.host_port.as_ref()
    }

    /// Connects to a loopback port inside. It fails if nothing listens there.
    pub async fn connect(&self, port: u16) -> Result<DuplexStream> {
        let mut channel = self.link.open(Request::Connect { port }).await?;
        match self.link.answer(&mut channel.receiver).await {
            Some(Item::Note(Note::Started)) => {
                let (ours, theirs) = tokio::io::duplex(wire::CHUNK);
                tokio::spawn(wire::relay(channel, theirs));
                Ok(ours)
            }
            other => Err(self.link.failure(other).await),
        }
    }

    /// On a cluster, returns once the host has all that was written so far. On this machine it does nothing.
    ///
    /// Running a command and writing a file do this by themselves. It is for the work of a [`Process`](crate::Process).
    pub async fn checkpoint(&self) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        self.link.end_on_error(remote.checkpoint().await).await
    }

    /// Mounts show the host's files as they are now, also on another machine.
    pub(crate) async fn refresh_mounts(&self) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        self.link.end_on_error(remote.refresh_mounts().await).await
    }

    /// Kills every process, and returns once all are gone or their node is cut off. The state folder stays.
    pub async fn stop(&self) {
        self.link.end(Ended::Stopped);
        self.link.ended().await;
    }

    /// Returns once the sandbox has ended and every process is gone, with the reason.
    pub async fn ended(&self) -> Ended {
        self.link.ended().await
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.link.end(Ended::Stopped);
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox").field("backend", &self.backend).finish_non_exhaustive()
    }
}

/// What owns a helper's processes, on this machine or another.
pub(crate) trait HelperOwner: Send + Sync + 'static {
    /// Returns if it finds a reason of its own for the sandbox to end.
    fn failure(&self) -> impl Future<Output = Ended> + Send;

    /// Called with the stream closed. Returns once every process is gone, with `reason` made more exact.
    fn finish(self, reason: Ended) -> impl Future<Output = Ended> + Send;
}

impl HelperOwner for Launched {
    async fn failure(&self) -> Ended {
        Ended::Limit(self.limit_passed().await)
    }

    async fn finish(self, reason: Ended) -> Ended {
        Self::finish(self, reason).await
    }
}

impl HelperOwner for Arc<dyn RemoteSandbox> {
    async fn failure(&self) -> Ended {
        self.lost().await
    }

    async fn finish(self, reason: Ended) -> Ended {
        RemoteSandbox::finish(&*self, reason).await
    }
}

/// The stream to a helper, and the task that sees the sandbox to its end.
#[derive(Clone)]
pub(crate) struct Link {
    mux: Mux,
    end: mpsc::Sender<Ended>,
    ended: watch::Receiver<Option<Ended>>,
}

impl Link {
    pub fn new(
        stream: impl AsyncRead + AsyncWrite + Send + 'static,
        owner: impl HelperOwner,
    ) -> (Self, Incoming) {
        let (mux, incoming, driver) = Mux::new(stream, Side::Host);
        let (end, mut end_asked) = mpsc::channel(1);
        let (publish, ended) = watch::channel(None);
        tokio::spawn(async move {
            // Leaving this drops the driver, which closes the stream and every channel.
            let reason = tokio::select! {
                biased;
                reason = end_asked.recv() => reason.unwrap_or(Ended::Stopped),
                reason = owner.failure() => reason,
                error = driver => Ended::HelperDied(match error.kind() {
                    std::io::ErrorKind::InvalidData => error.to_string(),
                    _ => "its helper exited".to_owned(),
                }),
            };
            publish.send_replace(Some(owner.finish(reason).await));
        });
        (Self { mux, end, ended }, incoming)
    }

    /// The first reason given is the one that counts.
    pub fn end(&self, reason: Ended) {
        let _ = self.end.try_send(reason);
    }

    pub async fn ended(&self) -> Ended {
        let mut ended = self.ended.clone();
        let reason = ended.wait_for(Option::is_some).await.ok().and_then(|reason| reason.clone());
        reason.unwrap_or(Ended::Stopped)
    }

    async fn end_on_error(&self, outcome: Result<(), Ended>) -> Result<()> {
        let Err(reason) = outcome else { return Ok(()) };
        self.end(reason);
        Err(Error::Ended(self.ended().await))
    }

    pub async fn open(&self, request: Request) -> Result<Channel> {
        match self.mux.open(&request) {
            Ok(channel) => Ok(channel),
            Err(_) if self.mux.is_closed() => Err(Error::Ended(self.ended().await)),
            Err(_) => Err(Error::Invalid("The command is too long. Write it to a file and run that.".into())),
        }
    }

    /// The next message, where the helper has no reason to be slow.
    pub async fn answer(&self, receiver: &mut Receiver) -> Option<Item> {
        tokio::time::timeout(ANSWER_WAIT, receiver.next()).await.ok().flatten()
    }

    /// The error for a message that is not the one hoped for. A helper that makes no sense ends its sandbox.
    pub async fn failure(&self, item: Option<Item>) -> Error {
        match item {
            Some(Item::Note(Note::Failed { not_found: true, message })) => Error::NotFound(message),
            Some(Item::Note(Note::Failed { message, .. })) => Error::Inside(message),
            _ => {
                self.end(Ended::HelperDied("its helper did not answer as it should".into()));
                Error::Ended(self.ended().await)
            }
        }
    }
}
