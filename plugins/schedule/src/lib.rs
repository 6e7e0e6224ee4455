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

use std::sync::Arc;

use threadwright_host::{CALL_FINISHED, Host, Plugin, Registry, Result, Settings, WORK_ENDED};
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
        let settings = registry.settings("schedule", ScheduleConfig::parse)?;
        let core = Core { host: registry.host().clone(), settings, changed: Arc::default() };
        registry.migrations(schedule::MIGRATIONS);
        commands::register(&core, registry);
        registry.subscribe(CALL_FINISHED, core.with(run::on_result));
        registry.subscribe(WORK_ENDED, core.with(run::on_work_ended));
        let checker = core.clone();
        registry.busy_while(move || ticker::is_busy(checker.clone()));
        registry.task("schedule.ticker", move || ticker::keep_time(core.clone()));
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

impl Core {
    fn with<In, F, R: Fn(Self, In) -> F>(&self, run: R) -> impl Fn(In) -> F + use<In, F, R> {
        let core = self.clone();
        move |input| run(core.clone(), input)
    }
}
