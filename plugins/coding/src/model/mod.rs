//! A job's records, and the rules by which they change. Nothing here reads a store, a clock or a config.
//!
//! A job's [`Phase`] and [`Delivery`] are private to this module, and change only in [`Job::apply`].
//! The records are a stored format: a change to their shape needs a migration.

mod apply;
mod commits;
mod delivery;
mod event;
mod findings;
mod handover;
mod job;
mod note;
mod owner;
mod phase;
mod plan;
#[cfg(test)]
mod tests;
mod turn;
mod worker;
mod workspace;

pub(crate) use commits::{CommitRange, Goal, PullBranch, PullLink, ReplayStep, Sealed, Shipped, Target};
pub(crate) use delivery::Delivery;
pub(crate) use event::{Cause, Effect, Event, Landing, Refusal, Request};
pub(crate) use findings::{Findings, Reviews};
pub(crate) use handover::{HandedIn, Handover, SharedBranch};
pub(crate) use job::{Companions, Job, PushTrouble, Work};
pub(crate) use note::{LeftBehind, LeftPath, Note};
pub(crate) use owner::{Owner, Terms};
pub(crate) use phase::{Failure, Outcome, Pause, Phase, State};
pub(crate) use plan::{ApprovedPlan, Plan, Planning};
pub(crate) use threadwright_jobs::{LastWords, WorkerChoice};
pub(crate) use turn::{CommandState, Purpose, Replay, Turn};
pub(crate) use worker::{Attachment, WorkerRecord};
pub(crate) use workspace::Workspace;
