//! Gathers the errors that the bot logs.

use std::fmt::{self, Write};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

/// Different errors that wait to be told. Further ones are only counted.
const MOST_UNTOLD: usize = 5;
/// In bytes, as gathered. It is cut much shorter once it is redacted.
const LONGEST: usize = 64 << 10;

/// The errors that have been logged since the start. Their texts are not redacted yet.
#[derive(Default)]
pub struct ErrorLog {
    state: Mutex<State>,
    pub(crate) grew: Notify,
}

#[derive(Default)]
struct State {
    count: u64,
    latest: Option<(DateTime<Utc>, String)>,
    untold: Untold,
}

/// Errors with how often each came, and how many others there were.
#[derive(Default)]
pub(crate) struct Untold {
    pub errors: Vec<(String, u64)>,
    pub others: u64,
}

impl ErrorLog {
    /// The part of a `tracing` subscriber that fills it.
    pub fn layer<S: Subscriber>(self: Arc<Self>) -> impl Layer<S> {
        Gatherer(self)
    }

    pub(crate) fn count(&self) -> u64 {
        self.state.lock().count
    }

    pub(crate) fn latest(&self) -> Option<(DateTime<Utc>, String)> {
        self.state.lock().latest.clone()
    }

    pub(crate) fn take_untold(&self) -> Untold {
        std::mem::take(&mut self.state.lock().untold)
    }

    fn add(&self, text: String) {
        let mut state = self.state.lock();
        state.count += 1;
        state.latest = Some((Utc::now(), text.clone()));
        let untold = &mut state.untold;
        match untold.errors.iter().position(|(known, _)| *known == text) {
            Some(index) => untold.errors[index].1 += 1,
            None if untold.errors.len() < MOST_UNTOLD => untold.errors.push((text, 1)),
            None => untold.others += 1,
        }
        self.grew.notify_one();
    }
}

struct Gatherer(Arc<ErrorLog>);

impl<S: Subscriber> Layer<S> for Gatherer {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if *event.metadata().level() == Level::ERROR {
            let mut words = Words::default();
            event.record(&mut words);
            let mut text = words.message + &words.fields;
            text.truncate(text.floor_char_boundary(LONGEST));
            self.0.add(text);
        }
    }
}

#[derive(Default)]
struct Words {
    message: String,
    fields: String,
}

impl Visit for Words {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let _a_string_takes_all = match field.name() {
            "message" => write!(self.message, "{value:?}"),
            name => write!(self.fields, "\n{name}: {value:?}"),
        };
    }
}

/// An error as people are shown it. Redacting comes first, since half a secret would not be recognised.
pub(crate) fn shown(host: &threadwright_host::Host, text: &str) -> String {
    threadwright_host::words::shorten(&host.redactor().redact(text), 400)
}
