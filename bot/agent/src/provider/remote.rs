//! A model behind an HTTP API.

use reqwest::{Client, Response};
use serde_json::Value;
use threadwright_http::{USER_AGENT, client_for};
use threadwright_support::root_cause;
use tokio::sync::OnceCell;
use url::Url;

use super::fault::retry_after;
use super::frames::Frames;
use super::reply::Reader;
use super::{Fault, FaultKind, Meter, OnText, Request, anthropic, chat, gemini, responses};
use crate::{Answer, Api, ModelConfig};

/// Far above any real answer, and a bound on what a server that never stops can make us hold.
const MOST_STREAM_BYTES: usize = 128 << 20;
const MOST_ERROR_BYTES: usize = 1 << 20;

pub(crate) struct Remote {
    config: ModelConfig,
    endpoint: Url,
    key: Option<String>,
    client: OnceCell<Client>,
}

impl Remote {
    pub fn new(config: ModelConfig, endpoint: Url, key: Option<String>) -> Self {
        Self { config, endpoint, key, client: OnceCell::new() }
    }

    /// Gives a complete answer that is not empty, with the usage and cost that the provider gave. Call keys are
    /// the caller's to set.
    pub async fn call(&self, request: &Request, on_text: OnText<'_>) -> Result<Answer, Fault> {
        let mut meter = Meter::default();
        let outcome = self.attempt(request, &mut meter, on_text).await;
        let usage = meter.usage(self.config.api);
        match outcome {
            Ok(mut answer) => {
                answer.spend.usage = usage;
                answer.spend.cost = meter.cost();
                Ok(answer)
            }
            Err(mut fault) => {
                fault.paid = usage.map(|usage| (usage, meter.cost()));
                // Some servers quote the key that they turn down.
                if let Some(key) = &self.key {
                    fault.detail = fault.detail.replace(key, "[key]");
                }
                Err(fault)
            }
        }
    }

    async fn attempt(
        &self,
        request: &Request,
        meter: &mut Meter,
        on_text: OnText<'_>,
    ) -> Result<Answer, Fault> {
        let mut response = self.send(request).await?;
        let mut reader: Box<dyn Reader> = match self.config.api {
            Api::OpenAi => Box::new(chat::Stream::default()),
            Api::OpenAiResponses => Box::new(responses::Stream::new(self.config.max_output)),
            Api::Anthropic => Box::new(anthropic::Stream::default()),
            Api::Gemini => Box::new(gemini::Stream::default()),
        };
        let mut frames = Frames::default();
        let mut has_frames = false;
        let mut broke_off = None;
        let mut is_over = false;
        while !is_over {
            let piece = self.in_time(response.chunk()).await.unwrap_or_else(|fault| {
                broke_off = Some(fault);
                None
            });
            for frame in piece.as_ref().map(|piece| frames.push(piece)).unwrap_or_else(|| frames.finish()) {
                has_frames = true;
                meter.read(&frame);
                if let Some(error) = error_in(&frame) {
                    return Err(Fault::from_body(None, &error.to_string()));
                }
                reader.read(&frame, on_text);
            }
            if frames.bytes > MOST_STREAM_BYTES {
                return Err(Fault::new(FaultKind::CutOff, "the answer does not end"));
            }
            is_over = piece.is_none() || frames.saw_done || reader.is_over();
        }
        let mut reply = reader.finish();
        // Some servers end a chat completion with this mark alone.
        if frames.saw_done && self.config.api == Api::OpenAi {
            reply.ending.get_or_insert(Ok(()));
        }
        let dropped = match has_frames {
            true => "the stream ended before the answer was complete",
            false => "the server answered, but with no stream: check `base_url` and `api`",
        };
        match reply.ending {
            None => Err(broke_off.unwrap_or_else(|| Fault::new(FaultKind::Passing, dropped))),
            Some(Ok(())) if frames.is_garbled => {
                Err(Fault::new(FaultKind::Passing, "the stream was garbled"))
            }
            Some(_) => reply.into_answer(request),
        }
    }

    /// Gives a response whose status is a success.
    async fn send(&self, request: &Request) -> Result<Response, Fault> {
        let client = self.client.get_or_try_init(|| async { self.build_client() }).await?;
        let mut post = client.post(self.endpoint.clone()).json(&request.body);
        if self.config.api == Api::Anthropic {
            post = post.header("anthropic-version", "2023-06-01");
        }
        post = match (&self.key, self.config.api) {
            (None, _) => post,
            (Some(key), Api::OpenAi | Api::OpenAiResponses) => post.bearer_auth(key),
            (Some(key), Api::Anthropic) => post.header("x-api-key", key),
            (Some(key), Api::Gemini) => post.header("x-goog-api-key", key),
        };
        let mut response = self.in_time(post.send()).await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES
            && let Ok(Some(piece)) = self.in_time(response.chunk()).await
        {
            body.extend_from_slice(&piece);
        }
        let mut fault = Fault::from_body(Some(response.status().as_u16()), &String::from_utf8_lossy(&body));
        fault.retry_after = retry_after(response.headers()).or(fault.retry_after);
        if let Some(wait) = fault.retry_after.filter(|wait| wait.as_secs() >= 60) {
            fault.detail += &format!(" (it asks for a wait of {} minutes)", wait.as_secs() / 60);
        }
        Err(fault)
    }

    async fn in_time<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Fault> {
        let detail = match tokio::time::timeout(self.config.stall_timeout, step).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => format!("the connection failed: {}", root_cause(&error)),
            Err(_) => "the server sent nothing for longer than `stall_timeout`".to_owned(),
        };
        Err(Fault::new(FaultKind::Passing, detail))
    }

    fn build_client(&self) -> Result<Client, Fault> {
        client_for(&self.endpoint).user_agent(USER_AGENT).build().map_err(|error| {
            Fault::new(FaultKind::Unusable, format!("no HTTP client could be made: {}", root_cause(&error)))
        })
    }
}

/// An error that comes after the status has said that all is well.
fn error_in(frame: &Value) -> Option<&Value> {
    let is_error = |value: &&Value| match value {
        Value::Object(fields) => fields.values().any(|field| !field.is_null() && field != ""),
        Value::String(words) => !words.is_empty(),
        _ => false,
    };
    let places = [&frame["error"], &frame["response"]["error"], &frame["choices"][0]["error"]];
    let bare = (frame["type"] == "error" || frame["object"] == "error").then_some(frame);
    places.into_iter().find(is_error).or(bare)
}
