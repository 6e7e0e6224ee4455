//! Downloads in, nothing out: serves a sandbox's connections to hosts that it may only read from.
//!
//! It ends TLS with an authority that only sandboxes trust, checks each request, and makes it again to the real
//! server, which it verifies. On the way it adds a private registry's [`Token`], and keeps packages in a cache.
//! Which hosts a sandbox may reach at all is for the caller to decide.

mod authority;
mod cache;
mod connection;
mod exchange;
mod mask;
mod packages;
mod reads;
mod token;
mod trust;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustls::ClientConfig;
use tokio::sync::Semaphore;
use url::{Host, Url};

pub use reads::is_read_method;
pub use token::{PLACEHOLDER, Token};
pub use trust::{BUNDLE, JAVA_STORE, NODE_BUNDLE, SYSTEM_BUNDLES, TrustSources, java_key_store};

use authority::Authority;
use cache::Cache;
use trust::Trust;

/// What all sandboxes share: the authority, the certificates that are trusted, and the cache.
pub struct Downloads {
    folder: PathBuf,
    authority: Authority,
    trust: Trust,
    /// Held while the trust files are written. It says whether they hold this process's authority yet.
    has_written_trust: Mutex<bool>,
    client_tls: OnceLock<Result<ClientConfig, rustls::Error>>,
    cache: Arc<Cache>,
}

/// Where one of a sandbox's connections leads, and what it may do there.
pub struct Destination {
    /// Every request on the connection must be for this host.
    pub host: Host,
    /// Every request on the connection must be for this port.
    pub port: u16,
    /// How the host is reached.
    pub route: Route,
    /// The sandbox's tokens. Each is added only to reads that it covers.
    pub tokens: Arc<[Token]>,
    /// Has a permit for each request that the sandbox may have under way. Each takes memory and a socket of the host.
    pub requests: Arc<Semaphore>,
    /// Whether requests that are not reads pass too. They never get a token.
    pub allows_uploads: bool,
    /// Called when a request is refused for not being a read.
    pub on_refused_upload: Box<dyn Fn() + Send + Sync>,
}

/// How a host is reached.
pub enum Route {
    /// Wherever its name leads.
    Direct,
    /// At these addresses, which have been checked.
    Addresses(Vec<SocketAddr>),
    /// Through this HTTP proxy, whose address may hold a login.
    Proxy(Url),
}

impl Downloads {
    /// Makes a new authority, whose key never leaves memory. `folder` must be this process's alone, and the cache
    /// in it takes at most `cache_size` bytes. This blocks.
    pub fn new(folder: &Path, cache_size: u64, sources: &TrustSources) -> io::Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            authority: Authority::new().map_err(io::Error::other)?,
            trust: Trust::read(sources),
            has_written_trust: Mutex::new(false),
            client_tls: OnceLock::new(),
            cache: Arc::new(Cache::new(folder.join("packages"), cache_size)),
        })
    }

    /// A folder for sandboxes to see, which holds [`BUNDLE`], [`NODE_BUNDLE`] and [`JAVA_STORE`]. This blocks.
    pub fn trust_folder(&self) -> io::Result<PathBuf> {
        let folder = self.folder.join("trust");
        let mut has_written = self.has_written_trust.lock();
        // An operator may clear the caches while the bot runs.
        if !*has_written || !folder.join(BUNDLE).exists() {
            self.trust.write(&folder, self.authority.certificate())?;
            *has_written = true;
        }
        Ok(folder)
    }

    fn client_tls(&self) -> Result<ClientConfig, rustls::Error> {
        self.client_tls.get_or_init(|| self.trust.client_config()).clone()
    }
}
