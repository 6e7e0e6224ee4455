//! Whom a job answers to.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use threadwright_usage::Work;

use super::ReplayStep;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Owner {
    /// The people in its thread.
    People,
    /// The plugin that assigned it. It has no thread or messages of its own.
    Caller(Box<Terms>),
    /// The job whose commits it reviews. It runs within that job's turn, on its slot and its budget.
    Review(Box<Terms>),
}

/// What a plugin asked of an assignment, and its answer so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub label: String,
    /// Whether it has a job's workspace and commits. Otherwise it may only look.
    pub writes: bool,
    pub tools: Option<Vec<String>>,
    pub schema: Option<Value>,
    /// The other job's commits that it looks at.
    pub subject: Option<ReplayStep>,
    pub within: Option<Work>,
    pub is_for_a_person: bool,
    pub answer: Option<Value>,
    pub reminders: u32,
    /// The question that it follows up.
    #[serde(default)]
    pub follows: Option<i64>,
}
