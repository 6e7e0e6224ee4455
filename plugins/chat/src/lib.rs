//! Threadwright's chat plugin: conversation with an agent whose tools are the commands.

use threadwright_host::{Plugin, Registry, Result};

/// The chat plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Chat;

impl Plugin for Chat {
    fn name(&self) -> &str {
        "chat"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
