//! Logs go to standard error, without secrets or terminal escapes.

use std::io::{self, Write};

use threadwright_host::{Redactor, reveal_hidden};
use tracing_subscriber::EnvFilter;

const FILTER_VARIABLE: &str = "THREADWRIGHT_LOG";

/// `level` is for Threadwright's own parts; libraries say only what is wrong.
pub(crate) fn start(redactor: &Redactor, level: &str) {
    let wanted = std::env::var(FILTER_VARIABLE).unwrap_or_else(|_| format!("error,threadwright={level}"));
    // genai logs whole requests, and every failure that the worker reports in its own words.
    let filter = EnvFilter::new(format!("{wanted},genai=off"));
    let redactor = redactor.clone();
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_ansi(false).with_target(false);
    // An embedding program may have set up its own.
    let _taken = logs.with_writer(move || Redacting(redactor.clone())).try_init();
}

/// Each event arrives as one write, so no secret is split.
struct Redacting(Redactor);

impl Write for Redacting {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line = reveal_hidden(&self.0.redact(&String::from_utf8_lossy(bytes)));
        // A closed standard error must not stop the bot.
        let _closed = io::stderr().write_all(line.as_bytes());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
