//! What people, the audit record and other plugins are told of a push.

use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_host::{Caller, Message, Person, Result, Text, Tone, Tx};
use threadwright_jobs::PushLanded;
use threadwright_shelf::PushError;

use crate::context::Core;
use crate::hooks::Moment;
use crate::model::Job;
use crate::ship::pull::{Barrier, Published};
use crate::ship::report::{self, Report};

#[derive(Clone)]
pub(super) struct Refused {
    pub why: String,
    /// Whether the report no longer describes the remote.
    pub is_stale: bool,
    pub needs_update: bool,
    pub barrier: Option<Barrier>,
}

impl Refused {
    pub fn plain(why: impl ToString) -> Self {
        Self { why: why.to_string(), is_stale: false, needs_update: false, barrier: None }
    }

    pub fn of(error: &PushError) -> Self {
        let needs_update = matches!(error, PushError::TipChanged { .. } | PushError::NotFastForward { .. });
        let goes_elsewhere =
            matches!(error, PushError::DestinationChanged { .. } | PushError::DefaultBranchChanged { .. });
        Self { why: error.to_string(), is_stale: needs_update || goes_elsewhere, needs_update, barrier: None }
    }

    pub fn message(&self, core: &Core, job: &Job, report: &Report) -> Message {
        let title = format!("Not pushed: job {} · {}", job.id, job.repo);
        let mut message = Message::new(Text::prose(&self.why)).title(title);
        if let Some(barrier) = self.barrier {
            message = barrier.offer(core, &job.repo, &report.branch, message);
        }
        if self.needs_update {
            message = message.button(report::update_button(job.id)).tag(job.buttons_tag());
        }
        message.data(json!({
            "job": job.id, "repo": job.repo, "sha": report.span.tip, "branch": report.branch, "why": self.why,
        }))
    }
}

#[derive(Clone)]
pub(super) struct Landed {
    pub report: Report,
    pub published: Published,
    pub caller: Caller,
    pub approver: Option<Person>,
}

impl Landed {
    /// Tells all but the caller, and returns the message for them.
    pub fn announce(&self, core: &Core, tx: &Tx<'_>, job: &Job) -> Result<Message> {
        let facts = self.facts(job);
        tx.audit(Some(&self.caller.person), "push.landed", facts.clone())?;
        tx.emit_event(&PushLanded::deserialize(&facts)?)?;
        let title = format!("Pushed: job {} · {}", job.id, job.repo);
        let message = Message::new(self.text(core)).title(title).tone(Tone::Good).data(facts);
        let message = job.mark(core.worded(Moment::Landed, message));
        core.copy_to_results(tx, job, &self.caller.place, &message)?;
        if let Some(thread) = job.reachable_place(tx)?.filter(|thread| **thread != self.caller.place) {
            tx.post(thread, message.clone())?;
        }
        Ok(message)
    }

    fn facts(&self, job: &Job) -> Value {
        let report = &self.report;
        let mut facts = json!({
            "job": job.id, "repo": report.repo, "sha": report.span.tip, "base": report.span.base,
            "branch": report.branch, "destination": report.destination, "previous_tip": report.expected_tip,
            "asked_by": job.asker.id, "pushed_by": self.caller.person.id,
            "approved_by": self.approver.as_ref().map(|person| &person.id),
        });
        if let Some(pull) = self.published.pull() {
            facts["pull_request"] = json!(pull);
        }
        facts
    }

    fn text(&self, core: &Core) -> Text {
        let report = &self.report;
        let pusher = &self.caller.person;
        let text = Text::new().code(&report.branch).plain(" is now at ").code(report.span.tip.to_string());
        let text = text.plain(format!(" ({}).", report.totals)).line();
        let text = match &self.approver {
            Some(person) => text.plain("Approved by ").person(person).plain("."),
            None if report.pull.is_some() => {
                text.plain("Pushed by ").person(pusher).plain(", as the config allows.")
            }
            None => text.plain("Pushed by ").person(pusher).plain(" under the owner policy."),
        };
        let text = self.published.show(report, text);
        if !core.repo(&report.repo).is_ok_and(|repo| repo.is_work_tree()) {
            return text;
        }
        text.line()
            .plain("Your files are untouched. To take it, run this in ")
            .code(&report.destination)
            .block("sh", format!("git merge {}", report.branch))
    }
}
