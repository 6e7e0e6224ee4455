//! `repo_push`: which report is meant, and who must approve it.

mod land;
mod news;
mod share;

use rusqlite::Connection;
use serde_json::json;
use threadwright_host::{
    Access, Approvers, Arg, Audience, Call, Command, Error, Hold, Message, Person, Registry, Result, Share,
    Suggestion, Text, Tier,
};

use crate::config::Mode;
use crate::context::access::{self, Right};
use crate::context::{Core, subject};
use crate::hooks::{Moment, OwnerPolicy, Push};
use crate::model::{Job, Work};
use crate::ship::report::{self, PUSH_RULE as RULE, REPORT_PIN, Report, Stored};
use crate::store::reports;
use crate::workspace::recipe::RepoEnvironment;

const COMMAND: &str = "repo_push";
const FEWEST_DIGITS: usize = 4;

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    let command =
        Command::new(COMMAND, "Land a reported commit, fast-forward only", Tier::Owner, core.with(land::run))
            .arg(subject::repo_arg(core))
            .arg(Arg::text("sha", "The reported commit, or its first digits").suggest({
                let core = core.clone();
                move |call, typed| suggest(core.clone(), call, typed)
            }))
            .routine_if(|call| call.caller().acts_on_own_words())
            .under("tasks")
            .prepare(core.with(prepare))
            .recover(core.with(land::recover));
    registry.command(command.access(core.with(access)));
    registry.hold_rule(RULE, core.with(hold));
    share::register(core, registry);
}

/// Whether config lets this person push this report because it goes to their own job's branch.
fn is_askers_pull(core: &Core, report: &Report, job: &Job, person: &Person) -> bool {
    core.repo_config(&job.repo).asker_opens_pull
        && job.asker.id == person.id
        && access::may_start(core, &job.repo, person)
        && report.pull.as_ref().is_some_and(|plan| plan.is_own)
}

async fn access(core: Core, call: Call) -> Result<Access> {
    let usual = Right::Ship.decide(core.clone(), call.clone()).await?;
    let repo = subject::repo_if_any(&core, &call).await?;
    let Some(repo) = repo.filter(|repo| core.repo_config(repo).asker_opens_pull) else { return Ok(usual) };
    let digits = digits_of(call.args().text("sha").unwrap_or_default());
    let reader = core.clone();
    let person = call.caller().person.clone();
    let is_theirs = core.host.read(move |sql| {
        let mut verdicts = Vec::new();
        for stored in Stored::starting_with(sql, &repo, &digits)?.iter().filter(|it| it.superseded.is_none())
        {
            verdicts.push(is_askers_pull(
                &reader,
                &stored.report,
                &Job::load(sql, stored.report.job)?,
                &person,
            ));
        }
        Ok(!verdicts.is_empty() && !verdicts.contains(&false))
    });
    Ok(if is_theirs.await? { Access::Only(Audience::user(&call.caller().person.id)) } else { usual })
}

async fn suggest(core: Core, call: Call, typed: String) -> Result<Vec<Suggestion>> {
    let Some(repo) = subject::repo_if_any(&core, &call).await? else { return Ok(Vec::new()) };
    let reports =
        core.host.read(move |sql| Stored::starting_with(sql, &repo, &typed.to_ascii_lowercase())).await?;
    let current =
        reports.into_iter().filter(|stored| stored.superseded.is_none() && !stored.report.has_moved);
    let offer = |Stored { report, .. }| {
        let label = format!("{} job {}: {}", report.span.tip.short(), report.job, report.totals);
        Suggestion::new(report.span.tip.to_string(), label)
    };
    Ok(current.map(offer).collect())
}

/// Pins the one report that the call means, so that its card and its push are about the same thing.
async fn prepare(core: Core, call: Call) -> Result<Call> {
    let repo = core.repo(call.required("repo")?)?.name().clone();
    let digits = digits_of(call.required("sha")?);
    if !(FEWEST_DIGITS..=40).contains(&digits.len()) || !digits.bytes().all(|digit| digit.is_ascii_hexdigit())
    {
        return Err(Error::user(format!(
            "`sha` is a reported commit's id: {FEWEST_DIGITS} to 40 hexadecimal digits. `repo_report` shows it."
        )));
    }
    let pinned = pinned(&call).ok();
    let reader = core.clone();
    let id = core.host.read(move |sql| {
        let mut reports = Stored::starting_with(sql, &repo, &digits)?;
        reports.retain(|stored| pinned.is_none_or(|id| id == stored.id));
        if reports.iter().any(|stored| stored.report.span.tip != reports[0].report.span.tip) {
            return Err(Error::user(format!(
                "More than one reported commit starts with `{digits}`. Give more digits."
            )));
        }
        let stored = reports.iter().find(|stored| stored.superseded.is_none()).or(reports.first());
        let unknown = || {
            Error::user(format!(
                "No report of {repo} has the SHA `{digits}`, so nothing was pushed. `repo_report` makes one."
            ))
        };
        let id = stored.ok_or_else(unknown)?.id;
        pushable(&reader, sql, id).map(|_| id)
    });
    Ok(call.pin(REPORT_PIN, id.await?))
}

/// Who may push and what is pushed must be read from the same digits.
fn digits_of(typed: &str) -> String {
    typed.trim_matches('`').to_ascii_lowercase()
}

fn pinned(call: &Call) -> Result<i64> {
    call.pinned(REPORT_PIN).and_then(|id| id.as_i64()).ok_or_else(|| Error::fault("the push names no report"))
}

/// A report and its job, if nothing that the store knows stands in the way of pushing it.
fn pushable(core: &Core, sql: &Connection, id: i64) -> Result<(Report, Job)> {
    let Stored { report, superseded, .. } = Stored::load(sql, id)?;
    let job = Job::load(sql, report.job)?;
    let has_new_recipe = RepoEnvironment::in_force(core, sql, &job.repo)? != report.recipe;
    let reported_mode = report.pull.as_ref().map_or(Mode::Direct, |plan| match plan.fork {
        Some(_) => Mode::Fork,
        None => Mode::PullRequest,
    });
    let has_new_mode =
        job.goal.pull_branch.is_none() && reported_mode != Mode::in_force(core, sql, &job.repo)?;
    let reasons = [
        superseded,
        job.check_push(report.span.tip).err().map(|refusal| job.explain(refusal).to_string()),
        has_new_recipe.then(|| {
            "The repository's setup or checks have changed since the report. `repo_report` makes a new one.".to_owned()
        }),
        has_new_mode.then(|| "The repository ships another way now. `repo_report` makes a new report.".to_owned()),
        report::stale_part(sql, &job)?,
        report.obstacle(core),
    ];
    match reasons.into_iter().flatten().next() {
        Some(why) => Err(Error::user(format!("Nothing was pushed for `{}`. {why}", report.span.tip.short()))),
        None => Ok((report, job)),
    }
}

/// Whether the owner's policy lets this person's push go without a card.
fn is_exempt(core: &Core, report: &Report, person: &Person) -> bool {
    let config = core.config();
    let push =
        Push { repo: report.repo.key(), branch: &report.branch, destination: &report.destination, person };
    config.owner_repos.contains(&report.repo)
        || config.owner_namespaces.iter().any(|owner| owner.eq_ignore_ascii_case(report.repo.owner()))
        || core.host.service::<dyn OwnerPolicy>().is_some_and(|policy| policy.grants(&push))
}

async fn hold(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != COMMAND {
        return Ok(None);
    }
    let id = pinned(&call)?;
    let reader = core.clone();
    let (report, job) = core.host.read(move |sql| pushable(&reader, sql, id)).await?;
    let caller = call.caller();
    let concerns = report.concerns();
    let needs_second = core.repo_config(&job.repo).second_approver;
    let is_live = caller.acts_on_own_words();
    // CI runs a branch's own workflows with the repository's secrets, before anyone has reviewed them.
    // An old commit may have some that were removed since.
    let is_own_pull = is_askers_pull(&core, &report, &job, &caller.person)
        && !report.started_elsewhere
        && report.flags.iter().all(|flag| flag.kind != report::FlagKind::Ci);
    if is_live
        && concerns.is_empty()
        && !needs_second
        && (is_own_pull || is_exempt(&core, &report, &caller.person))
    {
        return Ok(None);
    }
    let mut text = Text::new().person(&caller.person).plain(format!(" asks to land job {}: ", job.id));
    text = text
        .plain(job.summary(|text| core.redact(text)))
        .line()
        .then(report::heading(&report))
        .line()
        .plain(&report.totals);
    for concern in &concerns {
        text = text.line().then(Text::prose(&format!("⚠ {concern}")));
    }
    let (text, approvers) = with_approvers(&core, text, job.clone(), &caller.person);
    let data = json!({
        "job": job.id, "repo": job.repo, "sha": report.span.tip, "base": report.span.base, "branch": report.branch,
        "destination": report.destination, "expected_tip": report.expected_tip, "concerns": concerns,
    });
    let message = Message::new(text).title(format!("Push to {}?", job.repo)).data(data).tag(reports::tag(id));
    Ok(Some(Hold::card("push", core.worded(Moment::PushCard, message), approvers)))
}

/// Who may approve a push of this job. Where that must be a second person, the text says so.
fn with_approvers(core: &Core, mut text: Text, mut job: Job, pusher: &Person) -> (Text, Approvers) {
    let mut approvers = Approvers::named(access::SHIPPERS, job.repo.as_str());
    if core.repo_config(&job.repo).second_approver {
        if matches!(job.work, Work::Adopted { .. }) {
            let steered = job.requesters.iter().filter(|person| person.id != Person::LOCAL).cloned();
            job.set_requesters(steered.chain([pusher.clone()]).collect::<Vec<_>>());
        }
        text = text.line().plain("Someone other than ");
        for (number, person) in job.requesters().iter().enumerate() {
            approvers = approvers.except(person);
            text = text.plain(if number == 0 { "" } else { " and " }).person(person);
        }
        text = text.plain(" must approve.");
    }
    (text, approvers)
}
