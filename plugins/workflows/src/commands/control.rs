//! Pausing, resuming and stopping a run, and skipping an agent. Each is one transaction, which the driver follows.

use serde_json::{Value, json};
use threadwright_host::{
    Arg, Call, Caller, Command, Error, Message, Reply, Result, Share, Suggestion, Text, Tier, Tx,
};

use super::{about_a_run, matching, meant_run, run_if_any, start};
use crate::core::Core;
use crate::library::{self, Origin, Script};
use crate::run::{End, Run, State, Step};

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let pause = Command::new(
        "workflow_pause",
        "Pause a run. Its agents stop, and keep their work",
        Tier::Owner,
        core.with(pause),
    );
    let resume = Command::new(
        "workflow_resume",
        "Continue a run, with its script as it is now",
        Tier::Owner,
        core.with(resume),
    );
    let stop = Command::new("workflow_stop", "Stop a run and keep its work", Tier::Owner, core.with(stop));
    let skip = Command::new(
        "workflow_skip",
        "Continue a run without one of its agents",
        Tier::Owner,
        core.with(skip),
    )
    .arg(Arg::integer("agent", "The agent's number in the run's tree").suggest(suggest_agents));
    let script = Arg::long_text("script", "For an inline run: its new script, which an owner approves");
    vec![
        about_a_run(|run| matches!(run.state, State::Running), pause.routine().urgent()),
        about_a_run(
            |run| !run.is_in_pass(run.pass) || run.wait.is_some(),
            resume.routine().urgent().needs_disk(),
        )
        .arg(script.optional().redacted())
        .prepare(core.with(async |core, call| {
            script_now(&core, &call).await.map(|script| call.pin("script", json!(script)))
        })),
        about_a_run(|run| !run.has_ended(), stop.routine().urgent()),
        about_a_run(|run| !run.has_ended(), skip.urgent()),
    ]
}

async fn suggest_agents(call: Call, typed: String) -> Result<Vec<Suggestion>> {
    let Some(Run { id, .. }) = run_if_any(&call).await? else { return Ok(Vec::new()) };
    let steps = call.host().read(move |sql| Step::agents(sql, id)).await?;
    let unfinished = steps.iter().filter(|step| step.end.is_none());
    Ok(matching(
        unfinished.map(|it| Suggestion::new(it.number.unwrap_or_default().to_string(), it.name())),
        &typed,
    ))
}

/// Changes the call's run and stores the result together. `act` says what it did.
async fn change(
    core: &Core,
    call: &Call,
    act: impl FnOnce(&Tx<'_>, &mut Run, &Caller) -> Result<Text> + Send + 'static,
) -> Result<Reply> {
    let id = meant_run(call).await?.id;
    let caller = call.caller().clone();
    let store = move |tx: &Tx<'_>| {
        let mut run = Run::load(tx, id)?;
        let pass = run.pass;
        let text = act(tx, &mut run, &caller)?;
        run.save(tx)?;
        let reply = Reply::new(Message::new(text).data(json!({ "run": id, "place": run.thread })));
        Ok(if run.pass == pass { reply } else { reply.lasting() })
    };
    let reply = call.commit(store).await;
    core.wake();
    reply
}

fn nothing_to(verb: &str, run: &Run) -> Error {
    Error::user(format!("Run {} is {}, so there is nothing to {verb}.", run.id, run.standing()))
}

async fn pause(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |_, run, caller| {
        if !matches!(run.state, State::Running) {
            return Err(nothing_to("pause", run));
        }
        run.leave(State::Paused(caller.person.clone()));
        Ok(Text::prose(&format!("Run {} is pausing. `workflow_resume` continues it.", run.id)))
    })
    .await
}

async fn stop(core: Core, call: Call) -> Result<Reply> {
    change(&core, &call, |_, run, caller| {
        if run.has_ended() {
            return Err(nothing_to("stop", run));
        }
        run.leave(State::Stopped(caller.person.clone()));
        Ok(format!("Run {} is stopping.", run.id).into())
    })
    .await
}

async fn skip(core: Core, call: Call) -> Result<Reply> {
    let number = call.args().integer("agent").unwrap_or_default();
    change(&core, &call, move |tx, run, _| {
        if run.has_ended() {
            return Err(nothing_to("skip", run));
        }
        let step = Step::agents(tx, run.id)?.into_iter().find(|step| step.number == Some(number));
        let step = step.ok_or_else(|| {
            Error::user(format!("Run {} has no agent {number}. `workflow_show` lists them.", run.id))
        })?;
        if step.end.is_some() {
            return Err(Error::user(format!(
                "Agent {number} has ended already, so there is nothing to skip."
            )));
        }
        Step::finish(tx, run.id, &step.key, End::Skipped, &Value::Null)?;
        // Has the driver draw the tree of a paused run again.
        run.is_settled = false;
        Ok(Text::from(format!("Run {} goes on without agent {number}, ", run.id)).code(step.label).plain("."))
    })
    .await
}

/// The script that a resume would run, if it may differ from the stored one. It is read from where it came from.
async fn script_now(core: &Core, call: &Call) -> Result<Option<Script>> {
    let run = meant_run(call).await?;
    let Script { name, origin, .. } = core.host.read(move |sql| run.script(sql)).await?;
    let is_trusted =
        |repo: &str| core.settings.get().trusted_repos.iter().any(|it| it.eq_ignore_ascii_case(repo));
    match (call.args().text("script"), &origin) {
        (Some(source), Origin::Inline) => start::inline(core, source).await.map(Some),
        (Some(_), _) => Err(Error::user(format!(
            "Only an inline run takes a `script`. This is `{name}` ({origin}), so leave `script` out."
        ))),
        (None, Origin::Inline | Origin::BuiltIn) => Ok(None),
        (None, Origin::Repo(repo)) if !is_trusted(repo) => Err(Error::user(format!(
            "Its script is from {repo}, which is no longer in `trusted_repos` under `[workflows]`. \
             Add it there again, or start another workflow."
        ))),
        (None, _) => library::read_from(core, &origin, &name)
            .await?
            .transpose()
            .map_err(|file| Error::user(file.sentence())),
    }
}

async fn resume(core: Core, call: Call) -> Result<Reply> {
    let script: Option<Script> = serde_json::from_value(call.pinned("script").cloned().unwrap_or_default())?;
    let resumer = core.clone();
    change(&core, &call, move |tx, run, caller| {
        let id = run.id;
        let stored = run.script(tx)?;
        let edited = script.filter(|script| *script != stored);
        let mut failed = Step::all(tx, id)?;
        // A skip that the script could not go on without would only fail it again.
        let is_the_cause = |step: &Step| match &run.state {
            State::Failed(failure) => {
                failure.quoted.as_ref().is_some_and(|it| it.ends_with(&step.skip_notice()))
            }
            _ => false,
        };
        failed.retain(|step| {
            !step.is_dropped && (step.has_failed() || (edited.is_none() && is_the_cause(step)))
        });
        match run.state {
            _ if run.has_ended() && !run.is_settled => {
                return Err(Error::user(format!(
                    "Run {id} is still {}. Try again in a moment.",
                    run.standing()
                )));
            }
            State::Running if edited.is_none() && run.wait.is_none() => {
                return Err(nothing_to("resume", run));
            }
            State::Done(_) if edited.is_none() && failed.is_empty() => {
                return Err(Error::user(format!(
                    "Run {id} is done, and its script has not changed. Start a new run."
                )));
            }
            _ if run.is_settled => start::check_room(&resumer, tx)?,
            _ => {}
        }
        if run.has_ended() {
            failed.iter().try_for_each(|step| Step::change(tx, &step.key, |step| step.end = None))?;
            tx.retire(&run.buttons_tag(), "This is out of date: the run has been resumed.")?;
        }
        edited.iter().try_for_each(|script| run.set_script(tx, script))?;
        tx.execute("DELETE FROM workflow_log WHERE run = ?", [id])?;
        run.leave(State::Running);
        run.pass += 1;
        run.waits = 0;
        run.tickets.extend(caller.ticket.clone());
        let text = Text::from(format!(
            "Run {id} goes on{}",
            if edited.is_some() { " with its edited script" } else { "" }
        ));
        Ok(if caller.place == run.thread { text.plain(".") } else { text.plain(": ").place(&run.thread) })
    })
    .await
}
