//! What one sandbox is to be like.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use crate::news::NewsListener;
use crate::{Gatekeeper, HostPattern, Limits, News, RegistryCredential};

/// A description of one sandbox, for [`Sandboxes::start`](crate::Sandboxes::start).
#[derive(Clone)]
#[must_use]
pub struct Spec {
    pub(crate) state: PathBuf,
    pub(crate) read_only_workspace: bool,
    pub(crate) checkout_name: Option<String>,
    pub(crate) toolchains: ToolchainSet,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) programs: Vec<PathBuf>,
    pub(crate) allowed: Vec<HostPattern>,
    pub(crate) has_host_port: bool,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) gatekeeper: Option<Arc<dyn Gatekeeper>>,
    pub(crate) forwards: Vec<Forward>,
    pub(crate) credentials: Vec<RegistryCredential>,
    pub(crate) limits: Option<Limits>,
    pub(crate) is_disposable: bool,
    pub(crate) listener: Option<NewsListener>,
}

#[derive(Debug, Clone)]
pub(crate) struct Mount {
    pub host: PathBuf,
    pub inside: PathBuf,
    /// Whether its files stay as they are while the sandbox lives.
    pub is_fixed: bool,
}

/// Toolchains that come before the machine's own, for [`Spec::toolchains`].
#[derive(Debug, Clone, Default)]
pub struct ToolchainSet {
    /// Host folders that do not change, each with the path at which it is shown read-only.
    pub folders: Vec<(PathBuf, PathBuf)>,
    /// The start of the `PATH`, as commands see it.
    pub search_path: Vec<PathBuf>,
    /// Variables, which those of the proxy and of [`Spec::env`] replace.
    pub env: Vec<(String, String)>,
    /// Locked files that stay open as long as the [`Sandbox`](crate::Sandbox) does.
    pub locks: Vec<Arc<File>>,
}

impl ToolchainSet {
    /// [`search_path`](Self::search_path), as the host sees it.
    pub fn host_search_path(&self) -> Vec<PathBuf> {
        let on_host = |folder: &PathBuf| {
            let mut mounts = self.folders.iter();
            let mounted =
                mounts.find_map(|(host, inside)| Some(host.join(folder.strip_prefix(inside).ok()?)));
            mounted.unwrap_or_else(|| folder.clone())
        };
        self.search_path.iter().map(on_host).collect()
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Forward {
    pub inside_port: u16,
    pub host: String,
    pub port: u16,
}

impl Spec {
    /// A sandbox without a network whose workspace, home and temporary folder live in the host folder `state`.
    ///
    /// The folder is made if it is missing, and one sandbox at a time may use it. Give the same folder again
    /// to go on with earlier work, and [`remove_state`](crate::remove_state) it at the end.
    pub fn new(state: impl Into<PathBuf>) -> Self {
        Self {
            state: state.into(),
            read_only_workspace: false,
            checkout_name: None,
            toolchains: ToolchainSet::default(),
            mounts: Vec::new(),
            programs: Vec::new(),
            allowed: Vec::new(),
            has_host_port: false,
            env: Vec::new(),
            gatekeeper: None,
            forwards: Vec::new(),
            credentials: Vec::new(),
            limits: None,
            is_disposable: false,
            listener: None,
        }
    }

    /// Makes the workspace read-only. Without a backend this binds the file calls only, not commands.
    pub fn read_only_workspace(mut self, read_only: bool) -> Self {
        self.read_only_workspace = read_only;
        self
    }

    /// Shows the workspace at `/checkout/NAME`, with `/workspace` as a link to it. Nothing moves on the host, so
    /// a state folder can be used with any name or none. Without a backend this does nothing.
    pub fn checkout_name(mut self, name: impl Into<String>) -> Self {
        self.checkout_name = Some(name.into());
        self
    }

    /// Sets the toolchains that come before the machine's own. Their package managers' registries are allowed
    /// as the operator's are, for which the host runs them.
    pub fn toolchains(mut self, toolchains: ToolchainSet) -> Self {
        self.mounts.retain(|mount| !mount.is_fixed);
        let folders = toolchains.folders.iter().cloned();
        self.mounts.extend(folders.map(|(host, inside)| Mount { host, inside, is_fixed: true }));
        self.toolchains = toolchains;
        self
    }

    /// Shows a host file or folder read-only at `inside`, an absolute path such as `/mnt/objects`.
    ///
    /// It may lie within a hidden folder. When the host is root, only what every user may read is readable.
    pub fn mount(mut self, host: impl Into<PathBuf>, inside: impl Into<PathBuf>) -> Self {
        self.mounts.push(Mount { host: host.into(), inside: inside.into(), is_fixed: false });
        self
    }

    /// Shows a program of the host's read-only at its real path, with the installation that it belongs to.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.programs.push(path.into());
        self
    }

    /// Sets a variable for every command.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets several variables for every command.
    pub fn envs(mut self, pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.env.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Turns the egress proxy on. The gatekeeper decides on hosts that are not allowed already.
    pub fn network(mut self, gatekeeper: Arc<dyn Gatekeeper>) -> Self {
        self.gatekeeper = Some(gatekeeper);
        self
    }

    /// Allows these hosts with no question asked. Without [`network`](Self::network), it allows no others.
    pub fn allow(mut self, hosts: impl IntoIterator<Item = HostPattern>) -> Self {
        self.allowed.extend(hosts);
        self
    }

    /// Opens a loopback port inside whose connections the caller serves: see [`HostPort`](crate::HostPort).
    pub fn host_port(mut self) -> Self {
        self.has_host_port = true;
        self
    }

    /// Leads a loopback port inside to `host:port` outside, with no question asked.
    pub fn forward(mut self, inside_port: u16, host: impl Into<String>, port: u16) -> Self {
        self.forwards.push(Forward { inside_port, host: host.into(), port });
        self
    }

    /// Lets the sandbox read from a private registry. The proxy adds the token, which stays outside.
    pub fn registry_credential(mut self, credential: RegistryCredential) -> Self {
        self.credentials.push(credential);
        self
    }

    /// Says that no later sandbox needs what this one writes, so that a cluster's node need not send it back.
    pub fn disposable(mut self) -> Self {
        self.is_disposable = true;
        self
    }

    /// Tells `listener` what becomes of the sandbox on a cluster. On this machine there is nothing to tell.
    pub fn on_news(mut self, listener: impl Fn(News) + Send + Sync + 'static) -> Self {
        self.listener = Some(Arc::new(listener));
        self
    }

    /// Replaces the configured limits, as when saving the work of a sandbox that passed its disk limit.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = Some(limits);
        self
    }
}
