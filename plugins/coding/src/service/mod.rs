//! What other plugins may read about jobs, add to them and assign. It is all of the crate `threadwright-jobs`.

mod change;
pub(crate) mod errands;
mod job;
pub(crate) mod reading;
pub(crate) mod requests;
mod timeline;

pub use threadwright_jobs::*;
