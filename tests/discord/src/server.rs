//! Starts the listeners on a thread of their own, so that a test that blocks does not stall Discord.

use std::net::{Shutdown, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener, ListenerExt};
use parking_lot::Mutex;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use crate::world::World;
use crate::{GUILD, Limits, gateway, rest};

/// The state that the servers and the test share.
pub(crate) struct Shared {
    world: Mutex<World>,
    pub changed: watch::Sender<()>,
}

impl Shared {
    pub fn read<T>(&self, look: impl FnOnce(&World) -> T) -> T {
        look(&self.world.lock())
    }

    pub fn write<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.world.lock());
        self.changed.send_replace(());
        result
    }
}

/// A running stand-in. Clones share it; it stops with the last one, and outlives any number of bots.
#[derive(Clone)]
pub struct Discord {
    pub(crate) shared: Arc<Shared>,
    address: SocketAddr,
    folder: Arc<tempfile::TempDir>,
    _stop: Arc<oneshot::Sender<()>>,
}

impl Discord {
    /// Starts with [`GUILD`], [`GENERAL`](crate::GENERAL) and quick rate limits.
    pub fn start() -> Self {
        Self::start_with(Limits::default())
    }

    /// Starts with the given limits.
    pub fn start_with(limits: Limits) -> Self {
        let (rest_socket, gateway_socket) = (bind(), bind());
        let address = rest_socket.local_addr().unwrap();
        let gateway_url = format!("ws://{}", gateway_socket.local_addr().unwrap());
        let world = Mutex::new(World::new(limits, gateway_url));
        let shared = Arc::new(Shared { world, changed: watch::channel(()).0 });

        let folder = tempfile::tempdir().unwrap();
        let (ca, acceptor) = certificates();
        std::fs::write(folder.path().join("ca.pem"), ca).unwrap();
        std::fs::write(folder.path().join("token"), format!("{}\n", crate::TOKEN)).unwrap();
        crate::spec::load();

        let rest = Router::new()
            .fallback(rest::handle)
            .layer(DefaultBodyLimit::disable())
            .with_state(shared.clone())
            .into_make_service_with_connect_info::<Peer>();
        let gateway = Router::new().fallback(gateway::upgrade).with_state(shared.clone());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let tls = TlsListener::new(TcpListener::from_std(rest_socket).unwrap(), acceptor);
                let plain =
                    TcpListener::from_std(gateway_socket).unwrap().tap_io(|tcp| drop(tcp.set_nodelay(true)));
                tokio::select! {
                    _ = axum::serve(tls, rest) => {}
                    _ = axum::serve(plain, gateway) => {}
                    _ = stopped => {}
                }
            });
        });
        Self { shared, address, folder: Arc::new(folder), _stop: Arc::new(stop) }
    }

    /// Where `discord.com` and `cdn.discordapp.com` are served.
    pub fn connect_to(&self) -> SocketAddr {
        self.address
    }

    /// The certificate of the test CA, in PEM.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    /// A file that holds [`TOKEN`](crate::TOKEN) and a newline.
    pub fn token_file(&self) -> PathBuf {
        self.folder.path().join("token")
    }

    /// A `[discord]` section that points at this stand-in. It names no token; more keys may be appended.
    pub fn config(&self) -> String {
        format!(
            "[discord]\nguilds = [\"{GUILD}\"]\nconnect_to = \"{}\"\nca_file = {:?}\n",
            self.address,
            self.ca_file()
        )
    }
}

fn bind() -> std::net::TcpListener {
    let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

fn certificates() -> (String, TlsAcceptor) {
    let mut params = CertificateParams::new(Vec::new()).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Discord stand-in test CA");
    // Python's strict checks want this, and the key's identifier below.
    params.key_usages = vec![rcgen::KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();

    let key = KeyPair::generate().unwrap();
    let names = ["discord.com", "cdn.discordapp.com"].map(String::from);
    let mut leaf = CertificateParams::new(names).unwrap();
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, &ca).unwrap();
    #[allow(deprecated, reason = "loopback needs no post-quantum key exchange")]
    let provider = rustls::crypto::ring::default_provider();
    let config = rustls::ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![leaf.der().clone()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())
        .unwrap();
    (ca.pem(), Arc::new(config).into())
}

/// A second handle on a request's socket, with which a fault cuts it.
#[derive(Clone, Debug)]
pub(crate) struct Peer(Arc<std::net::TcpStream>);

impl Peer {
    pub fn cut(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}

impl Connected<IncomingStream<'_, TlsListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TlsListener>) -> Self {
        stream.remote_addr().clone()
    }
}

/// Shakes hands off the accept loop, so that a bot killed mid-handshake holds up nobody.
pub(crate) struct TlsListener(mpsc::UnboundedReceiver<(TlsStream<TcpStream>, Peer)>);

impl TlsListener {
    fn new(listener: TcpListener, acceptor: TlsAcceptor) -> Self {
        let (ready, accepted) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            loop {
                let Ok((tcp, _)) = listener.accept().await else { continue };
                let (acceptor, ready) = (acceptor.clone(), ready.clone());
                tokio::spawn(async move {
                    tcp.set_nodelay(true)?;
                    let tcp = tcp.into_std()?;
                    let peer = Peer(Arc::new(tcp.try_clone()?));
                    let _ = ready.send((acceptor.accept(TcpStream::from_std(tcp)?).await?, peer));
                    std::io::Result::Ok(())
                });
            }
        });
        Self(accepted)
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = Peer;

    async fn accept(&mut self) -> (Self::Io, Peer) {
        self.0.recv().await.expect("the accept loop outlives its listener")
    }

    fn local_addr(&self) -> std::io::Result<Peer> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}
