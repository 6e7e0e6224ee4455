//! The command line, and where the config is looked for.

use std::path::{Path, PathBuf};

use clap::{Parser, Subcommand};
use threadwright_host::{Config, Error, Result};

use crate::audit::AuditOptions;
use crate::init::InitOptions;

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
    /// Try a task, a card, a report and a push on a sample repository, with no token, key or network
    Demo,
    /// Ask for the Discord token, and write a short config
    Init(Box<InitOptions>),
    /// Try the token, the channels, git, the sandbox, the models and the disk, and say what to fix
    Doctor {
        /// Write JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Run the bot on Discord
    Serve,
    /// Run the bot in this terminal, or attach to one that is running (the default)
    Chat {
        /// Speak JSON lines, for scripts
        #[arg(long)]
        json: bool,
    },
    /// Work with the config file
    #[command(subcommand)]
    Config(ConfigAction),
    /// Print the config's JSON Schema, for editors
    Schema,
    /// Work with the shell rules
    #[command(subcommand)]
    Policy(PolicyAction),
    /// Show who asked, who approved what, and what landed
    Audit(AuditOptions),
    /// Ask the running bot whether it is well
    Health,
    /// Have the running bot read its config again
    Reload,
    /// Copy the store, the repositories and all unshipped work to a file, while the bot runs or not
    Backup {
        /// The new file, such as threadwright.tar.gz
        file: PathBuf,
    },
    /// Unpack a backup into an empty data folder, and its config if there is none
    Restore {
        /// A file that `backup` wrote
        file: PathBuf,
        /// Where the data goes, if not where the backup's config says. That config is changed to match
        #[arg(long, value_name = "DIR")]
        data_dir: Option<PathBuf>,
    },
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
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
    fn named_config(&self) -> Option<PathBuf> {
        self.config
            .clone()
            .or(std::env::var_os(CONFIG_VARIABLE).filter(|path| !path.is_empty()).map(Into::into))
    }

    /// Where the config is, or would be written.
    pub fn config_path(&self) -> Result<PathBuf> {
        let here = Some(Path::new("threadwright.toml").to_owned()).filter(|path| path.exists());
        let in_home = || std::env::home_dir().map(|home| home.join(".threadwright/config.toml"));
        let path = self.named_config().or(here).or_else(in_home);
        path.ok_or_else(|| Error::user("There is no home folder for the config. Give `--config FILE`."))
    }

    /// Where the data is, even while the config has a typo.
    pub fn data_dir(&self) -> Result<PathBuf> {
        let path = self.config_path()?;
        Ok(if path.exists() { Config::data_dir_of(&path) } else { self.load_config()?.data_dir() }?)
    }

    /// With no file named or found, the defaults apply, and data goes beside where the file would be.
    pub fn load_config(&self) -> Result<Config> {
        let path = self.config_path()?;
        let is_given = self.named_config().is_some() || path.exists();
        Ok(if is_given { Config::load(&path) } else { Config::from_text(&path, "") }?)
    }
}
