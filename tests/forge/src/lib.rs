//! Forges on loopback behind one interface: real Gitea, and strict, stateful stand-ins for GitHub Enterprise and
//! GitLab, written from their API documentation. All three serve git and LFS over HTTP to those with a token.
//!
//! ```no_run
//! # async fn story() {
//! use forge_standin::{Forge, Kind};
//!
//! let forge = Forge::start(Kind::Gitea).await;
//! let app = forge.repo("app").await;
//! app.enable_ci().await;
//! app.protect("main").await;
//! // Start the bot with `forge.config()` in its config, and add `app.url()`.
//! let pull = app.pulls().await.remove(0);
//! app.finish_job(&pull.sha, false, "1 test failed").await;
//! app.merge(pull.number).await;
//! # }
//! ```
//!
//! A request that a stand-in's documentation does not allow fails the test when the [`Forge`] is dropped. For
//! GitHub, so does a REST request or answer that departs from its published description.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod backend;
mod controls;
mod front;
mod gitea;
mod repo;
mod standin;

use std::path::PathBuf;
use std::sync::Arc;

pub use controls::Workflow;
pub use front::{Reply, Seen};
pub use repo::{IssueView, Outcome, PullView, Repo, Verdict};

use crate::backend::Backend;
use crate::front::{Fault, Front};

/// Which forge.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The stand-in for GitHub Enterprise. Its repositories are in `acme`.
    GitHub,
    /// The stand-in for GitLab. Its repositories are in the nested group `acme/tools`.
    GitLab,
    /// The real program. Its repositories are in `acme`.
    Gitea,
}

/// An account.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Person {
    /// `alice`, who runs every repository.
    Owner,
    /// `bot`, whose token is in [`Forge::config`]. It may write, and is no admin.
    Bot,
    /// `carol`, who may write.
    Teammate,
    /// `victor`, who may only read.
    Stranger,
    /// `wright[bot]`, the account of the [App](Forge::install_app).
    App,
}

impl Person {
    const ALL: [Self; 4] = [Self::Owner, Self::Bot, Self::Teammate, Self::Stranger];

    /// The account's name.
    pub fn login(self) -> &'static str {
        ["alice", "bot", "carol", "victor", "wright[bot]"][self as usize]
    }

    fn named(login: &str) -> Option<Self> {
        Self::ALL.into_iter().chain([Self::App]).find(|person| person.login() == login)
    }
}

/// What a person may do in a repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// Not even see it.
    None,
    /// Read, fork and comment.
    Read,
    /// Push too.
    Write,
    /// Own the organisation, for good. Gitea shows the logs of its CI only to those who do.
    Own,
}

/// A running forge. It stops when dropped.
pub struct Forge {
    kind: Kind,
    front: Front,
    backend: Arc<dyn Backend>,
    folder: tempfile::TempDir,
}

impl Forge {
    /// Starts a forge with four accounts and no repository.
    pub async fn start(kind: Kind) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let backend: Arc<dyn Backend> = match kind {
            Kind::Gitea => Arc::new(gitea::Gitea::start(&url).await),
            _ => Arc::new(standin::StandIn::new(kind, &url)),
        };
        let front = Front::start(listener, url, backend.clone());
        let forge = Self { kind, front, backend, folder: tempfile::tempdir().unwrap() };
        std::fs::write(forge.token_file(), forge.token() + "\n").unwrap();
        forge
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its origin.
    pub fn url(&self) -> &str {
        &self.front.url
    }

    /// The bot's token.
    pub fn token(&self) -> String {
        self.backend.token()
    }

    /// The file with the bot's token, which is outside every other folder of the test.
    pub fn token_file(&self) -> PathBuf {
        self.folder.path().join("token")
    }

    /// The `[forges.test]` section for the bot.
    pub fn config(&self) -> String {
        let (kind, file) = (format!("{:?}", self.kind).to_lowercase(), self.token_file());
        format!("[forges.test]\nkind = \"{kind}\"\nurl = \"{}\"\ntoken_file = {file:?}\n", self.url())
    }

    /// Makes a private repository with a README on `main`.
    pub async fn repo(&self, name: &str) -> Repo {
        let repo = self.at(&self.backend.create(None, name).await);
        for (person, role) in
            [(Person::Bot, Role::Write), (Person::Teammate, Role::Write), (Person::Stranger, Role::Read)]
        {
            repo.set_role(person, role).await;
        }
        repo.commit(Person::Owner, "main", "README.md", "# App\n\nKeeps notes in plain files.\n").await;
        repo
    }

    /// Makes an empty repository that belongs to a person.
    pub async fn personal_repo(&self, person: Person, name: &str) -> Repo {
        self.at(&self.backend.create(Some(person), name).await)
    }

    /// A repository that exists, such as a fork that the bot made.
    pub fn at(&self, path: &str) -> Repo {
        Repo::new(self.backend.clone(), self.url(), path)
    }

    /// The requests to the API since the last call, without those that this crate's own methods make.
    pub fn requests(&self) -> Vec<Seen> {
        std::mem::take(&mut self.front.state.lock().seen)
    }

    /// Answers in the forge's place the next API request whose line, such as `POST /api/v1/…`, starts with
    /// `method` and holds `part`.
    pub fn answer_next(&self, method: &str, part: &str, reply: Reply) {
        self.front.plan(method, part, Fault::Answer(reply));
    }

    /// Carries out the next such request, then answers as a broken proxy would.
    pub fn lose_next_answer(&self, method: &str, part: &str) {
        self.front.plan(method, part, Fault::Lose);
    }

    /// Carries out the next such request, and never answers. The future ends once it is done: a moment to crash.
    pub fn stall_next_answer(&self, method: &str, part: &str) -> impl Future<Output = ()> + use<> {
        self.stall(method, part, true)
    }

    /// Never answers the next such request, nor carries it out. The future ends once it has come: a moment to crash.
    pub fn stall_next(&self, method: &str, part: &str) -> impl Future<Output = ()> + use<> {
        self.stall(method, part, false)
    }

    fn stall(&self, method: &str, part: &str, is_carried_out: bool) -> impl Future<Output = ()> + use<> {
        let arrived = Arc::new(tokio::sync::Notify::new());
        self.front.plan(method, part, Fault::Stall { arrived: arrived.clone(), is_carried_out });
        async move {
            tokio::time::timeout(backend::PATIENCE, arrived.notified()).await.expect("the request never came")
        }
    }

    /// Leaves the bot so many requests for the next so many seconds. Gitea has no rate limit.
    pub fn set_quota(&self, remaining: u64, seconds: i64) {
        self.backend.standin().set_quota(remaining, seconds);
    }
}

impl Drop for Forge {
    fn drop(&mut self) {
        let complaints = self.backend.complaints();
        assert!(
            complaints.is_empty() || std::thread::panicking(),
            "{:?} was misused: {complaints:#?}",
            self.kind
        );
    }
}
