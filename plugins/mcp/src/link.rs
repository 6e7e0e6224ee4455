//! One connection to a server. The only module that speaks MCP.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, ProtocolVersion,
    SubscriptionFilter,
};
use rmcp::service::{ClientInitializeError, NotificationContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::{
    ClientCacheConfig, ClientHandler, ClientLifecycleMode, ClientServiceExt, Peer, RoleClient, ServiceError,
};
use serde_json::{Map, Value};
use threadwright_host::{Error, Host, Result};
use tokio::sync::Notify;
use url::Url;

use crate::config::ServerConfig;
use crate::process::Process;
use crate::server::Tool;

const MOST_PAGES: usize = 50;
const CONNECT: Duration = Duration::from_secs(30);

/// Declares no capabilities, so a server can ask for no model call, folder or person's answer.
pub(crate) struct Client {
    tools_changed: Arc<Notify>,
}

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        ClientConfig::new(
            ClientCapabilities::default(),
            Implementation::new("threadwright", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.tools_changed.notify_one();
    }
}

/// Dropping it closes the connection.
pub(crate) struct Link {
    service: RunningService<RoleClient, Client>,
}

impl Link {
    /// Connects, leaving the program that it started in `process`. The older handshake goes first, since some
    /// servers die of a request that they do not know.
    pub async fn open(
        host: &Host,
        config: &ServerConfig,
        tools_changed: &Arc<Notify>,
        process: &mut Option<Process>,
    ) -> Result<Self> {
        let client = || Client { tools_changed: Arc::clone(tools_changed) };
        let first = match handshake(host, config, client(), ClientLifecycleMode::Initialize, process).await? {
            Ok(link) => return Ok(link),
            Err(error) => error,
        };
        if config.url.is_some() || matches!(first, ClientInitializeError::JsonRpcError(_)) {
            let newer =
                ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] };
            if let Ok(link) = handshake(host, config, client(), newer, process).await? {
                return Ok(link);
            }
        }
        Err(Error::user(match first {
            error if error.is_authorization_required() => {
                "It refuses the credentials. Check `token_env` or `headers`.".to_owned()
            }
            ClientInitializeError::TransportError { error, .. } => {
                format!("It cannot be reached: {}", root_cause(&error))
            }
            error => format!("The handshake failed: {error}"),
        }))
    }

    pub fn line(&self) -> Line {
        Line(self.service.peer().clone())
    }

    /// Resolves when the server has closed the connection.
    pub async fn closed(self) {
        let peer = self.service.peer().clone();
        let tools_changed = Arc::clone(&self.service.service().tools_changed);
        // With no handshake, changes are told only to those who ask.
        let listen = async {
            if peer.peer_info().is_some_and(|info| !info.protocol_version.has_initialize())
                && let Ok(mut changes) =
                    peer.listen(SubscriptionFilter::builder().tools_list_changed().build()).await
            {
                while let Ok(Some(_)) = changes.next().await {
                    tools_changed.notify_one();
                }
            }
            std::future::pending().await
        };
        tokio::select! {
            _ = self.service.waiting() => {}
            () = listen => {}
        }
    }
}

async fn handshake(
    host: &Host,
    config: &ServerConfig,
    client: Client,
    mode: ClientLifecycleMode,
    process: &mut Option<Process>,
) -> Result<Result<Link, ClientInitializeError>> {
    let service = match &config.url {
        Some(url) => client.serve_with_lifecycle(over_http(host, config, url)?, mode).await,
        None => {
            let (started, pipes) = Process::start(host, config)?;
            *process = Some(started);
            client.serve_with_lifecycle(pipes, mode).await
        }
    };
    if let Ok(service) = &service {
        service.peer().set_response_cache_config(ClientCacheConfig::disabled()).await;
    }
    Ok(service.map(|service| Link { service }))
}

fn over_http(
    host: &Host,
    config: &ServerConfig,
    url: &Url,
) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    settings.auth_header = config.token().map(|source| host.secret("its token", &source)).transpose()?;
    for (name, secret) in &config.headers {
        let value = host.secret(&format!("the header `{name}`"), &secret.0)?;
        let mut value = reqwest::header::HeaderValue::from_str(&value).map_err(|_| {
            Error::user(format!("The value of the header `{name}` must be one line of text."))
        })?;
        value.set_sensitive(true);
        settings.custom_headers.insert(name.parse().map_err(Error::fault)?, value);
    }
    let mut client = threadwright_http::client_for(url).connect_timeout(CONNECT);
    if url.scheme() == "http" {
        client = client.tls_certs_only([]);
    }
    let client = client.pool_max_idle_per_host(0).build().map_err(|error| Error::user(root_cause(&error)))?;
    Ok(StreamableHttpClientTransport::with_client(client, settings))
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let deeper = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        // It does not give this as its source.
        Some(StreamableHttpError::Client(inner)) => Some(inner as _),
        _ => error.source(),
    };
    deeper.map_or_else(|| error.to_string(), root_cause)
}

/// Why a call has no result.
pub(crate) enum Unanswered {
    /// The server said no, or said something that cannot be used.
    Refused(String),
    Broken(String),
}

/// A handle for making requests over a [`Link`]. Dropping a request cancels it at the server.
#[derive(Clone)]
pub(crate) struct Line(Peer<RoleClient>);

impl Line {
    pub async fn tools(&self) -> Result<Vec<Tool>> {
        let listed = self.0.list_all_tools_with_max_pages(MOST_PAGES).await;
        let listed = listed
            .map_err(|error| Error::user(format!("It does not list its tools: {}", root_cause(&error))))?;
        let tools = listed.items.into_iter().map(|tool| Tool {
            name: tool.name.into_owned(),
            description: tool.description.map(String::from).or(tool.title).unwrap_or_default(),
            schema: Value::Object((*tool.input_schema).clone()),
        });
        Ok(tools.collect())
    }

    /// The result, as JSON.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<Value, Unanswered> {
        match self.0.call_tool(CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments)).await {
            Ok(result) => {
                serde_json::to_value(result).map_err(|error| Unanswered::Refused(error.to_string()))
            }
            Err(ServiceError::McpError(error)) => Err(Unanswered::Refused(error.message.into_owned())),
            Err(ServiceError::ResponseTooLarge { .. }) => {
                Err(Unanswered::Broken("its answer is too large".to_owned()))
            }
            Err(ServiceError::TransportClosed) => Err(Unanswered::Broken("the connection closed".to_owned())),
            Err(error) => Err(Unanswered::Broken(root_cause(&error))),
        }
    }
}
