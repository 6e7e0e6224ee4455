//! The locks on the folders in which repositories keep their snapshots.

use std::path::PathBuf;
use std::sync::Arc;

use dashmap::DashMap;
use threadwright_shelf::RepoName;
use tokio::sync::{Mutex, RwLock};

#[derive(Default)]
pub(crate) struct Snapshots(DashMap<String, Arc<Slot>>);

/// Whoever needs both locks takes the spare's first.
pub(crate) struct Slot {
    pub snapshot: RwLock<PathBuf>,
    pub spare: Arc<Mutex<PathBuf>>,
    /// Held, before either of those, by the job or proof whose setup the next snapshot will come from.
    pub making: Arc<Mutex<()>>,
}

impl Snapshots {
    pub fn slot(&self, repo: &RepoName, folder: impl FnOnce() -> PathBuf) -> Arc<Slot> {
        let make = || {
            let folder = folder();
            Arc::new(Slot {
                snapshot: folder.join("snapshot").into(),
                spare: Arc::new(folder.join("spare").into()),
                making: Arc::default(),
            })
        };
        self.0.entry(repo.key().to_owned()).or_insert_with(make).clone()
    }
}
