//! A model server on loopback that answers from `recording.toml`, so that the worker itself is the real one.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::routing::post;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_host::{Error, Result};
use tokio::net::TcpListener;

const OFF_THE_RECORD: &str =
    "The demo has no model, only a recording of one fix. It cannot answer this or make other changes.";

#[derive(Deserialize)]
struct Recording {
    steps: Vec<Step>,
    summary: String,
}

#[derive(Deserialize)]
struct Step {
    tool: String,
    arguments: Value,
}

/// The parts of a chat completions request that say how far the worker has got.
#[derive(Deserialize)]
struct Request {
    messages: Vec<Value>,
    #[serde(default)]
    tools: Vec<Value>,
}

/// Serves until the runtime ends, and returns the address.
pub(super) async fn serve() -> Result<SocketAddr> {
    let recording: Arc<Recording> =
        Arc::new(toml::from_str(include_str!("recording.toml")).map_err(Error::fault)?);
    let answer = move |Json(request)| {
        let message = recording.next_message(&request);
        std::future::ready(Json(json!({ "choices": [{ "message": message }] })))
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    tokio::spawn(
        axum::serve(listener, Router::new().route("/v1/chat/completions", post(answer))).into_future(),
    );
    Ok(address)
}

impl Recording {
    fn next_message(&self, request: &Request) -> Value {
        // Chat reaches the same model, but has no tool that edits.
        let is_task = request.tools.iter().any(|tool| tool["function"]["name"] == "edit");
        let played = request.messages.iter().filter(|message| message["role"] == "assistant").count();
        if !is_task || played > self.steps.len() {
            return json!({ "content": OFF_THE_RECORD });
        }
        let Some(step) = self.steps.get(played) else { return json!({ "content": self.summary }) };
        let function = json!({ "name": step.tool, "arguments": step.arguments.to_string() });
        json!({ "tool_calls": [{ "id": format!("step-{played}"), "type": "function", "function": function }] })
    }
}
