//! `repo_shipping` and `job_fix`, and proposing pull requests where a direct push cannot work.

use serde_json::json;
use threadwright_forge::Access;
use threadwright_host::{
    Arg, Button, Call, Command, Error, Message, Registry, Reply, Result, Suggestion, Text, Tier,
};
use threadwright_shelf::{Repo, RepoName};

use super::follow::Follow;
use super::{Mode, no_forge, project, quote};
use crate::access::Right;
use crate::commands::{guarded, subject, under_way};
use crate::core::Core;
use crate::steer;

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
    registry.command(guarded(core, Right::Manage, shipping));
    let fix = Command::new(
        "job_fix",
        "Hand a job's failed CI and reviews to its worker",
        Tier::Owner,
        core.with(fix),
    );
    let fix = fix.arg(subject::job_arg(core, |job| job.shipped.is_some())).needs_disk().repeatable();
    registry.command(guarded(core, Right::Start, fix));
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
            "The config file sets `ship` for {repo}, and wins over chat. Change it there."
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

/// Adds a button that has the repository ship another way, or says which setting to change.
pub(crate) fn offer(core: &Core, repo: &RepoName, mode: Mode, why: &str, mut message: Message) -> Message {
    let is_fixed = core.repo_config(repo).ship.is_some();
    let how = if is_fixed {
        format!("Set `ship = {}` in the config.", json!(mode))
    } else {
        format!("Jobs can ship {}.", mode.in_words())
    };
    message.text = message.text.line().then(Text::prose(&format!("{why} {how}")));
    if is_fixed {
        return message;
    }
    message.button(Button::command(
        "Use pull requests",
        "repo_shipping",
        json!({ "repo": repo, "mode": mode }),
    ))
}

/// Proposes pull requests for a new repository whose default branch the bot cannot push to.
pub(crate) async fn with_proposal(core: &Core, repo: &Repo, mut message: Message) -> Message {
    let (name, branch) = (repo.name(), repo.default_branch());
    let ask = async {
        match project(core, name)?
            .filter(|_| core.repo_config(name).ship.is_none_or(|mode| mode == Mode::Direct))
        {
            Some(project) => project.access(&branch).await.map_err(Error::user),
            None => Ok(Access::Direct),
        }
    };
    match ask.await {
        Ok(Access::Protected) => {
            offer(core, name, Mode::PullRequest, &format!("`{branch}` is protected."), message)
        }
        Ok(Access::ReadOnly) => offer(core, name, Mode::Fork, "The bot may not push there.", message),
        Ok(_) => message,
        Err(error) => {
            message.text =
                message.text.line().then(Text::prose(&format!("⚠ Its forge could not be asked. {error}")));
            message
        }
    }
}

async fn fix(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    subject::check_at_rest(&job)?;
    job.staff.check(&core, &job.repo)?;
    let project = project(&core, &job.repo)?.ok_or_else(|| no_forge(&job.repo))?;
    let number = job.pull().map(|pull| pull.number);
    let request = match (number, &job.shipped) {
        (Some(number), _) => quote::troubles_of_pull(&project, number).await,
        (None, Some(shipped)) => quote::troubles_of_commit(&project, shipped.span.tip).await,
        (None, None) => Ok(None),
    };
    let request = request.map_err(Error::user)?.ok_or_else(|| {
        Error::user(format!("The forge shows no failed check or requested change for job {}.", job.id))
    })?;
    let (teller, caller) = (core.clone(), call.caller().clone());
    let reply = call.commit(move |tx| {
        let job = steer::pass_on(&teller, tx, job.id, &caller, &request, &[])?;
        Follow::stir(tx, job.id)?;
        under_way(&job, &caller, "is being fixed")
    });
    let reply = reply.await;
    core.queue.wake();
    reply
}
