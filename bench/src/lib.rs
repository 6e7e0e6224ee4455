//! What the benchmarks share: a folder with repositories and a config, the real binary, samples and the table.

mod bot;
pub mod processes;
mod stage;
mod table;

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use scripted_model::ToolResult;

pub use bot::Bot;
pub use stage::{Stage, git};
pub use table::{Row, Samples, Unit, print_machine, print_table};

/// A benchmark that cannot go on says why and ends.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints the time, and starts no program to do so.
pub const CLOCK: &str = "echo $EPOCHREALTIME";

/// The time that a call of [`CLOCK`] printed.
pub fn time_in(result: Option<&ToolResult>) -> Result<SystemTime> {
    let text = result.map_or("", |result| &result.text);
    let seconds = text.split_whitespace().find_map(|word| word.parse().ok());
    Ok(UNIX_EPOCH + Duration::from_secs_f64(seconds.ok_or_else(|| format!("no time in {text:?}"))?))
}

/// A variable that `bench/run` sets.
pub fn setting(name: &str) -> Result<String> {
    Ok(std::env::var(name).map_err(|_| format!("{name} is not set. Start this with bench/run."))?)
}

/// Prints a benchmark's error for people, and makes it the exit status.
pub fn conclude(outcome: Result) -> std::process::ExitCode {
    match outcome {
        Ok(()) => std::process::ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The benchmark failed: {error}");
            std::process::ExitCode::FAILURE
        }
    }
}
