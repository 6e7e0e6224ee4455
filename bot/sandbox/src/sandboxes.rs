//! Starts sandboxes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::Mode;
use rustix::process::{geteuid, umask};
use tokio::sync::OnceCell;

use crate::launch::{self, Launcher, Layout};
use crate::network::{Egress, Network};
use crate::process::check_env;
use crate::remote::{HelperInfo, RemoteBackend, RemoteSandbox, RemoteSpec};
use crate::sandbox::Link;
use crate::spec::Mount;
use crate::state::blocking;
use crate::wire::{self, CHUNK, Incoming, Item, Note, Request, Setup};
use crate::{
    Backend, Command, Ended, Error, HostPort, Limits, NetworkConfig, Result, Sandbox, SandboxConfig, Spec,
    overlay,
};

/// Starts sandboxes. Cheap to make and to clone; what it learns of the machine, it learns once, when needed.
#[derive(Clone)]
pub struct Sandboxes {
    pub(crate) config: Arc<SandboxConfig>,
    pub(crate) why_no_overlays: Arc<OnceCell<Option<String>>>,
    launcher: Arc<Launcher>,
    network: Arc<Network>,
    remote: Option<Arc<dyn RemoteBackend>>,
}

/// A helper that runs, and has yet to be set up.
struct StartedHelper {
    link: Link,
    incoming: Incoming,
    layout: Layout,
    mounts: Vec<Mount>,
    info: HelperInfo,
    remote: Option<Arc<dyn RemoteSandbox>>,
}

impl Sandboxes {
    /// `hidden` names the config file, secret files and the data folder. No sandbox sees them, even where they
    /// lie in a folder that it does see, except for a part that its own [`Spec::mount`] names.
    ///
    /// `downloads` is a folder for the cache of packages and for the certificates that sandboxes trust. It is made
    /// when the first sandbox with a network starts, and from then on no other `Sandboxes` may use it.
    pub fn new(
        config: SandboxConfig,
        hidden: impl IntoIterator<Item = impl Into<PathBuf>>,
        downloads: impl AsRef<Path> + Send + Sync + 'static,
    ) -> Self {
        let launcher = Arc::new(Launcher::new(&config, hidden.into_iter().map(Into::into).collect()));
        let network = Arc::new(Network::new(config.network.clone(), Box::new(downloads)));
        Self { config: Arc::new(config), why_no_overlays: Arc::default(), launcher, network, remote: None }
    }

    /// Sets what starts the sandboxes if the config names a cluster.
    #[must_use]
    pub fn with_remote(self, backend: impl RemoteBackend) -> Self {
        Self { remote: Some(Arc::new(backend)), ..self }
    }

    /// Hides more paths from the sandboxes that start from now on.
    pub fn hide(&self, paths: &[PathBuf]) {
        let mut hidden = self.launcher.hidden.lock();
        let new: Vec<_> = paths.iter().filter(|path| !hidden.contains(path)).cloned().collect();
        hidden.extend(new);
    }

    /// What confines the sandboxes.
    pub fn backend(&self) -> Backend {
        self.config.backend
    }

    /// The configured limits.
    pub fn limits(&self) -> Limits {
        self.config.limits
    }

    /// The `[sandbox.network]` section.
    pub fn network_config(&self) -> &NetworkConfig {
        &self.config.network
    }

    /// Whether sandboxes run on other machines. If so, no snapshot is taken from one or given to one.
    pub fn is_remote(&self) -> bool {
        self.backend() == Backend::Nomad
    }

    /// Has a host that is root write files that its sandboxes, which run as another user, can read.
    ///
    /// What a stricter umask than 022 would have closed to other users is closed on the folder `data` instead.
    /// The umask is the process's, so call this before any thread writes.
    pub fn relax_umask(&self, data: &Path) -> Result<()> {
        if self.backend() == Backend::None || !geteuid().is_root() {
            return Ok(());
        }
        let usual = Mode::WGRP | Mode::WOTH;
        let strict = umask(usual);
        umask(strict & usual);
        // A folder that is missing will be made private.
        let Ok(folder) = rustix::fs::stat(data) else { return Ok(()) };
        let mode = Mode::from_raw_mode(folder.st_mode);
        let closed = strict - usual;
        if mode.intersects(closed) {
            let protected = rustix::fs::chmod(data, mode - closed).map_err(std::io::Error::from);
            protected.map_err(Error::host("protect", data))?;
        }
        Ok(())
    }

    /// Starts a real sandbox and runs a command in it. The error says what to fix.
    ///
    /// A cluster may be busy for long, so it is only asked whether it is there and takes the token.
    pub async fn check(&self) -> Result<()> {
        if let Some(remote) = self.remote()? {
            return remote.check().await;
        }
        let state = tempfile::tempdir().map_err(Error::host("make a folder in", &std::env::temp_dir()))?;
        let sandbox = self.start_as_it_is(Spec::new(state.path())).await?;
        let output = sandbox.run(Command::bash("true").merge_output()).await;
        sandbox.stop().await;
        let cause = match output {
            Ok(output) if output.success() => return Ok(()),
            Ok(output) => format!("bash failed inside ({}): {}", output.exit, output.stdout.text().trim()),
            Err(error) => error.to_string(),
        };
        let fix = "Install bash, or add the folder that holds it to `sandbox.read_only`.".to_owned();
        Err(Error::Unavailable { cause, fix })
    }

    /// Like [`check`](Self::check), for a process that is not the bot: it leaves the cluster's port and tasks alone.
    pub async fn check_from_outside(&self) -> Result<()> {
        match self.remote()? {
            Some(remote) => remote.check_from_outside().await,
            None => self.check().await,
        }
    }

    /// Starts a sandbox, and returns once it takes commands.
    pub async fn start(&self, spec: Spec) -> Result<Sandbox> {
        self.flatten_if_needed(&spec.state).await?;
        self.start_as_it_is(spec).await
    }

    pub(crate) async fn start_as_it_is(&self, mut spec: Spec) -> Result<Sandbox> {
        check_env(&spec.env)?;
        let limits = spec.limits.unwrap_or(self.config.limits);
        let backend = self.backend();
        let network = self.network.clone();
        let (mut egress, spec) =
            blocking(move || Ok((Egress::new(network, &mut spec, backend)?, spec))).await?;

        let StartedHelper { link, incoming, layout, mounts, info, remote } = match self.remote()? {
            Some(remote) => self.start_remotely(remote, spec.clone(), limits).await?,
            None => self.start_here(spec.clone(), limits).await?,
        };
        let connections = spec.has_host_port.then(|| egress.open_host_port());
        let setup = Setup {
            listen: egress.inside_ports(),
            max_connections: self.config.network.max_connections.max(1),
            writable: [&layout.workspace, &layout.home, &layout.tmp].map(Into::into).into(),
            limits: info.watched,
            has_overlays: overlay::lies_on_snapshot(&spec.state),
        };
        let mut sandbox = Sandbox {
            link,
            backend,
            layout,
            mounts,
            read_only_workspace: spec.read_only_workspace,
            env: info.env,
            host_port: None,
            remote: None,
            _toolchain_locks: spec.toolchains.locks,
        };
        let search_path = sandbox.env.entry("PATH".into()).or_default();
        for folder in spec.toolchains.search_path.iter().rev() {
            search_path.insert_str(0, &format!("{}:", folder.display()));
        }
        sandbox.env.extend(spec.toolchains.env);

        let ports = match set_up(&sandbox.link, setup).await {
            Ok(ports) => ports,
            Err(Error::Ended(Ended::HelperDied(cause))) => return Err(launch::diagnose(backend, cause)),
            Err(error) => {
                sandbox.stop().await;
                return Err(error);
            }
        };
        sandbox.host_port = connections
            .zip(egress.host_port_number(&ports))
            .map(|(connections, number)| HostPort { number, connections: connections.into() });
        sandbox.env.extend(egress.env(&ports, &sandbox));
        sandbox.env.extend(spec.env);
        write_settings(&sandbox, egress.settings_files()).await;
        // Only now, since settings are written at each start and need no checkpoint of their own.
        sandbox.remote = remote;
        tokio::spawn(egress.serve(incoming));
        Ok(sandbox)
    }

    /// `None` if sandboxes run on this machine.
    fn remote(&self) -> Result<Option<&dyn RemoteBackend>> {
        if !self.is_remote() {
            return Ok(None);
        }
        self.remote.as_deref().map(Some).ok_or_else(|| Error::Unavailable {
            cause: "this program has no backend for a cluster".into(),
            fix: "Give one to `Sandboxes::with_remote`.".into(),
        })
    }

    async fn start_here(&self, spec: Spec, limits: Limits) -> Result<StartedHelper> {
        let launcher = self.launcher.clone();
        let plan = blocking(move || launcher.plan(&spec, &limits)).await?;
        let layout = plan.layout.clone();
        let mounts = plan.mounts.clone();
        let info = plan.info();
        let (stream, launched) = plan.launch().await?;
        let (link, incoming) = Link::new(stream, launched);
        Ok(StartedHelper { link, incoming, layout, mounts, info, remote: None })
    }

    async fn start_remotely(
        &self,
        backend: &dyn RemoteBackend,
        spec: Spec,
        limits: Limits,
    ) -> Result<StartedHelper> {
        let layout = launch::layout(&spec)?;
        let mounts = spec.mounts.clone();
        let hidden = self.launcher.hidden.lock().clone();
        let read_only = self.config.read_only.clone();
        let spec = blocking(move || RemoteSpec::open(&spec, limits, &hidden, &read_only)).await?;
        let helper = backend.start(spec).await.map_err(|error| match error {
            Error::Ended(Ended::HelperDied(cause)) => launch::diagnose(self.backend(), cause),
            error => error,
        })?;
        let (stream, far_end) = tokio::io::duplex(CHUNK);
        tokio::spawn(wire::relay(helper.channel, far_end));
        let (link, incoming) = Link::new(stream, helper.sandbox.clone());
        Ok(StartedHelper { link, incoming, layout, mounts, info: helper.info, remote: Some(helper.sandbox) })
    }
}

/// Returns the ports that the helper listens on, and from then on heeds its alarm.
async fn set_up(link: &Link, setup: Setup) -> Result<Vec<u16>> {
    let mut control = link.open(Request::Setup(setup)).await?.receiver;
    let ports = match link.answer(&mut control).await {
        Some(Item::Note(Note::Ready { ports })) => ports,
        other => return Err(link.failure(other).await),
    };
    let link = link.clone();
    tokio::spawn(async move {
        if let Some(Item::Note(Note::Passed(limit))) = control.next().await {
            link.end(Ended::Limit(limit));
        }
    });
    Ok(ports)
}

/// A worker may have put something in the way; its job must still be able to go on.
async fn write_settings(sandbox: &Sandbox, files: BTreeMap<&'static str, String>) {
    for (name, text) in files {
        let path = sandbox.home_path().join(name);
        if let Err(error) = sandbox.write(&path, 0o600, text.as_bytes(), Path::new(name)).await {
            tracing::warn!(%error, "a package manager's settings were not written");
        }
    }
}
