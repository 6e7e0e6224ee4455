//! The HTTP side: one kind of page, which only reads.

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use threadwright_host::{Error, Host, Result, Service};
use threadwright_jobs::{Apps, Jobs};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use crate::assets::CONTENT_POLICY;
use crate::config::WebConfig;
use crate::links::{Invalid, Links};
use crate::pages::{self, Notice, Page, Wanted};
use crate::words::Ink;

/// Highlighting is real work, and must leave the bot its cores.
const RENDERS_AT_ONCE: usize = 2;

/// Chat services fetch a link that someone pastes, and keep what they get.
const PREVIEWERS: &str = "discordbot slackbot slack-imgproxy telegrambot twitterbot facebookexternalhit whatsapp/ \
    linkedinbot skypeuripreview mattermost-bot synapse embedly iframely googlebot bingbot applebot";

const HEADERS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
    ("x-robots-tag", "noindex, nofollow, noarchive, nosnippet"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub(crate) struct Server {
    host: Host,
    config: WebConfig,
    jobs: Service<Jobs>,
    links: Arc<Links>,
    socket: OnceLock<std::net::TcpListener>,
    renders: Arc<Semaphore>,
}

impl Server {
    pub fn new(host: Host, config: WebConfig, jobs: Service<Jobs>, links: Arc<Links>) -> Self {
        Self {
            host,
            config,
            jobs,
            links,
            socket: OnceLock::new(),
            renders: Arc::new(Semaphore::new(RENDERS_AT_ONCE)),
        }
    }

    /// Takes the port before any link is given out, since whoever has the port is sent the tokens.
    pub async fn open(self: Arc<Self>) -> Result<()> {
        let listen = self.config.listen;
        let socket = TcpListener::bind(listen).await.map_err(|error| {
            Error::Start(format!(
                "The web page cannot listen on {listen} ({error}). Change `listen` under `[web]`."
            ))
        })?;
        let address = socket.local_addr()?;
        self.socket.set(socket.into_std()?).map_err(|_| Error::fault("the web server was opened twice"))?;
        tracing::info!("job pages are served on {address}");
        self.links.open(address).await
    }

    pub async fn serve(self: Arc<Self>) -> Result<()> {
        let socket = TcpListener::from_std(self.socket.get().ok_or(Error::NotRunning)?.try_clone()?)?;
        let routes = Router::new()
            .route("/job/{job}/{token}", get(answer))
            .route("/job/{job}/{token}/", get(answer))
            .fallback(async || notice(Notice::Unknown))
            .layer(axum::middleware::map_response(async |response| protected(response)));
        Ok(axum::serve(socket, routes.with_state(self)).await?)
    }

    async fn page(&self, id: i64, token: &str, wanted: Wanted) -> Result<Response> {
        let expires_at = match self.links.check(id, token) {
            Ok(expires_at) => expires_at,
            Err(Invalid::Expired) => return Ok(notice(Notice::Expired)),
            Err(Invalid::Wrong) => return Ok(notice(Notice::Unknown)),
        };
        if let Some(picture) = wanted.picture {
            let found = self.host.service::<Apps>().ok_or(Error::NotRunning)?.picture(id, picture).await?;
            let typed = |(kind, bytes)| ([(header::CONTENT_TYPE, kind)], bytes).into_response();
            return Ok(found.map_or_else(|| notice(Notice::Unknown), typed));
        }
        let jobs = self.jobs.get()?;
        let Some(job) = jobs.view(id).await? else { return Ok(notice(Notice::Unknown)) };
        if wanted.since == Some(job.revision) {
            return Ok(StatusCode::NO_CONTENT.into_response());
        }
        let turn = Arc::clone(&self.renders).acquire_owned().await.map_err(Error::fault)?;
        let page = Page::gather(jobs.as_ref(), job, wanted, expires_at).await?;
        let ink = Ink::new(self.host.redactor().clone());
        let html = tokio::task::spawn_blocking(move || {
            let _until_rendered = turn;
            page.render(&ink)
        });
        Ok(Html(html.await.map_err(Error::fault)?.map_err(Error::fault)?).into_response())
    }
}

async fn answer(
    State(server): State<Arc<Server>>,
    headers: HeaderMap,
    path: Result<Path<(i64, String)>, PathRejection>,
    query: Result<Query<Wanted>, QueryRejection>,
) -> Response {
    if is_from_a_previewer(&headers) {
        return notice(Notice::Preview);
    }
    let Ok(Path((job, token))) = path else { return notice(Notice::Unknown) };
    let wanted = query.map(|Query(wanted)| wanted).unwrap_or_default();
    server.page(job, &token, wanted).await.unwrap_or_else(|error| {
        if !matches!(error, Error::NotRunning) {
            tracing::error!(job, %error, "a job's page could not be made");
        }
        notice(Notice::Unavailable)
    })
}

pub(crate) fn is_from_a_previewer(headers: &HeaderMap) -> bool {
    let agent = headers.get(header::USER_AGENT).and_then(|agent| agent.to_str().ok());
    let agent = agent.unwrap_or_default().to_ascii_lowercase();
    PREVIEWERS.split_whitespace().any(|name| agent.contains(name))
}

pub(crate) fn notice(notice: Notice) -> Response {
    let status = match notice {
        Notice::Preview => StatusCode::OK,
        Notice::Unknown | Notice::UnknownApp => StatusCode::NOT_FOUND,
        Notice::Expired => StatusCode::GONE,
        Notice::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
    };
    (status, Html(pages::notice(notice).unwrap_or_default())).into_response()
}

fn protected(response: Response) -> Response {
    let policy = HeaderValue::from_static(CONTENT_POLICY.as_str());
    (HEADERS, [(header::CONTENT_SECURITY_POLICY, policy)], response).into_response()
}
