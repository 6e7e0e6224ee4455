//! Where runners come in. A stranger gets a TLS handshake at most, and only while a runner is expected.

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

use crate::remote::protocol::{Digest, copy_and_digest};
use crate::remote::ticket::{self, Ticket, Token};

/// Beyond this many, the oldest makes way, so that idle connections cannot keep a runner out.
const MOST_UNPROVED: usize = 128;
const PROOF_WAIT: Duration = Duration::from_secs(10);
/// Between handshakes, which bounds the processor time that strangers can take.
const REST: Duration = Duration::from_millis(2);

/// By the token's digest, so that the time a look-up takes says nothing of any token.
type Expected = Arc<Mutex<HashMap<Digest, oneshot::Sender<Arrival>>>>;

pub struct Door {
    advertised: String,
    certificate: CertificateDer<'static>,
    expected: Expected,
    _accepting: AbortOnDropHandle<()>,
}

pub struct Arrival {
    pub stream: TlsStream<TcpStream>,
    pub edition: String,
    pub node: String,
}

/// A ticket that is good for one connection, until this is dropped.
pub struct Invitation {
    pub ticket: Ticket,
    pub arrival: oneshot::Receiver<Arrival>,
    key: Digest,
    expected: Expected,
}

impl Drop for Invitation {
    fn drop(&mut self) {
        self.expected.lock().remove(&self.key);
    }
}

impl Door {
    pub async fn open(listen: SocketAddr, advertised: String) -> io::Result<Self> {
        Self::on(TcpListener::bind(listen).await?, advertised)
    }

    fn on(listener: TcpListener, advertised: String) -> io::Result<Self> {
        let ((certificate, acceptor), expected) = (ticket::acceptor()?, Expected::default());
        let _accepting = AbortOnDropHandle::new(tokio::spawn(accept(listener, acceptor, expected.clone())));
        Ok(Self { advertised, certificate, expected, _accepting })
    }

    pub fn invite(&self) -> io::Result<Invitation> {
        let (token, (sender, arrival)) = (ticket::random()?, oneshot::channel());
        let key = key_of(&token)?;
        self.expected.lock().insert(key, sender);
        let ticket =
            Ticket { address: self.advertised.clone(), certificate: self.certificate.clone(), token };
        Ok(Invitation { ticket, arrival, key, expected: self.expected.clone() })
    }
}

fn key_of(token: &Token) -> io::Result<Digest> {
    copy_and_digest(&mut &token[..], &mut io::sink())
}

async fn accept(listener: TcpListener, acceptor: TlsAcceptor, expected: Expected) {
    let mut unproved = VecDeque::<AbortOnDropHandle<_>>::new();
    loop {
        match listener.accept().await {
            Ok(_) if expected.lock().is_empty() => {}
            Ok((connection, _)) => {
                unproved.retain(|task| !task.is_finished());
                unproved.drain(..unproved.len().saturating_sub(MOST_UNPROVED - 1));
                let proof = admit(connection, acceptor.clone(), expected.clone());
                unproved
                    .push_back(AbortOnDropHandle::new(tokio::spawn(tokio::time::timeout(PROOF_WAIT, proof))));
            }
            // Out of descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
        tokio::time::sleep(REST).await;
    }
}

async fn admit(connection: TcpStream, acceptor: TlsAcceptor, expected: Expected) -> io::Result<()> {
    connection.set_nodelay(true)?;
    let (mut stream, mut token) = (acceptor.accept(connection).await?, Token::default());
    stream.read_exact(&mut token).await?;
    let (edition, node) = (ticket::read_word(&mut stream).await?, ticket::read_word(&mut stream).await?);
    let waiting = expected.lock().remove(&key_of(&token)?);
    if let Some(waiting) = waiting {
        stream.write_u8(ticket::WELCOME).await?;
        stream.flush().await?;
        let _gave_up = waiting.send(Arrival { stream, edition, node });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn door() -> Door {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        Door::on(listener, address).unwrap()
    }

    #[tokio::test]
    async fn a_token_admits_one_connection_and_only_while_it_is_awaited() {
        let door = door().await;
        let (mut invitation, _another) = (door.invite().unwrap(), door.invite().unwrap());
        let withdrawn = door.invite().unwrap().ticket.clone();
        assert!(withdrawn.dial("a").await.is_err());
        assert!(Ticket { token: [0; 32], ..invitation.ticket.clone() }.dial("a").await.is_err());

        invitation.ticket.dial("node-1 @everyone\n").await.unwrap();
        assert_eq!((&mut invitation.arrival).await.unwrap().node, "node-1everyone");
        assert!(invitation.ticket.dial("a").await.is_err());
    }

    #[tokio::test]
    async fn a_runner_gives_its_token_to_no_other_host() {
        let (host, impostor) = (door().await, door().await);
        let (genuine, mut invitation) = (host.invite().unwrap(), impostor.invite().unwrap());
        let ticket = Ticket { certificate: genuine.ticket.certificate.clone(), ..invitation.ticket.clone() };
        assert!(ticket.dial("a").await.unwrap_err().to_string().contains("certificate"));
        assert!(invitation.arrival.try_recv().is_err());
    }

    #[tokio::test]
    async fn idle_connections_are_dropped_and_keep_no_runner_out() {
        let door = door().await;
        let (invitation, mut idle) = (door.invite().unwrap(), Vec::new());
        for _ in 0..MOST_UNPROVED + 8 {
            idle.push(TcpStream::connect(&invitation.ticket.address).await.unwrap());
        }
        invitation.ticket.dial("a").await.unwrap();
        assert!(idle[0].read_u8().await.is_err());
    }
}
