//! A loopback registry that serves a folder, with an authority of its own. It also plays an upstream proxy, at the far
//! end of whose tunnels it answers for [`HOST`].

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::http::request::Parts;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use crate::support::plant;

pub const HOST: &str = "pkg.example.test";
pub const TOKEN: &str = "canary-0123456789";
pub const BEARER: &str = "Bearer canary-0123456789";
/// The token with the name `__token__`.
pub const BASIC: &str = "Basic X190b2tlbl9fOmNhbmFyeS0wMTIzNDU2Nzg5";

#[derive(Clone)]
pub struct Registry {
    pub port: u16,
    folder: PathBuf,
    /// The `Authorization` header that all below `/private` needs.
    login: &'static str,
    requests: Arc<Mutex<Vec<Parts>>>,
}

impl Registry {
    /// Serves `home/served`, and writes its authority's certificate to `home/ca.pem`.
    pub async fn start(home: &Path, login: &'static str) -> Self {
        let tls = tls(&home.join("ca.pem"));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let registry = Self { port, folder: home.join("served"), login, requests: Arc::default() };
        let server = registry.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(server.clone().accept(BufReader::new(stream), tls.clone()));
            }
        });
        registry
    }

    /// The sandboxes' settings for going out through it.
    pub fn as_proxy(&self) -> String {
        format!("network.proxy = 'http://user:pass@127.0.0.1:{}'\n", self.port)
    }

    /// The requests since this was last called.
    pub fn take(&self) -> Vec<Parts> {
        std::mem::take(&mut self.requests.lock())
    }

    /// The same, each as its method, its path and any login.
    pub fn take_lines(&self) -> Vec<String> {
        let line = |head: Parts| format!("{} {} {}", head.method, head.uri.path(), login_of(&head));
        self.take().into_iter().map(|head| line(head).trim_end().to_owned()).collect()
    }

    async fn accept(self, mut stream: BufReader<TcpStream>, tls: TlsAcceptor) -> std::io::Result<()> {
        if stream.fill_buf().await?.starts_with(b"CONNECT") {
            let mut head = String::new();
            while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await? > 0 {}
            if !head.contains("Basic dXNlcjpwYXNz") {
                return stream.write_all(b"HTTP/1.1 407 Who are you\r\n\r\n").await;
            }
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        match stream.fill_buf().await?.first() {
            Some(0x16) => self.serve(tls.accept(stream).await?).await,
            _ => self.serve(stream).await,
        }
    }

    async fn serve(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
        let service = hyper::service::service_fn(|request: Request<Incoming>| {
            let registry = self.clone();
            async move {
                let (head, body) = request.into_parts();
                let answer = registry.answer(&head, &body.collect().await.unwrap().to_bytes());
                registry.requests.lock().push(head);
                Ok::<_, Infallible>(answer)
            }
        });
        let served =
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service);
        served.await.map_err(std::io::Error::other)
    }

    fn answer(&self, head: &Parts, sent: &[u8]) -> Response<Full<Bytes>> {
        let path = percent_encoding::percent_decode_str(head.uri.path()).decode_utf8_lossy();
        let file = self.folder.join(path.trim_start_matches('/'));
        let answer = Response::builder();
        let (answer, body) = if path.starts_with("/private") && login_of(head) != self.login {
            (answer.status(401).header("www-authenticate", "Basic realm=\"private\""), Vec::new())
        } else if path.starts_with("/private/echo") {
            let login = login_of(head);
            (answer.header("x-login", login).header("set-cookie", "session=canary"), login.into())
        } else if let Some((repo, service)) = file.to_str().unwrap().split_once(".git/") {
            git(&format!("{repo}.git"), service, head, sent)
        } else if !matches!(head.method.as_str(), "GET" | "HEAD") {
            (answer.status(201), [b"took ", sent].concat())
        } else {
            let files = [
                (file.join("index.html"), "text/html"),
                (file.join("index.json"), "application/json"),
                (file, "application/octet-stream"),
            ];
            match files.into_iter().find_map(|(file, kind)| Some((std::fs::read(file).ok()?, kind))) {
                Some((bytes, kind)) => (answer.header("content-type", kind), bytes),
                None => (answer.status(404), Vec::new()),
            }
        };
        answer.body(body.into()).unwrap()
    }
}

fn login_of(head: &Parts) -> &str {
    head.headers.get("authorization").map_or("", |login| login.to_str().unwrap())
}

/// Git's smart HTTP protocol, by the real `git upload-pack`.
fn git(repo: &str, service: &str, head: &Parts, sent: &[u8]) -> (hyper::http::response::Builder, Vec<u8>) {
    let is_greeting = service == "info/refs";
    let input = plant(Path::new(repo).join("request"), str::from_utf8(sent).unwrap(), 0o600);
    let mut command = std::process::Command::new("git");
    command
        .args(["upload-pack", "--stateless-rpc"])
        .args(is_greeting.then_some("--advertise-refs"))
        .arg(repo);
    command.envs(head.headers.get("git-protocol").map(|it| ("GIT_PROTOCOL", it.to_str().unwrap())));
    let output = command.stdin(std::fs::File::open(input).unwrap()).output().unwrap().stdout;
    let (kind, start) =
        if is_greeting { ("advertisement", "001e# service=git-upload-pack\n0000") } else { ("result", "") };
    let answer = Response::builder().header("content-type", format!("application/x-git-upload-pack-{kind}"));
    (answer, [start.as_bytes(), &output].concat())
}

fn tls(ca: &Path) -> TlsAcceptor {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    plant(ca, &authority.pem(), 0o644);
    let key = KeyPair::generate().unwrap();
    let server = CertificateParams::new([HOST.to_owned(), "localhost".to_owned()]).unwrap();
    let chain = vec![server.signed_by(&key, &authority).unwrap().der().clone()];
    #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    Arc::new(config.unwrap()).into()
}
