//! Threadwright's skills plugin: SKILL.md folders, in the Agent Skills format, for workers.

mod config;
mod equip;
mod folder;
mod library;
mod list;
mod manifest;

use std::sync::Arc;

pub use library::Library;
use threadwright_host::{Plugin, Registry, Result};

use crate::config::SkillsConfig;

/// The skills plugin. It reads the `[skills]` section, and provides the [`Library`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Skills;

impl Plugin for Skills {
    fn name(&self) -> &str {
        "skills"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<SkillsConfig>("skills");
        let settings = registry.settings("skills", SkillsConfig::parse)?;
        // They are made again when missing.
        registry.on_backup(&["skill-copies"], |_| Ok(()));
        let library = Arc::new(Library::new(registry.host().clone(), settings, registry.require()));
        registry.migrations(&[library::MIGRATION]);
        registry.provide(Arc::clone(&library));
        list::register(&library, registry);
        registry.on_start(move || {
            let library = Arc::clone(&library);
            async move {
                library.clear_copies().await?;
                library.jobs.get()?.extend(Arc::new(equip::Equipper(Arc::clone(&library))));
                Ok(())
            }
        });
        Ok(())
    }
}
