//! The locks on repositories' snapshots.

use std::path::PathBuf;
use std::sync::Arc;

use dashmap::DashMap;
use threadwright_shelf::RepoName;
use tokio::sync::{Mutex, RwLock};

#[derive(Default)]
pub(crate) struct Snapshots {
    slots: DashMap<String, Arc<Slot>>,
    /// Held while those that nothing uses are removed.
    pub removing: Mutex<()>,
}

pub(crate) struct Slot {
    /// The link that leads to the repository's snapshot.
    pub link: RwLock<PathBuf>,
    /// Held, before that lock, by whoever is making the next snapshot.
    pub making: Arc<Mutex<()>>,
}

impl Snapshots {
    pub fn slot(&self, repo: &RepoName, folder: impl FnOnce() -> PathBuf) -> Arc<Slot> {
        let make = || Arc::new(Slot { link: folder().join("snapshot").into(), making: Arc::default() });
        self.slots.entry(repo.key().to_owned()).or_insert_with(make).clone()
    }
}
