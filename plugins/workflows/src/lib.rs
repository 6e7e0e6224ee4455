//! Threadwright's workflows plugin: many workers on one goal, scripted and durable.
//!
//! A script asks for agents, and each is an [`Errand`](threadwright_jobs::Errand) of the coding plugin.
//! The journal keeps what was asked and how it ended, so going on is running the script again from its first line.

mod authority;
mod change;
mod commands;
mod config;
mod core;
mod engine;
mod library;
mod run;
mod view;

pub use engine::run_interpreter_if_asked;
use threadwright_host::{Plugin, Registry, Result};

use crate::core::{Core, Shared};

/// The workflows plugin. It reads the `[workflows]` section, and needs the coding plugin and a `main` that calls
/// [`run_interpreter_if_asked`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Workflows;

impl Plugin for Workflows {
    fn name(&self) -> &str {
        "workflows"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<config::WorkflowsConfig>("workflows");
        let core = Core::new(Shared::new(registry)?);
        registry.migrations(&[include_str!("run/0001_workflows.sql")]);
        commands::register(&core, registry);
        let watcher = core.clone();
        registry.busy_while(move || run::is_busy(watcher.clone()));
        registry.task("workflows.runs", move || run::supervise(core.clone()));
        Ok(())
    }
}
