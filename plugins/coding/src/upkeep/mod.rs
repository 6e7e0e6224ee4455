//! What keeps the data folder in order: at start-up, by the hour, for a backup and when a repository goes.

pub(crate) mod adopt;
pub(crate) mod backup;
pub(crate) mod checkup;
pub(crate) mod orphans;
pub(crate) mod removal;
pub(crate) mod retention;
pub(crate) mod sweep;
