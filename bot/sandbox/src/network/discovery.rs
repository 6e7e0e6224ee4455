//! Learns the default registries from the package managers themselves, so that no host name is built in.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, Shared};
use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use tokio::process::Command;

use super::hosts::Target;
use super::mirrors::{Mirrors, public_url};

const ANSWER_WAIT: Duration = Duration::from_mins(3);

/// A program, and a bash script that prints the addresses of its registries. None of them goes online.
type Question = (&'static str, &'static str);

/// pip's help names its index, but only this names the host that the index sends downloads to.
const PIP: Question = (
    "python3",
    r#"python3 -I -c 'from pip._internal.models.index import PyPI as p
print(p.simple_url, "https://" + p.file_storage_domain)'"#,
);
const QUICK: [Question; 6] = [
    ("npm", "npm config get registry"),
    ("yarn", "yarn config get registry; yarn config get npmRegistryServer"),
    ("pnpm", "command -v npm >/dev/null || pnpm config get registry"),
    ("go", r"go env GOPROXY GOSUMDB | sed '2{/\./!d; s/+.*//; s|^|https://|}'"),
    // Bundler asks the default source's index at a host of its own.
    (
        "ruby",
        r#"ruby -e 'puts Gem.sources.to_a, Gem.default_sources.map { |url| url.sub("//", "//index.") }'"#,
    ),
    PIP,
];
/// Each starts a Java machine, so they are asked last.
const SLOW: [Question; 2] = [
    ("mvn", r#"mvn -B -o -Dmaven.repo.local=. no:such:1:goal | grep -o 'Cannot access [^ ]* ([^)]*'"#),
    (
        "gradle",
        r#"echo 'repositories { mavenCentral(); gradlePluginPortal() }
repositories.each { println it.url }' >build.gradle
touch settings.gradle; gradle --offline --no-daemon --quiet --gradle-user-home home projects"#,
    ),
];

type Answer = Shared<BoxFuture<'static, Arc<[Target]>>>;

/// What each program has said, by its path. It is asked once.
#[derive(Default)]
pub struct Discovery {
    answers: Mutex<HashMap<PathBuf, Answer>>,
}

impl Discovery {
    /// Whether a package manager in one of the folders `first`, or else on the host's `PATH`, uses `target`.
    pub async fn is_registry(&self, target: &Target, mirrors: &Mirrors, first: &[PathBuf]) -> bool {
        if registries_in(&mirrors.cargo_home.as_deref().map(cargo).unwrap_or_default()).contains(target) {
            return true;
        }
        let own = std::env::var_os("PATH").unwrap_or_default();
        let mut folders = first.to_vec();
        folders.extend(std::env::split_paths(&own).filter(|folder| folder.is_absolute()));
        for questions in [&QUICK[..], &SLOW] {
            let questions =
                questions.iter().filter(|question| **question != PIP || mirrors.pip_index.is_none());
            let mut answers: FuturesUnordered<_> =
                questions.filter_map(|question| self.answer(question, &folders)).collect();
            while let Some(registries) = answers.next().await {
                if registries.contains(target) {
                    return true;
                }
            }
        }
        false
    }

    pub fn learnt(&self) -> Vec<Target> {
        self.answers.lock().values().filter_map(Shared::peek).flat_map(|found| found.to_vec()).collect()
    }

    fn answer(&self, &(program, script): &Question, folders: &[PathBuf]) -> Option<Answer> {
        let file = folders.iter().map(|folder| folder.join(program)).find(|file| file.is_file())?;
        let search_path = std::env::join_paths(folders).ok()?;
        let start = || {
            // In a task of its own, so that it ends even if the client gives up.
            let task = tokio::spawn(async move {
                let found = registries_in(&ask(script, search_path).await.unwrap_or_default());
                let registries = found.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ");
                tracing::info!(program, registries, "sandboxes may reach a package manager's own registries");
                found
            });
            task.map(|found| Arc::from(found.unwrap_or_default())).boxed().shared()
        };
        Some(self.answers.lock().entry(file).or_insert_with(start).clone())
    }
}

fn registries_in(text: &str) -> Vec<Target> {
    let urls = text.split(|c: char| c.is_whitespace() || ",|(".contains(c)).filter_map(public_url);
    urls.filter_map(|url| Target::of_url(&url)).collect()
}

/// Package managers also read settings from the folders above, and others can write in the temporary one. So
/// only Java's tools, which need a folder and are kept to it, run anywhere but in `/`.
async fn ask(script: &str, search_path: OsString) -> Option<String> {
    let folder = tempfile::tempdir().ok()?;
    std::fs::create_dir(folder.path().join(".mvn")).ok()?;
    let needs_folder = SLOW.iter().any(|(_, slow)| *slow == script);
    let mut command = Command::new("bash");
    command.args(["-c", script]).env("PATH", search_path).stdin(Stdio::null()).kill_on_drop(true);
    command.current_dir(if needs_folder { folder.path() } else { Path::new("/") });
    // Asking must not make a tool go online.
    command.envs([("npm_config_update_notifier", "false"), ("COREPACK_ENABLE_NETWORK", "0")]);
    command.env("GOTOOLCHAIN", "local");
    // This spares work in a Java machine that lives so briefly.
    command.env("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1");
    let output = tokio::time::timeout(ANSWER_WAIT, command.output()).await.ok()?.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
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
