//! The connection to an agent. The only module that names the protocol's crate.

use std::io;
use std::path::Path;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::{ConnectionTo, schema as wire};
use agent_client_protocol::{self as acp, UntypedMessage};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_agent::{Image, Usage};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec};
use tokio_util::task::AbortOnDropHandle;

use super::activity::Update;
use super::mcp;

pub(super) const LONGEST_MESSAGE: usize = 16 << 20;

/// What an agent sends of its own accord.
pub(super) enum Heard {
    Text(String),
    Call(Update),
    /// Each item with its mark.
    Plan(Vec<String>),
    /// It asks whether a call may run. Dropping the sender withdraws the question.
    Asks(Update, oneshot::Sender<bool>),
    /// Codex says whether its turn has failed. It gives the error as a message, and ends the turn as usual.
    Status {
        has_failed: bool,
    },
    Other,
}

/// An error in answer to a request, or the end of the connection.
pub(super) struct Refusal {
    pub words: String,
    pub needs_login: bool,
    pub is_closed: bool,
}

impl From<acp::Error> for Refusal {
    fn from(error: acp::Error) -> Self {
        let data = error.data.as_ref().map(|data| format!("\n{data}")).unwrap_or_default();
        Self {
            words: format!("{}{data}", error.message),
            needs_login: error.code == acp::Error::auth_required().code,
            is_closed: acp::is_incoming_transport_closed(&error),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Abilities {
    pub loads: bool,
    pub sees_images: bool,
    pub has_http_mcp: bool,
}

/// Where a session works, and how it reaches the host's tools.
pub(super) struct Setting<'a> {
    pub workspace: &'a Path,
    pub port: u16,
    pub key: &'a str,
    pub abilities: Abilities,
    pub meta: &'a Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stop {
    Finished,
    Cancelled,
    Refused,
    CutOff,
}

/// Dropping it closes the agent's input.
pub(super) struct Link {
    connection: ConnectionTo<acp::Agent>,
    _task: AbortOnDropHandle<()>,
}

impl Link {
    pub async fn open(
        input: impl AsyncWrite + Send + 'static,
        output: impl AsyncRead + Send + 'static,
    ) -> Option<(Self, mpsc::Receiver<Heard>)> {
        let ((tell, heard), (opened, connection)) = (mpsc::channel(16), oneshot::channel());
        let tell_update = tell.clone();
        let room = tell.clone();
        let outgoing =
            SinkExt::<String>::sink_map_err(FramedWrite::new(input, LinesCodec::new()), io::Error::other);
        let lines = FramedRead::new(output, LinesCodec::new_with_max_length(LONGEST_MESSAGE));
        // The crate queues without bound, so a line is read only when there is room for what it says.
        let incoming = lines.take_while(|line| std::future::ready(line.is_ok())).filter_map(move |line| {
            let room = room.clone();
            async move {
                drop(room.reserve().await);
                tokio::task::yield_now().await;
                line.ok().filter(|line| line.trim_start().starts_with('{')).map(Ok)
            }
        });
        let client = acp::Client
            .v1()
            .on_receive_notification(
                async move |message: UntypedMessage, _connection| {
                    let _unheard = tell_update.send(read_notification(&message)).await;
                    Ok(())
                },
                acp::on_receive_notification!(),
            )
            .on_receive_request(
                async move |message: UntypedMessage, responder, connection: ConnectionTo<acp::Agent>| {
                    if message.method != "session/request_permission" {
                        return responder.respond_with_error(acp::Error::method_not_found());
                    }
                    let Ok(asked) = wire::RequestPermissionRequest::deserialize(&message.params) else {
                        return responder.respond_with_error(acp::Error::invalid_params());
                    };
                    let (answer, verdict) = oneshot::channel();
                    let _unheard = tell.send(Heard::Asks(read_call(&asked.tool_call), answer)).await;
                    // Waiting here would hold up every other message.
                    connection
                        .spawn(async move { responder.respond(choose(&asked.options, verdict.await.ok())) })
                },
                acp::on_receive_request!(),
            )
            .connect_with(
                acp::Lines::new(outgoing, incoming),
                async |connection: ConnectionTo<acp::Agent>| {
                    let _unwanted = opened.send(connection);
                    std::future::pending::<acp::Result<()>>().await
                },
            );
        let task = tokio::spawn(async move {
            if let Err(error) = client.await {
                tracing::debug!(%error, "the connection to an agent ended");
            }
        });
        let _task = AbortOnDropHandle::new(task);
        Some((Self { connection: connection.await.ok()?, _task }, heard))
    }

    pub async fn initialize(&self) -> Result<Abilities, Refusal> {
        let client = wire::Implementation::new("threadwright", env!("CARGO_PKG_VERSION"));
        let request = wire::InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let can = self.connection.send_request(request).block_task().await?.agent_capabilities;
        Ok(Abilities {
            loads: can.load_session,
            sees_images: can.prompt_capabilities.image,
            has_http_mcp: can.mcp_capabilities.http,
        })
    }

    pub async fn new_session(&self, setting: &Setting<'_>) -> Result<String, Refusal> {
        let request = wire::NewSessionRequest::new(setting.workspace).mcp_servers(vec![tool_server(setting)]);
        let request = request.meta(setting.meta.as_object().cloned());
        Ok(self.connection.send_request(request).block_task().await?.session_id.to_string())
    }

    pub async fn load_session(&self, session: &str, setting: &Setting<'_>) -> Result<(), Refusal> {
        let request = wire::LoadSessionRequest::new(session.to_owned(), setting.workspace);
        let request = request.mcp_servers(vec![tool_server(setting)]).meta(setting.meta.as_object().cloned());
        Ok(self.connection.send_request(request).block_task().await.map(drop)?)
    }

    pub async fn set_mode(&self, session: &str, mode: &str) -> Result<(), Refusal> {
        let request = wire::SetSessionModeRequest::new(session.to_owned(), mode.to_owned());
        Ok(self.connection.send_request(request).block_task().await.map(drop)?)
    }

    /// Returns when the agent's turn is over, with the tokens that it says it used.
    pub async fn prompt(
        &self,
        session: &str,
        text: String,
        images: Vec<Image>,
    ) -> Result<(Stop, Option<Usage>), Refusal> {
        let image =
            |image: Image| wire::ContentBlock::Image(wire::ImageContent::new(image.data, image.media_type));
        let blocks = [wire::ContentBlock::from(text)].into_iter().chain(images.into_iter().map(image));
        let request = wire::PromptRequest::new(session.to_owned(), blocks.collect());
        let answer = self.connection.send_request(request).block_task().await?;
        let stop = match answer.stop_reason {
            wire::StopReason::Cancelled => Stop::Cancelled,
            wire::StopReason::Refusal => Stop::Refused,
            wire::StopReason::MaxTokens | wire::StopReason::MaxTurnRequests => Stop::CutOff,
            _ => Stop::Finished,
        };
        Ok((stop, answer.usage.as_ref().map(read_usage)))
    }

    pub fn cancel(&self, session: &str) {
        let _closed = self.connection.send_notification(wire::CancelNotification::new(session.to_owned()));
    }
}

fn tool_server(Setting { port, key, abilities, .. }: &Setting<'_>) -> wire::McpServer {
    if abilities.has_http_mcp {
        let server = wire::McpServerHttp::new(mcp::NAME, format!("http://127.0.0.1:{port}{}", mcp::PATH));
        wire::McpServer::Http(
            server.headers(vec![wire::HttpHeader::new("Authorization", format!("Bearer {key}"))]),
        )
    } else {
        let args = ["bash".to_owned(), "-c".to_owned(), mcp::bridge(*port, key)];
        wire::McpServer::Stdio(wire::McpServerStdio::new(mcp::NAME, "/usr/bin/env").args(args.into()))
    }
}

/// Never an option that would last: the agent must ask again next time.
fn choose(options: &[wire::PermissionOption], verdict: Option<bool>) -> Value {
    let wanted = verdict.map(|is_allowed| match is_allowed {
        true => wire::PermissionOptionKind::AllowOnce,
        false => wire::PermissionOptionKind::RejectOnce,
    });
    match options.iter().find(|option| Some(option.kind) == wanted) {
        Some(option) => json!({ "outcome": { "outcome": "selected", "optionId": option.option_id } }),
        None => json!({ "outcome": { "outcome": "cancelled" } }),
    }
}

fn read_notification(message: &UntypedMessage) -> Heard {
    if let Some(status) = message.params.pointer("/update/_meta/codex/threadStatus/type") {
        return Heard::Status { has_failed: status == "systemError" };
    }
    let update = wire::SessionNotification::deserialize(&message.params).ok();
    match update.filter(|_| message.method == "session/update").map(|it| it.update) {
        Some(wire::SessionUpdate::AgentMessageChunk(chunk)) => {
            Heard::Text(text_of(&chunk.content).to_owned())
        }
        Some(wire::SessionUpdate::ToolCall(call)) => Heard::Call(read_call(&call.into())),
        Some(wire::SessionUpdate::ToolCallUpdate(update)) => Heard::Call(read_call(&update)),
        Some(wire::SessionUpdate::Plan(plan)) => {
            let line = |entry: &wire::PlanEntry| match entry.status {
                wire::PlanEntryStatus::Completed => format!("[x] {}", entry.content),
                wire::PlanEntryStatus::InProgress => format!("[>] {}", entry.content),
                _ => format!("[ ] {}", entry.content),
            };
            Heard::Plan(plan.entries.iter().map(line).collect())
        }
        _ => Heard::Other,
    }
}

fn read_call(wire::ToolCallUpdate { tool_call_id, fields, .. }: &wire::ToolCallUpdate) -> Update {
    let mut update = Update {
        id: tool_call_id.to_string(),
        kind: fields.kind.and_then(|kind| json!(kind).as_str().map(Into::into)),
        title: fields.title.clone(),
        input: fields.raw_input.clone(),
        paths: fields.locations.iter().flatten().map(|at| at.path.to_string_lossy().into_owned()).collect(),
        raw_output: fields.raw_output.clone(),
        has_failed: match fields.status {
            Some(wire::ToolCallStatus::Completed) => Some(false),
            Some(wire::ToolCallStatus::Failed) => Some(true),
            _ => None,
        },
        ..Update::default()
    };
    for content in fields.content.iter().flatten() {
        match content {
            wire::ToolCallContent::Content(block) => update.output += text_of(&block.content),
            wire::ToolCallContent::Diff(diff) => {
                let path = diff.path.to_string_lossy().into_owned();
                update.edits.push((path, diff.old_text.clone().unwrap_or_default(), diff.new_text.clone()));
            }
            _ => {}
        }
    }
    update
}

fn text_of(block: &wire::ContentBlock) -> &str {
    match block {
        wire::ContentBlock::Text(text) => &text.text,
        _ => "",
    }
}

fn read_usage(said: &wire::Usage) -> Usage {
    // No sum of an agent's claims may overflow.
    let tokens = |count: u64| count.min(u32::MAX.into());
    let mut usage = Usage::default();
    usage.cache_read = tokens(said.cached_read_tokens.unwrap_or(0));
    usage.cache_write = tokens(said.cached_write_tokens.unwrap_or(0));
    usage.input = tokens(said.input_tokens) + usage.cache_read + usage.cache_write;
    usage.output = tokens(said.output_tokens);
    usage
}
