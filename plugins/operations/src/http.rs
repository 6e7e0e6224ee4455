//! `/health` and `/metrics`, on loopback.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use serde_json::json;
use threadwright_host::{Error, Host, Reading, Registry, Result};

use crate::health;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn register(registry: &mut Registry, address: SocketAddr) {
    let host = registry.host().clone();
    let listener = Arc::new(OnceLock::new());
    let slot = Arc::clone(&listener);
    registry.on_start(move || std::future::ready(listen(address).map(|listener| drop(slot.set(listener)))));
    registry.task("operations.http", move || serve(host.clone(), Arc::clone(&listener)));
}

fn listen(address: SocketAddr) -> Result<std::net::TcpListener> {
    let listener = std::net::TcpListener::bind(address).map_err(|error| {
        Error::Start(format!(
            "Cannot listen on {address} ({error}). Set another `listen` under `[operations]`."
        ))
    })?;
    listener.set_nonblocking(true)?;
    tracing::info!("health and metrics are at http://{}", listener.local_addr()?);
    Ok(listener)
}

async fn serve(host: Host, listener: Arc<OnceLock<std::net::TcpListener>>) -> Result<()> {
    let listener = tokio::net::TcpListener::from_std(listener.get().ok_or(Error::NotRunning)?.try_clone()?)?;
    let routes = Router::new().route("/health", get(health)).route("/metrics", get(metrics));
    Ok(axum::serve(listener, routes.with_state(host)).await?)
}

async fn health(State(host): State<Host>) -> impl IntoResponse {
    let problems = health::problems(&host).await;
    let status = if problems.is_empty() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({ "ok": problems.is_empty(), "problems": problems })))
}

async fn metrics(State(host): State<Host>) -> Result<impl IntoResponse, StatusCode> {
    let mut registry = prometheus_client::registry::Registry::with_prefix("threadwright");
    for Reading { name, label, value, .. } in
        host.readings().await.map_err(|_| StatusCode::SERVICE_UNAVAILABLE)?
    {
        match name.strip_suffix("_total") {
            Some(name) => registry.register(name, label, ConstCounter::new(value)),
            None => registry.register(name, label, ConstGauge::new(value)),
        }
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text))
}
