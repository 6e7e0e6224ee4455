//! The egress proxy: reads one request, decides on its host, and only then looks the host up and connects. A host
//! that may only be read, or that needs a token, is left to [`Downloads`].

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use threadwright_downloads::{Destination, Downloads, Route, Token};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

use super::address::{is_private_network, known_locally, special_kind};
use super::hosts::Target;
use super::http::{self, Plain, Request};
use super::questions::Questions;
use super::upstream::{self, Upstream};
use super::{Decision, Gatekeeper, HostPattern, Need, Registries};
use crate::NetworkConfig;

/// How long one side of a connection is kept once the other has gone.
pub const LINGER: Duration = Duration::from_secs(30);
const REQUEST_WAIT: Duration = Duration::from_secs(60);
/// Each further address of a host is tried this much later, so that a dead one costs little.
const STAGGER: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 16;
/// A tunnel to any other port is not taken to carry HTTP.
const WEB_PORTS: [u16; 3] = [80, 443, 8443];
const ESTABLISHED: &[u8] = b"HTTP/1.1 200 Connection established\r\n\r\n";

type Client = BufReader<DuplexStream>;

pub struct Proxy {
    hosts: Hosts,
    upstream: Upstream,
    questions: Questions,
    downloads: Arc<Downloads>,
    /// With HTTP/2, a limit on connections alone would be none on requests.
    requests: Arc<Semaphore>,
}

/// The hosts that need no question.
#[derive(Default)]
pub struct Hosts {
    /// These take uploads too.
    pub allowed: Vec<HostPattern>,
    /// These may be read.
    pub registries: Vec<Target>,
    /// Set if the package managers' default registries may be read too.
    pub defaults: Option<Registries>,
    pub tokens: Arc<[Token]>,
}

/// Which addresses a host may lead to with no further question.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Any,
    Public,
}

/// In rising order, so that of two answers the stricter is their minimum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    Reads,
    Uploads,
}

struct Refusal(u16, String);

impl Proxy {
    pub fn new(
        config: &NetworkConfig,
        hosts: Hosts,
        gatekeeper: Arc<dyn Gatekeeper>,
        downloads: Arc<Downloads>,
    ) -> crate::Result<Self> {
        let upstream = Upstream::new(config, &super::variable)?;
        let requests = Arc::new(Semaphore::new(config.max_connections.max(1).into()));
        Ok(Self { hosts, upstream, questions: Questions::new(gatekeeper), downloads, requests })
    }

    /// Serves a connection that a client made straight to a registry's loopback port.
    pub async fn serve_local(&self, registry: &Target, mut client: DuplexStream) {
        let Some((_, access)) = self.listed(registry).await else { return };
        let served = match self.destination(registry, access, Route::Direct) {
            Some(destination) => {
                self.downloads.clone().serve_tunnel(BufReader::new(client), destination).await
            }
            None => match upstream::dial((registry.bare_host(), registry.port)).await {
                Ok(mut server) => tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop),
                Err(error) => Err(error),
            },
        };
        note_failure(registry, served);
    }

    pub async fn serve(&self, client: DuplexStream) {
        let mut client = BufReader::new(client);
        if let Err(Refusal(status, reason)) = self.handle(&mut client).await {
            let _ = client.write_all(http::error_response(status, &reason).as_bytes()).await;
        }
        // Closing with a body unread would reset the connection before the client has read the answer.
        let _ = client.shutdown().await;
        let _ = tokio::time::timeout(LINGER, tokio::io::copy_buf(&mut client, &mut tokio::io::sink())).await;
    }

    async fn handle(&self, client: &mut Client) -> Result<(), Refusal> {
        let head = tokio::time::timeout(REQUEST_WAIT, http::read_head(&mut *client)).await;
        let head = head.map_err(|_| Refusal(408, "No request came.".into()))?;
        let head = head.map_err(|error| Refusal(400, format!("Bad request: {error}.")))?;
        let Request { target, plain } = http::parse_request(&head).map_err(|why| Refusal(400, why.into()))?;
        if plain.as_ref().is_some_and(Plain::is_trace) {
            return Err(Refusal(405, "TRACE is not passed on.".into()));
        }
        let may_be_read = plain.as_ref().map_or(WEB_PORTS.contains(&target.port), Plain::may_be_read);
        let need = if may_be_read { Need::Reads } else { Need::More };
        let (reach, mut access) = match self.listed(&target).await {
            Some(listed) => listed,
            None => (Reach::Public, self.ask_about_host(&target, need, client).await?),
        };

        let unreachable = |error: io::Error| Refusal(502, format!("Cannot reach {target}: {error}."));
        let hop = self.upstream.hop(&target, plain.is_none());
        let mut route = hop.map_or(Route::Direct, |hop| Route::Proxy(hop.url.clone()));
        let mut checked = None;
        if reach == Reach::Public {
            let found = look_up(&target).await;
            // An upstream proxy does the lookup that counts, and behind one ours may well fail.
            let addresses =
                if hop.is_some() { found.unwrap_or_default() } else { found.map_err(unreachable)? };
            access = access.min(self.check(&target, &addresses, need, client).await?);
            if hop.is_none() {
                route = Route::Addresses(addresses.clone());
                checked = Some(addresses);
            }
        }
        if let Some(destination) = self.destination(&target, access, route) {
            note_failure(&target, self.hand_over(destination, plain.map(|_| head), client).await);
            return Ok(());
        }

        let server = match (hop, checked) {
            (Some(hop), _) if plain.is_none() => hop.tunnel(&target).await,
            (Some(hop), _) => hop.connect().await,
            (None, Some(addresses)) => dial_any(addresses).await.map(BufReader::new),
            (None, None) => dial_any(look_up(&target).await.map_err(unreachable)?).await.map(BufReader::new),
        };
        let mut server = server.map_err(unreachable)?;
        match plain {
            Some(plain) => {
                server
                    .write_all(&plain.head(hop.map(|hop| hop.headers.as_str())))
                    .await
                    .map_err(unreachable)?;
                exchange(plain.body, client, server).await;
            }
            None => {
                let _ = client.write_all(ESTABLISHED).await;
                let _ = tokio::io::copy_bidirectional(client, &mut server).await;
            }
        }
        Ok(())
    }

    /// `None` if the connection can pass unopened.
    fn destination(&self, target: &Target, access: Access, route: Route) -> Option<Destination> {
        let has_token =
            self.hosts.tokens.iter().any(|it| Target::of_url(&it.prefix).as_ref() == Some(target));
        (access == Access::Reads || has_token).then(|| Destination {
            host: target.host.clone(),
            port: target.port,
            route,
            tokens: self.hosts.tokens.clone(),
            requests: self.requests.clone(),
            allows_uploads: access == Access::Uploads,
            on_refused_upload: self.questions.upload_teller(target),
        })
    }

    /// `plain_head` is what has been read of a request that is not for a tunnel.
    async fn hand_over(
        &self,
        destination: Destination,
        plain_head: Option<Vec<u8>>,
        client: &mut Client,
    ) -> io::Result<()> {
        let downloads = self.downloads.clone();
        let Some(head) = plain_head else {
            client.write_all(ESTABLISHED).await?;
            return downloads.serve_tunnel(client, destination).await;
        };
        let (rest, answer) = tokio::io::split(client);
        downloads.serve_one(tokio::io::join(head.as_slice().chain(rest), answer), destination).await
    }

    async fn listed(&self, target: &Target) -> Option<(Reach, Access)> {
        let Hosts { allowed, registries, defaults, .. } = &self.hosts;
        // Others may choose where a name below a wildcard leads, so only an exact entry vouches for that.
        let exact = allowed.iter().filter(|pattern| pattern.matches(target)).map(HostPattern::is_exact).max();
        let access = if exact.is_some() { Access::Uploads } else { Access::Reads };
        match defaults {
            _ if exact == Some(true) || registries.contains(target) => Some((Reach::Any, access)),
            Some(defaults) if defaults.contains(target).await => Some((Reach::Any, access)),
            _ => exact.map(|_| (Reach::Public, access)),
        }
    }

    /// A lookup could carry data out, so a name that only DNS knows is asked about first.
    async fn ask_about_host(
        &self,
        target: &Target,
        need: Need,
        client: &mut Client,
    ) -> Result<Access, Refusal> {
        let known = match target.ip() {
            Some(address) => vec![address],
            None => {
                let hosts = tokio::fs::read_to_string("/etc/hosts").await.unwrap_or_default();
                known_locally(&target.bare_host(), &hosts)
            }
        };
        // No question is put to a person whose yes could not be acted on.
        self.refuse_local(target, &known)?;
        let private = self.unvouched(target, &known).await.first().copied();
        self.ask(target, private, need, client).await
    }

    async fn ask(
        &self,
        target: &Target,
        private: Option<IpAddr>,
        need: Need,
        client: &mut Client,
    ) -> Result<Access, Refusal> {
        let client_gone = async {
            if client.fill_buf().await.is_ok_and(|early| !early.is_empty()) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            decision = self.questions.ask(target, private, need) => match decision {
                Decision::Allow => Ok(Access::Uploads),
                Decision::ReadOnly => Ok(Access::Reads),
                Decision::Deny(reason) => Err(Refusal(403, reason)),
            },
            () = client_gone => Err(Refusal(408, format!("{target} was not allowed before the client left."))),
        }
    }

    /// Lets public addresses through, and asks about each private one.
    async fn check(
        &self,
        target: &Target,
        found: &[SocketAddr],
        need: Need,
        client: &mut Client,
    ) -> Result<Access, Refusal> {
        let addresses: Vec<_> = found.iter().map(SocketAddr::ip).collect();
        self.refuse_local(target, &addresses)?;
        let mut access = Access::Uploads;
        for address in self.unvouched(target, &addresses).await {
            access = access.min(self.ask(target, Some(address), need, client).await?);
        }
        Ok(access)
    }

    fn refuse_local(&self, target: &Target, addresses: &[IpAddr]) -> Result<(), Refusal> {
        let mut local = addresses.iter().filter(|address| !is_private_network(**address));
        let Some(kind) = local.find_map(|address| special_kind(*address)) else { return Ok(()) };
        let reason = format!(
            "{} leads to a {kind} address. To reach it, add \"{target}\" to `sandbox.network.allow`.",
            target.host
        );
        self.questions.tell_refused(target, &reason);
        Err(Refusal(403, reason))
    }

    /// The private ones among `addresses`, less those of a registry on the same port. Where one mirror answers
    /// for many names, the sandbox reaches it already.
    async fn unvouched(&self, target: &Target, addresses: &[IpAddr]) -> Vec<IpAddr> {
        let mut private = addresses.to_vec();
        private.retain(|address| special_kind(*address).is_some());
        let registries = self.hosts.defaults.as_ref().map(Registries::known).unwrap_or_default();
        for registry in registries.iter().filter(|registry| registry.port == target.port) {
            if private.is_empty() {
                break;
            }
            let reached = look_up(registry).await.unwrap_or_default();
            private.retain(|address| reached.iter().all(|other| other.ip() != *address));
        }
        private
    }
}

fn note_failure(target: &Target, served: io::Result<()>) {
    if let Err(error) = served {
        tracing::debug!(%error, %target, "a sandbox's connection ended badly");
    }
}

async fn look_up(target: &Target) -> io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((target.bare_host(), target.port)).await?.take(MOST_ADDRESSES).collect())
}

/// Takes addresses, not a name, so that those checked are those dialled.
async fn dial_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut last_error = io::Error::other("it has no address");
    loop {
        attempts.extend(untried.next().map(upstream::dial));
        match tokio::time::timeout(STAGGER, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => last_error = error,
            Ok(None) => return Err(last_error),
            Err(_) => {}
        }
    }
}

/// Sends the body while the answer comes back: a server may answer early, or want to say "continue".
async fn exchange(body: http::Body, client: &mut Client, server: BufReader<TcpStream>) {
    let (from_client, mut to_client) = tokio::io::split(client);
    let (mut from_server, mut to_server) = tokio::io::split(server);
    let send = async {
        let mut from_client = BufReader::new(from_client);
        let _ = http::copy_body(body, &mut from_client, &mut to_server).await;
        let _ = tokio::io::copy_buf(&mut from_client, &mut tokio::io::sink()).await;
        tokio::time::sleep(LINGER).await;
    };
    tokio::select! {
        () = send => {}
        _ = tokio::io::copy(&mut from_server, &mut to_client) => {}
    }
}
