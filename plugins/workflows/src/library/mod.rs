//! Finds scripts, afresh at each use: built-in ones, then trusted repositories', then the operator's.

pub(crate) mod builtin;
mod sources;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use threadwright_host::{Caller, Error, Result, Text, Tx};

use crate::core::Core;
use crate::engine;
use crate::view::words::line;

/// This is stored: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Script {
    pub name: String,
    pub origin: Origin,
    pub source: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Origin {
    BuiltIn,
    Repo(String),
    Folder,
    Inline,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::BuiltIn => "built in",
            Self::Repo(repo) => repo,
            Self::Folder => "the bot's folder",
            Self::Inline => "inline",
        })
    }
}

impl Script {
    /// The comment on its first line.
    pub fn description(&self) -> String {
        line(
            self.source
                .trim_start()
                .strip_prefix("//")
                .unwrap_or_default()
                .lines()
                .next()
                .unwrap_or_default(),
            100,
        )
    }
}

/// A file that cannot be run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Broken {
    pub name: String,
    pub origin: Origin,
    pub problem: String,
}

impl Broken {
    pub fn sentence(&self) -> String {
        format!("`{}` ({}) is broken. {}", self.name, self.origin, self.problem)
    }

    /// Notes that people are being told, and says whether that is for the first time.
    pub fn is_news(&self, tx: &Tx<'_>) -> Result<bool> {
        let digest = hex::encode(Sha256::digest(self.sentence()));
        Ok(tx.execute("INSERT OR IGNORE INTO workflow_mistakes VALUES (?)", [digest])? == 1)
    }

    pub fn warning(&self) -> Text {
        Text::prose(&format!("⚠ {}", self.sentence()))
    }
}

type Found = Result<Script, Broken>;

async fn compiled(core: &Core, found: Found) -> Result<Found> {
    let Ok(script) = found else { return Ok(found) };
    Ok(match engine::mistake_in(&script.source, &core.settings.get()).await? {
        Some(problem) => Err(Broken { name: script.name, origin: script.origin, problem }),
        None => Ok(script),
    })
}

/// Where scripts come from, first to last. The repository that a run is about goes before the others.
fn origins(core: &Core, caller: &Caller, repo: Option<&str>) -> Vec<Origin> {
    let mut trusted = core.settings.get().trusted_repos.clone();
    trusted.retain(|trusted| core.jobs.get().is_ok_and(|jobs| jobs.is_open_to(trusted, caller)));
    trusted.sort_by_key(|trusted| !repo.is_some_and(|repo| repo.eq_ignore_ascii_case(trusted)));
    trusted.into_iter().map(Origin::Repo).chain([Origin::Folder]).collect()
}

/// The first script of this name that compiles, and the broken ones that came before it.
pub(crate) async fn find(
    core: &Core,
    caller: &Caller,
    name: &str,
    repo: Option<&str>,
) -> Result<(Script, Vec<Broken>)> {
    if let Some(script) = builtin::all().find(|script| script.name == name) {
        return Ok((script, Vec::new()));
    }
    let mut broken = Vec::new();
    for origin in origins(core, caller, repo) {
        match read_from(core, &origin, name).await? {
            Some(Ok(script)) => return Ok((script, broken)),
            Some(Err(file)) => broken.push(file),
            None => {}
        }
    }
    Err(Error::user(match broken.first() {
        Some(file) => file.sentence(),
        None => format!("There is no workflow `{}`. `workflow_list` shows them.", line(name, 60)),
    }))
}

pub(crate) async fn read_from(core: &Core, origin: &Origin, name: &str) -> Result<Option<Found>> {
    sources::refresh(core, origin).await;
    match sources::read(core, origin, Some(name)).await.pop() {
        Some(found) => compiled(core, found).await.map(Some),
        None => Ok(None),
    }
}

/// The scripts that their names would run, and every broken one.
pub(crate) async fn list(
    core: &Core,
    caller: &Caller,
    repo: Option<&str>,
) -> Result<(Vec<Script>, Vec<Broken>)> {
    let (mut scripts, mut broken): (Vec<_>, Vec<_>) = (builtin::all().collect(), Vec::new());
    let origins = origins(core, caller, repo);
    futures::future::join_all(origins.iter().map(|origin| sources::refresh(core, origin))).await;
    for origin in &origins {
        for found in sources::read(core, origin, None).await {
            match compiled(core, found).await? {
                Ok(script) if scripts.iter().any(|earlier| earlier.name == script.name) => {}
                Ok(script) => scripts.push(script),
                Err(file) => broken.push(file),
            }
        }
    }
    Ok((scripts, broken))
}

/// Scripts to suggest, quickly: nothing is fetched or compiled.
pub(crate) async fn glance(core: &Core, caller: &Caller) -> Vec<Script> {
    let mut scripts: Vec<_> = builtin::all().collect();
    for origin in origins(core, caller, None) {
        let mut found: Vec<_> = sources::read(core, &origin, None).await.into_iter().flatten().collect();
        found.retain(|script| scripts.iter().all(|earlier| earlier.name != script.name));
        scripts.extend(found);
    }
    scripts
}
