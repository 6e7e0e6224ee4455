//! Threadwright: a self-hosted Discord bot and plugin host that turns a task in chat into a sandboxed job, a
//! change report and a fast-forward push.
//!
//! A binary with the stock plugins and some of your own is one call:
//!
//! ```no_run
//! use threadwright::host::{Plugin, Registry, Result};
//!
//! struct Mine;
//!
//! impl Plugin for Mine {
//!     fn name(&self) -> &str {
//!         "mine"
//!     }
//!
//!     fn register(&self, _registry: &mut Registry) -> Result<()> {
//!         Ok(())
//!     }
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     threadwright::main(&[&Mine])
//! }
//! ```

mod arguments;
mod audit;
mod backup;
mod demo;
mod doctor;
mod init;
mod inspect;
mod logs;
mod output;
#[doc(hidden)]
pub mod reference;
mod run;
mod sandboxes;
mod wiring;
mod workers;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
pub use threadwright_chat as chat;
pub use threadwright_coding as coding;
pub use threadwright_forge as forge;
pub use threadwright_host as host;
use threadwright_host::{Plugin, Result};
use threadwright_operations::Order;
pub use threadwright_usage as usage;
pub use threadwright_worker as worker;

use crate::arguments::{Action, Arguments, ConfigAction, PolicyAction};
use crate::wiring::Bot;

/// Runs the command line, with these plugins beside the stock ones.
///
/// Call it first thing in `main`, before any thread starts: the same program also runs each workflow's script.
pub fn main(plugins: &[&dyn Plugin]) -> ExitCode {
    threadwright_workflows::run_interpreter_if_asked();
    match act(Arguments::parse(), plugins) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("threadwright: {}", threadwright_host::reveal_hidden(&error.to_string()));
            ExitCode::FAILURE
        }
    }
}

fn act(arguments: Arguments, plugins: &[&dyn Plugin]) -> Result<()> {
    let bot = || Bot::wire(arguments.load_config()?, plugins);
    match *arguments.action.as_ref().unwrap_or(&Action::Chat { json: false }) {
        // A node has no config.
        Action::Runner => threadwright_cluster::run_runner().map_err(threadwright_host::Error::user),
        Action::Demo => demo::run(),
        Action::Init(ref options) => init::run(&arguments.config_path()?, options),
        Action::Doctor { json } => doctor::run(bot(), json),
        Action::Serve => {
            init::offer(&arguments.config_path()?)?;
            run::serve(bot()?)
        }
        Action::Chat { json }
            if arguments.data_dir().is_ok_and(|folder| threadwright_operations::is_running(&folder)) =>
        {
            run::attach(&arguments.data_dir()?, json)
        }
        Action::Chat { json } => run::chat(bot()?, json),
        Action::Config(ConfigAction::Check) => inspect::config(&bot()?),
        Action::Schema => reference::print_schema(plugins),
        Action::Policy(PolicyAction::Check { json, ref command }) => inspect::policy(&bot()?, json, command),
        Action::Audit(ref options) => audit::run(&arguments.data_dir()?, options),
        Action::Health => order(&arguments, Order::Health),
        Action::Reload => order(&arguments, Order::Reload),
        Action::Backup { ref file } => backup::take(&bot()?, file),
        Action::Restore { ref file, ref data_dir } => {
            backup::restore(&arguments.config_path()?, file, data_dir.as_deref())
        }
        Action::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "threadwright", &mut script);
            output::say(String::from_utf8_lossy(&script).trim_end())
        }
    }
}

fn order(arguments: &Arguments, order: Order) -> Result<()> {
    output::say(run::briefly(threadwright_operations::send(&arguments.data_dir()?, order))??)
}
