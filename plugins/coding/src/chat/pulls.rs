//! `repo_shipping` and `job_fix`.

use serde_json::json;
use threadwright_host::{
    Arg, Call, Command, Error, Message, Registry, Reply, Result, Share, Suggestion, Text, Tier,
};

use super::guarded;
use super::start::under_way;
use crate::config::Mode;
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::service::requests;
use crate::ship::pull::auto_fix::UNATTENDED_PIN;
use crate::ship::pull::follow::Follow;
use crate::ship::pull::quote::Troubles;
use crate::ship::pull::{no_forge, project, replies};

pub(super) fn register(core: &Core, registry: &mut Registry) {
    let mode = Arg::text("mode", "direct, pull_request, or fork for pull requests from the bot's fork")
        .suggest(async |_, _| Ok(Mode::NAMES.map(|name| Suggestion::new(name, name)).into()));
    let shipping = Command::new(
        "repo_shipping",
        "Show or set how a repository's jobs ship",
        Tier::Owner,
        core.with(shipping),
    );
    let shipping = shipping.arg(subject::repo_arg(core)).arg(mode.optional()).repeatable();
    let shipping = shipping.routine_if(|call| call.args().text("mode").is_none());
    registry.command(guarded(core, Right::Manage, shipping.under("repositories")));
    let fix = Command::new(
        "job_fix",
        "Hand a job's failed CI and reviews to its worker",
        Tier::Owner,
        core.with(fix),
    );
    let fix = fix.arg(subject::job_arg(core, |job| job.shipped().is_some())).needs_disk().repeatable();
    registry.command(guarded(core, Right::Start, fix.routine().under("jobs")));
}

async fn shipping(core: Core, call: Call) -> Result<Reply> {
    let repo = core.repo(call.required("repo")?)?.name().clone();
    let wrong = |_| Error::user("`mode` is `direct`, `pull_request` or `fork`.");
    let chosen: Option<Mode> = call
        .args()
        .text("mode")
        .map(|mode| serde_json::from_value(json!(mode)))
        .transpose()
        .map_err(wrong)?;
    if chosen == Some(Mode::Fork) && project(&core, &repo)?.is_none() {
        return Err(no_forge(&repo));
    }
    if chosen.is_some() && core.repo_config(&repo).ship.is_some() {
        return Err(Error::user(format!(
            "The config file sets `ship` for {repo}, and a command cannot override that. Change it there."
        )));
    }
    let by = call.caller().person.clone();
    call.commit(move |tx| {
        if let Some(mode) = chosen {
            mode.choose(tx, &repo)?;
            tx.audit(Some(&by), "repo.shipping_set", json!({ "repo": repo, "mode": mode }))?;
        }
        let mode = Mode::in_force(&core, tx, &repo)?;
        let next =
            if chosen.is_some() { " A job that was reported before needs a new `repo_report`." } else { "" };
        let text = Text::prose(&format!("{repo} ships {}.{next}", mode.in_words()));
        Ok(Reply::new(Message::new(text).data(json!({ "repo": repo, "mode": mode }))))
    })
    .await
}

async fn fix(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    subject::check_at_rest(&job)?;
    core.check_worker(&job.worker.staff, &job.repo)?;
    let project = project(&core, &job.repo)?.ok_or_else(|| no_forge(&job.repo))?;
    let number = job.pull().map(|pull| pull.number);
    let is_attended = call.pinned(UNATTENDED_PIN).is_none();
    let triggers = core.repo_config(&job.repo).issues.clone();
    let troubles = match (number, job.shipped()) {
        (Some(number), _) => Troubles::of_pull(&project, number, is_attended, triggers.as_ref()).await?,
        (None, Some(shipped)) => Troubles::of_commit(&project, shipped.span.tip).await?,
        (None, None) => None,
    };
    let Some(Troubles { request, threads }) = troubles else {
        let nothing = format!("The forge shows no failed check or requested change for job {}.", job.id);
        return if is_attended { Err(Error::user(nothing)) } else { Ok(Reply::new(Message::new(nothing))) };
    };
    let teller = core.clone();
    let caller = call.caller().clone();
    let reply = call.commit(move |tx| {
        let job = requests::pass_on(&teller, tx, job.id, &caller, &request, &[])?;
        for (number, thread) in threads.iter().filter_map(|thread| Some((number?, thread))) {
            let Some(last) = thread.comments.last() else { continue };
            replies::expect(tx, job.id, number, &thread.id, thread.path(), &last.id)?;
        }
        Follow::stir(tx, job.id)?;
        under_way(&job, &caller, "is being fixed")
    });
    reply.await
}
