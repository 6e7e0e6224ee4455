//! Sandboxes on other machines. A cluster starts a runner on one of its nodes, and the runner connects to the host.
//! From then on the host sends it orders, and the helper's stream is one channel of that connection.
//!
//! Give a [`ClusterBackend`] to [`Sandboxes::with_remote`](threadwright_sandbox::Sandboxes::with_remote), and call
//! [`run_runner`] when the program is started with the argument `runner`.
//!
//! A node keeps nothing of a sandbox. Between sandboxes its files are layers in its state folder on the host.

mod cluster;
mod config;
mod credentials;
mod digest;
mod host;
mod nomad;
mod protocol;
mod runner;

use std::io;

pub use config::NomadConfig;
pub use host::ClusterBackend;
pub use nomad::TokenSource;
pub use runner::run_runner;

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
