//! Threadwright's schedule plugin: any command, once or by cron.

use threadwright_host::{Plugin, Registry, Result};

/// The schedule plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Schedules;

impl Plugin for Schedules {
    fn name(&self) -> &str {
        "schedule"
    }

    fn register(&self, _registry: &mut Registry) -> Result<()> {
        Ok(())
    }
}
