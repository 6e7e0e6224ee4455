//! Threadwright's web plugin: a read-only page for each job, behind a signed link that expires, and
//! links to a job's running web app.
//!
//! It reads jobs through [`Jobs`], and has its link added to their messages through [`JobLink`]. With no
//! `[web]` section in the config it does nothing at all.

mod assets;
mod commands;
mod config;
mod diff;
mod links;
mod markdown;
mod pages;
mod preview;
mod server;
mod words;

use std::sync::Arc;

use threadwright_host::{Error, Host, Plugin, Registry, Result, Share};
use threadwright_jobs::{Apps, JobLink, Jobs, PushLanded};

use crate::config::WebConfig;
use crate::links::Links;
use crate::preview::Previews;
use crate::server::Server;

/// The web plugin. It reads the `[web]` section, once, and needs the coding plugin.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Web;

impl Plugin for Web {
    fn name(&self) -> &str {
        "web"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<WebConfig>("web");
        let Some(config) = (*registry.settings_at_start("web", WebConfig::parse)?).clone() else {
            return Ok(());
        };
        let host = registry.host().clone();
        let jobs = registry.require::<Jobs>();
        let links = Arc::new(Links::new(host.clone(), &config));
        if config.post_links {
            registry.provide::<dyn JobLink>(links.clone());
        }
        registry.migrations(links::MIGRATIONS);
        let previews = Arc::new(Previews::new(host.clone(), config.clone(), registry.require::<Apps>()));
        registry.on_start(previews.alone(Previews::open));
        registry.task("web.previews", previews.alone(Previews::serve));
        commands::register(registry, &links, &previews);
        registry.on_event(host.with(catch_up));
        let server = Arc::new(Server::new(host, config, jobs, links));
        registry.on_start(server.alone(Server::open));
        registry.task("web.server", server.alone(Server::serve));
        Ok(())
    }
}

/// A push moves the branch under the repository's other jobs, and their pages should say so.
async fn catch_up(host: Host, push: PushLanded) -> Result<()> {
    let jobs = host.service::<Jobs>().ok_or(Error::NotRunning)?;
    if let Err(error) = jobs.fetch(&push.repo).await {
        tracing::debug!(%error, "pages will learn of the push at the next fetch");
    }
    Ok(())
}
