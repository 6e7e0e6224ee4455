//! The `[sandbox]` section of the config file.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use threadwright_support::schema::{DurationText, SizeText};

use crate::HostPattern;

/// The `[sandbox]` section.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct SandboxConfig {
    /// What confines a worker. `"nomad"` runs bubblewrap on a cluster. With `"none"`, a worker can reach all that the
    /// bot can.
    pub backend: Backend,
    /// More paths of the bot's machine that every sandbox can read, each at its own path. A whole home, `/etc` and the
    /// like are refused.
    pub read_only: Vec<PathBuf>,
    /// Whether sandboxes share a snapshot's files, where the machine can do that. Otherwise each gets a copy.
    pub overlays: bool,
    /// What one sandbox may use. A sandbox that passes a limit is stopped. `0` turns a limit off.
    pub limits: Limits,
    /// What a sandbox may reach.
    pub network: NetworkConfig,
    /// The cluster's crate reads this table.
    #[serde(rename = "nomad")]
    #[schemars(skip)]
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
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
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct Limits {
    /// Memory of all processes together.
    #[schemars(with = "SizeText")]
    pub memory: ByteSize,
    /// Processes and threads at one time.
    pub processes: u64,
    /// Workspace, home and `/tmp` together.
    #[schemars(with = "SizeText")]
    pub disk: ByteSize,
    /// All that commands print, over the life of the sandbox.
    #[schemars(with = "SizeText")]
    pub output: ByteSize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: ByteSize::gib(8), processes: 4096, disk: ByteSize::gib(32), output: ByteSize::gib(1) }
    }
}

/// The `[sandbox.network]` section.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// Hosts that are reached without a card, for uploads too: `"example.test"` or `"*.example.test"`, either with
    /// `:port`. Only an exact entry may resolve to a private or local address.
    #[schemars(with = "Vec<String>", extend("default" = []))]
    pub allow: Vec<HostPattern>,
    /// Whether sandboxes may read the package registries that the bot's machine uses, and get its mirror settings.
    pub registries: bool,
    /// The most that the cache of downloaded packages takes. `0` turns it off.
    #[schemars(with = "SizeText")]
    pub cache_size: ByteSize,
    /// An `http://` proxy to go out through, perhaps with a login. `""` means none. Unset: `HTTPS_PROXY` and
    /// `HTTP_PROXY`.
    pub proxy: Option<String>,
    /// Hosts reached without that proxy, besides those in `NO_PROXY`.
    pub no_proxy: Vec<String>,
    /// How many connections one sandbox may have open, forwards included. As many requests may go to read-only hosts.
    /// More wait their turn.
    pub max_connections: u16,
    /// The timeout that is set for cargo, npm, pnpm, Yarn, pip and uv. It is long, since a connection may be waiting
    /// for a person.
    #[serde(with = "humantime_serde")]
    #[schemars(with = "DurationText")]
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
