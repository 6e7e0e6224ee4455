//! Runs the bot on a surface, until that ends or a signal comes.

use std::path::Path;

use threadwright_agent::Models;
use threadwright_host::{Error, Result, Text};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::logs;
use crate::wiring::Bot;

/// As much as the main thread has. Only what is used takes memory.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn serve(bot: Bot) -> Result<()> {
    logs::start(&bot.host, "info");
    until_stopped(&bot, async |stop| {
        if !bot.host.has_owner() {
            tracing::warn!(
                "nobody owns the bot on Discord. `threadwright init` or `doctor` says how to mend that"
            );
        }
        let warn = async { problems(&bot).await.iter().for_each(|problem| tracing::warn!("{problem}")) };
        tokio::join!(warn, threadwright_discord::serve(bot.host.clone(), bot.discord.clone(), stop)).1
    })
}

pub(crate) fn chat(bot: Bot, json: bool) -> Result<()> {
    logs::start(&bot.host, "warn");
    until_stopped(&bot, async |stop| match json {
        true => threadwright_terminal::run_json(bot.host.clone(), stop).await,
        false => threadwright_terminal::run_interactive(bot.host.clone(), welcome(&bot).await, stop).await,
    })
}

pub(crate) fn attach(data_dir: &Path, json: bool) -> Result<()> {
    briefly(async {
        let stop = stop_on_signals()?;
        let stream = threadwright_operations::open_terminal(data_dir).await?;
        threadwright_terminal::attach(stream, json, stop).await
    })?
}

pub(crate) fn stop_on_signals() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move { signals.recv().await.inspect(|()| stop.cancel()) });
    }
    Ok(stop)
}

/// Runs the work of a command that ends by itself.
pub(crate) fn briefly<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = runtime()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(outcome)
}

fn runtime() -> Result<tokio::runtime::Runtime> {
    Ok(tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build()?)
}

fn until_stopped(bot: &Bot, run: impl AsyncFnOnce(CancellationToken) -> Result<()>) -> Result<()> {
    bot.crew.sandboxes().relax_umask(bot.host.data_dir()).map_err(Error::user)?;
    let runtime = runtime()?;
    let outcome = runtime.block_on(async { run(stop_on_signals()?).await });
    // All that matters is stored, and a blocked thread must not hold up the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome.map_err(|error| Error::user(bot.host.redactor().redact(&error.to_string())))
}

/// What would make a job fail.
async fn problems(bot: &Bot) -> Vec<String> {
    let sandbox = match bot.crew.sandboxes().check().await {
        Err(error) => Some(error.to_string()),
        Ok(()) if !bot.crew.is_sandboxed() => {
            Some("There is no sandbox: workers can reach all that the bot can.".to_owned())
        }
        Ok(()) => None,
    };
    let models = bot.crew.models();
    let agents = bot.crew.agents();
    let model = models.get(Models::DEFAULT).err().filter(|_| agents.iter().next().is_none());
    let model = model.map(|error| format!("`repo_task` needs a model. {error}"));
    let unfit =
        agents.iter().filter_map(|agent| Some(agent.resolve(models, Models::DEFAULT).err()?.to_string()));
    sandbox.into_iter().chain(model).chain(unfit).collect()
}

async fn welcome(bot: &Bot) -> Text {
    let steps = [
        ("repo_add <owner/name, URL or path>", "puts a repository on the shelf"),
        ("repo_task <repo> <what to do>", "sends a worker into a sandbox"),
        ("repo_run <repo> <shell command>", "does the same with no model"),
        ("repo_report <repo>", "shows what changed, and offers Push"),
    ];
    let title = Text::new()
        .strong(concat!("Threadwright ", env!("CARGO_PKG_VERSION")))
        .plain(". Nothing is pushed until you say so.");
    let text = steps
        .iter()
        .fold(title, |text, (typed, does)| text.line().plain("  ").code(*typed).plain(format!(" {does}")));
    problems(bot).await.iter().fold(text, |text, problem| text.line().then(Text::prose(problem)))
}
