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
use crate::model::{Event, Job, Purpose, State};
use crate::ship::report::{self, Draft, Remote};
use crate::store::journal;
use crate::words;
use crate::words::ending;
use crate::workspace::cleanup;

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
        let id = self.id;
        // The report must know of them, since they keep its Push from counting as an approval.
        let job = self.core.host.write_retrying(move |tx| Job::change(tx, id, note_objections)).await?;
        let commits = self.commits(&job).await.unwrap_or_else(|error| Commits::Unreadable(error.to_string()));
        let core = self.core.clone();
        let now = self.live.now();
        let job = self.core.host.write_retrying(move |tx| conclude(&core, tx, id, &now, &commits)).await?;
        if !job.workspace.exists {
            cleanup::tidy(self.core, &job).await;
        }
        Ok(())
    }

    async fn commits(&self, job: &Job) -> Result<Commits> {
        let Some(span) = job.shippable() else { return Ok(Commits::None) };
        // Whoever gave an assignment decides what is reported of it.
        if job.terms().is_none() {
            match self.draft(job).await {
                Ok(draft) => return Ok(Commits::Reported(Box::new(draft))),
                Err(error) => tracing::warn!(%error, "the job ends without its report"),
            }
        }
        let changes = self.core.commits_of(job).await?.changes(span.base, span.tip, 0).await;
        Ok(Commits::Listed(Box::new(changes.map_err(Error::user)?)))
    }

    /// A remote may be silent for minutes, and a Stop must not wait for it.
    async fn draft(&self, job: &Job) -> Result<Draft> {
        if job.phase().is_done() {
            let remote = if job.turn.reports() { Remote::Ask } else { Remote::AskBriefly };
            let asking = Box::pin(report::draft(self.core, job, remote));
            if let Some(draft) = self.live.stop.run_until_cancelled(asking).await {
                return draft;
            }
        }
        Box::pin(report::draft(self.core, job, Remote::LastFetch)).await
    }
}

fn note_objections(job: &mut Job) {
    if let Some(parts) = ending::parts_of(job).filter(|_| job.turn.needs_worker()) {
        job.notes.retain(|note| !note.is_objection());
        job.notes.extend(parts.objections());
    }
}

fn conclude(core: &Core, tx: &Tx<'_>, id: i64, now: &Now, commits: &Commits) -> Result<Job> {
    let mut job = Job::load(tx, id)?;
    job.turn.worked = now.worked();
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
    let refused = journal::refusals(tx, job)?;
    let mut message = match commits {
        Commits::Reported(draft) if draft.is_current(job) => draft.publish(core, tx, job)?,
        _ => without_report(core, tx, job, commits, &refused)?,
    };
    for (name, value) in ending::data(job, &refused) {
        message.data[name] = value;
    }
    message = core.worded(Moment::Ended, message);
    if let Some((used, usage)) = billing::used(core, tx, job)? {
        message.text = message.text.small().plain(format!("Used: {used}"));
        message.data["usage"] = usage;
    }
    if job.state() != State::Cancelled {
        message.pings.extend(words::pings(&job.turn.by));
    }
    Ok(message)
}

fn without_report(
    core: &Core,
    tx: &Tx<'_>,
    job: &Job,
    commits: &Commits,
    refused: &[(String, String)],
) -> Result<Message> {
    let run = job.shippable().map(|span| checks::stored(core, tx, job, span.tip)).transpose()?.flatten();
    let needs_a_look =
        run.as_ref().is_some_and(|run| !run.has_passed()) || !job.workspace.left_behind.is_empty();
    let (word, tone) = match (job.state(), job.objection_in_words()) {
        (State::Failed, _) => ("failed", Tone::Bad),
        (State::Cancelled, _) => ("stopped", Tone::Neutral),
        (_, Some(objection)) => (objection, Tone::Attention),
        _ if needs_a_look => ("done", Tone::Attention),
        _ => ("done", Tone::Good),
    };
    let mut message = ending::with_outcome(Message::default(), job, |text| core.redact(text));
    let mut text = std::mem::take(&mut message.text).line().then(describe(job, commits));
    for warning in job.warnings() {
        text = text.line().then(Text::prose(&format!("⚠ {warning}")));
    }
    if let Some(run) = run {
        (text, message) = run.show(text, message, job.base_name());
    }
    message.text = text;
    message = ending::with_last_words(ending::with_refusals(message, refused), job);
    message =
        message.title(format!("Job {} {word} · {}", job.id, job.repo)).tone(tone).tag(job.buttons_tag());
    Ok(buttons(job).into_iter().fold(job.mark(message), Message::button))
}

fn describe(job: &Job, commits: &Commits) -> Text {
    let has_replayed = job.turn.purpose == Purpose::Replay && job.state() == State::Done;
    Text::from(match commits {
        Commits::Listed(changes) => {
            return Text::new().strong(words::totals(changes)).then(words::commit_list(changes));
        }
        Commits::Unreadable(why) => return Text::prose(&format!("Its commits cannot be listed. {why}")),
        _ if job.workspace.unsaved => "No commits have been saved.",
        _ if job.is_planning() && job.shipped().is_none() => "No plan was approved, so nothing was changed.",
        _ if has_replayed && job.goal.pull_branch.is_some() => "The branch is up to date already.",
        _ if has_replayed => "The branch has this change already, so there is nothing to ship.",
        _ if job.shipped().is_some() => "Nothing changed since it shipped.",
        _ => "Nothing changed, so there is nothing to ship.",
    })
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
