//! Which repository and job a call means: those that it names, or else those of the thread that it is made in.

use threadwright_host::{Arg, Call, Error, Result, Suggestion};
use threadwright_shelf::RepoName;

use crate::context::Core;
use crate::model::Job;

/// A required repository, which nobody has to type in a channel that is bound to one.
pub(crate) fn repo_arg(core: &Core) -> Arg {
    let arg = typed_repo_arg(core);
    let core = core.clone();
    match core.config().has_bindings() {
        true => arg.implied(move |caller| Some(core.config().binding(caller)?.repo.to_string())),
        false => arg,
    }
}

pub(crate) fn typed_repo_arg(core: &Core) -> Arg {
    let core = core.clone();
    Arg::text("repo", "The repository, as owner/name").listed().suggest(move |_, typed| {
        let names = core.shelf().map(|shelf| shelf.list()).map(|repos| {
            let fitting = repos
                .iter()
                .map(|repo| repo.name())
                .filter(|name| name.key().contains(&typed.to_lowercase()));
            fitting.map(|name| Suggestion::new(name.as_str(), name.as_str())).collect()
        });
        std::future::ready(names)
    })
}

/// `fits` picks the jobs that are offered.
pub(crate) fn job_arg(core: &Core, fits: fn(&Job) -> bool) -> Arg {
    let core = core.clone();
    let arg = Arg::integer("job", "The job's number; in a job's thread, that job").optional();
    arg.suggest(move |call, typed| suggest_jobs(core.clone(), call, typed.to_lowercase(), fits))
}

pub(crate) async fn suggest_jobs(
    core: Core,
    call: Call,
    typed: String,
    fits: fn(&Job) -> bool,
) -> Result<Vec<Suggestion>> {
    let repo = call.args().text("repo").map(str::to_lowercase);
    let number = typed.parse::<i64>().ok().filter(|id| *id > 0);
    let jobs = core.host.read(move |sql| {
        let mut jobs = Job::listed(sql, repo.as_deref())?;
        if let Some(job) = number.map(|id| Job::find(sql, id)).transpose()?.flatten() {
            jobs.retain(|other| other.id != job.id);
            jobs.insert(0, job);
        }
        Ok(jobs)
    });
    let jobs = jobs.await?;
    let in_repo =
        |job: &&Job| call.args().text("repo").is_none_or(|repo| repo.eq_ignore_ascii_case(job.repo.key()));
    let labelled = jobs.iter().filter(|job| fits(job)).filter(in_repo).map(|job| {
        (
            job.id,
            format!(
                "{} · {} · {} · {}",
                job.id,
                job.repo,
                job.standing(),
                job.summary(|text| core.redact(text))
            ),
        )
    });
    let fitting = labelled.filter(|(_, label)| label.to_lowercase().contains(&typed));
    Ok(fitting.map(|(id, label)| Suggestion::new(id.to_string(), label)).collect())
}

fn takes(call: &Call, arg: &str) -> bool {
    call.host()
        .command(call.command())
        .is_some_and(|command| command.args().iter().any(|known| known.name() == arg))
}

/// The job that is named, or else the thread's, unless another repository is named.
pub(crate) async fn job_if_any(core: &Core, call: &Call) -> Result<Option<Job>> {
    if !takes(call, "job") {
        return Ok(None);
    }
    let named = call.args().integer("job");
    let place = call.caller().place.clone();
    if let Some(id) = named {
        return core.host.read(move |sql| Job::find(sql, id)).await;
    }
    let job = core.host.read(move |sql| Job::in_place(sql, &place)).await?;
    Ok(job
        .filter(|job| call.args().text("repo").is_none_or(|repo| repo.eq_ignore_ascii_case(job.repo.key()))))
}

pub(crate) async fn repo_if_any(core: &Core, call: &Call) -> Result<Option<RepoName>> {
    let named = || Some(core.repo(call.args().text("repo")?).ok()?.name().clone());
    Ok(job_if_any(core, call).await?.map(|job| job.repo).or_else(named))
}

pub(crate) async fn job(core: &Core, call: &Call) -> Result<Job> {
    job_if_any(core, call).await?.ok_or_else(|| match call.args().integer("job") {
        Some(id) => Error::user(format!("There is no job {id}. `job_list` shows them.")),
        None => Error::user(format!(
            "Say which `job`, or use `{}` in a job's thread. `job_list` shows them.",
            call.command()
        )),
    })
}

pub(crate) fn check_at_rest(job: &Job) -> Result<()> {
    job.check_at_rest().map_err(|refusal| job.explain(refusal))
}
