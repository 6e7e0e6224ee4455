//! Counts model calls from the wire, however they end.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::watch;

use super::Upstream;
use super::request::Call;
use crate::provider::Meter;
use crate::text::BYTES_PER_TOKEN;
use crate::{Spend, Usage};

/// The fields in which the four formats stream what a model writes.
const WRITTEN: [&str; 8] =
    ["text", "delta", "content", "thinking", "reasoning", "arguments", "partial_json", "args"];

/// Model calls that have ended and are yet to be billed. Clones share them, so they outlive the gateway.
#[derive(Clone)]
pub struct PendingUsage {
    account: Arc<str>,
    owed: watch::Sender<Vec<Spend>>,
}

impl PendingUsage {
    /// `account` names who pays.
    pub fn new(account: &str) -> Self {
        Self { account: account.into(), owed: watch::Sender::default() }
    }

    /// Takes all that is owed.
    pub fn take(&self) -> Vec<Spend> {
        self.owed.send_replace(Vec::new())
    }

    /// Returns once something is owed.
    pub async fn owed(&self) {
        let _never_closed = self.owed.subscribe().wait_for(|owed| !owed.is_empty()).await.map(drop);
    }

    /// Adds a turn of an agent that goes to its vendor itself, with the tokens that it says it used.
    pub fn add_claimed(&self, agent: &str, usage: Option<Usage>) {
        let account = self.account.to_string();
        let name = agent.to_owned();
        self.add(Spend { account, model: name.clone(), name, usage, ..Spend::default() });
    }

    fn add(&self, spend: Spend) {
        self.owed.send_modify(|owed| owed.push(spend));
    }
}

/// One call. It goes on the tab when dropped, so also when its stream is cut from either end.
pub(super) struct Count {
    tab: Option<PendingUsage>,
    upstream: Upstream,
    model: String,
    meter: Meter,
    sent_bytes: usize,
    written_bytes: usize,
    is_finished: bool,
}

impl Count {
    pub fn new(tab: &PendingUsage, call: &Call<'_>) -> Self {
        Self {
            tab: Some(tab.clone()),
            upstream: call.upstream.clone(),
            model: call.model.clone(),
            meter: Meter::default(),
            sent_bytes: call.text_bytes,
            written_bytes: 0,
            is_finished: false,
        }
    }

    /// The provider turned the call down, which costs nothing.
    pub fn waive(mut self) {
        self.tab = None;
    }

    /// Takes one event of a stream, or a whole body.
    pub fn read(&mut self, frame: &Value) {
        self.meter.read(frame);
        let kind = frame["type"].as_str().unwrap_or_default();
        // Responses repeats each item whole once it is done.
        if !kind.starts_with("response.") || kind.ends_with(".delta") {
            self.written_bytes += written(frame, false);
        }
        let has = |place: &str| frame.pointer(place).is_some_and(|value| !value.is_null());
        self.is_finished |= ["/usage", "/response/usage", "/candidates/0/finishReason"].into_iter().any(has);
    }
}

fn written(value: &Value, counts: bool) -> usize {
    match value {
        Value::String(text) if counts => text.len(),
        Value::Array(items) => items.iter().map(|item| written(item, counts)).sum(),
        Value::Object(fields) => {
            let of = |(name, value): (&String, &Value)| match name.as_str() {
                "args" => value.to_string().len(),
                name => written(value, WRITTEN.contains(&name)),
            };
            fields.iter().map(of).sum()
        }
        _ => 0,
    }
}

impl Drop for Count {
    fn drop(&mut self) {
        let Some(tab) = &self.tab else { return };
        let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
        let guess =
            Usage { input: tokens(self.sent_bytes), output: tokens(self.written_bytes), ..Usage::default() };
        let Upstream { name, api, configured, .. } = &self.upstream;
        let mut usage = self.meter.usage(*api);
        if let Some(usage) = usage.as_mut().filter(|_| !self.is_finished) {
            usage.output = usage.output.max(guess.output);
        }
        let mut spend = match configured {
            Some(model) => model.spend(&tab.account, usage, self.meter.cost()),
            None => {
                let account = tab.account.to_string();
                let name = name.clone();
                let model = self.model.clone();
                Spend { account, name, api: *api, model, usage, ..Spend::default() }
            }
        };
        spend.estimate = usage.is_none().then_some(guess);
        tab.add(spend);
    }
}
