//! Keeps one server up: connects, follows its tools, and starts it again when it dies or hangs.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use humantime_serde::re::humantime::format_duration;
use threadwright_host::words::clip;
use threadwright_host::{Error, Result};
use threadwright_support::backoff;
use tokio::time::{Instant, sleep, timeout};

use crate::link::{Line, Link};
use crate::process::Process;
use crate::server::{Server, State};

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(5);
/// A server that has been up for this long starts again with a short pause.
const HEALTHY_AFTER: Duration = Duration::from_mins(1);
/// A first start may have to download the server.
const LEAST_TIME_TO_START: Duration = Duration::from_mins(5);
const LOOK_EVERY: Duration = Duration::from_mins(1);
const LEAST_BETWEEN_LOOKS: Duration = Duration::from_secs(1);

pub(crate) async fn keep_up(server: Arc<Server>) -> Result<()> {
    let mut failures = 0;
    loop {
        let mut process = None;
        let mut up_since = None;
        let error = tokio::select! {
            Err(error) = serve(&server, &mut process, &mut up_since) => error,
            () = server.restart.notified() => {
                server.state.send_replace(State::Starting);
                failures = 0;
                continue;
            }
        };
        if matches!(error, Error::NotRunning) {
            return Err(error);
        }
        let was_healthy = up_since.is_some_and(|since| since.elapsed() > HEALTHY_AFTER);
        failures = if was_healthy { 1 } else { failures + 1 };
        // Calls must not be sent down a dead line while its last words are read.
        if up_since.is_some() {
            server.state.send_replace(State::Starting);
        }
        let (ending, printed) = match process {
            Some(process) => process.last_words().await,
            None => (None, String::new()),
        };
        let redactor = server.host.redactor();
        let why = clip(&redactor.redact(&ending.unwrap_or_else(|| error.to_string())), 500).to_owned();
        let printed = redactor.redact(&printed);
        let pause = backoff(FIRST_PAUSE, failures - 1, LONGEST_PAUSE);
        tracing::warn!(
            server = server.name,
            printed,
            "an MCP server is down, and is tried again in {}. {why}",
            format_duration(pause)
        );
        server.state.send_replace(State::Down { why, printed, failures, retry_at: Utc::now() + pause });
        if timeout(pause, server.restart.notified()).await.is_ok() {
            failures = 0;
        }
    }
}

/// One life of the server.
async fn serve(
    server: &Arc<Server>,
    process: &mut Option<Process>,
    up_since: &mut Option<Instant>,
) -> Result<Infallible> {
    let limit = server.config.timeout().max(LEAST_TIME_TO_START);
    let start = async {
        let link = Link::open(&server.host, &server.config, &server.look, process).await?;
        let line = link.line();
        server.offer(line.tools().await?).await.map(|()| (link, line))
    };
    let late = |_| Error::user(format!("It did not start in {}.", format_duration(limit)));
    let (link, line) = timeout(limit, start).await.map_err(late)??;
    server.state.send_replace(State::Up(line.clone()));
    *up_since = Some(Instant::now());
    let exited = async {
        match process {
            Some(process) => process.exited().await,
            None => std::future::pending().await,
        }
    };
    tokio::select! {
        () = link.closed() => {}
        () = exited => {}
        failure = follow_tools(server, &line) => return failure,
    }
    Err(Error::user("It closed the connection."))
}

async fn follow_tools(server: &Arc<Server>, line: &Line) -> Result<Infallible> {
    loop {
        let _by_the_clock = timeout(LOOK_EVERY, server.look.notified()).await;
        let was_in_use = server.is_in_use();
        match timeout(server.config.timeout(), line.tools()).await {
            Ok(tools) => server.offer(tools?).await?,
            // Many servers do one thing at a time.
            Err(_) if was_in_use || server.is_in_use() => {}
            Err(_) => return Err(Error::user("It stopped answering.")),
        }
        sleep(LEAST_BETWEEN_LOOKS).await;
    }
}
