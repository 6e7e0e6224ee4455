//! The plugin's tables. A job's phase and delivery are written only through [`apply`].

pub(crate) mod assignments;
pub(crate) mod boards;
pub(crate) mod grants;
mod jobs;
pub(crate) mod journal;
pub(crate) mod pictures;
pub(crate) mod removals;
pub(crate) mod reports;
mod transition;

pub(crate) use transition::apply;

pub(crate) const MIGRATIONS: &[&str] = &[
    include_str!("0001_coding.sql"),
    include_str!("0002_reviews.sql"),
    include_str!("0003_pulls.sql"),
    include_str!("0004_errands.sql"),
    include_str!("0005_lifecycle.sql"),
    include_str!("0006_environments.sql"),
    include_str!("0007_boards.sql"),
    include_str!("0008_evidence.sql"),
    include_str!("0009_forge.sql"),
];
