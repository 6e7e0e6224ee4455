//! The terminal takes over a process's standard streams, so each test starts this binary again to be the bot.

use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use rustix::stdio::{dup2_stderr, dup2_stdout, stderr};
use threadwright_host::{Config, Host, Result, Text};
use threadwright_terminal::{run_interactive, run_json};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::plugin::TestPlugin;
use crate::support::Home;

const MODE: &str = "TERMINAL_TEST_MODE";
pub const ERRORS: &str = "errors.log";

#[derive(Clone, Copy, Debug)]
pub enum Mode {
    Json,
    Interactive,
}

/// The test runner chatters on standard output, so the bot's output is handed over as standard error.
pub fn command(mode: Mode) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "bot::with_no_input_the_bot_greets_and_leaves", "--nocapture"]);
    command.env(MODE, format!("{mode:?}")).stdout(Stdio::null());
    command
}

#[tokio::main]
async fn serve(is_json: bool) -> Result<()> {
    let host = Host::new(Config::load(Path::new("config.toml"))?, &[&TestPlugin])?;
    let (stop, mut terminate) = (CancellationToken::new(), signal(SignalKind::terminate())?);
    let on_signal = stop.clone();
    tokio::spawn(async move { terminate.recv().await.map(|()| on_signal.cancel()) });
    match is_json {
        true => run_json(host, stop).await,
        false => run_interactive(host, Text::prose("Welcome. Try `help`."), stop).await,
    }
}

#[test]
fn with_no_input_the_bot_greets_and_leaves() {
    if let Ok(mode) = std::env::var(MODE) {
        dup2_stdout(stderr()).unwrap();
        dup2_stderr(File::create(ERRORS).unwrap()).unwrap();
        let outcome = serve(mode == "Json").inspect_err(|error| eprintln!("{error}"));
        std::process::exit(outcome.is_err().into());
    }
    assert_eq!(Home::new().pipe(Mode::Json, ""), r#"{"event":"ready"}"#);
    assert_eq!(Home::new().pipe(Mode::Interactive, ""), "Welcome. Try `help`.");
}
