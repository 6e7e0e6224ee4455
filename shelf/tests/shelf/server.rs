//! Loopback servers: a forge that speaks smart HTTP and LFS, and one that never answers.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, Response, Uri};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use crate::support::{Folder, World};

const AUTHORIZATION: &str = "Basic Ym90OnMzY3JldA==";

/// Serves the world's remotes.
#[derive(Clone)]
pub struct Forge {
    pub url: String,
    folder: Folder,
    state: Arc<Mutex<ForgeState>>,
}

#[derive(Default)]
pub struct ForgeState {
    pub needs_login: bool,
    pub upload_status: Option<u16>,
    /// Applies a push, then answers as a broken proxy would.
    pub loses_push_reply: bool,
    pub status: Option<u16>,
    /// Sends those who have logged in to this origin.
    pub moved_to: Option<String>,
    /// Whether any request came with credentials.
    pub saw_login: bool,
    pub lfs: BTreeMap<String, Vec<u8>>,
    /// "download", "upload" and "push", in the order in which they happened.
    pub events: Vec<&'static str>,
}

pub fn oid(content: &[u8]) -> String {
    hex::encode(Sha256::digest(content))
}

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn reply(status: u16, body: impl Into<Body>) -> Response<Body> {
    let response = Response::builder().status(status).header("www-authenticate", "Basic realm=\"forge\"");
    response.header("content-type", "application/vnd.git-lfs+json").body(body.into()).unwrap()
}

impl Forge {
    pub async fn start(world: &World) -> Self {
        let (listener, url) = listen().await;
        let forge = Self { url, folder: world.folder("forge"), state: Arc::default() };
        let app = axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, app.with_state(forge.clone())).into_future());
        forge
    }

    pub fn app(&self) -> String {
        format!("{}/acme/app.git", self.url)
    }

    /// Turns away anyone without a login, and gives the operator one through a credential helper.
    pub fn require_login(&self, world: &World) {
        self.state().needs_login = true;
        world.folder("home").write(".git-credentials", self.url_with_login() + "\n");
        world.configure("credential.helper", "store");
    }

    pub fn url_with_login(&self) -> String {
        self.url.replace("://", "://bot:s3cret@")
    }

    pub fn state(&self) -> MutexGuard<'_, ForgeState> {
        self.state.lock()
    }

    fn lfs(&self, method: &Method, path: &str, body: &[u8]) -> Response<Body> {
        let mut state = self.state();
        match (method.as_str(), path.strip_prefix("objects/")) {
            ("POST", Some("batch")) => {
                let batch: Value = serde_json::from_slice(body).unwrap();
                let operation = batch["operation"].as_str().unwrap();
                let mut objects = batch["objects"].as_array().unwrap().clone();
                for object in &mut objects {
                    let oid = object["oid"].as_str().unwrap();
                    let action =
                        json!({ operation: { "href": format!("{}/info/lfs/objects/{oid}", self.app()) } });
                    match (operation, state.lfs.contains_key(oid)) {
                        ("download", false) => {
                            object["error"] = json!({ "code": 404, "message": "No object" })
                        }
                        ("upload", true) => {}
                        _ => object["actions"] = action,
                    }
                }
                reply(200, json!({ "objects": objects }).to_string())
            }
            ("GET", Some(oid)) => {
                state.events.push("download");
                reply(200, state.lfs[oid].clone())
            }
            ("PUT", Some(_)) if state.upload_status.is_some() => reply(state.upload_status.unwrap(), "{}"),
            ("PUT", Some(named)) if named == oid(body) => {
                state.events.push("upload");
                state.lfs.insert(named.to_owned(), body.to_vec());
                reply(200, "")
            }
            _ => reply(404, "{}"),
        }
    }

    async fn git(&self, method: &Method, uri: &Uri, headers: &HeaderMap, body: Bytes) -> Response<Body> {
        let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
        let mut child = tokio::process::Command::from(self.folder.command(&["http-backend"]))
            .env("GIT_PROJECT_ROOT", &self.folder.path)
            .envs([("GIT_HTTP_EXPORT_ALL", "1"), ("REMOTE_USER", "bot"), ("REQUEST_METHOD", method.as_str())])
            .envs([("PATH_INFO", uri.path()), ("QUERY_STRING", uri.query().unwrap_or(""))])
            .envs([("CONTENT_TYPE", header("content-type")), ("GIT_PROTOCOL", header("git-protocol"))])
            .env("HTTP_CONTENT_ENCODING", header("content-encoding"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        tokio::spawn(async move { input.write_all(&body).await });
        let output = child.wait_with_output().await.unwrap().stdout;
        let end = output.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
        let mut response = Response::builder();
        for line in str::from_utf8(&output[..end]).unwrap().lines() {
            response = match line.split_once(": ").unwrap() {
                ("Status", status) => response.status(&status[..3]),
                (name, value) => response.header(name, value),
            };
        }
        response.body(output[end + 4..].to_vec().into()).unwrap()
    }
}

async fn serve(
    State(forge): State<Forge>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response<Body> {
    forge.state().saw_login |= headers.contains_key("authorization");
    if let Some(status) = forge.state().status {
        return reply(status, "");
    }
    if forge.state().needs_login && headers.get("authorization").is_none_or(|login| login != AUTHORIZATION) {
        return reply(401, "{}");
    }
    if let Some(origin) = &forge.state().moved_to {
        let moved = Response::builder().status(307).header("location", format!("{origin}{uri}"));
        return moved.body(Body::empty()).unwrap();
    }
    if let Some((_, path)) = uri.path().split_once("/info/lfs/") {
        return forge.lfs(&method, path, &body);
    }
    let is_push = uri.path().ends_with("/git-receive-pack");
    forge.state().events.extend(is_push.then_some("push"));
    let response = forge.git(&method, &uri, &headers, body).await;
    if is_push && forge.state().loses_push_reply { reply(502, "") } else { response }
}

/// Accepts connections and says nothing.
pub struct Silent {
    pub url: String,
    counts: Arc<[AtomicUsize; 2]>,
}

impl Silent {
    pub async fn start() -> Self {
        let (listener, url) = listen().await;
        let counts = Arc::<[AtomicUsize; 2]>::default();
        let shared = counts.clone();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let counts = shared.clone();
                counts[0].fetch_add(1, Ordering::SeqCst);
                tokio::spawn(async move {
                    let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
                    counts[1].fetch_add(1, Ordering::SeqCst);
                });
            }
        });
        Self { url: format!("{url}/acme/app.git"), counts }
    }

    /// How many connections are open.
    pub fn waiting(&self) -> usize {
        let closed = self.counts[1].load(Ordering::SeqCst);
        self.counts[0].load(Ordering::SeqCst) - closed
    }
}
