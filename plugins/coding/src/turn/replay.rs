//! Puts commits on top of a branch's fresh tip: for an update, a stack, a revert or people's commits.
//! Conflicts go to the worker.

use threadwright_host::Tx;
use threadwright_shelf::Sha;

use crate::assignment::Runner;
use crate::model::{Failure, Job, ReplayStep};
use crate::store::journal;
use crate::workspace::{Checkout, Replayed};

impl Runner<'_> {
    pub(super) async fn replay(&self, checkout: &Checkout) -> Result<(), Failure> {
        loop {
            let job = self.job().await?;
            let Some(replay) = job.turn.replay.clone() else { return Ok(()) };
            let (Some(base), Some(reached)) = (replay.base, replay.reached) else {
                return Err(Failure::new("The branch's tip was not fetched."));
            };
            let Some(part) = replay.parts.first() else {
                checkout.place_files(&job).await?;
                let id = self.id;
                return Ok(self.core.host.write_retrying(move |tx| complete(tx, id, base)).await?);
            };
            if !replay.conflicted {
                let (phase, step) = match &part.merge {
                    Some(name) => ("Merging", format!("merge {name}")),
                    None => ("Rebasing", format!("rebase job {} onto {}", part.job, reached.short())),
                };
                self.live.phase(phase);
                self.live.step(step);
                self.change(|job| job.workspace.used = true).await?;
                checkout.obtain(&job, Some(base)).await?;
                if let Some(target) = &job.target {
                    checkout.steps(&job).set_upstream(&target.branch, base).await?;
                }
                if let Replayed::Conflicts(files) = checkout.replay(&job, part, reached).await? {
                    checkout.follow_links(&job, part, base).await?;
                    self.hand_over(checkout, part, files).await?;
                    continue;
                }
            } else {
                self.run_worker(checkout).await?;
            }
            let merged = if part.merge.is_some() { part.span.tip } else { reached };
            let before = reached;
            let Some(reached) = checkout.steps(&job).end_of_replay(before, merged).await? else {
                return Err(Failure::new(
                    "The worker did not finish resolving the conflicts, so nothing was changed.",
                ));
            };
            if replay.conflicted && reached == before {
                return Err(Failure::new(format!(
                    "The worker dropped all of job {} over the conflicts, so nothing was changed.",
                    part.job
                )));
            }
            checkout.follow_links(&job, part, base).await?;
            self.change(move |job| {
                if let Some(replay) = &mut job.turn.replay {
                    replay.parts.drain(..1);
                    replay.reached = Some(reached);
                    replay.conflicted = false;
                }
            })
            .await?;
        }
    }

    async fn hand_over(&self, checkout: &Checkout, part: &ReplayStep, files: String) -> Result<(), Failure> {
        if let Err(error) =
            self.core.check_worker(&self.job().await?.worker.staff, checkout.commits.repo().name())
        {
            let why = format!(
                "These files conflict, and only a model can resolve that, so nothing was changed. {error}"
            );
            return Err(Failure::with_output(why, files));
        }
        let about = self.core.job(part.job).await?.summary(|text| self.core.redact(text));
        let doing = if part.revert.is_some() { "a revert of" } else { "the commits of" };
        let text = self.core.redact(&match &part.merge {
            Some(name) => format!(
                "From the host: it is merging `{name}` into your branch, and these files conflict:\n{files}\n\
                 Resolve the conflicts, keeping the intent of both sides. Then `git add` the files and run \
                 `git commit --no-edit`. Do not abort the merge, or rebase."
            ),
            None => format!(
                "From the host: it is rebasing {doing} job {} ({about}) onto newer commits, and these files conflict:\n{files}\n\
                 Resolve the conflicts, keeping the intent of both sides. Then `git add` the files and run \
                 `git rebase --continue` until the rebase is over. Do not abort it, or skip a commit.",
                part.job
            ),
        });
        let id = self.id;
        let store = self.core.host.write_retrying(move |tx| {
            Job::change(tx, id, |job| {
                job.turn.replay.iter_mut().for_each(|replay| replay.conflicted = true)
            })?;
            journal::tell(tx, id, &text)
        });
        Ok(store.await?)
    }
}

fn complete(tx: &Tx<'_>, id: i64, base: Sha) -> threadwright_host::Result<()> {
    let mut job = Job::load(tx, id)?;
    if let Some(handed_in) = job.turn.replay.take().and_then(|replay| replay.handed_in) {
        let note =
            "From the host: people have added commits to your branch, which `git log` shows. Keep them.";
        journal::tell(tx, id, note)?;
        job.handover.take(handed_in);
        job.turn.import = None;
    }
    job.workspace.unsaved = true;
    job.target.iter_mut().for_each(|target| target.base = Some(base));
    job.save(tx)
}
