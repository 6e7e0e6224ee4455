//! The built-in scripts, and the checks of their arguments, which refuse before a run is made.

use globset::GlobBuilder;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use threadwright_host::{Call, Error, Result};
use threadwright_jobs::{Errand, WorkerChoice};

use super::{Origin, Script};
use crate::authority::RequiredPermission;
use crate::core::Core;
use crate::run::change_of;
use crate::view::words::{count, line};

pub(crate) const REVIEW: &str = "review";
pub(crate) const BEST_OF: &str = "best_of";
pub(crate) const SWEEP: &str = "sweep";
const MOST_ATTEMPTS: i64 = 10;
const MOST_LENSES: usize = 10;

pub(super) fn all() -> impl Iterator<Item = Script> {
    let sources = [
        (REVIEW, include_str!("../../scripts/builtin/review.js")),
        (BEST_OF, include_str!("../../scripts/builtin/best_of.js")),
        (SWEEP, include_str!("../../scripts/builtin/sweep.js")),
    ];
    let script = |(name, source): (&str, &str)| Script {
        name: name.into(),
        origin: Origin::BuiltIn,
        source: source.into(),
    };
    sources.into_iter().map(script)
}

/// A list, or its items separated by commas.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a list must be words separated by commas")]
enum List {
    Items(Vec<String>),
    Text(String),
}

fn list<'de, D: serde::Deserializer<'de>>(given: D) -> Result<Vec<String>, D::Error> {
    let items = match List::deserialize(given)? {
        List::Items(items) => items,
        List::Text(text) => text.split(',').map(str::to_owned).collect(),
    };
    Ok(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Review {
    job: i64,
    #[serde(default, deserialize_with = "list", skip_serializing_if = "Vec::is_empty")]
    lenses: Vec<String>,
    model: Option<String>,
    repo: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct BestOf {
    repo: String,
    task: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<i64>,
    #[serde(default, deserialize_with = "list")]
    models: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sweep {
    #[serde(deserialize_with = "list")]
    repos: Vec<String>,
    task: String,
    #[serde(default)]
    read_only: bool,
    /// A run's default repository means nothing here.
    #[serde(default, rename = "repo", skip_serializing)]
    _repo: Option<String>,
}

fn read<T: DeserializeOwned>(name: &str, args: &Value) -> Result<T> {
    T::deserialize(args)
        .map_err(|error| Error::user(format!("The arguments of `{name}` are wrong: {error}.")))
}

/// The arguments as the script takes them, and what the run is about, if the caller may do all that it will.
pub(crate) async fn admit(core: &Core, call: &Call, name: &str, args: &Value) -> Result<(Value, String)> {
    match name {
        REVIEW => review(core, call, read(name, args)?).await,
        BEST_OF => best_of(core, call, read(name, args)?).await,
        _ => sweep(core, call, read(name, args)?).await,
    }
}

/// Refuses a worker, model or skill that agents would fail on, before others have been paid for.
async fn check_staff(core: &Core, call: &Call, repo: &str, model: Option<&String>) -> Result<()> {
    let mut errand = Errand::new(repo, "", "");
    errand.staff = WorkerChoice::of(call);
    errand.staff.model = model.cloned().or(errand.staff.model);
    core.errands.get()?.check(call.caller(), errand).await
}

async fn review(core: &Core, call: &Call, mut args: Review) -> Result<(Value, String)> {
    if args.lenses.len() > MOST_LENSES {
        return Err(Error::user(format!("A review takes up to {MOST_LENSES} `lenses`.")));
    }
    RequiredPermission::see_job(args.job).check(&core.host, call.caller()).await?;
    let repo = change_of(core, args.job).await?.repo;
    RequiredPermission::agent(Some(&repo), false, "").check(&core.host, call.caller()).await?;
    check_staff(core, call, &repo, args.model.as_ref()).await?;
    let subject = format!("job {} of {repo}", args.job);
    args.repo = Some(repo);
    Ok((json!(args), subject))
}

async fn best_of(core: &Core, call: &Call, args: BestOf) -> Result<(Value, String)> {
    if args.attempts.is_some_and(|attempts| !(2..=MOST_ATTEMPTS).contains(&attempts)) {
        return Err(Error::user(format!("`attempts` must be from 2 to {MOST_ATTEMPTS}.")));
    }
    for writes in [true, false] {
        RequiredPermission::agent(Some(&args.repo), writes, &args.task)
            .check(&core.host, call.caller())
            .await?;
    }
    let subject = format!("{} ({})", line(&args.task, 60), on_shelf(core, &args.repo)?);
    for turn in 0..args.models.len().clamp(1, MOST_ATTEMPTS as usize) {
        check_staff(core, call, &args.repo, args.models.get(turn)).await?;
    }
    Ok((json!(args), subject))
}

async fn sweep(core: &Core, call: &Call, mut args: Sweep) -> Result<(Value, String)> {
    let may = async |repo: &str| {
        RequiredPermission::agent(Some(repo), !args.read_only, &args.task)
            .check(&core.host, call.caller())
            .await
    };
    let mut repos = Vec::new();
    for wanted in args.repos.iter().flat_map(|item| item.split_whitespace()) {
        if !wanted.contains('*') {
            may(wanted).await?;
            repos.push(on_shelf(core, wanted)?);
            continue;
        }
        let pattern =
            GlobBuilder::new(wanted).case_insensitive(true).build().map_err(Error::user)?.compile_matcher();
        let before = repos.len();
        for repo in core.jobs.get()?.repos()? {
            if pattern.is_match(&repo) && may(&repo).await.is_ok() {
                repos.push(repo);
            }
        }
        if repos.len() == before {
            return Err(Error::user(format!(
                "`{wanted}` matches no repository that you may use. See `repo_list`."
            )));
        }
    }
    repos.sort();
    repos.dedup();
    let most = core.settings.get().agents;
    if !(1..=most).contains(&repos.len()) {
        return Err(Error::user(format!(
            "`repos` must name from 1 to {most} repositories, not {}.",
            repos.len()
        )));
    }
    // One stands for all, since each check may fetch the linked skills.
    check_staff(core, call, &repos[0], None).await?;
    let subject = format!("{} ({})", line(&args.task, 60), count(repos.len(), "repo"));
    args.repos = repos;
    Ok((json!(args), subject))
}

/// A repository's name as the shelf spells it.
pub(crate) fn on_shelf(core: &Core, repo: &str) -> Result<String> {
    let found = core.jobs.get()?.repos()?.into_iter().find(|known| known.eq_ignore_ascii_case(repo));
    found.ok_or_else(|| {
        Error::user(format!("`{}` is not on the shelf. `repo_list` shows what is.", line(repo, 80)))
    })
}
