//! Logs go to standard error, as text or JSON lines, without secrets or terminal escapes.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io::{self, Write};

use serde_json::{Map, Value};
use threadwright_host::{Host, Redactor, reveal_hidden};
use threadwright_operations::ErrorLog;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, fmt};

const FILTER_VARIABLE: &str = "THREADWRIGHT_LOG";
const FORMAT_VARIABLE: &str = "THREADWRIGHT_LOG_FORMAT";

/// `level` is for Threadwright's own parts; libraries say only what is wrong.
pub(crate) fn start(host: &Host, level: &str) {
    let wanted = std::env::var(FILTER_VARIABLE).unwrap_or_else(|_| format!("error,threadwright={level}"));
    let filter = EnvFilter::new(wanted);
    let format = std::env::var(FORMAT_VARIABLE).unwrap_or_default().to_lowercase();
    let writer = Redacting { redactor: host.redactor().clone(), is_json: format == "json" };
    let (text, json) = match writer.is_json {
        true => (
            None,
            Some(
                fmt::layer()
                    .json()
                    .flatten_event(true)
                    .with_current_span(false)
                    .with_writer(move || writer.clone()),
            ),
        ),
        false => {
            (Some(fmt::layer().with_ansi(false).with_target(false).with_writer(move || writer.clone())), None)
        }
    };
    let errors = host.service::<ErrorLog>().map(ErrorLog::layer);
    // An embedding program may have set up its own.
    if tracing_subscriber::registry().with(filter).with(text).with(json).with(errors).try_init().is_ok() {
        log_panics();
    }
    if !["", "text", "json"].contains(&format.as_str()) {
        tracing::warn!("{FORMAT_VARIABLE} must be `text` or `json`, so logs are text");
    }
}

/// Rust's own report would pass the redactor by.
fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let trace = Some(Backtrace::capture()).filter(|trace| trace.status() == BacktraceStatus::Captured);
        tracing::error!(trace = trace.map(tracing::field::display), "{panic}");
    }));
}

/// Each event arrives as one write, so no secret is split.
#[derive(Clone)]
struct Redacting {
    redactor: Redactor,
    is_json: bool,
}

impl Write for Redacting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = match self.is_json.then(|| serde_json::from_slice(bytes).ok()).flatten() {
            Some(fields) => {
                // As values, since escaping would disguise a secret.
                let mut event = Value::Object(flattened(fields));
                self.redactor.redact_json(&mut event);
                format!("{event}\n")
            }
            None => reveal_hidden(&self.redactor.redact(&String::from_utf8_lossy(bytes))),
        };
        // A closed standard error must not stop the bot.
        let _closed = io::stderr().write_all(line.as_bytes());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Makes the fields of spans the event's own, so that `job` is in one place on every line.
fn flattened(mut event: Map<String, Value>) -> Map<String, Value> {
    let Some(Value::Array(spans)) = event.remove("spans") else { return event };
    for span in spans.iter().rev().filter_map(Value::as_object) {
        let name = span.get("name").and_then(Value::as_str).unwrap_or("span");
        for (key, value) in span.iter().filter(|(key, _)| *key != "name") {
            event.entry(if key == "id" { name } else { key }).or_insert_with(|| value.clone());
        }
    }
    event
}
