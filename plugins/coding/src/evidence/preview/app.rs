//! A repository's web app, running on a clean checkout.

use std::time::Duration;

use threadwright_environment::Preview;
use threadwright_worker::sandbox::{self, Command, Process, Sandbox};

use crate::context::Core;
use crate::evidence::clean::CleanCheckout;
use crate::live::Printed;
use crate::model::Failure;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::step::Step;

const START_WAIT: Duration = Duration::from_mins(3);
/// Keeps development servers from opening a browser, and from calling their vendors.
const QUIET: [(&str, &str); 6] = [
    ("BROWSER", "none"),
    ("DO_NOT_TRACK", "1"),
    ("NEXT_TELEMETRY_DISABLED", "1"),
    ("NUXT_TELEMETRY_DISABLED", "1"),
    ("ASTRO_TELEMETRY_DISABLED", "1"),
    ("NG_CLI_ANALYTICS", "false"),
];

/// Sets a checkout up, and starts the app in it. It ends when the process is dropped.
pub(crate) async fn set_up_and_serve(
    core: &Core,
    clean: &CleanCheckout,
    recipe: &RepoEnvironment,
    preview: &Preview,
) -> Result<Process, Failure> {
    let checkout = &clean.checkout;
    let needs_setup = clean.fill().await?;
    if let Some(setup) = recipe.setup.as_ref().filter(|_| needs_setup) {
        let limit = tokio::time::sleep(checkout.config.check_timeout);
        let printed = Printed::default();
        let run = Step::run(core, &checkout.sandbox, setup, &printed, limit);
        let step = match core.queue.live(clean.job.id) {
            Some(live) => live.showing(&printed, run).await?,
            None => run.await?,
        };
        if !step.exit_ok {
            return Err(Failure::with_output(format!("Setup failed ({}).", step.status), step.log));
        }
    }
    serve(core, &checkout.sandbox, preview).await
}

/// Starts the app, and waits until it listens.
pub(crate) async fn serve(core: &Core, sandbox: &Sandbox, preview: &Preview) -> Result<Process, Failure> {
    let port = preview.port;
    let listens = async || match sandbox.connect(port).await {
        Err(sandbox::Error::Inside(_)) => Ok(false),
        outcome => outcome.map(|_| true),
    };
    if listens().await? {
        return Err(Failure::new(format!("Something else listens on port {port}. Give `preview` another.")));
    }
    let command = Command::bash(format!("exec >&2; {}", preview.run)).output_limit(8_000);
    let process = sandbox.spawn(command.env("PORT", port.to_string()).envs(QUIET)).await?;
    let until_it_listens = async {
        while !listens().await? {
            // One that goes into the background is fine.
            match tokio::time::timeout(Duration::ZERO, process.wait()).await {
                Ok(Ok(exit)) if !exit.success() => return Ok(Some(exit)),
                _ => tokio::time::sleep(Duration::from_millis(200)).await,
            }
        }
        Ok::<_, Failure>(None)
    };
    let why = match tokio::time::timeout(START_WAIT, until_it_listens).await {
        Ok(Ok(None)) => return Ok(process),
        Ok(Ok(Some(exit))) => format!("ended ({exit}) before it listened on port {port}"),
        Ok(Err(failure)) => return Err(failure),
        Err(_) => format!("did not listen on port {port} within {}", words::span_of_time(START_WAIT)),
    };
    let name = words::first_line(&core.redact(&preview.run), 60);
    Err(Failure::with_output(format!("`{name}` {why}."), core.redact(&process.stderr().text())))
}
