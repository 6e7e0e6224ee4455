//! A stretch of work by the job's worker, in a workspace that is ready.

use std::sync::Arc;

use threadwright_worker::agent::AgentError;
use threadwright_worker::{AgentBrief, Assignment, Brief, Secret};

use super::prompt;
use crate::assignment::{JobSupervisor, Runner};
use crate::context::attachments::Post;
use crate::context::workers::Worker;
use crate::evidence::preview::ShowPages;
use crate::model::{Failure, Job, LastWords};
use crate::store::journal;
use crate::words::summary;
use crate::workspace::Checkout;
use crate::workspace::recipe::RepoEnvironment;

impl Runner<'_> {
    /// Has the worker go on with its transcript until it gives a last message.
    pub(crate) async fn run_worker(&self, checkout: &Checkout) -> Result<(), Failure> {
        let crew = self.core.crew()?;
        let id = self.id;
        let begin = |job: &mut Job| {
            job.workspace.used = true;
            job.workspace.unsaved |= !job.is_reader() && !job.is_planning();
        };
        let job = self.change(begin).await?;
        let worker = Worker::of(self.core, &job)?;
        let transcript = self.core.host.read(move |sql| journal::transcript(sql, id)).await?;
        let began = transcript.len();
        let standing = prompt::standing(self.core, checkout, &job).await?;
        let task = job.task();

        let secrets =
            checkout.config.secrets.iter().map(|(name, secret)| Secret::new(name, &secret.description));
        let mut tools = checkout.kit.tools.clone();
        if let Some(thread) = job.own_thread() {
            tools.insert(0, Arc::new(Post::new(&self.core.host, id, thread)));
            if checkout.config.pictures && RepoEnvironment::of(self.core, &job.repo).await?.preview.is_some()
            {
                tools.push(Arc::new(ShowPages { host: self.core.host.clone(), job: id }));
            }
        }
        let supervisor = JobSupervisor::new(self, &job).steering_in(&checkout.sandbox);
        let assignment = Assignment::new(&crew, &checkout.sandbox, &supervisor)
            .secrets(secrets.collect())
            .tools(tools)
            .only(job.terms().and_then(|terms| terms.tools.clone()));

        self.live.phase(if job.is_review() { "Reviewing" } else { "Working" });
        self.live.update(|now| now.thinking = true);
        let account = match worker {
            Worker::BuiltIn(model) => {
                let brief = Brief::new(model, &job.payer().id, standing, task)
                    .resuming(transcript, job.worker.was_stopped);
                assignment.work(brief).await.map_err(|error| Failure {
                    is_passing: matches!(error, AgentError::Quota { .. } | AgentError::Unavailable { .. }),
                    ..error.into()
                })?
            }
            Worker::Outside(resolved) => {
                self.keep_with(&resolved).await?;
                let brief = AgentBrief::new(resolved, self.live.pending_usage.clone(), standing, task);
                self.delegate(&assignment, brief.resuming(transcript, job.worker.was_stopped)).await?
            }
        };
        self.live.update(|now| now.thinking = false);
        let transcript = self.core.host.read(move |sql| journal::transcript(sql, id)).await?;
        let from_people = self.core.host.read(move |sql| journal::places_from_people(sql, id)).await?;
        let account = summary::of(&transcript, &from_people, began, &account);
        self.change(move |job| job.turn.account = Some(LastWords::Worker(account))).await?;
        Ok(())
    }
}
