//! Threadwright's knowledge plugin: discoveries, knowledge, memory and shared scripts.
//!
//! Workers propose and people decide. Proposals and accepted entries are stored apart, and only the second kind
//! is ever searched, mounted or put in a prompt.

mod config;
mod core;
mod discovery;
mod entries;
mod equip;
mod nightly;
mod notebook;
mod picker;
mod recall;
mod scripts;

use std::sync::Arc;

use threadwright_chat::Chats;
use threadwright_host::{Plugin, Registry, Result, Share};
use threadwright_jobs::JobEnded;

use crate::config::KnowledgeConfig;
use crate::core::Core;

/// The knowledge plugin. It reads the `[knowledge]` section.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Knowledge;

impl Plugin for Knowledge {
    fn name(&self) -> &str {
        "knowledge"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<KnowledgeConfig>("knowledge");
        let settings = registry.settings("knowledge", KnowledgeConfig::parse)?;
        // It is made again from the store.
        registry.on_backup(&["scripts"], |_| Ok(()));
        let core = Core::new(registry, settings);
        registry.migrations(&[include_str!("0001_knowledge.sql")]);
        notebook::register(&core, registry);
        discovery::register(&core, registry);
        scripts::register(&core, registry);
        registry.on_event(core.with(on_job_ended));
        registry.on_start(core.alone(start));
        registry.task("knowledge.nightly", core.alone(nightly::run));
        Ok(())
    }
}

async fn start(core: Core) -> Result<()> {
    core.jobs()?.extend(Arc::new(core.clone()));
    if let Some(chats) = core.host.service::<Chats>() {
        chats.brief_with(Arc::new(core.clone()));
    }
    nightly::begin(&core).await
}

async fn on_job_ended(core: Core, JobEnded { job, .. }: JobEnded) -> Result<()> {
    discovery::present(&core, job).await?;
    scripts::present(&core, job).await
}
