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
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use tokio::io::DuplexStream;
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

pub use host_port::HostPort;
pub use hosts::HostPattern;
pub use settings::RegistryCredential;

use crate::spec::Forward;
use crate::wire::{self, CHUNK, Incoming, Request};
use crate::{Backend, Error, NetworkConfig, Result, Spec};
use mirrors::Mirrors;

/// Decides on hosts that neither the config nor the operator's package managers name.
#[async_trait::async_trait]
pub trait Gatekeeper: Send + Sync + 'static {
    /// Asked before any DNS lookup. A sandbox's connections to one host and port share an open question; one
    /// that comes after the answer asks again, so remembering answers is up to the implementation.
    ///
    /// `host` is a lower-case ASCII name or an IP address (IPv6 in brackets). Connections wait for the answer,
    /// and the future is dropped if all their clients give up first.
    async fn allow(&self, host: &str, port: u16) -> Decision;

    /// Asked when a host that was allowed turns out to lead to `address`, in a private network. It is asked for
    /// each of the host's addresses, in the same way as [`allow`](Self::allow).
    async fn allow_private(&self, host: &str, port: u16, address: IpAddr) -> Decision {
        Decision::Deny(format!(
            "{host} leads to the private address {address}. To reach it, add \"{host}:{port}\" to \
             `sandbox.network.allow`."
        ))
    }

    /// Told when a host is refused for leading to this machine or its cloud provider, which no answer can allow.
    fn refused(&self, host: &str, port: u16, reason: &str) {
        let _ = (host, port, reason);
    }
}

/// A [`Gatekeeper`]'s answer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Connect.
    Allow,
    /// Answer 403, with this reason.
    Deny(String),
}

/// Stands in where a sandbox may reach only the hosts that its spec lists.
struct NoOthers;

#[async_trait::async_trait]
impl Gatekeeper for NoOthers {
    async fn allow(&self, _host: &str, _port: u16) -> Decision {
        Decision::Deny("This sandbox has no network.".into())
    }
}

/// What all sandboxes share.
pub(crate) struct Network {
    config: NetworkConfig,
    mirrors: OnceLock<Mirrors>,
    discovery: discovery::Discovery,
}

impl Network {
    pub fn new(config: NetworkConfig) -> Self {
        Self { config, mirrors: OnceLock::new(), discovery: discovery::Discovery::default() }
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
    async fn contains(&self, target: &hosts::Target) -> bool {
        self.network.discovery.is_registry(target, self.network.mirrors(), &self.search_path).await
    }

    /// Those that have been learnt so far.
    fn known(&self) -> Vec<hosts::Target> {
        let mirrors = self.network.mirrors().urls().filter_map(hosts::Target::of_url);
        mirrors.chain(self.network.discovery.learnt()).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// One sandbox's ways out. Its listeners are the forwards, in order, then the host port, then the proxy.
pub(crate) struct Egress {
    network: Arc<Network>,
    forwards: Vec<Forward>,
    credentials: Vec<RegistryCredential>,
    host_port: Option<mpsc::Sender<DuplexStream>>,
    proxy: Option<proxy::Proxy>,
}

impl Egress {
    pub fn new(network: Arc<Network>, spec: &Spec, backend: Backend) -> Result<Self> {
        let mut forwards = spec.forwards.clone();
        if let Some(low) = forwards.iter().find(|forward| forward.inside_port < 1024) {
            return Err(Error::Invalid(format!(
                "Port {} cannot be opened inside a sandbox. Forward from a port of 1024 or above.",
                low.inside_port
            )));
        }
        let mut proxy = None;
        if let Some(gatekeeper) = spec.gatekeeper.clone() {
            let urls = network.mirrors().urls().chain(spec.credentials.iter().map(RegistryCredential::url));
            let registries: Vec<_> = urls.filter_map(hosts::Target::of_url).collect();
            // Clients do not use the proxy for loopback, so a mirror there needs a port of its own.
            for local in registries.iter().filter(|registry| registry.is_loopback() && registry.port >= 1024)
            {
                if forwards.iter().all(|forward| forward.inside_port != local.port) {
                    forwards.push(Forward {
                        inside_port: local.port,
                        host: local.bare_host(),
                        port: local.port,
                    });
                }
            }
            let listed = registries.into_iter().map(HostPattern::from).chain(spec.allowed.clone());
            let listed = listed.chain(network.config.allow.clone()).collect();
            let search_path = spec.toolchains.host_search_path();
            let defaults =
                network.config.registries.then(|| Registries { network: network.clone(), search_path });
            proxy = Some(proxy::Proxy::new(&network.config, listed, defaults, gatekeeper)?);
        } else if !spec.allowed.is_empty() {
            proxy = Some(proxy::Proxy::new(&network.config, spec.allowed.clone(), None, Arc::new(NoOthers))?);
        }
        if backend == Backend::None {
            // Inside is the host, where such a port is reached as it is.
            forwards
                .retain(|forward| forward.inside_port != forward.port || !hosts::is_loopback(&forward.host));
        }
        Ok(Self { network, forwards, credentials: spec.credentials.clone(), host_port: None, proxy })
    }

    /// Adds the host port. Its number is for [`host_port_number`](Self::host_port_number) to find.
    pub fn open_host_port(&mut self) -> mpsc::Receiver<DuplexStream> {
        let (sender, connections) = mpsc::channel(1);
        self.host_port = Some(sender);
        connections
    }

    pub fn host_port_number(&self, ports: &[u16]) -> Option<u16> {
        ports.get(self.forwards.len()).copied()
    }

    pub fn inside_ports(&self) -> Vec<u16> {
        self.forwards
            .iter()
            .map(|forward| forward.inside_port)
            .chain(self.host_port.as_ref().map(|_| 0))
            .chain(self.proxy.as_ref().map(|_| 0))
            .collect()
    }

    /// The certificates that [`env`](Self::env) names.
    pub fn trust_files(&self) -> Vec<PathBuf> {
        self.proxy.iter().flat_map(|_| self.network.mirrors().trust.values().cloned()).collect()
    }

    /// `ports` are those that the helper really listens on.
    pub fn env(&self, ports: &[u16]) -> Vec<(String, String)> {
        match (&self.proxy, ports.last()) {
            (Some(_), Some(&port)) => settings::env(port, &self.network.config, self.network.mirrors()),
            _ => Vec::new(),
        }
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
        } else if let Some(port) = self.host_port.as_ref().filter(|_| listener == self.forwards.len()) {
            // Copying tells when whoever serves it is done.
            let (mut near, far) = tokio::io::duplex(CHUNK);
            if port.send(far).await.is_ok() {
                drop(tokio::io::copy_bidirectional(&mut client, &mut near).await);
            }
        } else if let Some(proxy) = &self.proxy {
            proxy.serve(client).await;
        }
    }
}
