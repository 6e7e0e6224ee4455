//! What has become of a job's commits.

use serde::{Deserialize, Serialize};

use super::{CommitRange, Sealed, Shipped};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Delivery {
    Empty,
    Open(CommitRange),
    /// This call is pushing them. No turn runs until it has ended.
    Pushing {
        call: i64,
        span: CommitRange,
    },
    Shipped(CommitRange),
    /// The commits are kept, so that a Resume can bring them back.
    Discarded(Option<CommitRange>),
    /// The repository was taken off the shelf.
    Removed,
}

impl Delivery {
    pub(super) fn of(saved: Option<CommitRange>) -> Self {
        saved.map_or(Self::Empty, Self::Open)
    }

    /// Whether nothing has been decided about the commits yet.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Empty | Self::Open(_) | Self::Pushing { .. })
    }

    /// What scripts see as a job's `fate`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Empty | Self::Open(_) | Self::Pushing { .. } => "open",
            Self::Shipped(_) => "shipped",
            Self::Discarded(_) => "discarded",
            Self::Removed => "removed",
        }
    }
}

/// Earlier forms of a job's commits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    pub sealed: Option<Sealed>,
    pub before_update: Option<CommitRange>,
    pub shipped: Option<Shipped>,
}
