//! The parts of a job's last message, with or without a report.

use serde_json::{Value, json};
use threadwright_host::{Message, Text};

use super::account::{Part, Parts};
use crate::model::{Job, LastWords, Outcome};

const MOST_REFUSALS: usize = 6;

/// Adds why the work broke off, if it did.
pub(crate) fn with_outcome(mut message: Message, job: &Job, redact: impl Fn(&str) -> String) -> Message {
    match job.phase().outcome() {
        None | Some(Outcome::Done) => message,
        Some(Outcome::Stopped(by)) => {
            message.text = message.text.line().plain("Stopped by ").person(by);
            message.text = message.text.plain(". Nothing is running, and the work is kept.");
            message
        }
        Some(Outcome::Failed(failure)) => {
            message.text = message.text.line().then(Text::prose(&failure.why));
            super::show_output(message, &redact(failure.output.as_deref().unwrap_or_default()), "error.txt")
        }
    }
}

pub(crate) fn with_refusals(mut message: Message, refused: &[(String, String)]) -> Message {
    if refused.is_empty() {
        return message;
    }
    let mut lines: Vec<_> =
        refused.iter().take(MOST_REFUSALS).map(|(what, why)| format!("{what} ({why})")).collect();
    if refused.len() > MOST_REFUSALS {
        lines.push(format!("(and {} more)", refused.len() - MOST_REFUSALS));
    }
    message.text = message.text.line().strong("Refused").block("", lines.join("\n"));
    message
}

/// What scripts are told of how a turn ended.
pub(crate) fn data(job: &Job, refused: &[(String, String)]) -> [(&'static str, Value); 8] {
    let refused = refused.iter().map(|(what, why)| json!({ "what": what, "why": why }));
    [
        ("job", json!(job.id)),
        ("repo", json!(job.repo)),
        ("state", json!(job.state())),
        ("sha", json!(job.shippable().map(|span| span.tip))),
        ("notes", json!(job.notes)),
        ("account", json!(parts_of(job))),
        ("refused", refused.collect()),
        ("left_behind", json!(job.workspace.left_behind)),
    ]
}

pub(crate) fn parts_of(job: &Job) -> Option<Parts> {
    match &job.turn.account {
        Some(LastWords::Worker(account)) => Some(Parts::read(account)),
        _ => None,
    }
}

/// Adds what the worker said last, or what the command printed.
pub(crate) fn with_last_words(mut message: Message, job: &Job) -> Message {
    match &job.turn.account {
        None => message,
        Some(LastWords::Output(output)) if output.trim().is_empty() => message,
        Some(LastWords::Output(output)) => {
            message.text = message.text.line().strong("The command printed");
            super::show_output(message, output, "output.txt")
        }
        Some(LastWords::Worker(account)) => {
            message.text = message.text.line().strong("The worker's own summary");
            // What is cut from a long account must not be the part that matters most.
            let parts = Parts::read(account);
            let shown = super::start_of(account);
            for (part, heading) in [(Part::Blockers, "Blockers"), (Part::Pushback, "Pushback")] {
                if let Some(text) = parts.get(part).filter(|text| shown != *account && !shown.contains(text))
                {
                    message.text = message.text.quote(format!("{heading}: {}", super::start_of(text)));
                }
            }
            super::show_quoted(message, account, "account.md")
        }
    }
}
