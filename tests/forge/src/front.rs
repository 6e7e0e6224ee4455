//! The server before each forge, which notes requests and injects faults. It has a thread of its own, so a test
//! may block.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Method, Response, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{Notify, oneshot};

use crate::backend::Backend;

pub(crate) struct Request {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Request {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn bearer(&self) -> &str {
        self.header("authorization").strip_prefix("Bearer ").unwrap_or_default()
    }
}

/// An HTTP response.
#[derive(Debug, Clone)]
pub struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    /// One with no headers.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: Vec::new(), body: body.into() }
    }

    /// One with a JSON body.
    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string()).with("content-type", "application/json")
    }

    /// Adds a header.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }
}

/// A request to the API, and how it ended.
#[derive(Debug, Clone)]
pub struct Seen {
    /// The method, path and query.
    pub line: String,
    /// Whether it came with credentials.
    pub has_login: bool,
    /// The status of the answer.
    pub status: u16,
}

pub(crate) enum Fault {
    Answer(Reply),
    Lose,
    Stall { arrived: Arc<Notify>, is_carried_out: bool },
}

#[derive(Default)]
pub(crate) struct State {
    pub seen: Vec<Seen>,
    planned: Vec<(String, String, Fault)>,
}

pub(crate) struct Front {
    pub url: String,
    pub state: Arc<Mutex<State>>,
    stop: Option<(oneshot::Sender<()>, std::thread::JoinHandle<()>)>,
}

impl Front {
    pub fn start(listener: std::net::TcpListener, url: String, backend: Arc<dyn Backend>) -> Self {
        let (state, (stop, stopped)) = (Arc::<Mutex<State>>::default(), oneshot::channel());
        let shared = state.clone();
        let handle =
            move |method, uri, headers, body| serve(shared, backend, Request { method, uri, headers, body });
        let app = axum::Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        listener.set_nonblocking(true).unwrap();
        let thread = std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::spawn(
                    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).into_future(),
                );
                let _ = stopped.await;
            });
        });
        Self { url, state, stop: Some((stop, thread)) }
    }

    pub fn plan(&self, method: &str, part: &str, fault: Fault) {
        self.state.lock().planned.push((method.to_owned(), part.to_owned(), fault));
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.stop.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn serve(
    state: Arc<Mutex<State>>,
    backend: Arc<dyn Backend>,
    request: Request,
) -> Response<axum::body::Body> {
    let (line, is_api) =
        (format!("{} {}", request.method, request.uri), !request.uri.path().contains(".git/"));
    let has_login = request.headers.contains_key("authorization");
    let fault = {
        let planned = &mut state.lock().planned;
        let at = planned
            .iter()
            .position(|(method, part, _)| is_api && line.starts_with(method) && line.contains(part));
        at.map(|at| planned.remove(at).2)
    };
    let reply = match fault {
        None => backend.serve(request).await,
        Some(Fault::Answer(reply)) => reply,
        Some(Fault::Lose) => {
            backend.serve(request).await;
            Reply::new(502, "<html><h1>502 Bad Gateway</h1></html>")
        }
        Some(Fault::Stall { arrived, is_carried_out }) => {
            if is_carried_out {
                backend.serve(request).await;
            }
            arrived.notify_one();
            std::future::pending().await
        }
    };
    state.lock().seen.extend(is_api.then_some(Seen { line, has_login, status: reply.status }));
    let response = reply
        .headers
        .iter()
        .fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.status(reply.status).body(reply.body.into()).unwrap()
}
