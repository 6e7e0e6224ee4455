//! The ways in which a model call can go wrong.

use serde_json::{Value, json};

use crate::Api;

/// What the server does in place of a step's proper answer.
#[derive(Clone, Debug, PartialEq)]
pub enum Fault {
    /// An HTTP error.
    Status {
        /// Its status.
        status: u16,
        /// Its body.
        body: String,
        /// Its headers, such as `retry-after`.
        headers: Vec<(String, String)>,
    },
    /// The provider's own way of saying that the history is too long.
    Overflow,
    /// The whole answer, then a clean end of the body with no finish marker.
    Dropped,
    /// Half the answer, then a broken connection.
    Reset,
    /// Half the answer, then silence.
    Stalled,
    /// Not even headers.
    Silent,
    /// Half the answer, then the provider's in-stream error for being overloaded.
    StreamError,
    /// A finished answer with nothing in it.
    Empty,
    /// The whole answer, marked as cut off by the token limit.
    CutOff,
    /// The provider's own kind of refusal.
    Refusal,
    /// These server-sent events, as they are.
    Frames(Vec<String>),
}

impl Fault {
    /// An HTTP error with this body.
    pub fn status(status: u16, body: impl Into<String>) -> Self {
        Self::Status { status, body: body.into(), headers: Vec::new() }
    }

    /// A 429 with `Retry-After`.
    pub fn rate_limit(retry_after_seconds: u64) -> Self {
        let body = json!({"error": {"type": "rate_limit_error", "message": "Too many requests."}});
        let headers = vec![("retry-after".into(), retry_after_seconds.to_string())];
        Self::Status { status: 429, body: body.to_string(), headers }
    }

    /// A 429 that no wait will cure.
    pub fn quota() -> Self {
        let body = json!({"error": {"code": "insufficient_quota", "message": "The quota is used up."}});
        Self::status(429, body.to_string())
    }

    /// The faults that a client should get over by trying again, and that cost it no waiting.
    pub fn passing() -> Vec<Self> {
        let (gateway, overloaded) =
            (Self::status(502, "<h1>Bad gateway</h1>"), Self::status(529, "Overloaded"));
        vec![Self::rate_limit(0), gateway, overloaded, Self::Dropped, Self::Reset, Self::StreamError]
    }
}

/// An error body in the provider's shape.
pub(crate) fn error_body(api: Api, status: u16, code: &str, message: &str) -> Value {
    match api {
        Api::Anthropic => json!({"type": "error", "error": {"type": code, "message": message}}),
        Api::Gemini => json!({"error": {"code": status, "message": message, "status": code.to_uppercase()}}),
        Api::OpenAi | Api::OpenAiResponses => {
            json!({"error": {"type": code, "code": code, "message": message}})
        }
    }
}

pub(crate) fn overflow_body(api: Api) -> Value {
    let (code, message) = match api {
        Api::Anthropic => ("invalid_request_error", "prompt is too long"),
        Api::Gemini => ("invalid_argument", "The input token count exceeds the maximum number of tokens."),
        Api::OpenAi | Api::OpenAiResponses => ("context_length_exceeded", "Too many tokens."),
    };
    error_body(api, 400, code, message)
}
