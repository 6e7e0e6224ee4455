//! The host's tools as an MCP server. The only module that names that protocol's crate.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Request, Response};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use threadwright_agent::{ToolDefinition, ToolResult};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

pub(super) const NAME: &str = "threadwright";
pub(super) const PATH: &str = "/mcp";
/// Starts a connection from [`bridge`], before the key and a line break.
pub(super) const GREETING: &str = "MCP ";
const LARGEST_CALL: usize = 2 << 20;
/// A bridge's lines have no bound of their own.
const MOST_BRIDGED_BYTES: u64 = 64 << 20;

/// A script that joins its input and output to the server, for an agent that has no HTTP client for MCP.
pub(super) fn bridge(port: u16, key: &str) -> String {
    format!("exec 3<>/dev/tcp/127.0.0.1/{port}; echo '{GREETING}{key}' >&3; cat <&3 & cat >&3; kill $!")
}

pub(super) struct HostCall {
    pub name: String,
    pub arguments: Value,
    pub reply: oneshot::Sender<ToolResult>,
}

#[derive(Clone)]
pub(super) struct Server {
    tools: Arc<[ToolDefinition]>,
    calls: mpsc::Sender<HostCall>,
}

impl Server {
    pub fn new(tools: &[ToolDefinition]) -> (Self, mpsc::Receiver<HostCall>) {
        let (calls, called) = mpsc::channel(1);
        (Self { tools: tools.into(), calls }, called)
    }

    pub async fn answer(&self, request: Request<Body>) -> Response<Body> {
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(LARGEST_CALL);
        let server = self.clone();
        let sessions = Arc::new(NeverSessionManager::default());
        StreamableHttpService::new(move || Ok(server.clone()), sessions, config)
            .handle(request)
            .await
            .map(Body::new)
    }

    pub async fn serve_bridge(&self, stream: impl AsyncRead + AsyncWrite + Send + 'static) {
        let (input, output) = tokio::io::split(stream);
        if let Ok(running) = self.clone().serve((input.take(MOST_BRIDGED_BYTES), output)).await {
            let _ended = running.waiting().await;
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = self.tools.iter().map(|tool| {
            Tool::new(
                tool.name.clone(),
                tool.description.clone(),
                tool.schema.as_object().cloned().unwrap_or_default(),
            )
        });
        Ok(ListToolsResult::with_all_items(listed.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if self.tools.iter().all(|tool| tool.name != request.name) {
            return Err(ErrorData::invalid_params("There is no such tool.", None));
        }
        let (reply, result) = oneshot::channel();
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let _ended = self.calls.send(HostCall { name: request.name.into_owned(), arguments, reply }).await;
        let result = result.await.unwrap_or_else(|_| ToolResult::error("The work has ended."));
        let images = result.images.into_iter().map(|image| ContentBlock::image(image.data, image.media_type));
        let content = [ContentBlock::text(result.text)].into_iter().chain(images).collect();
        Ok(if result.is_error { CallToolResult::error(content) } else { CallToolResult::success(content) }
            .into())
    }
}
