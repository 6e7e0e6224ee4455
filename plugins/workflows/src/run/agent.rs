//! One request of a script, as an errand of the coding plugin.

use serde_json::{Value, json};
use threadwright_host::{Caller, Error, Result};
use threadwright_jobs::{Errand, ErrandEnd};
use threadwright_usage::Work;

use super::{End, Run, Step};
use crate::authority::RequiredPermission;
use crate::change::Change;
use crate::core::Core;
use crate::engine::{LARGEST_VALUE, Options, Request};

/// The prompt tells an agent to load its skills with this, so no list of tools takes it away.
const SKILL_TOOL: &str = "skill";

/// What has become of a request.
pub(super) enum News {
    Started(i64),
    Ended(End, Value),
    /// It can be tried again later.
    Delayed(String),
    /// The run has no authority for it.
    Forbidden(String),
}

fn failed(why: impl Into<String>) -> News {
    News::Ended(End::Failed(why.into()), Value::Null)
}

/// Starts a request, or has it go on, if whoever started the run may do that now.
pub(super) async fn start(core: &Core, run: &Run, step: &Step) -> Result<News> {
    let key = step.key.clone();
    let (request, _) = core.host.read(move |sql| Step::contents(sql, &key)).await?;
    let caller = match core.host.refreshed(&run.caller).await {
        Err(Error::User(why)) => return Ok(News::Delayed(why)),
        caller => caller?,
    };
    let deeds = match &request {
        Request::Job(job) => {
            let repo = core.jobs.get()?.view(*job).await?.map(|job| job.repo);
            [
                Some(RequiredPermission::see_job(*job)),
                Some(RequiredPermission::agent(repo.as_deref(), false, "")),
            ]
        }
        Request::Agent { prompt, options } => [
            options.change.as_ref().map(|change| RequiredPermission::see_job(change.job)),
            Some(RequiredPermission::agent(options.repo.as_deref(), options.write, prompt)),
        ],
    };
    for deed in deeds.into_iter().flatten() {
        if let Err(refusal) = deed.check(&core.host, &caller).await {
            return Ok(News::Forbidden(refusal.to_string()));
        }
    }
    let news = match request {
        Request::Job(job) => change_of(core, job).await.map(|change| News::Ended(End::Done, json!(change))),
        Request::Agent { prompt, options } => assign(core, run, step, caller, prompt, *options).await,
    };
    match news {
        Err(Error::User(why)) => Ok(failed(why)),
        news => news,
    }
}

pub(crate) async fn change_of(core: &Core, job: i64) -> Result<Change> {
    let view = core.jobs.get()?.view(job).await?.filter(|_| job > 0);
    let view = view.ok_or_else(|| Error::user(format!("There is no job {job}. `job_list` shows them.")))?;
    let change = Change::of(&view)
        .ok_or_else(|| Error::user(format!("Job {job} has no saved commits to look at.")))?;
    Ok(change.asked_for(&core.errands.get()?.asked_of(job).await?))
}

async fn assign(
    core: &Core,
    run: &Run,
    step: &Step,
    mut caller: Caller,
    prompt: String,
    options: Options,
) -> Result<News> {
    if let Some(seen) = options.change.as_ref().filter(|_| step.errand.is_none())
        && change_of(core, seen.job).await?.sha.to_string() != seen.sha
    {
        return Ok(failed(format!("Job {} has other commits by now. Start a new run.", seen.job)));
    }
    let label = format!("Run {}, agent {} · {}", run.id, step.number.unwrap_or_default(), step.label);
    let mut errand = Errand::new(options.repo.unwrap_or_default(), prompt, label);
    errand.writes = options.write;
    errand.looks_at = options.change.map(|seen| seen.job);
    errand.tools = options.tools;
    errand.schema = options.schema;
    errand.within = Some(Work::Run(run.id));
    errand.tools.iter_mut().for_each(|tools| tools.push(SKILL_TOOL.to_owned()));
    errand.staff = run.staff.clone();
    if options.model.is_some() {
        errand.staff.model = options.model;
        errand.staff.thinking = None;
    }
    errand.staff.worker = options.worker.or(errand.staff.worker);
    errand.staff.skills.extend(options.skills);
    caller.place = run.thread.clone();
    caller.venue.channel = Some(run.channel.to_string());
    let errands = core.errands.get()?;
    let id = errands.start(&step.key, &caller, errand).await?;
    errands.resume(id).await?;
    Ok(News::Started(id))
}

/// Waits until an agent is at rest.
pub(super) async fn outcome(core: &Core, errand: i64, writes: bool) -> Result<News> {
    Ok(match core.errands.get()?.end_of(errand).await? {
        ErrandEnd::Done(answer) if answer.to_string().len() > LARGEST_VALUE => {
            failed(format!("Its answer has more than {LARGEST_VALUE} bytes."))
        }
        ErrandEnd::Done(answer) if writes => {
            let job = core.jobs.get()?.view(errand).await?;
            match job.as_ref().and_then(|job| job.failure.as_ref()) {
                Some(failure) => failed(&failure.why),
                None => {
                    let change = job.as_ref().and_then(Change::of);
                    let objection = job.as_ref().and_then(|job| job.objection);
                    News::Ended(
                        End::Done,
                        json!({ "answer": answer, "change": change, "objection": objection }),
                    )
                }
            }
        }
        ErrandEnd::Done(answer) => News::Ended(End::Done, answer),
        ErrandEnd::Limited(why) => News::Delayed(why),
        ErrandEnd::Failed(why) => failed(why),
        _ => News::Ended(End::Skipped, Value::Null),
    })
}
