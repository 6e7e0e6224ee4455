//! The working part of a turn: fetch, workspace, setup, then a replay, a command or the model.

mod companions;
mod plan;
mod take_up;

use threadwright_host::{Result, Tx};
use threadwright_jobs::Kit;
use threadwright_worker::Assignment;

use self::companions::Companion;
use super::{answer, outside, review};
use crate::assignment::{Interrupt, JobSupervisor, Runner};
use crate::context::billing;
use crate::model::{CommandState, Event, Failure, Job, LastWords, Outcome, Work};
use crate::workspace::{self, Checkout};

const INTERRUPTED: &str = "The bot restarted while the command ran, so its outcome is unknown. It was not run \
again; Resume does that.";

impl Runner<'_> {
    pub(super) async fn work(&self) -> Result<(), Interrupt> {
        let job = self.job().await?;
        if job.turn.command == Some(CommandState::Started) {
            return Err(Failure::new(INTERRUPTED).into());
        }
        self.within_limit(Box::pin(self.fetch(job))).await?;
        let job = self.within_limit(Box::pin(self.line_up_peoples_commits())).await?;
        if job.turn.command.is_none() && job.turn.replay.is_none() && !job.turn.needs_worker() {
            return Ok(());
        }
        let outcome = Box::pin(self.in_sandboxes(&job)).await;
        self.remove_companions().await;
        outcome
    }

    /// A sandbox is followed by another once setup is shared, and whenever the workspace is locked or unlocked.
    async fn in_sandboxes(&self, job: &Job) -> Result<(), Interrupt> {
        self.settle_plan_and_take_up().await?;
        let companions = self.within_limit(Box::pin(self.bring_companions(job))).await?;
        while self.in_workspace(&companions).await? {
            self.settle_plan_and_take_up().await?;
        }
        Ok(())
    }

    /// People's commits wait while the workspace is read-only, so they come in once a plan is approved.
    async fn settle_plan_and_take_up(&self) -> Result<(), Interrupt> {
        let was_planning = self.job().await?.is_planning();
        self.settle_plan().await?;
        if was_planning {
            self.within_limit(Box::pin(self.line_up_peoples_commits())).await?;
        }
        Ok(())
    }

    /// Works in one sandbox, which is gone when this returns. Says whether another must follow.
    async fn in_workspace(&self, companions: &[Companion]) -> Result<bool, Interrupt> {
        let mut making = self.unless_cut(Box::pin(self.make_or_await_snapshot())).await?;
        let start = async {
            self.live.phase("Preparing the workspace");
            let job = self.change(|job| job.workspace.exists = true).await?;
            let start = self.restore(&job, making.is_some()).await?;
            let folder = self.core.workspace_folder(&job);
            let mut kit =
                if job.is_review() { Kit::default() } else { self.core.extensions.equip(&job).await? };
            let spec = match job.is_reader() {
                true => workspace::describe_bare(self.core, &job, &folder)
                    .await?
                    .read_only_workspace(job.workspace.checked_out),
                false => self.describe(&job, &folder).await?.read_only_workspace(plan::locks_workspace(&job)),
            };
            companions::mount(companions, &mut kit);
            let spec = kit.mounts.iter().fold(spec, |spec, (outside, inside)| spec.mount(outside, inside));
            let spec = outside::equip(self.core, &job, spec, &mut kit);
            if kit.disclosures != job.worker.disclosures {
                let disclosures = kit.disclosures.clone();
                self.change(|job| job.worker.disclosures = disclosures).await?;
            }
            kit.tools.extend(answer::answer_tool(self, &job));
            plan::equip(self.core, &job, &mut kit);
            let checkout = Checkout::start(self.core, &job, spec).await?;
            kit.prompt.extend(companions::describe(companions, &checkout.sandbox));
            Ok::<_, Failure>((checkout.with_kit(kit), start))
        };
        let (checkout, start) = Box::pin(start).await?;
        let mut shared = None;
        let steps = Box::pin(async {
            let job = self.job().await?;
            if job.is_reader() {
                if self.prepare_to_read(&checkout, &job).await? {
                    return Ok(true);
                }
            } else if !plan::locks_workspace(&job) {
                let is_planning = job.is_planning();
                shared = self.prepare(&checkout, job, &start).await?;
                if shared.is_some() {
                    return Ok(true);
                }
                if is_planning {
                    self.change(|job| job.workspace.used = true).await?;
                    return Ok(true);
                }
            }
            drop(making.take());
            self.replay(&checkout).await?;
            self.run_command(&checkout).await?;
            self.run_worker_if_needed(&checkout).await?;
            Ok(self.job().await?.proposed_plan().is_some())
        });
        let outcome = self
            .within_limit(Box::pin(async {
                tokio::select! {
                    biased;
                    ended = checkout.sandbox.ended() => Err(ended.into()),
                    outcome = steps => outcome,
                }
            }))
            .await;
        checkout.sandbox.stop().await;
        billing::bill_pending_usage(self.core, self.id, self.live).await;
        self.live.in_call.send_replace(false);
        self.live.update(|now| now.thinking = false);
        if let Some(commit) = shared {
            Box::pin(self.share(commit, &start)).await;
        }
        outcome
    }

    /// Checks a reader's workspace out, and says whether its sandbox must start again to make that read-only.
    async fn prepare_to_read(&self, checkout: &Checkout, job: &Job) -> Result<bool, Failure> {
        if job.workspace.checked_out {
            return Ok(false);
        }
        checkout.attach(job).await?;
        checkout.check_out(job, None).await?;
        if let Some(part) = job.terms().and_then(|terms| terms.subject.as_ref()) {
            checkout.look_at(job, part).await?;
        }
        self.change(|job| job.workspace.checked_out = true).await?;
        Ok(true)
    }

    async fn run_command(&self, checkout: &Checkout) -> Result<(), Failure> {
        let job = self.job().await?;
        let (Work::Command { command, .. }, Some(_)) = (&job.work, job.turn.command) else { return Ok(()) };
        let crew = self.core.crew()?;
        let supervisor = JobSupervisor::new(self, &job);
        let assignment = Assignment::new(&crew, &checkout.sandbox, &supervisor);
        let cleared = assignment.clear(&format!("command-{}", job.turn.number), command).await;
        cleared.map_err(|why| Failure::new(format!("The command was not run. {why}")))?;
        supervisor.begin_call().await;
        self.change(|job| {
            job.turn.command = Some(CommandState::Started);
            job.workspace.used = true;
            job.workspace.unsaved = true;
        })
        .await?;
        let ran = self.run_step(checkout, &job, "Running", command, None).await?;
        let outcome = match ran.exit.success() {
            true => Outcome::Done,
            false => Outcome::Failed(Failure::new(format!("The command failed ({}).", ran.exit))),
        };
        let core = self.core.clone();
        let id = self.id;
        let store = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            job.turn.command = None;
            job.turn.command_succeeded = ran.exit.success();
            job.turn.account = Some(LastWords::Output(ran.output));
            core.apply(tx, &mut job, Event::WorkEnded(outcome))
        };
        self.core.host.write_retrying(store).await?;
        self.live.in_call.send_replace(false);
        Ok(())
    }

    async fn run_worker_if_needed(&self, checkout: &Checkout) -> Result<(), Failure> {
        let job = self.job().await?;
        match job.terms() {
            _ if !job.turn.needs_worker() || !job.is_working() => Ok(()),
            Some(terms) if terms.schema.is_some() => answer::run_until_answered(self, checkout).await,
            _ if job.is_review() => tokio::select! {
                outcome = self.run_worker(checkout) => outcome,
                () = self.live.after_working(review::TIME_LIMIT) => Err(Failure::new("It took over 15 minutes.")),
            },
            _ => tokio::select! {
                outcome = self.run_worker(checkout) => outcome,
                () = self.live.answered.notified() => Ok(()),
            },
        }
    }
}
