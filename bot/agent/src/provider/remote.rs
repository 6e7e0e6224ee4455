//! A model behind an HTTP API, reached through genai.

use std::sync::Arc;

use async_trait::async_trait;
use futures::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatStreamEvent, ContentPart, StopReason, StreamEnd};
use genai::resolver::{AuthData, Endpoint};
use genai::{Client, ModelIden, ServiceTarget};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use url::{Host, Url};

use super::fault::root_cause;
use super::frames::Frames;
use super::options::options;
use super::{Fault, FaultKind, OnText, Provider, Request};
use crate::{Answer, Api, ModelConfig, Opaque, ToolCall};

/// Far above any real answer, and a bound on what a server that never stops can make us hold.
const MOST_STREAM_BYTES: usize = 128 << 20;

pub(crate) struct Remote {
    config: ModelConfig,
    endpoint: Url,
    key: Option<String>,
    client: OnceCell<Client>,
}

#[async_trait]
impl Provider for Remote {
    async fn call(&self, request: &Request, on_text: OnText<'_>) -> Result<Answer, Fault> {
        self.attempt(request, on_text).await.map_err(|mut fault| {
            // Some servers quote the key that they turn down.
            if let Some(key) = &self.key {
                fault.detail = fault.detail.replace(key, "[key]");
            }
            fault
        })
    }
}

impl Remote {
    pub fn new(config: ModelConfig, endpoint: Url, key: Option<String>) -> Self {
        Self { config, endpoint, key, client: OnceCell::new() }
    }

    async fn attempt(&self, request: &Request, on_text: OnText<'_>) -> Result<Answer, Fault> {
        let client = self.client.get_or_try_init(|| async { self.build_client() }).await?;
        let (api, frames) = (self.config.api, Arc::new(Mutex::new(Frames::default())));
        let tap = frames.clone();
        let options = options(&self.config, request)
            .with_raw_frame_fn(move |_, frame| tap.lock().read(api, frame.data));
        let response = client.exec_chat_stream(self.target(), request.chat.clone(), Some(&options)).await;
        let mut stream = response.map_err(Fault::from_library)?.stream;
        while let Some(event) = stream.next().await {
            let mut frames = frames.lock();
            match event {
                Ok(ChatStreamEvent::End(end)) => {
                    return conclude(&self.config, end, &mut frames, request.shown);
                }
                Ok(_) if frames.bytes > MOST_STREAM_BYTES => {
                    return Err(Fault::new(FaultKind::CutOff, "the answer does not end"));
                }
                Ok(ChatStreamEvent::Chunk(chunk)) => on_text(&chunk.content),
                Ok(_) => {}
                // llama.cpp signs its thinking with nothing, and so late that the library takes that for text.
                Err(genai::Error::JsonValueExt(_)) if std::mem::take(&mut frames.unsigned) => {}

                Err(error) => {
                    return Err(match (&frames.error, &frames.refusal) {
                        (Some(body), _) => Fault::from_body(None, &body.to_string()),
                        (_, Some(words)) => Fault::new(FaultKind::Refused, words),
                        _ => Fault::from_library(error),
                    });
                }
            }
        }
        let mut frames = frames.lock();
        let Some(finish) = frames.chat_finish.take() else {
            return Err(Fault::new(FaultKind::Passing, dropped(&frames)));
        };
        let captured_content = Some(std::mem::take(&mut frames.chat_text).into());
        let end =
            StreamEnd { captured_stop_reason: Some(finish.into()), captured_content, ..StreamEnd::default() };
        conclude(&self.config, end, &mut frames, request.shown)
    }

    fn build_client(&self) -> Result<Client, Fault> {
        // This fails only when a provider is installed already, which serves as well.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is the provider that is built in"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would carry `x-api-key` and the like to wherever it points.
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let is_local = match self.endpoint.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if is_local {
            http = http.no_proxy();
            if self.endpoint.scheme() == "http" {
                // A local server must work on a machine that has no trust roots.
                http = http.tls_certs_only([]);
            }
        }
        let failed =
            |cause| Fault::new(FaultKind::Rejected, format!("no HTTP client could be made: {cause}"));
        let http = http.build().map_err(|error| failed(root_cause(&error)))?;
        Client::builder().with_reqwest(http).build().map_err(|error| failed(error.to_string()))
    }

    /// The address and headers are ours: the library would insist on a key, and look for one itself.
    fn target(&self) -> ServiceTarget {
        let (adapter, key_header, scheme) = match self.config.api {
            Api::OpenAi => (AdapterKind::OpenAI, "authorization", "Bearer "),
            Api::OpenAiResponses => (AdapterKind::OpenAIResp, "authorization", "Bearer "),
            Api::Anthropic => (AdapterKind::Anthropic, "x-api-key", ""),
            Api::Gemini => (AdapterKind::Gemini, "x-goog-api-key", ""),
        };
        let mut headers: Vec<_> = self.key.iter().map(|key| (key_header, format!("{scheme}{key}"))).collect();
        if self.config.api == Api::Anthropic {
            headers.push(("anthropic-version", "2023-06-01".into()));
        }
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.endpoint.as_str()),
            auth: AuthData::RequestOverride { url: self.endpoint.to_string(), headers: headers.into() },
            model: ModelIden::new(adapter, self.config.model.as_str()),
        }
    }
}

/// Accepts a finished stream only if the model ended it by its own choice, with something to show.
fn conclude(
    config: &ModelConfig,
    end: StreamEnd,
    frames: &mut Frames,
    may_call: bool,
) -> Result<Answer, Fault> {
    let api = config.api;
    let mut answer = Answer { calls: frames.take_calls(), opaque: frames.take_opaque(), ..Answer::default() };
    (answer.spend.usage, answer.spend.cost) = (frames.meter.usage(api), frames.meter.cost());
    // llama.cpp calls a Responses answer complete even when the limit ended it.
    let at_limit = api == Api::OpenAiResponses
        && answer.spend.usage.zip(config.max_output).is_some_and(|(used, most)| used.output >= most.into());
    for part in end.captured_content.into_iter().flatten() {
        add_part(api, &mut answer, part);
    }
    answer.calls.retain(|_| may_call);
    answer.calls.iter_mut().for_each(|call| parse_arguments(&mut call.arguments));
    let (kind, detail) = match (frames.refusal.take(), end.captured_stop_reason) {
        (Some(words), _) | (_, Some(StopReason::ContentFilter(words))) => (FaultKind::Refused, words),
        // For two of the APIs, the library reports a stream that merely stops as one that ended.
        (_, None) if !(api == Api::OpenAi && frames.saw_done) => (FaultKind::Passing, dropped(frames).into()),
        (_, Some(StopReason::MaxTokens(reason))) if reason.starts_with("model_") => {
            (FaultKind::Overflow, reason)
        }
        (_, Some(StopReason::MaxTokens(_))) => (FaultKind::CutOff, "the answer hit the token limit".into()),
        (_, Some(StopReason::Other(reason))) if !reason.starts_with("eos") => {
            (FaultKind::Passing, format!("the model stopped early: {reason}"))
        }
        _ if at_limit => (FaultKind::CutOff, "the answer hit the token limit".into()),
        _ if answer.calls.is_empty() && answer.text.trim().is_empty() => {
            (FaultKind::Empty, "the answer was empty".into())
        }
        _ => return Ok(answer),
    };
    Err(Fault {
        paid: answer.spend.usage.map(|usage| (usage, answer.spend.cost)),
        ..Fault::new(kind, detail)
    })
}

fn dropped(frames: &Frames) -> &'static str {
    match frames.bytes {
        0 => "the server answered, but with no stream: check `base_url` and `api`",
        _ => "the stream ended before the answer was complete",
    }
}

fn add_part(api: Api, answer: &mut Answer, part: ContentPart) {
    match part {
        ContentPart::Text(text) => answer.text.push_str(&text),
        ContentPart::ThoughtSignature(signature) => {
            answer.opaque.push(Opaque(json!({"signature": signature})))
        }
        ContentPart::ReasoningContent(text) => {
            if let Some(Opaque(signed)) = answer.opaque.last_mut() {
                signed["text"] = text.into();
            }
        }
        ContentPart::Custom(block) => answer.opaque.push(Opaque(block.data)),
        ContentPart::ToolCall(call) => {
            let made_up = api == Api::Gemini && call.call_id.starts_with("call#");
            let id = if made_up { String::new() } else { call.call_id };
            answer.calls.push(ToolCall { key: 0, name: call.fn_name, arguments: call.fn_arguments, id });
        }
        ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
    }
}

/// No arguments at all are an empty object. Text that is no JSON object stays text.
fn parse_arguments(arguments: &mut Value) {
    let text = if arguments.is_null() { Some("") } else { arguments.as_str().map(str::trim) };
    let parsed = text.and_then(|text| serde_json::from_str(if text.is_empty() { "{}" } else { text }).ok());
    if let Some(object) = parsed {
        *arguments = Value::Object(object);
    }
}
