//! Names the cause of a failed attempt. Providers disagree on statuses, so their words count too.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::{Money, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    /// Worth another try.
    Passing,
    BadKey,
    UnknownModel,
    Quota,
    Refused,
    Empty,
    CutOff,
    Overflow,
    Rejected,
}

pub(crate) struct Fault {
    pub kind: FaultKind,
    pub detail: String,
    pub retry_after: Option<Duration>,
    /// Set when the attempt is known to have been paid for, with the cost if the provider gave it.
    pub paid: Option<(Usage, Option<Money>)>,
}

const QUOTA: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "billing_error",
    "billing_hard_limit",
    "insufficient credits",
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
    "maximum prompt length",
    "input is too long",
    "exceeds the maximum number of tokens",
    "request_too_large",
    "request payload size exceeds",
];
/// Local servers say these with a 500, and OpenRouter with a 404.
const NO_PICTURES: &[&str] = &["image input", "support image", "load image", "process image", "multimodal"];
const BAD_KEY: &[&str] = &["api_key_invalid", "api key not valid", "invalid_api_key", "authentication_error"];
const REFUSED: &[&str] = &["content_filter", "content_policy", "invalid_prompt", "flagged"];
const UNKNOWN_MODEL: &[&str] = &["model_not_found", "not a valid model", "invalid model", "unknown model"];

impl Fault {
    pub(super) fn new(kind: FaultKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), retry_after: None, paid: None }
    }

    pub(super) fn from_library(error: genai::Error) -> Self {
        match error {
            genai::Error::HttpError { status, body, headers, .. } => {
                let mut fault = Self::from_body(Some(status.as_u16()), &body);
                fault.retry_after = retry_after(&headers).or(fault.retry_after);
                if let Some(wait) = fault.retry_after.filter(|wait| wait.as_secs() >= 60) {
                    fault.detail += &format!(" (it asks for a wait of {} minutes)", wait.as_secs() / 60);
                }
                fault
            }
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(inner) => Self::from_library(*inner),
                Err(error) if error.is::<genai::webc::StreamTimeout>() => {
                    Self::new(FaultKind::Passing, "the server sent nothing for longer than `stall_timeout`")
                }
                Err(error) => {
                    Self::new(FaultKind::Passing, format!("the connection failed: {}", root_cause(&*error)))
                }
            },
            genai::Error::ChatResponse { body, .. } => Self::from_body(None, &body.to_string()),
            genai::Error::StreamParse { .. } | genai::Error::JsonValueExt(_) => {
                Self::new(FaultKind::Passing, "the stream was garbled or broke off")
            }
            other => Self::new(FaultKind::Rejected, other.to_string()),
        }
    }

    /// `status` is `None` for an error inside a stream.
    pub(crate) fn from_body(status: Option<u16>, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let error = json.get("error").unwrap_or(json);
        let message = error["message"].as_str().or(error.as_str()).unwrap_or(body);
        // OpenRouter says only that a provider failed, and quotes it here.
        let quoted = error["metadata"]["raw"].as_str().map(|raw| format!("{message}: {raw}"));
        let message = quoted.as_deref().unwrap_or(message);
        let lowercase = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowercase.contains(phrase));
        let kind = match status.map(u64::from).or(error["code"].as_u64()) {
            Some(300..=399) => {
                let advice =
                    "the server redirects, which is not followed: set `base_url` to the final address";
                return Self::new(FaultKind::Rejected, advice);
            }
            Some(401) => FaultKind::BadKey,
            Some(402) => FaultKind::Quota,
            _ if says(QUOTA) => FaultKind::Quota,
            Some(408 | 409 | 429) => FaultKind::Passing,
            Some(413) => FaultKind::Overflow,
            _ if says(OVERFLOW) => FaultKind::Overflow,
            _ if says(NO_PICTURES) => FaultKind::Rejected,
            Some(500..) => FaultKind::Passing,
            _ if says(BAD_KEY) => FaultKind::BadKey,
            _ if says(REFUSED) => FaultKind::Refused,
            _ if says(UNKNOWN_MODEL) => FaultKind::UnknownModel,
            Some(403) => FaultKind::BadKey,
            Some(404) => FaultKind::UnknownModel,
            Some(_) => FaultKind::Rejected,
            None if says(&["invalid_request_error"]) => FaultKind::Rejected,
            None => FaultKind::Passing,
        };
        let detail = status.map_or_else(|| message.into(), |status| format!("HTTP {status}: {message}"));
        // Gemini gives its wait in the body.
        let delay =
            error["details"].as_array().into_iter().flatten().find_map(|it| it["retryDelay"].as_str());
        Self {
            retry_after: delay.and_then(|it| seconds(it.trim_end_matches('s'))),
            ..Self::new(kind, detail)
        }
    }
}

/// The outer errors quote the URL and say little.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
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
