//! What the host finds out about a job's commits: its checks, and a second model's review.

pub(crate) mod checks;
pub(crate) mod review;
