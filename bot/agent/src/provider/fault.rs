//! Names the cause of a failed attempt. Providers disagree on statuses, so their codes and words count too.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use super::{list, text};
use crate::{AgentError, Money, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// Worth another try.
    Passing,
    BadKey,
    UnknownModel,
    Quota,
    /// The model or a filter declined. Another model might not.
    Refused,
    /// The provider stopped the work for what the model was doing, which is for a person to look at.
    Blocked,
    Empty,
    CutOff,
    CallAsText,
    Overflow,
    /// A picture was turned down.
    Picture,
    /// The request was turned down, and a changed one might not be.
    Rejected,
    /// No request would do.
    Unusable,
}

#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub detail: String,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
    /// Set when the attempt is known to have been paid for, with the cost if the provider gave it.
    pub paid: Option<(Usage, Option<Money>)>,
    pub attempts: u32,
}

/// Parts of error codes, which mean the same under any status or none. The first that fits counts.
const CODES: [(FaultKind, &[&str]); 8] = [
    (FaultKind::Blocked, &["misalignment"]),
    (
        FaultKind::Quota,
        &["insufficient_quota", "spend_limit", "usage_limit", "billing", "credit", "budget_exceeded"],
    ),
    (FaultKind::Picture, &["image"]),
    (FaultKind::Refused, &["policy", "content_filter", "invalid_prompt"]),
    (FaultKind::Overflow, &["context_length", "context_size", "request_too_large"]),
    (FaultKind::BadKey, &["invalid_api_key", "api_key_invalid", "authentication_error", "unauthenticated"]),
    (FaultKind::UnknownModel, &["model_not_found"]),
    (FaultKind::Unusable, &["data_residency", "unsupported_country"]),
];
const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "insufficient credits",
    "insufficient balance",
    "usage limits",
    "perday",
];
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "maximum prompt length",
    "input is too long",
    "allowed input length",
    "range of input length",
    "reduce the length of the messages",
    "exceeded model token limit",
    "exceeds the maximum number of tokens",
    "request payload size exceeds",
];
/// Local servers say these with a 500, and OpenRouter with a 404.
const NO_PICTURES: &[&str] = &["image input", "support image", "load image", "process image", "multimodal"];
/// Faults of the history that come with a 500 or a 404.
const BAD_HISTORY: &[&str] = &["must alternate", "jinja", "chat template", "item with id"];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid"];
const REFUSED: &[&str] = &["content_filter", "content_policy", "flagged"];
const UNKNOWN_MODEL: &[&str] = &["not a valid model", "invalid model", "unknown model"];

impl Fault {
    pub(super) fn new(kind: FaultKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), status: None, retry_after: None, paid: None, attempts: 1 }
    }

    /// `status` is `None` for an error inside a stream.
    pub(crate) fn from_body(status: Option<u16>, body: &str) -> Self {
        if matches!(status, Some(300..=399)) {
            let advice = "the server redirects, which is not followed: set `base_url` to the final address";
            return Self::new(FaultKind::Unusable, advice);
        }
        let mut json: Value = serde_json::from_str(body).unwrap_or_else(|_| body.into());
        drop_echoes(&mut json);
        let whole = json.as_str().map_or_else(|| json.to_string(), Into::into);
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let mut detail = error["message"].as_str().or(error.as_str()).unwrap_or(&whole).to_owned();
        // OpenRouter says only that a provider failed, and quotes it.
        for more in [&error["metadata"]["raw"], &error["param"]].map(text) {
            if !detail.contains(more) {
                detail = format!("{detail}: {more}");
            }
        }
        let kind = kind_of(status, error, &whole.to_lowercase());
        if let Some(status) = status {
            detail = format!("HTTP {status}: {detail}");
        }
        // Gemini gives its wait in the body.
        let delay = list(&error["details"]).iter().find_map(|it| it["retryDelay"].as_str());
        Self {
            status,
            retry_after: delay.and_then(|it| seconds(it.trim_end_matches('s'))),
            ..Self::new(kind, detail)
        }
    }

    /// The fault as the end of a run. `model` is the name in the config.
    pub(crate) fn explain(self, model: &str) -> AgentError {
        let Self { kind, detail, attempts, .. } = self;
        let model = model.to_owned();
        match kind {
            FaultKind::Passing => AgentError::Unavailable { model, attempts, detail },
            FaultKind::BadKey => AgentError::BadKey { model, detail },
            FaultKind::UnknownModel => AgentError::UnknownModel { model, detail },
            FaultKind::Quota => AgentError::Quota { model, detail },
            FaultKind::Refused | FaultKind::Blocked => AgentError::Refused { model, detail },
            FaultKind::Empty => AgentError::Empty { model },
            FaultKind::CutOff => AgentError::CutOff { model },
            FaultKind::CallAsText => AgentError::CallsAsText { model },
            FaultKind::Overflow => AgentError::ContextFull { model, detail },
            FaultKind::Picture | FaultKind::Rejected | FaultKind::Unusable => {
                AgentError::Rejected { model, detail }
            }
        }
    }
}

fn kind_of(status: Option<u16>, error: &Value, body: &str) -> FaultKind {
    let code = ["code", "type", "status"].map(|field| text(&error[field])).join(" ").to_lowercase();
    let coded = CODES.iter().find(|(_, parts)| parts.iter().any(|part| code.contains(part)));
    if let Some((kind, _)) = coded {
        return *kind;
    }
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    let quoted_status = error["code"].as_u64().or_else(|| text(&error["code"]).parse().ok());
    match status.map(u64::from).or(quoted_status.filter(|code| (400..600).contains(code))) {
        Some(401) => FaultKind::BadKey,
        Some(402) => FaultKind::Quota,
        _ if says(QUOTA) => FaultKind::Quota,
        // More tokens than a whole minute allows.
        Some(429) if says(&["request too large"]) => FaultKind::Overflow,
        Some(408 | 409 | 425 | 429 | 498 | 499) => FaultKind::Passing,
        Some(413) => FaultKind::Overflow,
        _ if says(OVERFLOW) => FaultKind::Overflow,
        Some(404 | 500..) | None if says(NO_PICTURES) => FaultKind::Picture,
        _ if says(BAD_HISTORY) => FaultKind::Rejected,
        Some(500..) => FaultKind::Passing,
        _ if says(BAD_KEY) => FaultKind::BadKey,
        _ if says(REFUSED) => FaultKind::Refused,
        _ if says(UNKNOWN_MODEL) => FaultKind::UnknownModel,
        // A firewall in front of the server dislikes something in the history.
        Some(403) if says(&["<html"]) => FaultKind::Rejected,
        Some(403) => FaultKind::BadKey,
        Some(404) => FaultKind::UnknownModel,
        Some(405) => FaultKind::Unusable,
        Some(_) => FaultKind::Rejected,
        None if code.contains("permission") => FaultKind::BadKey,
        None if code.contains("invalid") || code.contains("badrequest") => FaultKind::Rejected,
        None => FaultKind::Passing,
    }
}

/// Validation errors quote the request, whose words must not be taken for the server's.
fn drop_echoes(json: &mut Value) {
    match json {
        Value::Object(fields) => {
            fields.retain(|name, _| name != "input");
            fields.values_mut().for_each(drop_echoes);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_echoes),
        _ => {}
    }
}

pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let precise = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    precise.or_else(|| {
        let value = header("retry-after")?;
        seconds(value)
            .or_else(|| httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok())
    })
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}
