//! What the host finds out about a job's commits: its checks, how its app looks, and a second model's review.

pub(crate) mod checks;
pub(crate) mod clean;
pub(crate) mod lines;
pub(crate) mod preview;
pub(crate) mod review;
pub(crate) mod tree;
