//! Threadwright's knowledge plugin: discoveries, knowledge, memory and shared scripts.

use threadwright_host::{Plugin, Registry, Result};

/// The knowledge plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Knowledge;

impl Plugin for Knowledge {
    fn name(&self) -> &str {
        "knowledge"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
