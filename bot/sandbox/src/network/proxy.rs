//! The egress proxy: reads one request, decides on its host, and only then looks the host up and connects.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::net::TcpStream;

use super::address::special_kind;
use super::hosts::Target;
use super::http::{self, Plain, Request};
use super::questions::Questions;
use super::upstream::{self, Upstream};
use super::{Decision, Gatekeeper, HostPattern, Network};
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
    network: Option<Arc<Network>>,
    upstream: Upstream,
    questions: Questions,
}

/// Which addresses a host may lead to.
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
        network: Option<Arc<Network>>,
        gatekeeper: Arc<dyn Gatekeeper>,
    ) -> crate::Result<Self> {
        let upstream = Upstream::new(config, &super::variable)?;
        Ok(Self { listed, network, upstream, questions: Questions::new(gatekeeper) })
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
            None => self.ask(&target, client).await?,
        };

        let unreachable = |error: io::Error| Refusal(502, format!("Cannot reach {target}: {error}."));
        let hop = self.upstream.hop(&target, plain.is_none());
        let mut server = match hop {
            None => {
                let addresses = look_up(&target).await.map_err(unreachable)?;
                self.check(&target, &addresses, reach)?;
                BufReader::new(dial_any(addresses).await.map_err(unreachable)?)
            }
            Some(hop) => {
                // The upstream proxy does the lookup that counts, and behind one ours may well fail.
                if reach == Reach::Public {
                    self.check(&target, &look_up(&target).await.unwrap_or_default(), reach)?;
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
        match (exact, &self.network) {
            (Some(true), _) => Some(Reach::Any),
            (_, Some(network)) if network.is_default_registry(target).await => Some(Reach::Any),
            (Some(false), _) => Some(Reach::Public),
            (None, _) => None,
        }
    }

    async fn ask(&self, target: &Target, client: &mut Client) -> Result<Reach, Refusal> {
        // No question is put to a person whose yes could not be acted on.
        if let Some(ip) = target.ip() {
            self.check(target, &[SocketAddr::new(ip, target.port)], Reach::Public)?;
        }
        let client_gone = async {
            if client.fill_buf().await.is_ok_and(|early| !early.is_empty()) {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            decision = self.questions.ask(target) => match decision {
                Decision::Allow => Ok(Reach::Public),
                Decision::Deny(reason) => Err(Refusal(403, reason)),
            },
            () = client_gone => Err(Refusal(408, format!("{target} was not allowed before the client left."))),
        }
    }

    fn check(&self, target: &Target, addresses: &[SocketAddr], reach: Reach) -> Result<(), Refusal> {
        match addresses.iter().find_map(|address| special_kind(address.ip())) {
            Some(kind) if reach == Reach::Public => {
                let reason = format!(
                    "{} leads to a {kind} address. To reach it, add \"{target}\" to `sandbox.network.allow`.",
                    target.host
                );
                self.questions.tell_refused(target, &reason);
                Err(Refusal(403, reason))
            }
            _ => Ok(()),
        }
    }
}

async fn look_up(target: &Target) -> io::Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host((target.bare_host(), target.port)).await?.take(MOST_ADDRESSES).collect())
}

/// Takes addresses, not a name, so that those checked are those dialled.
async fn dial_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let (mut untried, mut attempts) = (addresses.into_iter(), FuturesUnordered::new());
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
