//! Threadwright's coding plugin: a shelf of repositories, jobs in sandboxes, reports and fast-forward pushes.
//!
//! It needs the [`Crew`] service, and uses nothing of the host that another plugin could not. It emits the
//! events `job.ended` and `push.landed`, and other plugins read its jobs through [`service::Jobs`].

mod assignment;
mod chat;
mod config;
mod context;
mod environment;
mod evidence;
mod extension;
mod hooks;
mod live;
mod model;
pub mod service;
mod ship;
mod store;
mod turn;
mod upkeep;
mod words;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;

pub use evidence::preview::browser::FIND_BROWSER;
pub use hooks::{Moment, OwnerPolicy, Push, Wording};
#[doc(hidden)]
pub use ship::data;
use threadwright_host::{Config, ConfigError, Plugin, Registry, Result, SecretSource, Share};
pub use threadwright_jobs::JobLink;
use threadwright_worker::Crew;

use crate::config::{CodingConfig, secrets};
use crate::context::{Core, access};
use crate::ship::{pull, push};
use crate::turn::queue;
use crate::upkeep::{adopt, backup, checkup, orphans, removal, retention, sweep};

/// The coding plugin. It reads the `[coding]` section.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Coding;

impl Coding {
    /// The files with secrets that its config names, which no sandbox may see.
    pub fn private_files(config: &Config) -> Result<Vec<PathBuf>, ConfigError> {
        let coding = CodingConfig::parse(config)?;
        let mut files = Vec::new();
        if let Some(threadwright_shelf::SigningKey::Ssh(key)) = coding.signing_key {
            files.push(key);
        }
        for repo in coding.repos.values() {
            files.extend(repo.files.values().map(|file| config.resolve(file)));
            files.extend(repo.secret_sources().filter_map(|source| match source {
                SecretSource::File(file) => Some(config.resolve(&file)),
                _ => None,
            }));
        }
        Ok(files)
    }
}

impl Plugin for Coding {
    fn name(&self) -> &str {
        "coding"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<CodingConfig>("coding");
        let settings = registry.settings("coding", CodingConfig::parse)?;
        let core = Core::new(registry.host().clone(), settings, registry.require::<Crew>());
        registry.migrations(store::MIGRATIONS);
        registry.secret_files(Self::private_files);
        registry.provide::<service::Jobs>(Arc::new(service::reading::JobReader::new(core.clone())));
        registry.provide::<service::Errands>(Arc::new(core.clone()));
        access::register(&core, registry);
        chat::register(&core, registry);
        environment::register(&core, registry);
        push::register(&core, registry);
        registry.card_handler(assignment::network::HANDLER, core.with(assignment::network::on_settled));
        registry.on_start(core.alone(start));
        registry.task("coding.queue", core.alone(queue::schedule));
        registry.task("coding.follow", core.alone(pull::follow::run));
        registry.task("coding.upkeep", core.alone(sweep::keep_up));
        registry.task("coding.snapshots", core.alone(workspace::snapshot::sweep_hourly));
        registry.task("coding.retention", core.alone(retention::apply_hourly));
        registry.busy_while(core.alone(queue::is_busy));
        registry.on_reload(core.alone(reload));
        registry.readings(core.alone(queue::readings));
        registry.checkup(core.alone(checkup::examine));
        registry.stores_in(&["jobs", "shelf"]);
        registry.on_backup(backup::FOLDERS, backup::stage);
        Ok(())
    }
}

async fn start(core: Core) -> Result<()> {
    secrets::learn_all(&core.host, &core.config());
    orphans::set_aside(&core).await?;
    core.open_shelf().await?;
    pull::lend_tokens(&core)?;
    removal::reconcile(&core).await?;
    adopt::adopt_all(&core).await
}

async fn reload(core: Core) -> Result<()> {
    secrets::learn_all(&core.host, &core.config());
    core.queue.wake();
    Ok(())
}
