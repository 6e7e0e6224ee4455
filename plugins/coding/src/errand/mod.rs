//! Assignments that other plugins give: one worker, with no thread or messages of its own.
//!
//! Each is stored and run as a job is, so it has the same slots, cards, budgets and recovery. One that writes is
//! a job, with a number and reports. One that only reads is in no list.

mod answer;
mod control;
mod service;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_usage::Work;

pub(crate) use answer::{answer_tool, consult_until_answered};
pub use control::ErrandState;
pub use service::{Errand, ErrandEnd, Errands};

use crate::job::{Failure, Job, Part};
use crate::site::Site;
use crate::turn::Runner;

/// What a job has of an [`Errand`]. This is stored: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Terms {
    pub label: String,
    pub tools: Option<Vec<String>>,
    pub schema: Option<Value>,
    /// The other job's commits that it looks at.
    pub subject: Option<Part>,
    pub within: Option<Work>,
    pub is_for_a_person: bool,
    pub answer: Option<Value>,
    pub reminders: u32,
}

impl Terms {
    pub fn how_to_answer(&self) -> &'static str {
        match (&self.schema, self.is_for_a_person) {
            (Some(_), _) => {
                "A program reads your result. Give it by calling `final_answer`, once all else is done."
            }
            (None, true) => "Your last message is shown in chat, perhaps on a phone. Keep it short.",
            (None, false) => {
                "A program reads your last message as your result. Give the result alone, with no greeting or offer."
            }
        }
    }
}

/// Checks a reader's workspace out, and says whether its sandbox must start again to make that read-only.
pub(crate) async fn prepare_to_read(runner: &Runner<'_>, site: &Site, job: &Job) -> Result<bool, Failure> {
    if job.workspace.checked_out {
        return Ok(false);
    }
    site.attach(job).await?;
    site.check_out(job, None).await?;
    if let Some(part) = job.errand.as_ref().and_then(|terms| terms.subject.as_ref()) {
        site.look_at(job, part).await?;
    }
    runner.change(|job| job.workspace.checked_out = true).await?;
    Ok(true)
}
