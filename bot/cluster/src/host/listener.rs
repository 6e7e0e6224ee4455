//! Where runners connect. A stranger gets a TLS handshake at most, and only while a runner is expected.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use crate::credentials::{self, RunnerCredentials, Token};
use crate::digest::{Digest, digest_of};

/// Beyond this many unfinished handshakes, the oldest makes way, so that idle connections cannot keep a runner out.
const MOST_HANDSHAKES: usize = 128;
const HANDSHAKE_WAIT: Duration = Duration::from_secs(10);
/// Between handshakes, which bounds the processor time that strangers can take.
const ACCEPT_PAUSE: Duration = Duration::from_millis(2);

/// By the token's digest, so that the time a look-up takes says nothing of any token.
type ExpectedRunners = Arc<Mutex<HashMap<Digest, oneshot::Sender<ConnectedRunner>>>>;

pub struct RunnerListener {
    advertised: String,
    certificate: CertificateDer<'static>,
    expected: ExpectedRunners,
    _accepting: AbortOnDropHandle<()>,
}

pub struct ConnectedRunner {
    pub stream: TlsStream<TcpStream>,
    pub version: String,
    pub node: String,
}

/// Credentials that are good for one connection, until this is dropped.
pub struct ExpectedRunner {
    pub credentials: RunnerCredentials,
    pub connected: oneshot::Receiver<ConnectedRunner>,
    key: Digest,
    expected: ExpectedRunners,
}

impl Drop for ExpectedRunner {
    fn drop(&mut self) {
        self.expected.lock().remove(&self.key);
    }
}

impl RunnerListener {
    pub async fn bind(listen: SocketAddr, advertised: String) -> io::Result<Self> {
        Self::on(TcpListener::bind(listen).await?, advertised)
    }

    fn on(listener: TcpListener, advertised: String) -> io::Result<Self> {
        let (certificate, acceptor) = credentials::acceptor()?;
        let expected = ExpectedRunners::default();
        let accepting = tokio::spawn(accept(listener, acceptor, expected.clone()));
        Ok(Self { advertised, certificate, expected, _accepting: AbortOnDropHandle::new(accepting) })
    }

    pub fn expect_runner(&self) -> io::Result<ExpectedRunner> {
        let token: Token = credentials::random()?;
        let (sender, connected) = oneshot::channel();
        let key = digest_of(&token);
        self.expected.lock().insert(key, sender);
        let credentials = RunnerCredentials {
            address: self.advertised.clone(),
            certificate: self.certificate.clone(),
            token,
        };
        Ok(ExpectedRunner { credentials, connected, key, expected: self.expected.clone() })
    }
}

async fn accept(listener: TcpListener, acceptor: TlsAcceptor, expected: ExpectedRunners) {
    let mut handshakes = VecDeque::<AbortOnDropHandle<_>>::new();
    loop {
        match listener.accept().await {
            Ok(_) if expected.lock().is_empty() => {}
            Ok((connection, _)) => {
                handshakes.retain(|task| !task.is_finished());
                handshakes.drain(..handshakes.len().saturating_sub(MOST_HANDSHAKES - 1));
                let handshake = authenticate(connection, acceptor.clone(), expected.clone());
                let task = tokio::spawn(tokio::time::timeout(HANDSHAKE_WAIT, handshake));
                handshakes.push_back(AbortOnDropHandle::new(task));
            }
            // Out of descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        tokio::time::sleep(ACCEPT_PAUSE).await;
    }
}

async fn authenticate(
    connection: TcpStream,
    acceptor: TlsAcceptor,
    expected: ExpectedRunners,
) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let mut stream = acceptor.accept(connection).await?;
    let mut token = Token::default();
    stream.read_exact(&mut token).await?;
    let version = credentials::read_name(&mut stream).await?;
    let node = credentials::read_name(&mut stream).await?;
    let waiting = expected.lock().remove(&digest_of(&token));
    if let Some(waiting) = waiting {
        stream.write_u8(credentials::ACCEPTED).await?;
        stream.flush().await?;
        let _gave_up = waiting.send(ConnectedRunner { stream, version, node });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn new_listener() -> RunnerListener {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        RunnerListener::on(listener, address).unwrap()
    }

    #[tokio::test]
    async fn a_token_admits_one_connection_and_only_while_it_is_awaited() {
        let listener = new_listener().await;
        let mut expected = listener.expect_runner().unwrap();
        let _another = listener.expect_runner().unwrap();
        let withdrawn = listener.expect_runner().unwrap().credentials.clone();
        assert!(withdrawn.connect("a").await.is_err());
        assert!(
            RunnerCredentials { token: [0; 32], ..expected.credentials.clone() }.connect("a").await.is_err()
        );

        expected.credentials.connect("node-1 @everyone\n").await.unwrap();
        assert_eq!((&mut expected.connected).await.unwrap().node, "node-1everyone");
        assert!(expected.credentials.connect("a").await.is_err());
    }

    #[tokio::test]
    async fn a_runner_gives_its_token_to_no_other_host() {
        let host = new_listener().await;
        let impostor = new_listener().await;
        let genuine = host.expect_runner().unwrap();
        let mut expected = impostor.expect_runner().unwrap();
        let credentials = RunnerCredentials {
            certificate: genuine.credentials.certificate.clone(),
            ..expected.credentials.clone()
        };
        assert!(credentials.connect("a").await.unwrap_err().to_string().contains("certificate"));
        assert!(expected.connected.try_recv().is_err());
    }

    #[tokio::test]
    async fn idle_connections_are_dropped_and_keep_no_runner_out() {
        let listener = new_listener().await;
        let expected = listener.expect_runner().unwrap();
        let mut idle = Vec::new();
        for _ in 0..MOST_HANDSHAKES + 8 {
            idle.push(TcpStream::connect(&expected.credentials.address).await.unwrap());
        }
        expected.credentials.connect("a").await.unwrap();
        assert!(idle[0].read_u8().await.is_err());
    }
}
