//! Private links to a job's running web app.
//!
//! The app is untrusted code, so each link has an origin of its own: a port, or a host name under `preview_url`.
//! Opening the link sets a cookie, without which nothing is passed on. The app starts again when it is next wanted.

mod proxy;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::http::header;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use threadwright_host::{Error, Host, Result, Service};
use threadwright_jobs::{App, AppVersion, Apps};
use tokio::net::TcpListener;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::config::WebConfig;
use crate::links::random_bytes;
use crate::pages::Notice;
use crate::server::notice;

const MOST_RUNNING: usize = 3;
/// Each may hold a port.
const MOST_LINKS: usize = 50;
/// Where a link leads, before its secret.
const ENTRANCE: &str = "/.threadwright/";

pub(crate) struct Previews {
    host: Host,
    config: WebConfig,
    apps: Service<Apps>,
    /// The one for all links, under `preview_url`.
    socket: OnceLock<std::net::TcpListener>,
    /// Oldest first.
    links: Mutex<Vec<Arc<Preview>>>,
}

/// One link, and the app behind it.
pub(crate) struct Preview {
    pub version: AppVersion,
    pub expires_at: DateTime<Utc>,
    /// Tells it from others, in its host name and its cookie's name.
    label: String,
    secret: String,
    origin: String,
    app: tokio::sync::Mutex<Option<Arc<dyn App>>>,
    last_used: Mutex<Instant>,
    /// Each `name=value` that the app has set lately. It is sent no other cookie.
    own_cookies: Mutex<VecDeque<String>>,
    /// Cancelled when the link expires or is revoked.
    ended: CancellationToken,
}

impl Preview {
    pub fn url(&self) -> String {
        format!("{}{ENTRANCE}{}", self.origin, self.secret)
    }

    /// Does nothing while the app is starting.
    fn stop_app(&self) {
        if let Ok(mut app) = self.app.try_lock() {
            *app = None;
        }
    }

    fn is_running(&self) -> bool {
        !self.app.try_lock().is_ok_and(|app| app.is_none())
    }
}

fn random_word(length: usize) -> Result<String> {
    Ok(random_bytes()?.iter().take(length / 2).map(|byte| format!("{byte:02x}")).collect())
}

impl Previews {
    pub fn new(host: Host, config: WebConfig, apps: Service<Apps>) -> Self {
        Self { host, config, apps, socket: OnceLock::new(), links: Mutex::default() }
    }

    /// Takes the port before any link is given out.
    pub async fn open(self: Arc<Self>) -> Result<()> {
        if self.config.preview_url.is_none() {
            return Ok(());
        }
        let listen = self.config.preview_listen;
        let socket = TcpListener::bind(listen).await.map_err(|error| {
            Error::Start(format!(
                "Previews cannot listen on {listen} ({error}). Change `preview_listen` under `[web]`."
            ))
        })?;
        self.socket.set(socket.into_std()?).map_err(|_| Error::fault("the previews' server was opened twice"))
    }

    /// Serves every link by its host name, if they have those.
    pub async fn serve(self: Arc<Self>) -> Result<()> {
        let Some(socket) = self.socket.get() else { return std::future::pending().await };
        let socket = TcpListener::from_std(socket.try_clone()?)?;
        let answer = async move |request: Request| {
            let host =
                request.headers().get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
            let preview = self.links.lock().iter().find(|it| host.contains(&it.label)).cloned();
            match preview {
                Some(preview) => proxy::answer(&self, &preview, request).await,
                None => notice(Notice::UnknownApp),
            }
        };
        Ok(axum::serve(socket, Router::new().fallback(answer)).await?)
    }

    /// Starts a job's app, unless it is running, and returns its link.
    pub async fn link_to(self: &Arc<Self>, job: i64) -> Result<Arc<Preview>> {
        let version = self.apps.get()?.version(job).await?;
        let lasts = |it: &Preview| it.expires_at > Utc::now() + self.config.link_lifetime / 2;
        let known = self.links.lock().iter().find(|it| it.version == version && lasts(it)).cloned();
        let preview = match known {
            Some(known) => known,
            None => self.add(version).await?,
        };
        self.app_of(&preview).await?;
        Ok(preview)
    }

    async fn add(self: &Arc<Self>, version: AppVersion) -> Result<Arc<Preview>> {
        let label = format!("job{}-{}", version.job, random_word(12)?);
        let (origin, socket) = match &self.config.preview_url {
            Some(pattern) => (pattern.trim_end_matches('/').replacen('*', &label, 1), None),
            None => {
                let socket = TcpListener::bind(SocketAddr::new(self.config.preview_ip(), 0)).await?;
                (format!("http://{}", socket.local_addr()?), Some(socket))
            }
        };
        let preview = Arc::new(Preview {
            version,
            expires_at: Utc::now() + self.config.link_lifetime,
            label,
            secret: random_word(64)?,
            origin,
            app: tokio::sync::Mutex::default(),
            last_used: Mutex::new(Instant::now()),
            own_cookies: Mutex::default(),
            ended: CancellationToken::new(),
        });
        let mut links = self.links.lock();
        links.push(Arc::clone(&preview));
        links.iter().rev().skip(MOST_LINKS).for_each(|oldest| oldest.ended.cancel());
        self.host.spawn(Arc::clone(self).attend(Arc::clone(&preview), socket));
        Ok(preview)
    }

    /// Serves a link's own port, if it has one, and stops its app when idle, until the link ends.
    async fn attend(self: Arc<Self>, preview: Arc<Preview>, socket: Option<TcpListener>) {
        let server = Arc::clone(&self);
        let served = Arc::clone(&preview);
        let routes = Router::new()
            .fallback(async move |request: Request| proxy::answer(&server, &served, request).await);
        let serve = async {
            match socket {
                Some(socket) => drop(axum::serve(socket, routes).await),
                None => std::future::pending().await,
            }
        };
        let stop_when_idle = async {
            loop {
                tokio::time::sleep((self.config.preview_idle / 10).min(Duration::from_secs(10))).await;
                if preview.last_used.lock().elapsed() > self.config.preview_idle {
                    preview.stop_app();
                }
            }
        };
        tokio::select! {
            () = serve => {}
            () = stop_when_idle => {}
            () = tokio::time::sleep(self.config.link_lifetime) => {}
            () = preview.ended.cancelled() => {}
            () = self.host.stopping() => {}
        }
        preview.ended.cancel();
        self.links.lock().retain(|link| !Arc::ptr_eq(link, &preview));
        *preview.app.lock().await = None;
    }

    /// The running app. To start it, the one that has been idle longest may have to stop.
    async fn app_of(&self, preview: &Preview) -> Result<Arc<dyn App>> {
        let mut slot = preview.app.lock().await;
        if slot.is_none() {
            let mut running: Vec<_> =
                self.links.lock().iter().filter(|it| it.is_running()).cloned().collect();
            running.retain(|other| other.label != preview.label);
            running.sort_by_key(|it| std::cmp::Reverse(*it.last_used.lock()));
            running.iter().skip(MOST_RUNNING - 1).for_each(|idlest| idlest.stop_app());
            let apps = self.apps.get()?;
            let started = preview.ended.run_until_cancelled(apps.start(&preview.version)).await;
            *slot = Some(
                started
                    .ok_or_else(|| Error::user("The link was revoked while the app was starting."))??
                    .into(),
            );
        }
        *preview.last_used.lock() = Instant::now();
        slot.clone().ok_or(Error::NotRunning)
    }

    /// Ends every link given so far.
    pub fn revoke(&self) {
        self.links.lock().drain(..).for_each(|link| link.ended.cancel());
    }
}
