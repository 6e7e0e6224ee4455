//! Tools that plugins give a worker. They run in the host, so they may use what the worker must not see.

use async_trait::async_trait;
use serde_json::Value;
use threadwright_agent::{ToolDefinition, ToolResult};
use threadwright_sandbox::Sandbox;

/// A tool beside the built-in ones. Its arguments are a worker's words: check them, and bound what they cost.
#[async_trait]
pub trait HostTool: Send + Sync {
    /// What the model is told of it.
    fn definition(&self) -> ToolDefinition;

    /// Why a person must approve each call first, if one must.
    fn hold(&self) -> Option<String> {
        None
    }

    /// Runs a call. `arguments` is a JSON object.
    async fn run(&self, arguments: &Value, sandbox: &Sandbox) -> ToolResult;
}
