//! The sandboxes in which a candidate is tried: a clean checkout of one commit, with no secrets and no snapshot.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use threadwright_host::Result;
use threadwright_shelf::{Repo, RepoName, Sha};
use threadwright_toolchains::Provided;
use threadwright_worker::sandbox::{self, Command};
use tokio::time::Instant;
use tokio_util::task::TaskTracker;

use super::Preparation;
use super::preparation::{Origin, Stage};
use super::status::Status;
use crate::assignment::QuietGate;
use crate::config::RepoConfig;
use crate::context::Core;
use crate::model::{Failure, Job, Target, Work};
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::snapshot::{self, Restored, SnapshotCache, SnapshotLock, UsedFiles};
use crate::workspace::step::Step;
use crate::workspace::{self, Checkout};

pub(super) struct Workbench {
    pub core: Core,
    pub repo: Repo,
    pub commit: Sha,
    /// The repository's config, less all that is secret.
    pub config: RepoConfig,
    /// Whether jobs get something that a proof does not.
    pub withholds: bool,
    pub status: Status,
    pub gate: Arc<QuietGate>,
    /// The steps of a checkout take a job. This one stands at the commit, and is never stored.
    stand_in: Job,
    is_workers: bool,
    sharing: TaskTracker,
}

/// Removes what a crash or a shutdown left of proofs. None may be running.
pub(super) async fn clear_all(core: &Core) {
    if let Err(error) = sandbox::remove_state(core.host.data_dir().join("proofs")).await {
        tracing::warn!(%error, "old proofs' checkouts were left behind");
    }
}

/// Holds a proof's sandbox and repository, and nothing that outlasts it.
fn folder_of(core: &Core, repo: &RepoName) -> PathBuf {
    core.host.data_dir().join("proofs").join(repo.key().replace('/', "+"))
}

impl Workbench {
    pub fn new(core: &Core, preparation: &Preparation) -> Result<Self> {
        let repo = core.repo(&preparation.repo)?;
        let whole = core.repo_config(&preparation.repo);
        let mut config = whole.without_grants();
        let is_plain = |(_, value): &(String, String)| core.redact(value) == *value;
        config.env = whole.env.clone().into_iter().filter(is_plain).collect();
        let has_grants = !(whole.files.is_empty() && whole.registries.is_empty() && whole.forward.is_empty());

        let work = Work::Task { text: String::new() };
        let mut stand_in =
            Job::new(preparation.repo.clone(), work, preparation.caller.person.clone(), preparation.began);
        stand_in.thread.place = Some(preparation.caller.place.clone());
        stand_in.target = Some(Target { branch: repo.default_branch(), base: Some(preparation.commit) });
        Ok(Self {
            core: core.clone(),
            repo,
            commit: preparation.commit,
            withholds: has_grants || config.env != whole.env,
            config,
            status: Status::default(),
            gate: Arc::new(QuietGate::new(core, &preparation.repo)),
            stand_in,
            is_workers: preparation.origin == Origin::Worker || preparation.stage == Stage::Repairing,
            sharing: TaskTracker::new(),
        })
    }

    fn sandbox_folder(&self) -> PathBuf {
        folder_of(&self.core, self.repo.name()).join("sandbox")
    }

    /// Starts a sandbox on a new checkout. Also returns a sentence on each submodule that it lacks.
    pub async fn check_out(
        &self,
        recipe: &RepoEnvironment,
        toolchains: &Provided,
    ) -> Result<(Checkout, Vec<String>), Failure> {
        self.status.begin("Checking out", "");
        sandbox::remove_state(self.sandbox_folder()).await?;
        let checkout = self.start(recipe, toolchains).await?;
        let missing = checkout.take_over(&self.stand_in, None, &Restored::default()).await?;
        Ok((checkout, missing))
    }

    async fn start(&self, recipe: &RepoEnvironment, toolchains: &Provided) -> Result<Checkout, Failure> {
        let folder = folder_of(&self.core, self.repo.name());
        tokio::fs::create_dir_all(&folder).await?;
        let commits = self.repo.job(folder.join("commits.git")).await?;
        let config = recipe.added_to(&self.config);
        let spec = workspace::with_git(&self.core, &commits, &self.sandbox_folder())
            .network(self.gate.clone())
            .envs(config.env.clone())
            .disposable();
        Checkout::launch(&self.core, spec, commits, folder, config, toolchains.clone()).await
    }

    /// Runs a command for at most `limit`, and says how long it took.
    pub async fn run(
        &self,
        checkout: &Checkout,
        phase: &str,
        command: &str,
        limit: Duration,
    ) -> Result<(Step, Duration), Failure> {
        let printed = self.status.begin(phase, &format!("$ {command}"));
        let began = Instant::now();
        let mut step =
            Step::run(&self.core, &checkout.sandbox, command, &printed, tokio::time::sleep(limit)).await?;
        let time = began.elapsed();
        step.read_tests(&self.core, &printed).await;
        Ok((step, time))
    }

    /// Writes over a file of the checkout, which keeps its mode, and returns what it held.
    pub async fn replace(&self, checkout: &Checkout, path: &str, bytes: Vec<u8>) -> Result<Vec<u8>, Failure> {
        let before = checkout.sandbox.read_file(path, 64 << 20).await?.bytes;
        let output = checkout.sandbox.run(Command::bash(r#"cat >"./$1""#).arg(path).stdin(bytes)).await?;
        match output.success() {
            true => Ok(before),
            false => {
                Err(Failure::with_output(format!("`{path}` could not be written."), output.stderr.text()))
            }
        }
    }

    /// Whether setup built or copied some of the project's own code.
    pub async fn holds_own_code(&self, checkout: &Checkout) -> Result<bool, Failure> {
        let output = checkout.sandbox.run(Command::bash(include_str!("holds_own_code.sh"))).await?;
        Ok(!output.success() || !output.stdout.text().trim().is_empty())
    }

    /// Has jobs wait for this proof's setup, if what it makes is what their own would. A worker's never is shared.
    pub fn offer_to_share(&self) -> Option<SnapshotLock> {
        let is_like_a_jobs = !self.withholds && !self.is_workers && self.config.warm.is_none();
        is_like_a_jobs.then(|| snapshot::begin_making(&self.core, self.repo.name())).flatten()
    }

    /// Keeps a snapshot of a sandbox that has run only setup, and goes on in a new one.
    pub async fn share(
        &self,
        checkout: Checkout,
        recipe: &RepoEnvironment,
        used: Option<UsedFiles>,
    ) -> Result<Checkout, Failure> {
        let Some(snapshots) = SnapshotCache::open(&self.core, &self.stand_in, recipe).await else {
            return Ok(checkout);
        };
        self.status.begin("Saving the setup for jobs", "");
        checkout.steps(&self.stand_in).note_setup().await?;
        checkout.sandbox.stop().await;
        let folder = self.sandbox_folder();
        let commit = self.commit;
        // In a task of its own, since a copy goes on though its future is dropped.
        let shared = self
            .sharing
            .spawn(async move { snapshots.capture(&folder, commit, &Restored::default(), used).await });
        if let Err(failure) = shared.await? {
            tracing::warn!("what setup made was not shared: {}", failure.why);
        }
        let checkout = self.start(recipe, &checkout.toolchains).await?;
        checkout.steps(&self.stand_in).forget_setup().await?;
        Ok(checkout)
    }

    /// Removes all that the proof left on disk.
    pub async fn clear(&self) {
        self.sharing.close();
        self.sharing.wait().await;
        for folder in [self.sandbox_folder(), folder_of(&self.core, self.repo.name())] {
            if let Err(error) = sandbox::remove_state(&folder).await {
                tracing::warn!(%error, "a proof's checkout was left behind");
            }
        }
    }
}
