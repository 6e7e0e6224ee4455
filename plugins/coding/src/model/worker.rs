//! Who works on a job, and what they have been given.

use serde::{Deserialize, Serialize};
use threadwright_host::Upload;
use threadwright_worker::agent::Thinking;

/// Who works on a task. What is left out is as the repository's config says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Staff {
    /// The name of a `[workers.NAME]`.
    pub worker: Option<String>,
    /// The name of a `[models.NAME]`.
    pub model: Option<String>,
    /// How hard that model thinks.
    pub thinking: Option<Thinking>,
    /// The skills that were named for this task.
    pub skills: Vec<String>,
    /// The skills that the calling agent carries.
    pub carried_skills: Vec<String>,
}

/// What a job keeps about its worker from one turn to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WorkerRecord {
    pub staff: Staff,
    /// What it is shown of the forge, quoted.
    pub material: Option<String>,
    pub attachments: Vec<Attachment>,
    /// What extensions want people to know about it, as sentences.
    pub disclosures: Vec<String>,
    pub tokens: u64,
    /// Whether a person stopped it, so that its unstarted calls must not run.
    pub was_stopped: bool,
    /// Whether retention has removed its transcript.
    pub(super) is_forgotten: bool,
}

/// A file that a person sent to the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Attachment {
    /// In the workspace.
    pub path: String,
    pub upload: Upload,
}
