//! Which hosts a proof may reach. It never waits for a person: what it was refused goes on its card.

use std::collections::BTreeSet;
use std::net::IpAddr;

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_shelf::RepoName;
use threadwright_worker::sandbox::{Decision, Gatekeeper, Need};

use crate::assignment::network::{private_subject, subject};
use crate::context::Core;
use crate::store::grants;

const MOST_HOSTS: usize = 10;

pub(super) struct Gate {
    core: Core,
    repo: RepoName,
    refused: Mutex<BTreeSet<String>>,
    /// The hosts that it reached because an owner lets it read them.
    read_only: Mutex<BTreeSet<String>>,
}

impl Gate {
    pub fn new(core: &Core, repo: &RepoName) -> Self {
        Self {
            core: core.clone(),
            repo: repo.clone(),
            refused: Mutex::default(),
            read_only: Mutex::default(),
        }
    }

    /// The hosts that were refused since this was last asked, and that an owner could allow.
    pub fn take_refused(&self) -> Vec<String> {
        std::mem::take(&mut *self.refused.lock()).into_iter().collect()
    }

    /// `host` is what a grant would cover.
    async fn decide(&self, host: String, need: Need) -> Decision {
        let scopes = [grants::for_repo(&self.repo), grants::EVERYWHERE.to_owned()];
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
impl Gatekeeper for Gate {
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
