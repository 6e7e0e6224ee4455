//! The only ways out of a sandbox: the host's HTTP proxy, ports that the operator forwards, and one that the host
//! serves itself.

mod address;
mod discovery;
mod host_port;
mod hosts;
mod http;
mod mirrors;
mod proxy;
mod questions;
mod settings;
mod upstream;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use threadwright_downloads::{BUNDLE, Downloads};
use tokio::io::DuplexStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

pub use host_port::HostPort;
pub use hosts::HostPattern;
pub use settings::RegistryCredential;

use crate::spec::{Forward, Mount};
use crate::wire::{self, CHUNK, Incoming, Request};
use crate::{Backend, Error, NetworkConfig, Result, Sandbox, Spec};
use hosts::Target;
use mirrors::Mirrors;

/// Where a sandbox sees the certificates that it trusts.
const TRUST_FOLDER: &str = "/etc/threadwright";

/// Decides on hosts that neither the config nor the operator's package managers name.
#[async_trait::async_trait]
pub trait Gatekeeper: Send + Sync + 'static {
    /// Asked before any DNS lookup. A sandbox's connections to one host and port share an open question; one
    /// that comes after the answer asks again, so remembering answers is up to the implementation.
    ///
    /// `host` is a lower-case ASCII name or an IP address (IPv6 in brackets). Connections wait for the answer,
    /// and the future is dropped if all their clients give up first.
    async fn allow(&self, host: &str, port: u16, need: Need) -> Decision;

    /// Asked when a host that was allowed turns out to lead to `address`, in a private network. It is asked for
    /// each of the host's addresses, in the same way as [`allow`](Self::allow).
    async fn allow_private(&self, host: &str, port: u16, address: IpAddr, need: Need) -> Decision {
        let _ = need;
        Decision::Deny(format!(
            "{host} leads to the private address {address}. To reach it, add \"{host}:{port}\" to \
             `sandbox.network.allow`."
        ))
    }

    /// Told when a host is refused for leading to this machine or its cloud provider, which no answer can allow.
    fn refused(&self, host: &str, port: u16, reason: &str) {
        let _ = (host, port, reason);
    }

    /// Told when a request that is no read is refused, at a host that may only be read.
    fn refused_upload(&self, host: &str, port: u16) {
        let _ = (host, port);
    }
}

/// What a connection needs, as far as can be told before it is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// It looks like HTTP, and [`Decision::ReadOnly`] may be enough.
    Reads,
    /// It is an upload, or is not to a web port.
    More,
}

/// A [`Gatekeeper`]'s answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Connect, and pass on whatever is sent.
    Allow,
    /// Let only HTTP requests through that read.
    ReadOnly,
    /// Answer 403, with this reason.
    Deny(String),
}

/// Stands in where a sandbox may reach only the hosts that its spec lists.
struct NoOthers;

#[async_trait::async_trait]
impl Gatekeeper for NoOthers {
    async fn allow(&self, _host: &str, _port: u16, _need: Need) -> Decision {
        Decision::Deny("This sandbox has no network.".into())
    }
}

/// What all sandboxes share.
pub(crate) struct Network {
    config: NetworkConfig,
    mirrors: OnceLock<Mirrors>,
    discovery: discovery::Discovery,
    downloads_folder: Box<dyn AsRef<Path> + Send + Sync>,
    downloads: Mutex<Option<Arc<Downloads>>>,
}

impl Network {
    pub fn new(config: NetworkConfig, downloads_folder: Box<dyn AsRef<Path> + Send + Sync>) -> Self {
        Self {
            config,
            mirrors: OnceLock::new(),
            discovery: discovery::Discovery::default(),
            downloads_folder,
            downloads: Mutex::default(),
        }
    }

    /// Also returns the folder of certificates that sandboxes trust. This blocks.
    fn downloads(&self) -> Result<(Arc<Downloads>, PathBuf)> {
        let folder = (*self.downloads_folder).as_ref();
        let failed = || Error::host("prepare", folder);
        let mut made = self.downloads.lock();
        let downloads = match made.take() {
            Some(downloads) => downloads,
            None => Downloads::new(folder, self.config.cache_size.0, &self.mirrors().trust)
                .map_err(failed())?
                .into(),
        };
        *made = Some(downloads.clone());
        let trust = downloads.trust_folder().map_err(failed())?;
        Ok((downloads, trust))
    }

    /// Reads a few small files and runs nothing, so a sandbox's start need not wait for it.
    fn mirrors(&self) -> &Mirrors {
        self.mirrors.get_or_init(|| Mirrors::read(&variable, self.config.registries))
    }
}

/// The registries of one sandbox's package managers.
struct Registries {
    network: Arc<Network>,
    /// Where the host finds those of its own toolchains.
    search_path: Vec<PathBuf>,
}

impl Registries {
    /// Runs the package managers, so it is asked only when a connection is not allowed by something cheaper.
    async fn contains(&self, target: &Target) -> bool {
        self.network.discovery.is_registry(target, self.network.mirrors(), &self.search_path).await
    }

    /// Those that have been learnt so far.
    fn known(&self) -> Vec<Target> {
        let mirrors = self.network.mirrors().urls().filter_map(Target::of_url);
        mirrors.chain(self.network.discovery.learnt()).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// One sandbox's ways out. Its listeners are the forwards, the local registries, the host port and the proxy, in
/// that order.
pub(crate) struct Egress {
    network: Arc<Network>,
    forwards: Vec<Forward>,
    /// Clients do not use the proxy for loopback, so a registry there needs a port of its own.
    local_registries: Vec<Target>,
    /// As they are written into the home.
    credentials: Vec<RegistryCredential>,
    host_port: Option<mpsc::Sender<DuplexStream>>,
    proxy: Option<proxy::Proxy>,
    /// The host's path of the certificates that the sandbox trusts.
    trust_folder: Option<PathBuf>,
}

impl Egress {
    /// Adds the mount of the certificates to `spec`.
    pub fn new(network: Arc<Network>, spec: &mut Spec, backend: Backend) -> Result<Self> {
        let mut forwards = spec.forwards.clone();
        if let Some(low) = forwards.iter().find(|forward| forward.inside_port < 1024) {
            return Err(Error::Invalid(format!(
                "Port {} cannot be opened inside a sandbox. Forward from a port of 1024 or above.",
                low.inside_port
            )));
        }
        // Without a backend, inside is the host, where a loopback port is reached as it is.
        let shares_loopback = backend == Backend::None;
        forwards.retain(|it| !(shares_loopback && it.inside_port == it.port && hosts::is_loopback(&it.host)));
        let as_written = |credential: &RegistryCredential| {
            let is_local = Target::of_url(credential.url()).is_some_and(|target| target.is_loopback());
            if shares_loopback && is_local {
                credential.clone()
            } else {
                credential.clone().with_placeholder()
            }
        };
        let mut egress = Self {
            network,
            forwards,
            local_registries: Vec::new(),
            credentials: spec.credentials.iter().map(as_written).collect(),
            host_port: None,
            proxy: None,
            trust_folder: None,
        };
        if spec.gatekeeper.is_some() || !spec.allowed.is_empty() {
            egress.open_proxy(spec, shares_loopback)?;
        }
        Ok(egress)
    }

    fn open_proxy(&mut self, spec: &mut Spec, shares_loopback: bool) -> Result<()> {
        let network = self.network.clone();
        let mut hosts = proxy::Hosts { allowed: spec.allowed.clone(), ..proxy::Hosts::default() };
        if spec.gatekeeper.is_some() {
            let urls = spec.credentials.iter().map(RegistryCredential::url).chain(network.mirrors().urls());
            hosts.registries = urls.filter_map(Target::of_url).collect();
            hosts.tokens = spec.credentials.iter().map(|credential| credential.token().clone()).collect();
            hosts.allowed.extend(network.config.allow.clone());
            let search_path = spec.toolchains.host_search_path();
            hosts.defaults =
                network.config.registries.then(|| Registries { network: network.clone(), search_path });
        }
        for local in hosts.registries.iter().filter(|registry| registry.is_loopback() && !shares_loopback) {
            if local.port >= 1024 && !self.inside_ports().contains(&local.port) {
                self.local_registries.push(local.clone());
            }
        }
        let (downloads, trust) = network.downloads()?;
        let gatekeeper = spec.gatekeeper.clone().unwrap_or_else(|| Arc::new(NoOthers));
        self.proxy = Some(proxy::Proxy::new(&network.config, hosts, gatekeeper, downloads)?);
        spec.mounts.push(Mount { host: trust.clone(), inside: TRUST_FOLDER.into(), is_fixed: true });
        self.trust_folder = Some(trust);
        Ok(())
    }

    /// Adds the host port. Its number is for [`host_port_number`](Self::host_port_number) to find.
    pub fn open_host_port(&mut self) -> mpsc::Receiver<DuplexStream> {
        let (sender, connections) = mpsc::channel(1);
        self.host_port = Some(sender);
        connections
    }

    pub fn host_port_number(&self, ports: &[u16]) -> Option<u16> {
        ports.get(self.host_port_listener()).copied()
    }

    fn host_port_listener(&self) -> usize {
        self.forwards.len() + self.local_registries.len()
    }

    pub fn inside_ports(&self) -> Vec<u16> {
        self.forwards
            .iter()
            .map(|forward| forward.inside_port)
            .chain(self.local_registries.iter().map(|registry| registry.port))
            .chain(self.host_port.as_ref().map(|_| 0))
            .chain(self.proxy.as_ref().map(|_| 0))
            .collect()
    }

    /// `ports` are those that the helper really listens on.
    pub fn env(&self, ports: &[u16], sandbox: &Sandbox) -> Vec<(String, String)> {
        let trust = self.trust_folder.as_ref().and_then(|folder| sandbox.mount_path(folder));
        let Some((trust, &port)) = trust.zip(ports.last()) else { return Vec::new() };
        let mut env = settings::env(port, &trust, &self.network.config, self.network.mirrors());
        // A Node.js that the bot installed is to trust all that the machine does.
        if sandbox.env.contains_key(settings::NODE_VARIABLE) {
            env.push((settings::NODE_VARIABLE.to_owned(), trust.join(BUNDLE).display().to_string()));
        }
        env
    }

    /// Package managers' settings, by path within the home.
    pub fn settings_files(&self) -> BTreeMap<&'static str, String> {
        match self.proxy {
            Some(_) => settings::files(self.network.mirrors(), &self.credentials),
            None => settings::files(&Mirrors::default(), &self.credentials),
        }
    }

    /// Serves connections until the stream ends, and then drops those that are open.
    pub async fn serve(self, mut incoming: Incoming) {
        // The helper keeps to the limit itself; this one holds against a helper that does not.
        let slots = Arc::new(Semaphore::new(usize::from(self.network.config.max_connections.max(1)) * 2));
        let egress = Arc::new(self);
        let mut connections = JoinSet::new();
        while let Some((request, channel)) = incoming.recv().await {
            while connections.try_join_next().is_some() {}
            let (Request::Connection { listener }, Ok(slot)) = (request, slots.clone().try_acquire_owned())
            else {
                continue;
            };
            let egress = egress.clone();
            connections.spawn(async move {
                let (near, far) = tokio::io::duplex(CHUNK);
                let mut relay = std::pin::pin!(wire::relay(channel, far));
                let mut connect = std::pin::pin!(egress.connect(listener, near));
                // Whichever ends first, the other gets a while to deliver what it holds.
                tokio::select! {
                    () = &mut relay => drop(tokio::time::timeout(proxy::LINGER, connect).await),
                    () = &mut connect => drop(tokio::time::timeout(proxy::LINGER, relay).await),
                }
                drop(slot);
            });
        }
    }

    async fn connect(&self, listener: usize, mut client: DuplexStream) {
        if let Some(Forward { host, port, .. }) = self.forwards.get(listener) {
            match upstream::dial((host.as_str(), *port)).await {
                Ok(mut server) => drop(tokio::io::copy_bidirectional(&mut client, &mut server).await),
                Err(error) => tracing::warn!(%error, host, port, "a forwarded port cannot be reached"),
            }
        } else if let Some(port) = self.host_port.as_ref().filter(|_| listener == self.host_port_listener()) {
            // Copying tells when whoever serves it is done.
            let (mut near, far) = tokio::io::duplex(CHUNK);
            if port.send(far).await.is_ok() {
                drop(tokio::io::copy_bidirectional(&mut client, &mut near).await);
            }
        } else if let Some(proxy) = &self.proxy {
            match self.local_registries.get(listener - self.forwards.len()) {
                Some(registry) => proxy.serve_local(registry, client).await,
                None => proxy.serve(client).await,
            }
        }
    }
}
