//! The other repositories that a job's worker may read, and who may give it them.

use rusqlite::Connection;
use threadwright_host::{Arg, Call, Caller, Error, Person, Result, Suggestion};
use threadwright_shelf::RepoName;

use crate::context::{Core, access};
use crate::model::{Companions, Job};

const MOST: usize = 10;
const NONE: &str = "none";

pub(crate) fn arg(core: &Core) -> Arg {
    let core = core.clone();
    let arg =
        Arg::text("with", "Other repositories that it may read, such as: acme/lib acme/docs").optional();
    arg.suggest(move |call, typed| std::future::ready(suggest(&core, call.caller(), &typed)))
}

/// Completes the last name of a list.
fn suggest(core: &Core, caller: &Caller, typed: &str) -> Result<Vec<Suggestion>> {
    let earlier = typed.trim_end_matches(|c| c != ' ' && c != ',');
    let last = typed[earlier.len()..].to_lowercase();
    let repos = core.shelf()?.list();
    let names = repos.iter().map(|repo| repo.name());
    let fitting = names.filter(|name| name.key().contains(&last) && may_read(core, caller, name));
    Ok(fitting.map(|name| format!("{earlier}{name}")).map(|list| Suggestion::new(&list, &list)).collect())
}

/// Whether the caller could ask a question about a repository, from where they are.
pub(crate) fn may_read(core: &Core, caller: &Caller, repo: &RepoName) -> bool {
    core.repo_config(repo).is_open_to(caller) && access::may_ask(core, repo, &caller.person)
}

fn readable(core: &Core, caller: &Caller, name: &str) -> Option<RepoName> {
    let repo = core.repo(name).ok()?.name().clone();
    may_read(core, caller, &repo).then_some(repo)
}

fn of(job: &Job, caller: &Caller, repos: impl IntoIterator<Item = RepoName>) -> Option<Companions> {
    let mut others = Vec::new();
    for repo in repos {
        if repo != job.repo && !others.contains(&repo) {
            others.push(repo);
        }
    }
    (!others.is_empty() && !job.is_untrusted).then(|| Companions { repos: others, caller: caller.clone() })
}

/// Those that the config names. One that the caller may not read is left out unmentioned.
pub(crate) fn usual(core: &Core, job: &Job, caller: &Caller) -> Option<Companions> {
    let config = core.repo_config(&job.repo);
    of(job, caller, config.with.iter().filter_map(|name| readable(core, caller, name)))
}

/// The usual ones that are not confined, for a worker whose results can be read from other places.
pub(crate) fn usual_unconfined(core: &Core, job: &Job, caller: &Caller) -> Option<Companions> {
    let repos = usual(core, job, caller)?.repos;
    of(job, caller, repos.into_iter().filter(|repo| !core.repo_config(repo).is_confined()))
}

/// Those of a stack's jobs, since it shows what they made. Fails if one may not be shown where the caller is.
pub(crate) fn of_stack(
    core: &Core,
    sql: &Connection,
    stack: &Job,
    caller: &Caller,
) -> Result<Option<Companions>> {
    let mut repos = Vec::new();
    for part in stack.stacked() {
        let job = Job::load(sql, part.job)?;
        if !may_be_shown(core, &job, caller) {
            return Err(Error::user(format!(
                "Job {} reads a repository that the config allows only in other places. Stack it from its thread, or \
                 name the others in `jobs`.",
                job.id
            )));
        }
        repos.extend_from_slice(job.companion_repos());
    }
    Ok(of(stack, caller, repos))
}

/// Those that a call names, or else the usual ones. A conversation that it goes on with keeps its own.
pub(crate) fn chosen(
    core: &Core,
    job: &Job,
    call: &Call,
    earlier: Option<&Job>,
) -> Result<Option<Companions>> {
    let caller = call.caller();
    let mut names: Vec<&str> =
        earlier.iter().flat_map(|job| job.companion_repos()).map(RepoName::as_str).collect();
    match call.args().text("with") {
        None if earlier.is_none() => return Ok(usual(core, job, caller)),
        None | Some(NONE) => {}
        Some(list) => names.extend(list.split([' ', ',']).filter(|name| !name.is_empty())),
    }
    if names.len() > MOST {
        return Err(Error::user(format!("`with` takes at most {MOST} repositories. Leave some out.")));
    }
    if job.is_untrusted && !names.is_empty() {
        return Err(Error::user(
            "This is a stranger's code, so it may read no other repository. Leave out `with`.",
        ));
    }
    // One answer for both, or it would tell which repositories are kept from here.
    let refusal = |name: &str| {
        Error::user(format!(
            "`{name}` is not on the shelf, or you may not read it from here. `repo_list` shows what you can."
        ))
    };
    let repos = names.into_iter().map(|name| readable(core, caller, name).ok_or_else(|| refusal(name)));
    Ok(of(job, caller, repos.collect::<Result<Vec<_>>>()?))
}

/// Whether the config keeps something that this job reads to certain places.
pub(crate) fn reads_confined(core: &Core, job: &Job) -> bool {
    job.companion_repos().iter().any(|repo| core.repo_config(repo).is_confined())
}

/// Whether what the job says may be shown where the caller is. It may quote all that it reads.
pub(crate) fn may_be_shown(core: &Core, job: &Job, caller: &Caller) -> bool {
    job.thread.place.as_ref() == Some(&caller.place)
        || job.companion_repos().iter().all(|repo| core.repo_config(repo).is_open_to(caller))
}

/// Whoever steers a worker can have it read out anything.
pub(crate) fn check_may_steer(core: &Core, job: &Job, person: &Person) -> Result<()> {
    if job.companion_repos().iter().all(|repo| access::may_ask(core, repo, person)) {
        return Ok(());
    }
    Err(Error::user(format!("{} reads a repository that you may not, so you cannot steer it.", job.name())))
}
