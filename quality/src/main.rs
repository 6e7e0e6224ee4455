//! Gives small coding tasks to the real bot, and judges its commits by tests that no worker has seen.

mod bot;
mod task;
mod trial;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use serde_json::{Value, json};

use task::Task;
use trial::Trial;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Measures a worker or model on small coding tasks with hidden tests. Model calls are paid for as usual.
#[derive(Parser)]
#[command(name = "quality/run")]
struct Arguments {
    /// The tasks to run, by name [default: all]
    names: Vec<String>,
    /// A config to take models, workers, the sandbox, shell rules and budgets from [default: the usual keys]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The worker, as `repo_task` names it
    #[arg(long)]
    worker: Option<String>,
    /// The [models.NAME] for the built-in worker
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// How long a task may take
    #[arg(long, default_value_t = 900)]
    seconds: u64,
    /// Print a JSON line for each task, with the reason for any failure, and one for the whole run
    #[arg(long)]
    json: bool,
    /// The folder of tasks
    #[arg(long, value_name = "FOLDER", default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/tasks"), hide_default_value = true)]
    tasks: PathBuf,
    /// The bot's program [default: the one beside this]
    #[arg(long, value_name = "FILE")]
    bot: Option<PathBuf>,
}

impl Arguments {
    fn bot(&self) -> Result<PathBuf> {
        Ok(self
            .bot
            .clone()
            .map_or_else(|| std::env::current_exe().map(|it| it.with_file_name("threadwright")), Ok)?)
    }
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let (mut trials, mut out) = (Vec::new(), std::io::stdout());
    for task in Task::load(&arguments.tasks, &arguments.names)? {
        let trial = Trial::run(&task, arguments)?;
        // A bad key is no measure of a worker, and would fail every task alike.
        if trials.is_empty() && trial.outcome == "job failed" && trial.usage.is_null() {
            return Err(format!("No model answered.\n{}", trial.detail.unwrap_or_default()).into());
        }
        match arguments.json {
            true => writeln!(out, "{}", json!(trial))?,
            false => writeln!(
                out,
                "{:<16} {:<16} {}",
                trial.task,
                trial.outcome,
                effort(&summary(std::slice::from_ref(&trial)))
            )?,
        }
        trials.push(trial);
    }
    let all = summary(&trials);
    match arguments.json {
        true => writeln!(out, "{all}")?,
        false => {
            writeln!(out, "{:<33} {}", format!("Passed {} of {}", all["passed"], all["tasks"]), effort(&all))?
        }
    }
    Ok(())
}

fn summary(trials: &[Trial]) -> Value {
    let sum = |field: &str| trials.iter().filter_map(|trial| trial.usage[field].as_u64()).sum::<u64>();
    let is_priced = sum("unpriced_tokens") == 0 && sum("calls") > 0;
    let passed = trials.iter().filter(|trial| trial.passed).count();
    json!({
        "tasks": trials.len(), "passed": passed, "pass_rate": passed as f64 / trials.len() as f64,
        "seconds": trials.iter().map(|trial| trial.seconds).sum::<f64>(),
        "input": sum("input"), "cached": sum("cached"), "output": sum("output"),
        "dollars": is_priced.then(|| sum("known_nanodollars") as f64 / 1e9),
    })
}

fn effort(summary: &Value) -> String {
    let [seconds, input, cached, output] =
        ["seconds", "input", "cached", "output"].map(|it| summary[it].as_f64().unwrap_or(0.0));
    let money =
        summary["dollars"].as_f64().map_or("price unknown".into(), |dollars| format!("${dollars:.4}"));
    format!("{seconds:>5.0} s {input:>9} in {cached:>9} cached {output:>7} out  {money}")
}
