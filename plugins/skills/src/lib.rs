//! Threadwright's skills plugin: SKILL.md folders for workers.

use threadwright_host::{Plugin, Registry, Result};

/// The skills plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Skills;

impl Plugin for Skills {
    fn name(&self) -> &str {
        "skills"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
