//! Brings people's commits into a job: from its shared branch, a bundle or a patch. A replay does the work.

use threadwright_shelf::{Commit, JobRepo, Sha};

use crate::assignment::Runner;
use crate::model::{CommitRange, Failure, HandedIn, Job, Replay, ReplayStep};
use crate::ship::handover;

/// Commits of people's, and where they leave the history that the job has.
struct Addition {
    from: Sha,
    tip: Sha,
    /// Where they leave the branch that the job is for.
    upstream: Option<Sha>,
}

impl Runner<'_> {
    /// Adds them to this turn's replay, and returns the job. It waits for unsaved work, and for a plan.
    pub(super) async fn line_up_peoples_commits(&self) -> Result<Job, Failure> {
        let job = self.job().await?;
        let has_begun = job.turn.replay.as_ref().is_some_and(|replay| replay.handed_in.is_some());
        // Their conflicts would need a worker that may write.
        if has_begun || job.workspace.unsaved || job.is_planning() {
            return Ok(job);
        }
        let shared_tip = handover::incoming(self.core, &job).await.unwrap_or_else(|error| {
            // A push asks again, so nothing is left behind.
            tracing::warn!(%error, "the shared branch could not be read");
            None
        });
        if shared_tip.is_none() && job.turn.import.is_none() {
            return Ok(job);
        }
        let replay = self.replay_with(&job, shared_tip).await?;
        let line_up = move |job: &mut Job| {
            job.turn.replay = Some(replay);
            // The host may have rewritten the job's commits since the workspace made them.
            job.workspace.checked_out &= job.turn.replay.as_ref().is_some_and(|replay| replay.conflicted);
        };
        Ok(self.change(line_up).await?)
    }

    async fn replay_with(&self, job: &Job, shared_tip: Option<Sha>) -> Result<Replay, Failure> {
        let base = job.target.as_ref().and_then(|target| target.base);
        let base = base.ok_or_else(|| Failure::new("The repository has no commits to build on."))?;
        let own = job.saved().map_or(base, |span| span.tip);
        let commits = self.core.commits_of(job).await?;
        let repo = commits.repo();
        let goal = repo.branch_tip(job.goal.branch.as_ref().unwrap_or(&repo.default_branch())).await?;
        let shared = shared_tip.zip(job.handover.shared.as_ref().map(|shared| shared.seen));

        let at_rest = Replay { base: Some(base), reached: Some(own), ..Replay::default() };
        let mut replay = job.turn.replay.clone().unwrap_or(at_rest);
        let mut handed_in = HandedIn { shared_tip, ..HandedIn::default() };
        for (tip, known) in shared.into_iter().chain(job.turn.import.map(|tip| (tip, own))) {
            let mut addition = Addition::of(&commits, tip, known, goal).await?;
            let is_shared = Some(tip) == shared_tip;
            let theirs = self.by_people(&commits, &addition).await?;
            if is_shared {
                handed_in.commits.extend(theirs);
            } else {
                handed_in.imported.extend(theirs);
            }
            let has_all_of_job = commits.is_ancestor(own, tip).await?;
            if is_shared && !has_all_of_job && !commits.is_ancestor(known, tip).await? {
                let job_since = CommitRange { base: Some(known), tip: own };
                addition.replace_shared(&commits, job, base, job_since, &mut replay).await?;
                continue;
            }
            if has_all_of_job && job.turn.replay.is_none() && replay.parts.is_empty() {
                // Nothing is rebased, so their commits keep their ids.
                replay.base = Some(addition.base_after(&commits, base).await?);
                replay.reached = Some(tip);
                addition.from = tip;
            }
            replay.parts.push(ReplayStep::rebase(job.id, CommitRange { base: Some(addition.from), tip }));
        }
        Ok(Replay { handed_in: Some(handed_in), ..replay })
    }

    async fn by_people(&self, commits: &JobRepo, addition: &Addition) -> Result<Vec<Commit>, Failure> {
        let config = self.core.config();
        let mut theirs = Vec::new();
        for commit in commits.changes(Some(addition.from), addition.tip, 0).await?.commits {
            let is_the_bots =
                commit.author == config.author_name && commit.author_email == config.author_email;
            let is_upstream = match addition.upstream {
                Some(upstream) => commits.is_ancestor(commit.sha, upstream).await?,
                None => false,
            };
            theirs.extend((!is_the_bots && !is_upstream).then_some(commit));
        }
        Ok(theirs)
    }
}

impl Addition {
    async fn of(commits: &JobRepo, tip: Sha, known: Sha, goal: Option<Sha>) -> Result<Self, Failure> {
        let unrelated = || Failure::new("The commits that were handed in share no history with the job's.");
        let mut from = commits.merge_base(known, tip).await?.ok_or_else(unrelated)?;
        let upstream = match goal {
            Some(goal) => commits.merge_base(goal, tip).await?,
            None => None,
        };
        if let Some(upstream) = upstream
            && commits.is_ancestor(from, upstream).await?
        {
            from = upstream;
        }
        Ok(Self { from, tip, upstream })
    }

    /// People have rewritten what was shared. Their history takes its place, or what they took out would come back.
    async fn replace_shared(
        &self,
        commits: &JobRepo,
        job: &Job,
        base: Sha,
        job_since: CommitRange,
        replay: &mut Replay,
    ) -> Result<(), Failure> {
        let seen = job_since.base.unwrap_or(base);
        let is_published = job.goal.pull_branch.is_some();
        let is_only_the_job = replay
            .parts
            .iter()
            .all(|part| part.job == job.id && part.span.tip == job_since.tip && part.merge.is_none());
        let fits = is_only_the_job
            && self.upstream != Some(self.tip)
            && commits.is_ancestor(base, seen).await?
            && commits.is_ancestor(seen, job_since.tip).await?
            && (!is_published || commits.is_ancestor(base, self.tip).await?);
        if !fits {
            return Err(Failure::new(format!(
                "The shared branch was rewritten in a way that the job cannot follow, so nothing was changed. On \
                 that branch, run `git reset --soft {seen}`, commit and force the push. Then Resume. Deleting the \
                 branch instead leaves the job as it is."
            )));
        }
        let mut from = self.base_after(commits, base).await?;
        if job.turn.replay.is_none() {
            // Nothing of theirs is rebased, so their commits keep their ids.
            replay.base = Some(from);
            replay.reached = Some(self.tip);
            from = self.tip;
        }
        replay.parts = vec![ReplayStep::rebase(job.id, CommitRange { base: Some(from), tip: self.tip })];
        if seen != job_since.tip {
            replay.parts.push(ReplayStep::rebase(job.id, job_since));
        }
        Ok(())
    }

    /// People may have merged or rebased on newer commits of the branch.
    async fn base_after(&self, commits: &JobRepo, base: Sha) -> Result<Sha, Failure> {
        let Some(upstream) = self.upstream.filter(|upstream| *upstream != self.tip) else { return Ok(base) };
        let has_moved =
            commits.is_ancestor(base, upstream).await? || !commits.is_ancestor(base, self.tip).await?;
        Ok(if has_moved { upstream } else { base })
    }
}
