//! `bash`: runs a command, and saves its output to a file if that is too long to show.

use std::time::Duration;

use threadwright_sandbox::{Command, Exit};

use crate::Assignment;
use crate::output::Bounded;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// `key` names the call.
pub(super) async fn run(
    at: &Assignment<'_>,
    key: u64,
    command: String,
    seconds: Option<f64>,
) -> Result<String, String> {
    let asked = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds.min(1e6)).ok());
    let timeout = asked.filter(|timeout| !timeout.is_zero()).unwrap_or(DEFAULT_TIMEOUT);
    let granted = at.supervisor.granted().await;
    let has_secrets = !granted.is_empty();
    let ran = at.capture(Command::bash(command).envs(granted), Some(timeout), Bounded::saving()).await;
    let (exit, mut printed) = ran.map_err(|error| error.to_string())?;
    let mut output = at.supervisor.redact(&printed.text()).trim_end().to_owned();
    if output.is_empty() {
        output += "(no output)";
    }
    if let Some((mut saved, is_all)) = printed.into_saved() {
        // A granted secret is only in variables, and must not outlast them in a file.
        if has_secrets {
            saved = at.supervisor.redact(&String::from_utf8_lossy(&saved)).into_bytes();
        }
        let path = at.sandbox.tmp_path().join(format!("output-{key}.txt"));
        output += &match at.sandbox.write_file(&path, &saved).await {
            Ok(_) if is_all => format!("\n[the whole output is in {}]", path.display()),
            Ok(_) => format!(
                "\n[the first {} MB of the output are in {}]",
                saved.len() / 1_000_000,
                path.display()
            ),
            Err(error) => format!("\n[the whole output could not be saved: {error}]"),
        };
    }
    match exit {
        exit if exit.success() => Ok(output),
        Exit::TimedOut => Err(format!(
            "{output}\n[killed after {} s; give a longer timeout, or run it in the background]",
            timeout.as_secs_f64()
        )),
        exit => Err(format!("{output}\n[{exit}]")),
    }
}
