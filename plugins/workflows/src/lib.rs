//! Threadwright's workflows plugin: many workers on one goal, scripted and durable.

use threadwright_host::{Plugin, Registry, Result};

/// The workflows plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Workflows;

impl Plugin for Workflows {
    fn name(&self) -> &str {
        "workflows"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
