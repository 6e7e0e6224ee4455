//! One bubblewrap sandbox per assignment, the way to the helper inside it, and the egress proxy.
//!
//! Make one [`Sandboxes`], and [`start`](Sandboxes::start) a [`Sandbox`] from a [`Spec`] for each assignment.

mod checkpoint;
mod command;
mod config;
mod copy;
mod disk;
mod error;
mod files;
mod launch;
mod layer;
mod network;
mod news;
mod overlay;
mod own_files;
mod process;
pub mod remote;
mod sandbox;
mod sandboxes;
mod snapshots;
mod spec;
mod state;

use threadwright_helper::{tree, wire};

pub use checkpoint::pack_state;
pub use command::{Captured, Command, Output};
pub use config::{Backend, Limits, NetworkConfig, SandboxConfig};
pub use error::{Ended, Error, Result};
pub use files::FileContents;
pub use network::{Decision, Gatekeeper, HostPattern, HostPort, Need, RegistryCredential};
pub use news::News;
pub use overlay::is_broken_overlay;
pub use own_files::OwnFiles;
pub use process::Process;
pub use sandbox::Sandbox;
pub use sandboxes::Sandboxes;
pub use snapshots::{Snapshots, keep_workspace_only};
pub use spec::{Spec, ToolchainSet};
pub use state::{measure_state, remove_state};
pub use threadwright_helper::{Exit, Limit};
