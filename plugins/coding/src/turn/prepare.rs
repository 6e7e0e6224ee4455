//! Makes a job's workspace ready for work: from a snapshot or a checkout, with its files, services and setup.

use std::sync::OnceLock;

use threadwright_host::{Message, Text, Tone, Tx};
use threadwright_shelf::Sha;
use threadwright_worker::Assignment;
use threadwright_worker::sandbox::{self, Command, OwnFiles};

use crate::assignment::{JobSupervisor, Runner};
use crate::context::attachments;
use crate::live::Printed;
use crate::model::{Failure, Job, Note};
use crate::store::journal;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;
use crate::workspace::snapshot::{self, Restored, SnapshotCache, SnapshotLock, UsedFiles};
use crate::workspace::{Checkout, toolchains};

/// What a workspace holds as its sandbox starts.
pub(super) struct Start {
    recipe: RepoEnvironment,
    snapshots: Option<SnapshotCache>,
    /// `None` if it was there already.
    new: Option<Restored>,
    /// What its setup was seen to use.
    used: OnceLock<Option<UsedFiles>>,
}

fn is_new(job: &Job) -> bool {
    let state = &job.workspace;
    !(state.checked_out || state.set_up || state.used || state.unsaved || state.has_strays)
}

impl Runner<'_> {
    /// Installs what is missing of the repository's toolchains. Work on other versions than an owner chose is refused.
    pub(crate) async fn bring_toolchains(&self, job: &Job) -> Result<(), Failure> {
        let recipe = RepoEnvironment::of(self.core, &job.repo).await?;
        let show = |line: &str| {
            self.live.phase("Installing toolchains");
            self.live.step(words::first_line(&self.core.redact(line), 97));
        };
        let provided = toolchains::give(self.core, &job.repo, &recipe.toolchains, &show).await?;
        if provided.problems.is_empty() || job.is_reader() {
            return Ok(());
        }
        let problems = provided.problems.join(" ");
        if recipe.is_provisional {
            return self.go_on_despite(job, "toolchains", Failure::new(problems)).await;
        }
        Err(Failure::new(format!(
            "{problems} Resume tries again, and `toolchains` in the repository's config sets another version."
        )))
    }

    /// Tells the job's thread and its worker of a part of the environment that is missing.
    async fn go_on_despite(&self, job: &Job, part: &str, failure: Failure) -> Result<(), Failure> {
        let why = self.core.redact(&failure.why);
        let output = failure.output.map(|output| self.core.redact(&output)).unwrap_or_default();
        let text = Text::prose(&format!("{why} The job goes on without that."));
        let message = words::show_output(Message::new(text), &output, "setup.txt").tone(Tone::Attention);
        let for_worker = format!(
            "From the host: {why} Your task may still be possible, or may be to mend this.\n\n{output}"
        );
        let key = format!("job:{}:{part}", job.id);
        let job = job.clone();
        let tell = move |tx: &Tx<'_>| {
            if job.turn.needs_worker() && !job.workspace.set_up {
                journal::tell(tx, job.id, for_worker.trim_end())?;
            }
            job.own_thread().map_or(Ok(()), |thread| tx.progress(thread, &key, message))
        };
        Ok(self.core.host.write_retrying(tell).await?)
    }

    /// Of the jobs that would each make the same snapshot, one does, and the rest wait for it.
    pub(super) async fn make_or_await_snapshot(&self) -> Result<Option<SnapshotLock>, Failure> {
        let mut job = self.job().await?;
        if !job.workspace.holds_work() && sandbox::is_broken_overlay(&self.core.workspace_folder(&job)) {
            job = self.change(|job| job.workspace.release()).await?;
        }
        self.bring_toolchains(&job).await?;
        let recipe = RepoEnvironment::of(self.core, &job.repo).await?;
        let snapshots = SnapshotCache::open(self.core, &job, &recipe).await;
        let Some(snapshots) = snapshots.filter(|_| is_new(&job) && job.saved().is_none()) else {
            return Ok(None);
        };
        let Some(newest) = self.newest_if_untouched(&job).await? else { return Ok(None) };
        self.live.phase("Preparing the workspace");
        snapshots.check_out_if_needed(newest, Some(&job)).await;
        if !snapshots.lacks(newest).await {
            return Ok(None);
        }
        let making = snapshot::begin_making(self.core, &job.repo);
        if making.is_none() {
            self.live.phase("Waiting for another job's setup");
            let _clock_stands = self.live.waiting_for_other_jobs();
            snapshots.until_made().await;
        }
        Ok(making)
    }

    /// Restores a snapshot, if the job has no workspace yet.
    pub(super) async fn restore(&self, job: &Job, is_making: bool) -> Result<Start, Failure> {
        let folder = self.core.workspace_folder(job);
        let is_new = is_new(job);
        let recipe = RepoEnvironment::of(self.core, &job.repo).await?;
        let snapshots = SnapshotCache::open(self.core, job, &recipe).await;
        if is_new && folder.exists() {
            // It was cut off while being made.
            sandbox::remove_state(&folder).await?;
        }
        let new = match &snapshots {
            Some(snapshots) if is_new => Some(snapshots.restore(job, job.saved(), &folder, is_making).await?),
            _ => is_new.then(Restored::default),
        };
        Ok(Start { recipe, snapshots, new, used: OnceLock::new() })
    }

    /// Returns upstream's newest commit if the sandbox, which has run nothing else, is to stop and be shared.
    pub(super) async fn prepare(
        &self,
        checkout: &Checkout,
        mut job: Job,
        start: &Start,
    ) -> Result<Option<Sha>, Failure> {
        if !job.workspace.checked_out {
            if job.saved().is_some() {
                job = self.change(|job| job.workspace.used = true).await?;
            }
            let missing = checkout
                .take_over(&job, job.saved(), start.new.as_ref().unwrap_or(&Restored::default()))
                .await?;
            if job.saved().is_none()
                && start.new.as_ref().is_some_and(|new| new.is_set_up)
                && let Some(files) = OwnFiles::of(&self.core.workspace_folder(&job)).await
            {
                self.live.untouched.get_or_init(|| files);
            }
            if missing != job.workspace.missing_submodules {
                job = self.change(|job| job.workspace.missing_submodules = missing).await?;
            }
        } else if checkout.reattach(&job).await? {
            job = self.change(|job| job.notes.push(Note::GitRestored)).await?;
        }
        checkout.place_files(&job).await?;
        match checkout.start_services().await {
            Err(failure) if start.recipe.is_provisional => {
                self.go_on_despite(&job, "services", failure).await?
            }
            started => started?,
        }
        let shared = if job.workspace.set_up { None } else { self.set_up(checkout, &job, start).await? };
        if !(job.workspace.checked_out && job.workspace.set_up) {
            self.change(|job| (job.workspace.checked_out, job.workspace.set_up) = (true, true)).await?;
        }
        if shared.is_none() {
            // Only now, since they are this job's alone.
            attachments::place(&self.core.host, &checkout.sandbox, &job.worker.attachments).await;
        }
        Ok(shared)
    }

    async fn set_up(&self, checkout: &Checkout, job: &Job, start: &Start) -> Result<Option<Sha>, Failure> {
        let is_set_up = start.new.as_ref().is_some_and(|new| new.is_set_up);
        let setup = start.recipe.setup.as_ref().filter(|_| !is_set_up);
        if let Some(setup) = setup {
            // A Resume after a failure then goes on from what was downloaded.
            self.change(|job| job.workspace.checked_out = true).await?;
            let step = self.run_step(checkout, job, "Setting up", setup, None);
            // What `warm` builds must not outlive a change to its sources, unless the operator says that it may.
            let ran = if start.snapshots.is_some() && checkout.config.warm.is_none() {
                let (ran, used) = UsedFiles::during(&checkout.sandbox, step).await;
                start.used.get_or_init(|| used);
                ran?
            } else {
                step.await?
            };
            if !ran.exit.success() {
                let why = format!("The repository's `setup` failed ({}).", ran.exit);
                if !job.turn.needs_worker() && !start.recipe.is_provisional {
                    let fix = "`repo_checks` or the config changes it, and `repo_prepare` works out another.";
                    return Err(Failure::with_output(format!("{why} {fix} Then Resume."), ran.output));
                }
                checkout.steps(job).note_setup().await?;
                self.go_on_despite(job, "setup", Failure::with_output(why, ran.output)).await?;
                return Ok(None);
            }
        }
        let may_share = setup.is_some() || checkout.config.warm.is_some();
        let newest = if may_share { self.newest_if_untouched(job).await? } else { None };
        let is_wanted = match (newest, &start.snapshots, &start.new) {
            (Some(commit), Some(snapshots), Some(new)) if !new.is_overlay => snapshots.lacks(commit).await,
            _ => false,
        };
        let warm = checkout.config.warm.as_ref().filter(|_| is_wanted);
        if let Some(warm) = warm {
            checkout.steps(job).forget_setup().await?;
            let ran =
                self.run_step(checkout, job, "Warming up", warm, Some(checkout.config.check_timeout)).await?;
            if !ran.exit.success() {
                tracing::warn!("`warm` failed on {} ({}). What it built is kept.", job.repo, ran.exit);
            }
        }
        if !is_set_up || warm.is_some() {
            checkout.steps(job).note_setup().await?;
        }
        Ok(newest.filter(|_| is_wanted))
    }

    pub(super) async fn run_step(
        &self,
        checkout: &Checkout,
        job: &Job,
        phase: &'static str,
        command: &str,
        limit: Option<std::time::Duration>,
    ) -> Result<threadwright_worker::Ran, Failure> {
        self.live.phase(phase);
        self.live.step(format!("$ {}", words::first_line(&self.core.redact(command), 97)));
        let crew = self.core.crew()?;
        let supervisor = JobSupervisor::new(self, job);
        let printed = Printed::default();
        let sink = printed.clone();
        let command = Command::bash(command).on_output(move |bytes| sink.push(bytes));
        let assignment = Assignment::new(&crew, &checkout.sandbox, &supervisor);
        Ok(self.live.showing(&printed, assignment.run(command, limit)).await?)
    }

    /// Upstream's newest commit, if the workspace has held nothing else.
    async fn newest_if_untouched(&self, job: &Job) -> Result<Option<Sha>, Failure> {
        let repo = self.core.repo(&job.repo)?;
        let base = job.target.as_ref().and_then(|target| target.base);
        let newest = repo.branch_tip(&repo.default_branch()).await?;
        Ok(newest.filter(|_| newest == base && !job.workspace.used && !job.is_untrusted))
    }

    /// Keeps a snapshot of a stopped sandbox for later jobs.
    pub(super) async fn share(&self, commit: Sha, start: &Start) {
        self.live.phase("Saving the setup for later jobs");
        let share = async {
            let job = self.job().await?;
            let folder = self.core.workspace_folder(&job);
            match (&start.snapshots, &start.new) {
                (Some(snapshots), Some(from)) => {
                    snapshots.capture(&folder, commit, from, start.used.get().cloned().flatten()).await
                }
                _ => Ok(()),
            }
        };
        if let Err(failure) = share.await {
            tracing::warn!("what setup made was not shared: {}", failure.why);
        }
    }
}
