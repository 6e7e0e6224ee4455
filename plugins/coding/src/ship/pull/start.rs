//! Starting a job from what is on a forge: a pull request, a branch, or an issue that its task links to.

use serde::{Deserialize, Serialize};
use threadwright_forge::{Access, Forges, Head, Item, Project, Pull, PullState};
use threadwright_host::{Call, Error, Result};

use super::{no_forge, project, quote};
use crate::config::Mode;
use crate::context::Core;
use crate::model::{Job, PullBranch, PullLink, Work};

const MOST_LINKS: usize = 5;
/// Before a link, these say that the task is to settle that issue.
const SETTLING_WORDS: [&str; 9] =
    ["fix", "fixes", "close", "closes", "resolve", "resolves", "solve", "implement", "implements"];

pub(crate) const ORIGIN_PIN: &str = "forge";

/// What a task from a label or a mention was asked on. Its text was read then, and may have been edited since.
#[derive(Serialize, Deserialize)]
pub(crate) struct Origin {
    pub issue: Option<u64>,
    pub material: Option<String>,
}

/// The repository's own issues and pull requests that a text links to. The token may see other repositories,
/// which whoever wrote the text may not.
fn links(core: &Core, project: &Project, text: &str) -> Result<Vec<Item>> {
    let links =
        core.host.service::<Forges>().map(|forges| forges.links(text)).transpose().map_err(Error::user)?;
    Ok(links.into_iter().flatten().filter(|(other, _)| other == project).map(|(_, item)| item).collect())
}

/// Has the job go on with the pull request that `base` names, as `#12` or by URL. Says whether it names one.
pub(crate) async fn from_pull(core: &Core, job: &mut Job, base: &str) -> Result<bool> {
    let number = base.strip_prefix('#').and_then(|number| number.parse().ok());
    if number.is_none() && !base.contains("://") {
        return Ok(false);
    }
    let project = project(core, &job.repo)?.ok_or_else(|| no_forge(&job.repo))?;
    let number = match (number, &links(core, &project, base)?[..]) {
        (Some(number), _) | (_, &[Item::Pull(number)]) => number,
        _ => {
            return Err(Error::user(format!(
                "`base` is not a pull request of {}. An issue's URL goes in the task.",
                job.repo
            )));
        }
    };
    let pull = project.pull(number).await.map_err(Error::user)?;
    take_up(job, &project, pull).await.map(|()| true)
}

async fn take_up(job: &mut Job, project: &Project, pull: Pull) -> Result<()> {
    let head = project.head_of(&pull).filter(|_| pull.state == PullState::Open).ok_or_else(|| {
        Error::user(format!(
            "Pull request #{} is not open, or its branch is gone. Start from a branch instead.",
            pull.number
        ))
    })?;
    job.is_untrusted = project.is_from_stranger(&pull).await.map_err(Error::user)?;
    let link = PullLink::of(&pull);
    job.goal.branch = Some(pull.base);
    job.goal.pull_branch = Some(PullBranch {
        branch: pull.branch,
        fork: (pull.head != Head::Same).then(|| head.git_url()),
        is_own: false,
        pull: Some(link),
    });
    Ok(())
}

/// Where a repository ships by pull request, a job goes on with a branch that takes pushes, and proposes its work
/// to one that does not.
pub(crate) async fn from_branch(core: &Core, job: &mut Job) -> Result<()> {
    let Some(branch) = job.goal.branch.clone() else { return Ok(()) };
    if Mode::of(core, &job.repo).await? == Mode::Direct {
        return Ok(());
    }
    if let Some(project) = project(core, &job.repo)? {
        if project.access(&branch).await.map_err(Error::user)? != Access::Direct {
            return Ok(());
        }
        if let Some(pull) = project.find_pull(&project, &branch).await.map_err(Error::user)? {
            return take_up(job, &project, pull).await;
        }
    }
    job.goal.branch = None;
    job.goal.pull_branch = Some(PullBranch { branch, fork: None, is_own: false, pull: None });
    Ok(())
}

/// Like [`read_material`], unless the call brings its own.
pub(crate) async fn take_material(core: &Core, job: &mut Job, call: &Call) -> Result<()> {
    let Some(origin) = call.pinned(ORIGIN_PIN) else { return read_material(core, job).await };
    let origin = Origin::deserialize(origin)?;
    job.goal.issue = origin.issue;
    job.worker.material = origin.material.map(|material| core.redact(&material));
    Ok(())
}

/// The issue that a task is only a link to, or that it says to fix. One that it merely refers to stays open.
fn settled_issue(core: &Core, project: &Project, task: &str) -> Result<Option<u64>> {
    let words: Vec<_> = task.split_whitespace().filter(|word| !word.eq_ignore_ascii_case("issue")).collect();
    let is_settling =
        |word: &str| SETTLING_WORDS.contains(&word.trim_end_matches(':').to_lowercase().as_str());
    for (at, word) in words.iter().enumerate() {
        if (words.len() == 1 || (at > 0 && is_settling(words[at - 1])))
            && let [Item::Issue(number)] = links(core, project, word)?[..]
        {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

/// Reads the job's pull request, and what its task links to, for the worker.
pub(crate) async fn read_material(core: &Core, job: &mut Job) -> Result<()> {
    let Work::Task { text } = &job.work else { return Ok(()) };
    let own = job.pull().map(|pull| Item::Pull(pull.number));
    if own.is_none() && !text.contains("://") {
        return Ok(());
    }
    let Some(project) = project(core, &job.repo)? else { return Ok(()) };
    let linked = links(core, &project, text)?.into_iter().filter(|item| Some(*item) != own);
    job.goal.issue = settled_issue(core, &project, text)?;
    let mut quotes = String::new();
    for item in own.into_iter().chain(linked).take(MOST_LINKS) {
        quotes += &quote::item(&project, item).await.map_err(Error::user)?;
    }
    job.worker.material = (!quotes.is_empty()).then(|| core.redact(&quote::material(&quotes)));
    Ok(())
}
