//! The loopback port on which an agent finds its model and the host's tools. Both ask for the stand-in key.

use std::convert::Infallible;
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Body;
use axum::http::{Request, Response, StatusCode};
use futures::{StreamExt, stream};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use threadwright_agent::gateway::{GatewayHooks, Trouble};
use threadwright_sandbox::HostPort;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};

use super::stretch::{Stretch, Turn};
use super::{AgentFailure, mcp};

/// How far an agent's word that a call has ended may lag behind its next model call.
const NEWS_LAG: Duration = Duration::from_secs(3);
/// How long an agent has to heed a cancel, before it may go on as if there were none.
const CANCEL_WAIT: Duration = Duration::from_secs(15);
const CANCELLED: &str = "The turn was cancelled.";

impl Stretch<'_> {
    /// Serves until dropped, which closes every connection. The sandbox bounds their number.
    pub(super) async fn serve_port(&self, port: &HostPort, tools: &mcp::Server) -> Infallible {
        let connections = stream::unfold((), |()| async { Some((port.accept().await?, ())) });
        connections.for_each_concurrent(None, |connection| self.serve(connection, tools)).await;
        std::future::pending().await
    }

    async fn serve(
        &self,
        connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        tools: &mcp::Server,
    ) {
        let mut connection = BufReader::new(connection);
        if connection.fill_buf().await.is_ok_and(|start| start.starts_with(mcp::GREETING.as_bytes())) {
            let mut line = String::new();
            let read = (&mut connection).take(200).read_line(&mut line).await;
            if read.is_ok()
                && line.strip_prefix(mcp::GREETING).is_some_and(|key| self.gateway.is_key(key.trim()))
            {
                tools.serve_bridge(connection).await;
            }
            return;
        }
        let service = hyper::service::service_fn(|request: Request<Incoming>| async move {
            Ok::<_, Infallible>(self.route(request.map(Body::new), tools).await)
        });
        let served =
            hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(connection), service);
        let _client_left = served.await;
    }

    async fn route(&self, request: Request<Body>, tools: &mcp::Server) -> Response<Body> {
        if request.uri().path() != mcp::PATH {
            return self.gateway.answer(request, self).await;
        }
        if self.gateway.has_key(request.headers()) {
            return tools.answer(request).await;
        }
        let mut refusal = Response::new(Body::empty());
        *refusal.status_mut() = StatusCode::UNAUTHORIZED;
        refusal
    }

    /// Has the agent end its turn if it is between two steps and there is news. Says whether it did.
    async fn makes_way_for_news(&self) -> bool {
        let mut turn = self.turn.subscribe();
        let number = turn.borrow().number;
        if !self.has_news().await {
            return false;
        }
        let between_steps =
            async { turn.wait_for(|turn| turn.may_interrupt && turn.running == 0).await.is_ok() };
        if tokio::time::timeout(NEWS_LAG, between_steps).await.is_err() {
            return false;
        }
        self.cancel(number).await
    }

    /// Says whether the agent ended that turn.
    async fn cancel(&self, number: u64) -> bool {
        let mut turn = self.turn.subscribe();
        self.turn.send_modify(|turn| turn.is_cancelled |= turn.number == number);
        let is_over = async { turn.wait_for(|turn| turn.number != number).await.is_ok() };
        tokio::time::timeout(CANCEL_WAIT, is_over).await.is_ok()
    }
}

#[async_trait]
impl GatewayHooks for Stretch<'_> {
    async fn admit(&self, is_step: bool) -> Result<(), String> {
        let Turn { number, is_cancelled, .. } = *self.turn.borrow();
        if is_step && !is_cancelled && self.makes_way_for_news().await {
            return Err(CANCELLED.to_owned());
        }
        let mut allowed = self.at.supervisor.before_model_call();
        let verdict = match tokio::time::timeout(self.patience(), &mut allowed).await {
            Ok(verdict) => verdict,
            // A card may stay open for a day, so the wait moves to before the next prompt.
            Err(_) if is_step => {
                drop(allowed);
                self.note("your turn was ended while a person looked at the budget. Go on with the task.");
                self.cancel(number).await;
                return Err(CANCELLED.to_owned());
            }
            Err(_) => allowed.await,
        };
        verdict.inspect_err(|why| self.fail(AgentFailure::new(why)))
    }

    fn redact(&self, text: &str) -> String {
        self.at.supervisor.redact(text)
    }

    fn gave_up(&self, trouble: Trouble) {
        self.fail(self.agent().troubled(trouble));
    }
}
