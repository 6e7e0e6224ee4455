//! The end of a turn: its last message, in one transaction with the job's new state.

use serde::Deserialize;
use serde_json::json;
use threadwright_host::{Button, ButtonStyle, Error, Message, Result, Text, Tone, Tx};
use threadwright_jobs::JobEnded;
use threadwright_shelf::ChangeSet;

use super::progress;
use crate::assignment::Runner;
use crate::context::{Core, billing};
use crate::evidence::checks;
use crate::hooks::Moment;
use crate::live::Now;
use crate::model::{Event, Failure, Job, LastWords, Outcome, Purpose, State};
use crate::ship::report::{self, Draft};
use crate::store::journal;
use crate::words;
use crate::words::account::{Part, Parts};
use crate::workspace::cleanup;

const MOST_REFUSALS: usize = 6;

/// What is known of the job's commits when it ends.
#[derive(Clone)]
enum Commits {
    None,
    Listed(Box<ChangeSet>),
    Reported(Box<Draft>),
    Unreadable(String),
}

impl Runner<'_> {
    pub(super) async fn finish(&self) -> Result<()> {
        let job = self.job().await?;
        let commits = self.commits(&job).await.unwrap_or_else(|error| Commits::Unreadable(error.to_string()));
        let core = self.core.clone();
        let now = self.live.now();
        let id = self.id;
        let job = self.core.host.write_retrying(move |tx| conclude(&core, tx, id, &now, &commits)).await?;
        if !job.workspace.exists {
            cleanup::tidy(self.core, &job).await;
        }
        Ok(())
    }

    async fn commits(&self, job: &Job) -> Result<Commits> {
        let Some(span) = job.shippable() else { return Ok(Commits::None) };
        if job.turn.reports() && job.phase().is_done() {
            // A report asks the remote, which may be silent for minutes.
            tokio::select! {
                draft = report::draft(self.core, job) => match draft {
                    Ok(draft) => return Ok(Commits::Reported(Box::new(draft))),
                    Err(error) => tracing::warn!(%error, "the job ends without its report"),
                },
                () = self.live.stop.cancelled() => {}
            }
        }
        let changes = self.core.commits_of(job).await?.changes(span.base, span.tip, 0).await;
        Ok(Commits::Listed(Box::new(changes.map_err(Error::user)?)))
    }
}

fn conclude(core: &Core, tx: &Tx<'_>, id: i64, now: &Now, commits: &Commits) -> Result<Job> {
    let mut job = Job::load(tx, id)?;
    job.turn.worked = now.worked();
    if let Some(parts) = parts_of(&job).filter(|_| job.turn.needs_worker()) {
        job.notes.retain(|note| !note.is_objection());
        job.notes.extend(parts.objections());
    }
    super::review::abandon(core, tx, &job)?;
    core.apply(tx, &mut job, Event::Conclude { has_unheard: journal::has_unheard(tx, id)? })?;
    if !job.is_reader() {
        progress::show_now(core, tx, &job, now)?;
        announce(core, tx, &job, last_message(core, tx, &job, commits)?)?;
    }
    if job.turn.has_follow_up() {
        core.apply(tx, &mut job, Event::FollowUp)?;
    }
    Ok(job)
}

fn announce(core: &Core, tx: &Tx<'_>, job: &Job, message: Message) -> Result<()> {
    tx.audit(None, "job.ended", message.data.clone())?;
    tx.emit_event(&JobEnded::deserialize(&message.data)?)?;
    job.turn.tickets.iter().try_for_each(|ticket| tx.report_back(ticket, &message))?;
    let Some(thread) = job.own_thread().filter(|_| !job.turn.is_quiet) else { return Ok(()) };
    core.copy_to_results(tx, job, thread, &message)?;
    tx.post(thread, message)
}

fn last_message(core: &Core, tx: &Tx<'_>, job: &Job, commits: &Commits) -> Result<Message> {
    let mut message = match commits {
        Commits::Reported(draft) if job.state() == State::Done => {
            with_account(draft.publish(core, tx, job)?, job)
        }
        _ => core.worded(Moment::Ended, summary(core, tx, job, commits)?),
    };
    if let Some((used, usage)) = billing::used(core, tx, job)? {
        message.text = message.text.line().plain(format!("Used: {used}"));
        message.data["usage"] = usage;
    }
    message.data["state"] = json!(job.state());
    message.data["left_behind"] = json!(job.workspace.left_behind);
    if job.state() != State::Cancelled {
        message.pings.extend(words::pings(&job.turn.by));
    }
    Ok(message)
}

fn summary(core: &Core, tx: &Tx<'_>, job: &Job, commits: &Commits) -> Result<Message> {
    let (word, mut message) = match job.phase().outcome() {
        None | Some(Outcome::Done) => match job.objection_in_words() {
            Some(objection) => (objection, Message::default().tone(Tone::Attention)),
            None if checks::have_failed(core, tx, job)? || !job.workspace.left_behind.is_empty() => {
                ("done", Message::default().tone(Tone::Attention))
            }
            None => ("done", Message::default().tone(Tone::Good)),
        },
        Some(Outcome::Stopped(by)) => (
            "stopped",
            Message::new(
                Text::from("Stopped by ").person(by).plain(". Nothing is running, and the work is kept."),
            ),
        ),
        Some(Outcome::Failed(Failure { why, output, .. })) => {
            let message = Message::new(Text::prose(why)).tone(Tone::Bad);
            (
                "failed",
                words::show_output(message, &core.redact(output.as_deref().unwrap_or_default()), "error.txt"),
            )
        }
    };
    let mut text = std::mem::take(&mut message.text).line();
    text = match commits {
        Commits::None if job.workspace.unsaved => text.plain("No commits have been saved."),
        Commits::None
            if job.turn.purpose == Purpose::Replay
                && job.state() == State::Done
                && job.goal.pull_branch.is_some() =>
        {
            text.plain("The branch is up to date already.")
        }
        Commits::None if job.turn.purpose == Purpose::Replay && job.state() == State::Done => {
            text.plain("The branch has this change already, so there is nothing to ship.")
        }
        Commits::None if job.shipped().is_some() => text.plain("Nothing changed since it shipped."),
        Commits::None => text.plain("Nothing changed, so there is nothing to ship."),
        Commits::Listed(changes) => text.strong(words::totals(changes)).then(words::commit_list(changes)),
        Commits::Reported(_) => text.plain("Its commits are saved."),
        Commits::Unreadable(why) => text.then(Text::prose(&format!("Its commits cannot be listed. {why}"))),
    };
    for warning in job.warnings() {
        text = text.line().then(Text::prose(&format!("⚠ {warning}")));
    }
    if let Some(span) = job.shippable()
        && let Some(run) = checks::stored(core, tx, job, span.tip)?
    {
        (text, message) = run.show(text, message);
    }
    let refused = journal::refusals(tx, job)?;
    if !refused.is_empty() {
        let listed = refused.iter().take(MOST_REFUSALS).map(|(what, why)| format!("{what} ({why})"));
        let more =
            (refused.len() > MOST_REFUSALS).then(|| format!("(and {} more)", refused.len() - MOST_REFUSALS));
        text = text.line().strong("Refused").block("", listed.chain(more).collect::<Vec<_>>().join("\n"));
    }
    message.text = text;
    let data = json!({
        "job": job.id, "repo": job.repo, "state": job.state(), "sha": job.shippable().map(|span| span.tip), "notes": job.notes,
        "account": parts_of(job),
        "refused": refused.iter().map(|(what, why)| json!({ "what": what, "why": why })).collect::<Vec<_>>(),
    });
    let message =
        with_account(message, job).title(format!("Job {} {word} · {}", job.id, job.repo)).data(data);
    Ok(buttons(job).into_iter().fold(message.tag(job.buttons_tag()), Message::button))
}

fn parts_of(job: &Job) -> Option<Parts> {
    match &job.turn.account {
        Some(LastWords::Worker(account)) => Some(Parts::read(account)),
        _ => None,
    }
}

fn with_account(mut message: Message, job: &Job) -> Message {
    match &job.turn.account {
        None => message,
        Some(LastWords::Output(output)) if output.trim().is_empty() => message,
        Some(LastWords::Output(output)) => {
            message.text = message.text.line().strong("The command printed");
            words::show_output(message, output, "output.txt")
        }
        Some(LastWords::Worker(account)) => {
            message.text = message.text.line().strong("The worker's own account");
            // What is cut from a long account must not be the part that matters most.
            let parts = Parts::read(account);
            let shown = words::start_of(account);
            for (part, heading) in [(Part::Blockers, "Blockers"), (Part::Pushback, "Pushback")] {
                if let Some(text) = parts.get(part).filter(|text| shown != *account && !shown.contains(text))
                {
                    message.text = message.text.quote(format!("{heading}: {}", words::start_of(text)));
                }
            }
            words::show_quoted(message, account, "account.md")
        }
    }
}

/// What can be done with a job next.
pub(crate) fn buttons(job: &Job) -> Vec<Button> {
    let args = json!({ "job": job.id });
    if job.is_active() {
        return vec![Button::command("Stop", "job_cancel", args).style(ButtonStyle::Stop)];
    }
    let report = Button::command("Report", "repo_report", json!({ "repo": job.repo, "job": job.id }))
        .style(ButtonStyle::Go);
    let offered = [
        job.shippable().map(|_| report),
        job.is_unfinished().then(|| Button::command("Resume", "job_resume", args.clone())),
        job.is_unshipped().then(|| Button::command("Discard", "job_discard", args)),
    ];
    offered.into_iter().flatten().collect()
}
