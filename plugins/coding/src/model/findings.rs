//! What reviews have found in a job's commits, and which of that its worker was asked to fix.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use threadwright_shelf::Sha;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Findings {
    /// The commit that was reviewed.
    pub sha: Sha,
    /// In the reviewer's words, by the numbers that people saw.
    pub items: BTreeMap<usize, String>,
}

impl Findings {
    pub fn new(sha: Sha, items: impl IntoIterator<Item = String>) -> Self {
        Self { sha, items: (1..).zip(items).collect() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reviews {
    pub latest: Option<Findings>,
    pub to_fix: Option<Findings>,
}
