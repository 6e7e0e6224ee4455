//! What a runner is given in its variables, and the TLS with which it comes back.
//!
//! The host makes a certificate at each start and keeps its key in memory. A runner trusts that one alone.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

const ADDRESS: &str = "THREADWRIGHT_RUNNER_HOST";
const CERTIFICATE: &str = "THREADWRIGHT_RUNNER_CERTIFICATE";
const TOKEN: &str = "THREADWRIGHT_RUNNER_TOKEN";
/// A folder of the task's own, which the cluster removes should the runner be killed.
pub const FOLDER: &str = "THREADWRIGHT_RUNNER_FOLDER";
/// The folder that holds all of the node's tasks, which no sandbox may see.
pub const TASKS: &str = "THREADWRIGHT_RUNNER_TASKS";
/// The node's name.
pub const NODE: &str = "THREADWRIGHT_RUNNER_NODE";

const SERVER_NAME: &str = "host.threadwright.invalid";
/// Both ends must have the same. The number changes with any change to the orders, replies or layers.
pub const EDITION: &str = concat!(env!("CARGO_PKG_VERSION"), "/2");
/// The host's answer to a good token.
pub const WELCOME: u8 = b'+';

pub type Token = [u8; 32];

#[derive(Clone)]
pub struct Ticket {
    pub address: String,
    pub certificate: CertificateDer<'static>,
    pub token: Token,
}

#[allow(deprecated, reason = "the whole program uses ring, which builds without CMake")]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system has no random numbers"))?;
    Ok(bytes)
}

/// A new certificate, and the host's end of connections that trust it.
pub fn acceptor() -> io::Result<(CertificateDer<'static>, TlsAcceptor)> {
    let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()]).map_err(io::Error::other)?;
    let (certificate, key) =
        (made.cert.der().clone(), PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()));
    let config = ServerConfig::builder_with_provider(cryptography().into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .and_then(|config| {
            config.with_no_client_auth().with_single_cert(vec![certificate.clone()], key.into())
        });
    Ok((certificate, Arc::new(config.map_err(io::Error::other)?).into()))
}

impl Ticket {
    pub fn to_env(&self) -> Vec<(&'static str, String)> {
        vec![
            (ADDRESS, self.address.clone()),
            (CERTIFICATE, BASE64_STANDARD.encode(&self.certificate)),
            (TOKEN, BASE64_STANDARD.encode(self.token)),
        ]
    }

    pub fn from_env() -> Option<Self> {
        let decoded = |name| BASE64_STANDARD.decode(std::env::var(name).ok()?).ok();
        Some(Self {
            address: std::env::var(ADDRESS).ok()?,
            certificate: decoded(CERTIFICATE)?.into(),
            token: decoded(TOKEN)?.try_into().ok()?,
        })
    }

    /// Sends the token only once the host has proved itself, and returns once it is taken.
    pub async fn dial(&self, node: &str) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone()).map_err(io::Error::other)?;
        let config = ClientConfig::builder_with_provider(cryptography().into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connection = TcpStream::connect(&self.address).await?;
        connection.set_nodelay(true)?;
        let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
        let mut stream = TlsConnector::from(Arc::new(config)).connect(name, connection).await?;
        let mut hello = self.token.to_vec();
        for word in [EDITION, node] {
            let word = &word.as_bytes()[..word.len().min(u8::MAX.into())];
            hello.push(word.len() as u8);
            hello.extend(word);
        }
        stream.write_all(&hello).await?;
        stream.flush().await?;
        match stream.read_u8().await {
            Ok(WELCOME) => Ok(stream),
            _ => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it did not take the token")),
        }
    }
}

/// The edition or the node's name, less all that is not fit to show.
pub async fn read_word(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut word = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut word).await?;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._/".contains(byte);
    Ok(word.into_iter().filter(is_plain).take(64).map(char::from).collect())
}
