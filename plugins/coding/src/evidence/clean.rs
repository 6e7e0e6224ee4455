//! A clean checkout of one commit, in a new sandbox. Nothing in it comes from a worker's: not its home, its caches
//! or its ignored files.

use std::path::PathBuf;

use threadwright_worker::sandbox::{self, Spec};

use crate::assignment::{QuietGate, Runner};
use crate::context::Core;
use crate::model::{CommitRange, Failure, Job};
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::snapshot::{Restored, SnapshotCache};
use crate::workspace::{self, Checkout, cleanup};

pub(crate) struct CleanCheckout {
    pub checkout: Checkout,
    pub job: Job,
    /// With none, it stands at the job's base.
    span: Option<CommitRange>,
    restored: Restored,
    folder: PathBuf,
}

impl Runner<'_> {
    /// A clean checkout whose connections to new hosts raise cards.
    pub(super) async fn start_clean(
        &self,
        job: &Job,
        span: Option<CommitRange>,
        recipe: &RepoEnvironment,
    ) -> Result<CleanCheckout, Failure> {
        let folder = self.clean_folder();
        let spec = self.describe(job, &folder).await?;
        CleanCheckout::start(self.core, job, span, recipe, folder, spec).await
    }

    pub(super) fn clean_folder(&self) -> PathBuf {
        self.core.job_folder(self.id).join("sandbox-checks")
    }
}

impl CleanCheckout {
    /// One that reaches only the hosts that are allowed already, and raises no card.
    pub async fn start_quiet(
        core: &Core,
        job: &Job,
        span: Option<CommitRange>,
        recipe: &RepoEnvironment,
        folder: PathBuf,
    ) -> Result<Self, Failure> {
        let spec = workspace::describe(core, job, &folder, QuietGate::for_job(core, job)).await?;
        Self::start(core, job, span, recipe, folder, spec).await
    }

    /// Starts the sandbox that `spec` describes in `folder`, from a snapshot if there is one.
    /// [`Self::fill`] comes next.
    async fn start(
        core: &Core,
        job: &Job,
        span: Option<CommitRange>,
        recipe: &RepoEnvironment,
        folder: PathBuf,
        spec: Spec,
    ) -> Result<Self, Failure> {
        sandbox::remove_state(&folder).await?;
        let restored = match SnapshotCache::open(core, job, recipe).await {
            Some(snapshots) => snapshots.restore(job, span, &folder, false).await?,
            None => Restored::default(),
        };
        let checkout = Checkout::start(core, job, spec.disposable()).await?;
        Ok(Self { checkout, job: job.clone(), span, restored, folder })
    }

    /// Puts in the commit's files and the private ones, starts the services, and says whether setup must run.
    pub async fn fill(&self) -> Result<bool, Failure> {
        let Self { checkout, job, .. } = self;
        checkout.take_over(job, self.span, &self.restored).await?;
        if self.restored.is_set_up {
            checkout.steps(job).forget_setup().await?;
        }
        checkout.place_files(job).await?;
        checkout.start_services().await?;
        Ok(!self.restored.is_set_up)
    }

    /// Ends its processes, and removes its files.
    pub async fn remove(&self) {
        self.checkout.sandbox.stop().await;
        cleanup::remove(&self.folder).await;
    }
}
