//! The command line, and where the config is looked for.

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use threadwright_host::{Config, Error, Result};

const CONFIG_VARIABLE: &str = "THREADWRIGHT_CONFIG";

/// Turns a task in chat into a sandboxed job, a change report and a fast-forward push.
#[derive(Parser)]
#[command(name = "threadwright", version)]
pub(crate) struct Arguments {
    /// The config file [default: $THREADWRIGHT_CONFIG, ./threadwright.toml or ~/.threadwright/config.toml]
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    pub action: Option<Action>,
}

#[derive(Subcommand)]
pub(crate) enum Action {
    /// Run the bot on Discord
    Serve,
    /// Run the bot in this terminal (the default)
    Chat {
        /// Speak JSON lines, for scripts
        #[arg(long)]
        json: bool,
    },
    /// Work with the config file
    #[command(subcommand)]
    Config(ConfigAction),
    /// Work with the shell rules
    #[command(subcommand)]
    Policy(PolicyAction),
    /// Show who asked, who approved what, and what landed
    Audit {
        /// Write JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Serve one sandbox on a cluster's node (the bot starts this)
    Runner,
}

#[derive(Subcommand)]
pub(crate) enum ConfigAction {
    /// Read the config and say what is wrong with it, changing nothing
    Check,
}

#[derive(Subcommand)]
pub(crate) enum PolicyAction {
    /// Explain what the rules make of a command, without running it
    Check {
        /// Read {"command":"..."} lines and write JSON lines
        #[arg(long)]
        json: bool,
        /// The command; else it is read from standard input
        #[arg(trailing_var_arg = true)]
        command: Vec<String>,
    },
}

impl Arguments {
    /// With no file anywhere, the defaults apply, and data goes beside where the last one would be.
    pub fn load_config(&self) -> Result<Config> {
        let named = self
            .config
            .clone()
            .or(std::env::var_os(CONFIG_VARIABLE).filter(|path| !path.is_empty()).map(Into::into));
        if let Some(path) =
            named.or(Some(Path::new("threadwright.toml").to_owned()).filter(|path| path.exists()))
        {
            return Ok(Config::load(&path)?);
        }
        let home = std::env::home_dir()
            .ok_or_else(|| Error::user("There is no home folder for the config. Give `--config FILE`."))?;
        let path = home.join(".threadwright/config.toml");
        Ok(if path.exists() { Config::load(&path) } else { Config::from_text(&path, "") }?)
    }
}
