//! Threadwright's mcp plugin: commands and tools from MCP servers.

use threadwright_host::{Plugin, Registry, Result};

/// The mcp plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Mcp;

impl Plugin for Mcp {
    fn name(&self) -> &str {
        "mcp"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
