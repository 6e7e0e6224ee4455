//! `schema`, and what the test that writes `docs/reference` needs to see. This is no part of the plugin API.

use std::path::Path;

use clap::CommandFactory;
use threadwright_host::{Config, Host, Plugin, Result};

use crate::arguments::Arguments;
use crate::output::say;
use crate::wiring::Bot;

/// Reads no config file, since an editor needs the schema most while the file is wrong.
pub(crate) fn print_schema(plugins: &[&dyn Plugin]) -> Result<()> {
    say(format!("{:#}", unstarted_host("", plugins)?.config_schema()))
}

/// The stock plugins and these, under this text as their config.
pub fn unstarted_host(config: &str, plugins: &[&dyn Plugin]) -> Result<Host> {
    let config = Config::from_text(Path::new("threadwright.toml"), config)?;
    Ok(Bot::wire(config, plugins)?.host)
}

/// The declaration of the command line.
pub fn command_line() -> clap::Command {
    Arguments::command()
}
