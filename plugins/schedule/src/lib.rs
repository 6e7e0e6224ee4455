//! Threadwright's schedule plugin: any command, once or by cron, at its creator's tier as it is at each run.

mod commands;
mod config;
mod list;
mod phrase;
mod rule;
mod run;
mod schedule;
#[cfg(test)]
mod tests;
mod ticker;
mod unquoted;
mod zone;

use std::sync::Arc;

use threadwright_host::{Host, Plugin, Registry, Result, Settings, Share};
use tokio::sync::Notify;

use crate::config::ScheduleConfig;

/// The schedule plugin. It reads the `[schedule]` section.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Schedules;

impl Plugin for Schedules {
    fn name(&self) -> &str {
        "schedule"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<ScheduleConfig>("schedule");
        let settings = registry.settings("schedule", ScheduleConfig::parse)?;
        let core = Core { host: registry.host().clone(), settings, changed: Arc::default() };
        registry.migrations(schedule::MIGRATIONS);
        commands::register(&core, registry);
        registry.on_event(core.with(run::on_result));
        registry.on_event(core.with(run::on_work_ended));
        registry.busy_while(core.alone(ticker::is_busy));
        registry.task("schedule.ticker", core.alone(ticker::keep_time));
        Ok(())
    }
}

#[derive(Clone)]
struct Core {
    host: Host,
    settings: Settings<ScheduleConfig>,
    /// Wakes the ticker.
    changed: Arc<Notify>,
}
