//! One connection from a sandbox: TLS if the client begins with it, and then HTTP.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use crate::authority::HTTP_2;
use crate::exchange::Exchange;
use crate::{Destination, Downloads};

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;
/// On one connection. Each may need one of its own to the real server.
const MOST_REQUESTS_AT_ONCE: u32 = 32;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    OneRequest,
    Http1,
    Http2,
}

impl Downloads {
    /// Serves a client that takes this connection for one to the destination itself.
    pub async fn serve_tunnel(
        self: Arc<Self>,
        mut client: impl AsyncBufRead + AsyncWrite + Unpin + Send,
        destination: Destination,
    ) -> io::Result<()> {
        // Some clients send plain HTTP through a tunnel too.
        if client.fill_buf().await?.first() != Some(&HANDSHAKE) {
            return serve(client, Exchange::new(self, destination, "http")?, Protocol::Http1).await;
        }
        let client = TlsAcceptor::from(self.authority.server_for(&destination.host)?).accept(client).await?;
        let is_http_2 = client.get_ref().1.alpn_protocol() == Some(HTTP_2);
        let protocol = if is_http_2 { Protocol::Http2 } else { Protocol::Http1 };
        serve(client, Exchange::new(self, destination, "https")?, protocol).await
    }

    /// Serves one plain request that was sent to a proxy. The client's next may be for another host.
    pub async fn serve_one(
        self: Arc<Self>,
        client: impl AsyncRead + AsyncWrite + Unpin + Send,
        destination: Destination,
    ) -> io::Result<()> {
        serve(client, Exchange::new(self, destination, "http")?, Protocol::OneRequest).await
    }
}

async fn serve(
    client: impl AsyncRead + AsyncWrite + Unpin + Send,
    exchange: Exchange,
    protocol: Protocol,
) -> io::Result<()> {
    let exchange = Arc::new(exchange);
    let service = service_fn(move |request| {
        let exchange = exchange.clone();
        async move { Ok::<_, Infallible>(exchange.answer(request).await) }
    });
    let client = TokioIo::new(client);
    let served = match protocol {
        Protocol::Http2 => {
            let mut server = http2::Builder::new(TokioExecutor::new());
            server.max_concurrent_streams(MOST_REQUESTS_AT_ONCE).serve_connection(client, service).await
        }
        Protocol::Http1 | Protocol::OneRequest => {
            let mut server = http1::Builder::new();
            server.keep_alive(protocol == Protocol::Http1).serve_connection(client, service).await
        }
    };
    served.map_err(io::Error::other)
}
