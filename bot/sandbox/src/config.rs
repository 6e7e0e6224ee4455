//! The `[sandbox]` section of the config file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::HostPattern;

/// The `[sandbox]` section.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SandboxConfig {
    /// What confines a worker.
    pub backend: Backend,
    /// Further host paths that every sandbox can read, each at its own path.
    pub read_only: Vec<PathBuf>,
    /// Whether sandboxes share a snapshot's files, where the machine can do that. Otherwise each gets a copy.
    pub overlays: bool,
    /// What one sandbox may use.
    pub limits: Limits,
    /// What a sandbox may reach.
    pub network: NetworkConfig,
    /// The cluster's crate reads this table.
    #[serde(rename = "nomad")]
    _nomad: IgnoredAny,
}

impl Default for SandboxConfig {
    fn default() -> Self {
        Self {
            backend: Backend::default(),
            read_only: Vec::new(),
            overlays: true,
            limits: Limits::default(),
            network: NetworkConfig::default(),
            _nomad: IgnoredAny,
        }
    }
}

impl SandboxConfig {
    /// Expands a leading `~`, and starts relative paths at the folder that holds the config file.
    pub fn resolve_paths(&mut self, config_folder: &Path) {
        for path in &mut self.read_only {
            *path = match (path.strip_prefix("~"), std::env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => config_folder.join(&path),
            };
        }
    }
}

/// What confines a worker.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Kernel namespaces, through the `bwrap` program.
    #[default]
    Bubblewrap,
    /// Nothing: commands can read and change whatever the host's user can.
    None,
    /// Bubblewrap on a node of a Nomad cluster.
    Nomad,
}

/// The `[sandbox.limits]` section. A sandbox that passes one is stopped. Zero turns a limit off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Limits {
    /// Memory of all processes together.
    pub memory: ByteSize,
    /// Processes and threads at one time.
    pub processes: u64,
    /// Workspace, home and temporary folder together.
    pub disk: ByteSize,
    /// All that commands print, over the life of the sandbox.
    pub output: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: ByteSize::gib(8), processes: 4096, disk: ByteSize::gib(32), output: ByteSize::gib(1) }
    }
}

/// The `[sandbox.network]` section.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// Hosts reached without asking, for uploads too. Only an exact entry may resolve to a private or local address.
    pub allow: Vec<HostPattern>,
    /// Whether the registries of the operator's package managers may be read, and their mirrors passed in.
    pub registries: bool,
    /// The most that the cache of registries' packages takes. Zero turns it off.
    pub cache_size: ByteSize,
    /// The HTTP proxy to go out through, in place of `HTTPS_PROXY` and `HTTP_PROXY`. Empty means none.
    pub proxy: Option<String>,
    /// Hosts reached without that proxy, besides those in `NO_PROXY`.
    pub no_proxy: Vec<String>,
    /// Connections that one sandbox may have open. Further ones wait their turn.
    pub max_connections: u16,
    /// How long package managers inside wait on a connection, which may be waiting for a person.
    #[serde(with = "humantime_serde")]
    pub client_timeout: Duration,
}

impl Default for NetworkConfig {
    fn default() -> Self {
        Self {
            allow: Vec::new(),
            registries: true,
            cache_size: ByteSize::gib(10),
            proxy: None,
            no_proxy: Vec::new(),
            max_connections: 128,
            client_timeout: Duration::from_secs(24 * 60 * 60),
        }
    }
}
