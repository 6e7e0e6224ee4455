//! One bubblewrap sandbox per assignment, the helper that runs inside it, and the egress proxy.
//!
//! Call [`run_helper_if_asked`] first thing in `main`: the helper is the program's own executable. Then make
//! one [`Sandboxes`], and [`start`](Sandboxes::start) a [`Sandbox`] from a [`Spec`] for each assignment.

mod checkpoint;
mod command;
mod config;
mod disk;
mod error;
mod files;
mod helper;
mod launch;
mod layer;
mod network;
mod news;
mod process;
pub mod remote;
mod sandbox;
mod sandboxes;
mod snapshot;
mod spec;
mod state;
mod tree;
mod wire;

pub use checkpoint::pack_state;
pub use command::{Captured, Command, Exit, Output};
pub use config::{Backend, Limits, NetworkConfig, SandboxConfig};
pub use error::{Ended, Error, Limit, Result};
pub use files::FileContents;
pub use helper::run_helper_if_asked;
pub use network::{Decision, Gatekeeper, HostPattern, HostPort, Need, RegistryCredential};
pub use news::News;
pub use process::Process;
pub use sandbox::Sandbox;
pub use sandboxes::Sandboxes;
pub use snapshot::{copy_state, keep_workspace_only};
pub use spec::{Spec, ToolchainSet};
pub use state::{measure_state, remove_state};
