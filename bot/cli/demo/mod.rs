//! `demo`: the real bot in a temporary folder, with a recording in place of a model.

mod guide;
mod recording;
mod repository;

use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use threadwright_host::{Config, Error, Result};
use tokio_util::sync::CancellationToken;

use crate::output::say;
use crate::wiring::Bot;
use crate::{logs, run};
use guide::Guide;

const REPO: &str = "demo/shop";
/// With these, git reads no settings but a repository's own.
const NO_GIT_SETTINGS: [(&str, &str); 2] = [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")];

pub(crate) fn run() -> Result<()> {
    leave_git_settings_behind()?;
    run::briefly(async {
        // First, so that no signal can leave the folder behind.
        let stop = run::stop_on_signals()?;
        let folder = tempfile::TempDir::with_prefix("threadwright-demo-").map_err(|error| {
            let parent = std::env::temp_dir();
            let fix = "Set `TMPDIR` to a folder that you can write.";
            Error::user(format!("The demo cannot make a folder in {}: {error}. {fix}", parent.display()))
        })?;
        let outcome = play(folder.path(), stop).await;
        // A sandbox can leave folders that a plain removal may not enter.
        threadwright_sandbox::remove_state(folder.path()).await.map_err(Error::user)?;
        outcome
    })??;
    say("The demo's folder is removed. For a repository of your own, run `threadwright chat`.")
}

/// The person's own hooks and URL rewrites would otherwise apply to the demo's remote. A process cannot safely change
/// its own environment, so this one starts again in another.
fn leave_git_settings_behind() -> Result<()> {
    if NO_GIT_SETTINGS.iter().all(|(name, value)| std::env::var(name).is_ok_and(|set| set == *value)) {
        return Ok(());
    }
    Err(Command::new(std::env::current_exe()?).arg("demo").envs(NO_GIT_SETTINGS).exec().into())
}

async fn play(folder: &Path, stop: CancellationToken) -> Result<()> {
    let remote = repository::create(folder)?;
    let model = recording::serve().await?;
    let config = Config::from_text(&folder.join("config.toml"), &config_text(model))?;
    let bot = Bot::wire(config, &[&Guide { remote }])?;
    logs::start(&bot.host, "warn");
    bot.crew.sandboxes().relax_umask(bot.host.data_dir()).map_err(Error::user)?;
    bot.crew.sandboxes().check().await.map_err(Error::user)?;
    threadwright_terminal::run_interactive(bot.host, guide::welcome(), stop).await
}

fn config_text(model: SocketAddr) -> String {
    let clone = repository::CLONE;
    format!(
        r#"
        [coding]
        adopt = [{{ from = "{clone}", repo = "{REPO}" }}]

        [coding.repos."{REPO}"]
        checks = ["sh test.sh"]

        [models.default]
        base_url = "http://{model}/v1"
        model = "recording"
        price = {{ input = 0, output = 0 }}
        "#
    )
}
