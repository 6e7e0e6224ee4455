//! Which hosts a proof or a web app may reach. It never waits for a person, and notes what it refused.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_shelf::RepoName;
use threadwright_worker::sandbox::{Decision, Gatekeeper, Need};

use super::network::{private_subject, subject};
use crate::context::Core;
use crate::model::Job;
use crate::store::grants;

const MOST_HOSTS: usize = 10;

pub(crate) struct QuietGate {
    core: Core,
    /// Whose grants count.
    scopes: Vec<String>,
    refused: Mutex<BTreeSet<String>>,
    /// The hosts that it reached because an owner lets it read them.
    read_only: Mutex<BTreeSet<String>>,
}

impl QuietGate {
    pub fn new(core: &Core, repo: &RepoName) -> Self {
        Self {
            core: core.clone(),
            scopes: vec![grants::for_repo(repo), grants::EVERYWHERE.to_owned()],
            refused: Mutex::default(),
            read_only: Mutex::default(),
        }
    }

    /// One that also lets through what was allowed for a job.
    pub fn for_job(core: &Core, job: &Job) -> Arc<Self> {
        let mut gate = Self::new(core, &job.repo);
        gate.scopes.push(grants::for_job(job.id));
        Arc::new(gate)
    }

    /// The hosts that were refused since this was last asked, and that an owner could allow.
    pub fn take_refused(&self) -> Vec<String> {
        std::mem::take(&mut *self.refused.lock()).into_iter().collect()
    }

    /// `host` is what a grant would cover.
    async fn decide(&self, host: String, need: Need) -> Decision {
        let scopes = self.scopes.clone();
        let wanted = host.clone();
        let granted = self.core.host.read(move |sql| grants::for_host(sql, &scopes, &wanted)).await;
        let Ok(Some(decision)) = granted else {
            self.note_refusal(host);
            return Decision::Deny("no owner has allowed this host for this repository".to_owned());
        };
        match (&decision, need) {
            (Decision::ReadOnly, Need::Reads) => drop(self.read_only.lock().insert(host)),
            (Decision::ReadOnly, Need::More) => self.note_refusal(host),
            _ => {}
        }
        decision
    }

    fn note_refusal(&self, host: String) {
        let mut refused = self.refused.lock();
        if refused.len() < MOST_HOSTS {
            refused.insert(host);
        }
    }
}

#[async_trait]
impl Gatekeeper for QuietGate {
    async fn allow(&self, host: &str, port: u16, need: Need) -> Decision {
        self.decide(subject(host, port), need).await
    }

    async fn allow_private(&self, host: &str, port: u16, address: IpAddr, need: Need) -> Decision {
        self.decide(private_subject(host, port, address), need).await
    }

    fn refused_upload(&self, host: &str, port: u16) {
        // A registry is left out: a proof that wants to upload to one is not to be offered that.
        let host = subject(host, port);
        if self.read_only.lock().contains(&host) {
            self.note_refusal(host);
        }
    }
}
