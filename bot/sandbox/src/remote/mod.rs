//! All that a backend needs to run sandboxes on other machines.
//!
//! On the host, a [`RemoteBackend`] takes a [`RemoteSpec`] and has a runner on some machine launch the helper. The two
//! talk over a [`Mux`], of which the helper's stream is one [`Channel`]. Files travel as layers, from a
//! [`LayerSource`] to a [`LayerTarget`], and between sandboxes they stay in the state folder's [`LayerStore`].

mod settings;
mod spec;

use std::sync::Arc;

use async_trait::async_trait;

pub use settings::{HelperInfo, LaunchSettings};
pub use spec::{MountSource, RemoteSpec};

pub use crate::checkpoint::LayerStore;
pub use crate::launch::{Launched, Plan};
pub use crate::layer::{FileStamp, FolderIndex, LayerSource, LayerTarget};
pub use crate::news::NewsListener;
pub use crate::tree::remove as remove_tree;
pub use crate::wire::{Channel, Mux, Orders, Receiver, Sender, relay};
use crate::{Ended, Result};

/// Starts helpers on other machines. See [`Sandboxes::with_remote`](crate::Sandboxes::with_remote).
#[async_trait]
pub trait RemoteBackend: Send + Sync + 'static {
    /// Gets ready to start sandboxes, without waiting for a machine. The error says what to fix.
    async fn check(&self) -> Result<()>;

    /// Like [`check`](Self::check), but changes nothing that a running bot may be using.
    async fn check_from_outside(&self) -> Result<()>;

    /// Gets a machine, gives it the sandbox's files, and has it launch the helper.
    async fn start(&self, spec: RemoteSpec) -> Result<RemoteHelper>;
}

/// A helper that runs on another machine, and has yet to be set up.
pub struct RemoteHelper {
    /// Carries the helper's stream.
    pub channel: Channel,
    /// What [`Plan::info`] said there.
    pub info: HelperInfo,
    /// Its files and processes.
    pub sandbox: Arc<dyn RemoteSandbox>,
}

/// The files and processes of one sandbox on another machine. An error ends the sandbox.
#[async_trait]
pub trait RemoteSandbox: Send + Sync + 'static {
    /// Makes the machine's copy of each mount what the host has now.
    async fn refresh_mounts(&self) -> Result<(), Ended>;

    /// Stores on the host what has changed since the last time.
    async fn checkpoint(&self) -> Result<(), Ended>;

    /// Returns if the machine is lost.
    async fn lost(&self) -> Ended;

    /// Called once, with the helper's stream closed. Returns once every process is gone or cut off and the state
    /// folder is free, with `reason` made more exact.
    async fn finish(&self, reason: Ended) -> Ended;
}
