//! A package manager opens many connections at once. Those to one host share one question.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, Shared, WeakShared};
use parking_lot::Mutex;

use super::hosts::Target;
use super::{Decision, Gatekeeper, Need};

type Question = BoxFuture<'static, Decision>;
/// A host, its port, and the private address that it leads to.
type Destination = (String, u16, Option<IpAddr>);

/// One sandbox's open questions.
pub struct Questions {
    gatekeeper: Arc<dyn Gatekeeper>,
    /// Weak, so that a question is withdrawn when the last connection that waits for it has gone.
    open: Mutex<HashMap<Destination, WeakShared<Question>>>,
}

impl Questions {
    pub fn new(gatekeeper: Arc<dyn Gatekeeper>) -> Self {
        Self { gatekeeper, open: Mutex::default() }
    }

    /// About a host, or with `private` about that address of it.
    pub fn ask(&self, target: &Target, private: Option<IpAddr>, need: Need) -> Shared<Question> {
        let host = target.host.to_string();
        let port = target.port;
        let mut open = self.open.lock();
        if let Some(question) = open.get(&(host.clone(), port, private)).and_then(WeakShared::upgrade) {
            return question;
        }
        open.retain(|_, question| question.upgrade().is_some());
        let gatekeeper = self.gatekeeper.clone();
        let asked = host.clone();
        let question = async move {
            match private {
                None => gatekeeper.allow(&asked, port, need).await,
                Some(address) => gatekeeper.allow_private(&asked, port, address, need).await,
            }
        };
        let question = question.boxed().shared();
        open.extend(question.downgrade().map(|weak| ((host, port, private), weak)));
        question
    }

    pub fn tell_refused(&self, target: &Target, reason: &str) {
        self.gatekeeper.refused(&target.host.to_string(), target.port, reason);
    }

    pub fn upload_teller(&self, target: &Target) -> Box<dyn Fn() + Send + Sync> {
        let gatekeeper = self.gatekeeper.clone();
        let Target { host, port } = target.clone();
        Box::new(move || gatekeeper.refused_upload(&host.to_string(), port))
    }
}
