//! The config that `init` writes.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use threadwright_host::{Result, SecretSource};
use toml::Value;

use super::{InitOptions, USUAL_VARIABLE};

pub(super) struct Draft {
    pub token: Option<SecretSource>,
    pub guilds: Vec<u64>,
    pub owners: Vec<u64>,
    /// The sections for the forge, models and outside agents.
    pub sections: String,
    data_dir: Option<PathBuf>,
    connect_to: Option<SocketAddr>,
    ca_file: Option<PathBuf>,
}

impl Draft {
    /// Paths are made absolute, since the config's own would start at its folder.
    pub fn new(options: &InitOptions) -> Result<Self> {
        let absolute = |path: &Option<PathBuf>| path.as_ref().map(std::path::absolute).transpose();
        let usual = std::env::var_os(USUAL_VARIABLE)
            .filter(|value| !value.is_empty())
            .map(|_| USUAL_VARIABLE.to_owned());
        let variable = options.token_env.clone().or(usual).map(SecretSource::Env);
        Ok(Self {
            token: absolute(&options.token_file)?.map(SecretSource::File).or(variable),
            guilds: options.guild.iter().map(|id| id.get()).collect(),
            owners: options.owner.iter().map(|id| id.get()).collect(),
            sections: String::new(),
            data_dir: absolute(&options.data_dir)?,
            connect_to: options.connect_to,
            ca_file: absolute(&options.ca_file)?,
        })
    }
}

fn path(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}

fn ids(ids: &[u64]) -> Value {
    ids.iter().map(u64::to_string).collect::<Vec<_>>().into()
}

impl fmt::Display for Draft {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "# Threadwright's config. docs/reference/config.md has every key. `threadwright reload` applies a change."
        )?;
        if let Some(folder) = &self.data_dir {
            writeln!(out, "data_dir = {}", path(folder))?;
        }
        writeln!(out, "\n[discord]")?;
        match &self.token {
            Some(SecretSource::Env(name)) => writeln!(out, "token_env = {}", Value::from(name.as_str()))?,
            Some(SecretSource::File(file)) => writeln!(out, "token_file = {}", path(file))?,
            _ => {}
        }
        writeln!(out, "guilds = {}", ids(&self.guilds))?;
        if let Some(address) = self.connect_to {
            writeln!(out, "connect_to = \"{address}\"")?;
        }
        if let Some(file) = &self.ca_file {
            writeln!(out, "ca_file = {}", path(file))?;
        }
        write!(out, "\n[tiers]\nowner = {{ users = {} }}\n{}", ids(&self.owners), self.sections)
    }
}
