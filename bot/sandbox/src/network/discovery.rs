//! Learns the default registries from the operator's own package managers, so that no host name is built in.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::process::Command;

use super::HostPattern;
use super::hosts::Target;
use super::mirrors::{Mirrors, public_url};

const ANSWER_WAIT: Duration = Duration::from_secs(30);
/// pip's help names its index, but only this names the host that the index sends downloads to.
const PIP_DEFAULTS: &str = "from pip._internal.models.index import PyPI as p
print(p.simple_url, 'https://' + p.file_storage_domain)";

pub async fn ask_tools(mirrors: &Mirrors) -> Vec<HostPattern> {
    let (npm, pip, go) = tokio::join!(npm(), pip(mirrors), go());
    let cargo = mirrors.cargo_home.as_deref().map(cargo).unwrap_or_default();
    let answers = [npm, pip, go, cargo].join(" ");
    let urls = answers.split(|c: char| c.is_whitespace() || ",|".contains(c)).filter_map(public_url);
    let found: Vec<HostPattern> = urls.filter_map(|url| Target::of_url(&url)).map(Into::into).collect();
    let registries = found.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
    tracing::info!(registries, "sandboxes may reach the package managers' own registries");
    found
}

/// Runs in `/`, so that no project's settings have a say.
async fn ask(program: &str, args: &[&str]) -> Option<String> {
    let mut command = Command::new(program);
    command.args(args).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    // Asking must not make a tool go online.
    command.envs([("npm_config_update_notifier", "false"), ("COREPACK_ENABLE_NETWORK", "0")]);
    command.envs([("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("GOTOOLCHAIN", "local"), ("COLUMNS", "1000")]);
    let output = tokio::time::timeout(ANSWER_WAIT, command.output()).await.ok()?.ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

async fn npm() -> String {
    match ask("npm", &["config", "get", "registry"]).await {
        Some(registry) => registry,
        None => ask("pnpm", &["config", "get", "registry"]).await.unwrap_or_default(),
    }
}

async fn pip(mirrors: &Mirrors) -> String {
    if mirrors.pip_index.is_some() {
        return String::new();
    }
    if let Some(defaults) = ask("python3", &["-I", "-c", PIP_DEFAULTS]).await {
        return defaults;
    }
    let help = ask("pip", &["install", "--help"]).await.unwrap_or_default();
    let option = help.split_once("-i, --index-url").and_then(|(_, rest)| rest.split_once("(default"));
    option.and_then(|(_, rest)| rest.split(')').next()).unwrap_or_default().to_owned()
}

async fn go() -> String {
    let answer = ask("go", &["env", "GOPROXY", "GOSUMDB"]).await.unwrap_or_default();
    let (proxies, checksums) = answer.split_once('\n').unwrap_or_default();
    match checksums.split(['+', '\n']).next() {
        Some(host) if host.contains('.') => format!("{proxies} https://{host}"),
        _ => proxies.to_owned(),
    }
}

/// No cargo command prints its default registry. But it names the folder of each index that it has used
/// `<host>-<hash>`, and keeps in it the index's note of where downloads are.
fn cargo(home: &Path) -> String {
    let indexes = std::fs::read_dir(home.join("registry/index")).into_iter().flatten().flatten();
    let addresses = indexes.filter_map(|index| {
        let note = std::fs::read(index.path().join("config.json")).ok()?;
        let note: serde_json::Value = serde_json::from_slice(&note).ok()?;
        let name = index.file_name();
        // Only a sparse index is fetched from the host in its name; a git one would let in a whole forge.
        let host = name.to_str()?.rsplit_once('-').filter(|_| !index.path().join(".git").exists())?.0;
        Some(format!("https://{host} {}", note.get("dl")?.as_str()?))
    });
    addresses.collect::<Vec<_>>().join(" ")
}
