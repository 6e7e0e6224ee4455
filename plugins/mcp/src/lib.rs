//! Threadwright's mcp plugin: commands and tools from MCP servers.

mod commands;
mod config;
mod link;
mod names;
mod outcome;
mod process;
mod schema;
mod server;
mod status;
mod supervisor;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

use threadwright_host::{Config, ConfigError, Host, Plugin, Registry, Result, SecretSource};
use threadwright_jobs::Jobs;

use crate::server::Server;

/// The mcp plugin. It reads the `[mcp.NAME]` sections, once, and adds nothing if there are none.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Mcp;

impl Mcp {
    /// The files with secrets that its config names, which no sandbox may see.
    pub fn private_files(config: &Config) -> Result<Vec<PathBuf>, ConfigError> {
        let servers = config::parse(config)?;
        let secrets =
            servers.values().flat_map(|server| server.credentials()).filter_map(|source| match source {
                SecretSource::File(file) => Some(file),
                _ => None,
            });
        let others = servers.values().flat_map(|server| server.private_files.iter().cloned());
        Ok(secrets.chain(others).map(|file| config.resolve(&file)).collect())
    }
}

impl Plugin for Mcp {
    fn name(&self) -> &str {
        "mcp"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<std::collections::BTreeMap<String, config::ServerConfig>>("mcp");
        let host = registry.host().clone();
        let configs = registry.settings_at_start("mcp", config::parse)?;
        registry.migrations(server::MIGRATIONS);
        registry.secret_files(Self::private_files);
        if configs.is_empty() {
            return Ok(());
        }
        let servers: Servers =
            configs.iter().map(|(name, config)| Server::new(&host, name, config)).collect();
        for server in servers.iter().cloned() {
            registry.task(&format!("mcp.{}", server.name), move || supervisor::keep_up(Arc::clone(&server)));
        }
        status::register(&servers, registry);
        registry.on_start(move || start(host.clone(), Arc::clone(&servers)));
        Ok(())
    }
}

type Servers = Arc<[Arc<Server>]>;

/// Waits for no server. The tools that each had last time are offered, so that held calls find their commands.
async fn start(host: Host, servers: Servers) -> Result<()> {
    for server in servers.iter() {
        server.offer_stored_tools().await?;
    }
    if let Some(jobs) = host.service::<Jobs>() {
        jobs.extend(Arc::new(workers::Equipment(servers)));
    }
    Ok(())
}
