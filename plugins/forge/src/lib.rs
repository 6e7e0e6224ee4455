//! Threadwright's forge plugin: pull requests, CI and issues on GitHub, GitLab and Gitea or Forgejo.
//!
//! It reads `[forges.NAME]` and provides the [`Forges`] service, which turns a remote's URL or a pasted link into
//! a [`Project`]. Titles, bodies, comments and logs are whatever someone wrote on the forge: they carry no
//! authority.
//!
//! ```no_run
//! # async fn example(forges: &threadwright_forge::Forges) -> threadwright_forge::Result<()> {
//! if let Some(project) = forges.project("git@github.com:acme/app.git")?
//!     && project.search_issues("flaky login test", 1).await?.is_empty()
//! {
//!     project.file_issue("Flaky login test", "It failed twice this week.").await?;
//! }
//! # Ok(())
//! # }
//! ```

mod account;
mod activity;
mod address;
mod api;
mod checkup;
mod ci;
mod comment;
mod config;
mod error;
mod forges;
mod http;
mod issue;
mod project;
mod pull;
mod review;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

pub use account::Identity;
pub use activity::{Activity, Labelling};
pub use address::Item;
pub use ci::{Check, Ci, CiState, Gap};
pub use comment::Comment;
pub use config::Kind;
pub use error::{Error, Result};
pub use forges::{Forges, GitLogin};
pub use http::Quota;
pub use issue::Issue;
pub use project::{Access, Project};
pub use pull::{Ejection, Head, Mergeable, NewPull, Pull, PullState};
pub use review::{Feedback, Review, Thread};
use threadwright_host::{Config, ConfigError, Plugin, Registry, SecretSource, Share};

/// The forge plugin. It reads the `[forges]` section and provides [`Forges`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Forge;

impl Forge {
    /// The files with tokens and keys that its config names, which no sandbox may see.
    pub fn private_files(config: &Config) -> Result<Vec<PathBuf>, ConfigError> {
        let sites = config::parse(config)?;
        let sources = sites.iter().flat_map(config::Site::all_credentials).map(|(_, it)| it.source());
        let files = sources.filter_map(|source| match source {
            SecretSource::File(file) => Some(config.resolve(file)),
            _ => None,
        });
        Ok(files.collect())
    }
}

impl Plugin for Forge {
    fn name(&self) -> &str {
        "forge"
    }

    fn register(&self, registry: &mut Registry) -> threadwright_host::Result<()> {
        registry.describe_settings::<std::collections::BTreeMap<String, config::Section>>("forges");
        let sites = registry.settings("forges", config::parse)?;
        let forges = Arc::new(Forges::new(registry.host().clone(), sites));
        registry.provide(Arc::clone(&forges));
        registry.secret_files(Self::private_files);
        registry.on_start(forges.alone(learn_secrets));
        registry.on_reload(forges.alone(learn_secrets));
        registry.checkup(forges.alone(async |forges: Arc<Forges>| Ok(forges.examine().await)));
        Ok(())
    }
}

async fn learn_secrets(forges: Arc<Forges>) -> threadwright_host::Result<()> {
    forges.learn_secrets();
    Ok(())
}
