//! Which hosts a proof may reach. It never waits for a person: what it was refused goes on its card.

use std::collections::BTreeSet;
use std::net::IpAddr;

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_shelf::RepoName;
use threadwright_worker::sandbox::{Decision, Gatekeeper};

use crate::assignment::network::{private_subject, subject};
use crate::context::Core;
use crate::store::grants;

const MOST_HOSTS: usize = 10;

pub(super) struct Gate {
    core: Core,
    repo: RepoName,
    refused: Mutex<BTreeSet<String>>,
}

impl Gate {
    pub fn new(core: &Core, repo: &RepoName) -> Self {
        Self { core: core.clone(), repo: repo.clone(), refused: Mutex::default() }
    }

    /// The hosts that were refused since this was last asked, and that an owner could allow.
    pub fn take_refused(&self) -> Vec<String> {
        std::mem::take(&mut *self.refused.lock()).into_iter().collect()
    }

    /// `host` is what a grant would cover.
    async fn decide(&self, host: String) -> Decision {
        let scope = grants::for_repo(&self.repo);
        let allowed = self.core.host.read(move |sql| {
            Ok([
                grants::list(sql, &scope, grants::HOST)?,
                grants::list(sql, grants::EVERYWHERE, grants::HOST)?,
            ])
        });
        if allowed.await.is_ok_and(|lists| lists.concat().contains(&host)) {
            return Decision::Allow;
        }
        let mut refused = self.refused.lock();
        if refused.len() < MOST_HOSTS {
            refused.insert(host);
        }
        Decision::Deny("no owner has allowed this host for this repository".to_owned())
    }
}

#[async_trait]
impl Gatekeeper for Gate {
    async fn allow(&self, host: &str, port: u16) -> Decision {
        self.decide(subject(host, port)).await
    }

    async fn allow_private(&self, host: &str, port: u16, address: IpAddr) -> Decision {
        self.decide(private_subject(host, port, address)).await
    }
}
