//! Assignments that other plugins give: one worker, with no thread or messages of its own.
//!
//! Each is stored and run as a job is, so it has the same slots, cards, budgets and recovery. One that writes is
//! a job, with a number and reports. One that only reads is in no list.

mod control;
mod service;

pub use control::ErrandState;
pub use service::{Errand, ErrandEnd, Errands};
