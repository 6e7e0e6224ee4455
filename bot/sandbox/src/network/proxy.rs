//! The egress proxy: reads one request, decides on its host, and only then looks the host up and connects.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;

use super::address::{is_private_network, known_locally, special_kind};
use super::hosts::Target;
use super::http::{self, Plain, Request};
use super::questions::Questions;
use super::upstream::{self, Upstream};
use super::{Decision, Gatekeeper, HostPattern, Registries};
use crate::NetworkConfig;

/// How long one side of a connection is kept once the other has gone.
pub const LINGER: Duration = Duration::from_secs(30);
const REQUEST_WAIT: Duration = Duration::from_secs(60);
/// Each further address of a host is tried this much later, so that a dead one costs little.
const STAGGER: Duration = Duration::from_millis(250);
const MOST_ADDRESSES: usize = 16;

type Client = BufReader<DuplexStream>;

pub struct Proxy {
    /// The hosts that need no question.
    listed: Vec<HostPattern>,
    /// Set if the package managers' default registries need none either.
    defaults: Option<Registries>,
    upstream: Upstream,
    questions: Questions,
}

/// Which addresses a host may lead to with no further question.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Any,
    Public,
}

struct Refusal(u16, String);

impl Proxy {
    pub fn new(
        config: &NetworkConfig,
        listed: Vec<HostPattern>,
        defaults: Option<Registries>,
        gatekeeper: Arc<dyn Gatekeeper>,
    ) -> crate::Result<Self> {
        let upstream = Upstream::new(config, &super::variable)?;
        Ok(Self { listed, defaults, upstream, questions: Questions::new(gatekeeper) })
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
        let reach = match self.listed(&target).await {
            Some(reach) => reach,
            None => self.ask_about_host(&target, client).await?,
        };

        let unreachable = |error: io::Error| Refusal(502, format!("Cannot reach {target}: {error}."));
        let hop = self.upstream.hop(&target, plain.is_none());
        let mut server = match hop {
            None => {
                let addresses = look_up(&target).await.map_err(unreachable)?;
                if reach == Reach::Public {
                    self.check(&target, &addresses, client).await?;
                }
                BufReader::new(dial_any(addresses).await.map_err(unreachable)?)
            }
            Some(hop) => {
                // The upstream proxy does the lookup that counts, and behind one ours may well fail.
                if reach == Reach::Public {
                    self.check(&target, &look_up(&target).await.unwrap_or_default(), client).await?;
                }
                if plain.is_none() { hop.tunnel(&target).await } else { hop.connect().await }
                    .map_err(unreachable)?
            }
        };
        match plain {
            Some(plain) => {
                server
                    .write_all(&plain.head(hop.map(|hop| hop.headers.as_str())))
                    .await
                    .map_err(unreachable)?;
                exchange(plain.body, client, server).await;
            }
            None => {
                let _ = client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await;
                let _ = tokio::io::copy_bidirectional(client, &mut server).await;
            }
        }
        Ok(())
    }

    async fn listed(&self, target: &Target) -> Option<Reach> {
        // Others may choose where a name below a wildcard leads, so only an exact entry vouches for that.
        let exact =
            self.listed.iter().filter(|pattern| pattern.matches(target)).map(HostPattern::is_exact).max();
        match (exact, &self.defaults) {
            (Some(true), _) => Some(Reach::Any),
            (_, Some(defaults)) if defaults.contains(target).await => Some(Reach::Any),
            (Some(false), _) => Some(Reach::Public),
            (None, _) => None,
        }
    }

    /// A lookup could carry data out, so a name that only DNS knows is asked about first.
    async fn ask_about_host(&self, target: &Target, client: &mut Client) -> Result<Reach, Refusal> {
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
        self.ask(target, private, client).await?;
        Ok(Reach::Public)
    }

    async fn ask(
        &self,
        target: &Target,
        private: Option<IpAddr>,
        client: &mut Client,
    ) -> Result<(), Refusal> {
        let client_gone = async {
            if client.fill_buf().await.is_ok_and(|early| !early.is_empty()) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            decision = self.questions.ask(target, private) => match decision {
                Decision::Allow => Ok(()),
                Decision::Deny(reason) => Err(Refusal(403, reason)),
            },
            () = client_gone => Err(Refusal(408, format!("{target} was not allowed before the client left."))),
        }
    }

    /// Lets public addresses through, and asks about each private one.
    async fn check(&self, target: &Target, found: &[SocketAddr], client: &mut Client) -> Result<(), Refusal> {
        let addresses: Vec<_> = found.iter().map(SocketAddr::ip).collect();
        self.refuse_local(target, &addresses)?;
        for address in self.unvouched(target, &addresses).await {
            self.ask(target, Some(address), client).await?;
        }
        Ok(())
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
        let registries = self.defaults.as_ref().map(Registries::known).unwrap_or_default();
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
