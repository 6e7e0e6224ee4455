//! A loopback port inside a sandbox that the host's own code serves. It opens no socket outside.

use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::sync::{Mutex, mpsc};

/// The port that [`Spec::host_port`](crate::Spec::host_port) asked for. Any process inside can connect to it.
#[derive(Debug)]
pub struct HostPort {
    pub(crate) number: u16,
    pub(crate) connections: Mutex<mpsc::Receiver<DuplexStream>>,
}

impl HostPort {
    /// Its number on 127.0.0.1, as commands see it.
    pub fn number(&self) -> u16 {
        self.number
    }

    /// The next connection, or `None` once the sandbox has ended. Safe to cancel.
    pub async fn accept(&self) -> Option<impl AsyncRead + AsyncWrite + Send + Unpin + use<>> {
        self.connections.lock().await.recv().await
    }
}
