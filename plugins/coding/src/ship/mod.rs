//! How a job's commits get upstream: the report, the push and the pull request.

mod agreed;
pub mod data;
pub(crate) mod handover;
pub(crate) mod order;
pub(crate) mod plan;
pub(crate) mod pull;
pub(crate) mod push;
pub(crate) mod report;
pub(crate) mod standing;
pub(crate) mod target;
pub(crate) mod verdict;
