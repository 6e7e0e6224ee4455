//! Who works on a job, and what they have been given.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use threadwright_host::Upload;
use threadwright_jobs::WorkerChoice;

/// What a job keeps about its worker from one turn to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct WorkerRecord {
    pub staff: WorkerChoice,
    /// What it is shown of the forge, quoted.
    pub material: Option<String>,
    pub attachments: Vec<Attachment>,
    /// What extensions want people to know about it, as sentences.
    pub disclosures: Vec<String>,
    pub tokens: u64,
    /// How long the turns before the latest one worked.
    pub worked_before: Duration,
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
