//! How Threadwright sets up TLS and HTTP clients.
//!
//! This is apart from `threadwright-support`, so that crates with no client need not wait for one to build.

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Url};
use rustls::crypto::CryptoProvider;
use threadwright_support::is_loopback;

/// The `User-Agent` for servers that want to know who is asking.
pub const USER_AGENT: &str = concat!("threadwright/", env!("CARGO_PKG_VERSION"));

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds without CMake")]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// A client with reqwest's defaults, for requests that carry no secret.
pub fn client() -> ClientBuilder {
    // This fails only when a provider is installed already, which serves as well.
    let _ = crypto_provider().install_default();
    Client::builder()
}

/// A client that is fit to carry a secret to this address.
pub fn client_for(url: &Url) -> ClientBuilder {
    // A redirect would carry the secret to wherever it points.
    let client = client().redirect(Policy::none());
    match url.scheme() {
        _ if !is_loopback(url) => client,
        // A local server must work on a machine that has no trust roots.
        "http" => client.no_proxy().tls_certs_only([]),
        _ => client.no_proxy(),
    }
}
