//! What all parts of the plugin share.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use threadwright_host::{Host, Registry, Result, Service, Settings};
use threadwright_jobs::{Errands, Jobs};
use tokio::sync::Notify;

use crate::config::WorkflowsConfig;
use crate::run::Live;

pub(crate) type Core = Arc<Shared>;

pub(crate) struct Shared {
    pub host: Host,
    pub settings: Settings<WorkflowsConfig>,
    pub jobs: Service<Jobs>,
    pub errands: Service<Errands>,
    /// The runs that are being driven.
    pub live: Mutex<HashMap<i64, Arc<Live>>>,
    pub runs_changed: Notify,
}

impl Shared {
    pub fn new(registry: &mut Registry) -> Result<Self> {
        Ok(Self {
            host: registry.host().clone(),
            settings: registry.settings("workflows", WorkflowsConfig::parse)?,
            jobs: registry.require(),
            errands: registry.require(),
            live: Mutex::default(),
            runs_changed: Notify::new(),
        })
    }

    /// Call this after a transaction that starts or changes runs.
    pub fn wake(&self) {
        self.live.lock().values().for_each(|live| live.wake());
        self.runs_changed.notify_one();
    }
}
