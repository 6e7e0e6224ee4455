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
use threadwright_http::crypto_provider;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::protocol;

const ADDRESS_VARIABLE: &str = "THREADWRIGHT_RUNNER_HOST";
const CERTIFICATE_VARIABLE: &str = "THREADWRIGHT_RUNNER_CERTIFICATE";
const TOKEN_VARIABLE: &str = "THREADWRIGHT_RUNNER_TOKEN";
const SERVER_NAME: &str = "host.threadwright.invalid";
/// The host's answer to a good token.
pub const ACCEPTED: u8 = b'+';

pub type Token = [u8; 32];

/// Where the host is, how a runner knows it, and the token by which it knows the runner.
#[derive(Clone)]
pub struct RunnerCredentials {
    pub address: String,
    pub certificate: CertificateDer<'static>,
    pub token: Token,
}

pub fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).map_err(|_| io::Error::other("the system has no random numbers"))?;
    Ok(bytes)
}

/// A new certificate, and the host's end of connections that trust it.
pub fn acceptor() -> io::Result<(CertificateDer<'static>, TlsAcceptor)> {
    let made = rcgen::generate_simple_self_signed([SERVER_NAME.to_owned()]).map_err(io::Error::other)?;
    let certificate = made.cert.der().clone();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
    let config = ServerConfig::builder_with_provider(crypto_provider().into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .and_then(|config| {
            config.with_no_client_auth().with_single_cert(vec![certificate.clone()], key.into())
        });
    Ok((certificate, Arc::new(config.map_err(io::Error::other)?).into()))
}

impl RunnerCredentials {
    pub fn to_env(&self) -> Vec<(&'static str, String)> {
        vec![
            (ADDRESS_VARIABLE, self.address.clone()),
            (CERTIFICATE_VARIABLE, BASE64_STANDARD.encode(&self.certificate)),
            (TOKEN_VARIABLE, BASE64_STANDARD.encode(self.token)),
        ]
    }

    pub fn from_env() -> Option<Self> {
        let decoded = |name| BASE64_STANDARD.decode(std::env::var(name).ok()?).ok();
        Some(Self {
            address: std::env::var(ADDRESS_VARIABLE).ok()?,
            certificate: decoded(CERTIFICATE_VARIABLE)?.into(),
            token: decoded(TOKEN_VARIABLE)?.try_into().ok()?,
        })
    }

    /// Sends the token only once the host has proved itself, and returns once it is taken.
    pub async fn connect(&self, node: &str) -> io::Result<TlsStream<TcpStream>> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.clone()).map_err(io::Error::other)?;
        let config = ClientConfig::builder_with_provider(crypto_provider().into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(io::Error::other)?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connection = TcpStream::connect(&self.address).await?;
        connection.set_nodelay(true)?;
        let name = ServerName::try_from(SERVER_NAME).map_err(io::Error::other)?;
        let mut stream = TlsConnector::from(Arc::new(config)).connect(name, connection).await?;
        let mut greeting = self.token.to_vec();
        for name in [protocol::VERSION, node] {
            let name = &name.as_bytes()[..name.len().min(u8::MAX.into())];
            greeting.push(name.len() as u8);
            greeting.extend(name);
        }
        stream.write_all(&greeting).await?;
        stream.flush().await?;
        match stream.read_u8().await {
            Ok(ACCEPTED) => Ok(stream),
            _ => Err(io::Error::new(io::ErrorKind::PermissionDenied, "it did not take the token")),
        }
    }
}

/// The protocol's version or the node's name, less all that is not fit to show.
pub async fn read_name(stream: &mut (impl AsyncRead + Unpin)) -> io::Result<String> {
    let mut name = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut name).await?;
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._/".contains(byte);
    Ok(name.into_iter().filter(is_plain).take(64).map(char::from).collect())
}
