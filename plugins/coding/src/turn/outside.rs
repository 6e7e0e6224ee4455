//! An outside agent as a job's worker: its place in the sandbox, and its bill.

use threadwright_worker::sandbox::Spec;
use threadwright_worker::{AgentBrief, AgentFailure, Assignment, ResolvedAgent};

use crate::assignment::Runner;
use crate::context::workers::Worker;
use crate::context::{Core, billing};
use crate::model::{Failure, Job};
use threadwright_jobs::Kit;

/// Makes room for the job's agent, if it has one. One that cannot work is told of when it is needed.
pub(super) fn equip(core: &Core, job: &Job, spec: Spec, kit: &mut Kit) -> Spec {
    let may_work = job.turn.needs_worker() || job.turn.replay.is_some() || job.worker.staff.worker.is_some();
    match may_work.then(|| Worker::of(core, job)) {
        Some(Ok(Worker::Outside(resolved))) => {
            kit.disclosures.insert(0, resolved.disclosure());
            resolved.equip(spec)
        }
        _ => spec,
    }
}

impl Runner<'_> {
    /// Keeps the job with this agent whatever the config says later, since only it has the session.
    pub(super) async fn keep_with(&self, resolved: &ResolvedAgent) -> Result<(), Failure> {
        resolved.agent().renew_login().await.map_err(|failure| self.failure_of(failure))?;
        resolved.agent().secrets().iter().for_each(|secret| self.core.host.redactor().learn(secret));
        let name = resolved.agent().name().to_owned();
        Ok(self.change(move |job| job.worker.staff.worker = Some(name)).await.map(drop)?)
    }

    pub(super) async fn delegate(
        &self,
        assignment: &Assignment<'_>,
        brief: AgentBrief,
    ) -> Result<String, Failure> {
        let bill = async {
            loop {
                self.live.pending_usage.owed().await;
                billing::bill_pending_usage(self.core, self.id, self.live).await;
            }
        };
        let outcome = tokio::select! {
            outcome = Box::pin(assignment.delegate(brief)) => outcome,
            never = bill => never,
        };
        outcome.map_err(|failure| self.failure_of(failure))
    }

    fn failure_of(&self, failure: AgentFailure) -> Failure {
        Failure {
            why: self.core.redact(&failure.to_string()),
            is_passing: failure.setback.is_some(),
            setback: failure.setback,
            output: failure.output,
        }
    }
}
