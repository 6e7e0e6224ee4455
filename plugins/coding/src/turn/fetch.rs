//! Settles where a job starts, and where a replay goes.

use threadwright_shelf::Sha;

use crate::assignment::Runner;
use crate::model::{CommitRange, Failure, Job, Purpose, Replay, ReplayStep, Target};
use crate::ship::pull::{self, Plan};
use crate::ship::target::{self, Route};

impl Runner<'_> {
    pub(super) async fn fetch(&self, job: Job) -> Result<(), Failure> {
        let new_replay = job.turn.replay.clone().filter(|replay| replay.base.is_none());
        let only_checks = job.turn.purpose == Purpose::Checks && job.turn.import.is_none();
        if only_checks || (job.target.is_some() && new_replay.is_none()) {
            return Ok(());
        }
        self.live.phase("Fetching");
        let repo = self.core.repo(&job.repo)?;
        let head = repo.fetch().await?;
        let job = pull::refresh(self.core, &job).await?;
        let plan = pull::plan(self.core, &job, false).await?;
        let route = target::route(self.core, &head, &job, plan.as_ref()).await?;
        let asked_start = job.goal.from.filter(|_| job.shipped().is_none() && new_replay.is_none());
        let start = asked_start.or(route.start);
        if let Some(start) = start {
            let commits = pull::commits(self.core, &job, plan.as_ref()).await?;
            commits.pin(start).await?;
            if plan.as_ref().is_some_and(|plan| plan.fork.is_some()) {
                commits.fetch_lfs(start).await?;
            }
        }
        let replay = match new_replay {
            Some(replay) => Some(self.aim_replay(&job, replay, &route, plan).await?),
            None => job.turn.replay.clone(),
        };
        self.change(move |job| {
            job.turn.replay = replay;
            let base = job.target.as_ref().map_or(start, |target| target.base);
            job.target = Some(Target { branch: route.branch, base });
        })
        .await?;
        Ok(())
    }

    async fn aim_replay(
        &self,
        job: &Job,
        replay: Replay,
        route: &Route,
        plan: Option<Plan>,
    ) -> Result<Replay, Failure> {
        let Some(start) = route.start else {
            return Err(Failure::new(format!("`{}` has no commits to build on.", route.branch)));
        };
        let mut parts = self.still_to_ship(job, replay.parts).await?;
        let mut reached = start;
        // A published branch is never rewritten, so it is updated by merging: its own new tip, then its goal's.
        if let Some(plan) = plan.filter(|_| job.goal.pull_branch.is_some()) {
            if !self.is_rewritten(job, start).await? {
                parts.clear();
                reached = job.saved().map_or(start, |span| span.tip);
            }
            parts.push(merge(job, start, route.branch.clone()));
            parts.extend(route.goal.map(|goal| merge(job, goal, plan.into)));
        }
        Ok(Replay { parts, base: Some(start), reached: Some(reached), ..Replay::default() })
    }

    /// Leaves out the stacked jobs that have shipped on their own since.
    async fn still_to_ship(&self, job: &Job, parts: Vec<ReplayStep>) -> Result<Vec<ReplayStep>, Failure> {
        let mut left = Vec::new();
        for part in parts {
            let is_stacked = job.stacked().iter().any(|stacked| stacked.job == part.job);
            if !(is_stacked && self.core.job(part.job).await?.is_shipped()) {
                left.push(part);
            }
        }
        Ok(left)
    }

    /// If someone has rewritten the branch, merging would bring back what they took out.
    async fn is_rewritten(&self, job: &Job, tip: Sha) -> Result<bool, Failure> {
        let Some(base) = job.saved().and_then(|span| span.base) else { return Ok(false) };
        Ok(!self.core.commits_of(job).await?.is_ancestor(base, tip).await?)
    }
}

fn merge(job: &Job, tip: Sha, branch: String) -> ReplayStep {
    ReplayStep { job: job.id, span: CommitRange { base: None, tip }, revert: None, merge: Some(branch) }
}
