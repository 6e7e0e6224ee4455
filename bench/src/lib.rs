//! What the benchmarks share: a folder with repositories and a config, the real binary, samples and the table.

mod bot;
pub mod processes;
mod stage;
mod table;

pub use bot::Bot;
pub use stage::{Stage, git};
pub use table::{Row, Samples, Unit, print_machine, print_table};

/// A benchmark that cannot go on says why and ends.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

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
