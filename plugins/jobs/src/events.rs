//! What the coding plugin tells its subscribers. docs/reference/plugins.md promises their JSON.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use threadwright_host::Event;
use threadwright_shelf::Sha;

/// A job's turn is over.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobEnded {
    /// Its number.
    pub job: i64,
    /// Its repository, as `owner/name`.
    pub repo: String,
    /// The rest of its last message's data.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Event for JobEnded {
    const TOPIC: &'static str = "job.ended";
}

/// A push is upstream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PushLanded {
    /// The job's number.
    pub job: i64,
    /// Its repository, as `owner/name`.
    pub repo: String,
    /// The branch that moved.
    pub branch: String,
    /// Where that stands now.
    pub sha: Sha,
    /// The rest of the message's data.
    #[serde(flatten)]
    pub details: Map<String, Value>,
}

impl Event for PushLanded {
    const TOPIC: &'static str = "push.landed";
}
