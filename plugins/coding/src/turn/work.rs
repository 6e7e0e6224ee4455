//! The working part of a turn: fetch, workspace, setup, then a replay, a command or the model.

use threadwright_host::Result;
use threadwright_shelf::Sha;

use threadwright_worker::Assignment;
use threadwright_worker::sandbox::{self, Command};

use super::network::Gate;
use super::supervisor::Overseer;
use super::{Cut, Runner, outside};
use crate::job::{Account, CommandState, Ending, Failure, Job, Part, Span, Target, Work};
use crate::site::{self, Site};
use crate::{errand, pull, target, words};

const INTERRUPTED: &str = "The bot restarted while the command ran, so its outcome is unknown. It was not run \
again; Resume does that.";

impl Runner<'_> {
    pub(super) async fn work(&self) -> Result<(), Cut> {
        let job = self.job().await.map_err(Failure::from)?;
        if job.turn.command == Some(CommandState::Started) {
            return Err(Failure::new(INTERRUPTED).into());
        }
        if job.turn.command.is_none() && job.turn.replay.is_none() && !job.turn.needs_worker() {
            return Ok(());
        }
        self.within_limit(Box::pin(self.fetch(job))).await?;
        // The sandbox stops before the work if what setup made is to be shared, or the workspace is to be read-only.
        while self.in_workspace().await? {}
        Ok(())
    }

    /// Settles where the job starts, and where a replay goes.
    async fn fetch(&self, job: Job) -> Result<(), Failure> {
        let replays = job.turn.replay.as_ref().is_some_and(|replay| replay.base.is_none());
        if job.target.is_some() && !replays {
            return Ok(());
        }
        self.live.phase("Fetching");
        let repo = self.core.repo(&job.repo)?;
        let head = repo.fetch().await?;
        let job = pull::refresh(self.core, &job).await?;
        let plan = pull::plan(self.core, &job, false).await?;
        let route = target::route(self.core, &head, &job, plan.as_ref()).await?;
        let start = job.from.filter(|_| job.shipped.is_none() && !replays).or(route.start);
        match (start, plan.as_ref().and_then(|plan| plan.fork.as_ref())) {
            (Some(start), None) => repo.pin(&format!("job-{}/{start}", job.id), start).await?,
            (Some(start), Some(_)) => {
                _ = pull::commits(self.core, &job, plan.as_ref()).await?.fetch_lfs(start).await?
            }
            (None, _) if replays => {
                return Err(Failure::new(format!("`{}` has no commits to build on.", route.branch)));
            }
            (None, _) => {}
        }
        // If someone has rewritten the branch, merging would bring back what they took out.
        let is_rewritten =
            match job.saved.and_then(|span| span.base).zip(start).filter(|_| job.proposal.is_some()) {
                Some((base, tip)) => !self.core.commits_of(&job).await?.is_ancestor(base, tip).await?,
                None => false,
            };
        // A published branch is never rewritten, so it is updated by merging: its own new tip, then its goal's.
        let merges = plan.filter(|_| replays && job.proposal.is_some()).map(|plan| {
            let merge = |(tip, name): (Option<Sha>, String)| {
                Some(Part {
                    job: job.id,
                    span: Span { base: None, tip: tip? },
                    revert: None,
                    merge: Some(name),
                })
            };
            [(start, route.branch.clone()), (route.goal, plan.into)]
                .into_iter()
                .filter_map(merge)
                .collect::<Vec<_>>()
        });
        self.change(move |job| {
            if let Some(replay) = &mut job.turn.replay {
                (replay.base, replay.reached) = (start, start);
                match merges {
                    Some(merges) if is_rewritten => replay.parts.extend(merges),
                    Some(merges) => {
                        (replay.parts, replay.reached) = (merges, job.saved.map(|span| span.tip).or(start))
                    }
                    None => {}
                }
            }
            job.target.get_or_insert(Target { base: start, branch: String::new() }).branch = route.branch;
        })
        .await?;
        Ok(())
    }

    pub(crate) async fn describe(
        &self,
        job: &Job,
        folder: &std::path::Path,
    ) -> Result<sandbox::Spec, Failure> {
        site::describe(self.core, job, folder, Gate::new(self.core, job, self.live)).await
    }

    /// Works in one sandbox, which is gone when this returns. Says whether it stopped after setup.
    async fn in_workspace(&self) -> Result<bool, Cut> {
        let mut making = self.unless_cut(Box::pin(self.make_or_await_snapshot())).await?;
        let start = async {
            self.live.phase("Preparing the workspace");
            let job = self.change(|job| job.workspace.exists = true).await?;
            let start = self.restore(&job).await?;
            let (folder, mut kit) =
                (self.core.workspace_folder(&job), self.core.extensions.equip(&job).await?);
            let spec = match job.is_reader() {
                true => site::describe_bare(self.core, &job, &folder)
                    .await?
                    .read_only_workspace(job.workspace.checked_out),
                false => self.describe(&job, &folder).await?,
            };
            let spec = kit.mounts.iter().fold(spec, |spec, (outside, inside)| spec.mount(outside, inside));
            let spec = outside::equip(self.core, &job, spec, &mut kit);
            if kit.disclosures != job.disclosures {
                let disclosures = kit.disclosures.clone();
                self.change(|job| job.disclosures = disclosures).await?;
            }
            kit.tools.extend(errand::answer_tool(self, &job));
            Site::start(self.core, &job, spec).await.map(|site| (site.with_kit(kit), start))
        };
        let (site, start) = Box::pin(start).await?;
        let mut shared = None;
        let steps = Box::pin(async {
            let job = self.job().await?;
            if job.is_reader() {
                if errand::prepare_to_read(self, &site, &job).await? {
                    return Ok(true);
                }
            } else {
                shared = self.prepare(&site, job, &start).await?;
                if shared.is_some() {
                    return Ok(true);
                }
            }
            drop(making.take());
            self.replay(&site).await?;
            self.run_command(&site).await?;
            self.run_worker(&site).await?;
            Ok(false)
        });
        let outcome = self
            .within_limit(Box::pin(async {
                tokio::select! {
                    biased;
                    ended = site.sandbox.ended() => Err(ended.into()),
                    outcome = steps => outcome,
                }
            }))
            .await;
        site.sandbox.stop().await;
        outside::settle_tab(self.core, self.id, self.live).await;
        self.live.in_call.send_replace(false);
        self.live.update(|now| now.thinking = false);
        if let Some(commit) = shared {
            Box::pin(self.share(commit, &start)).await;
        }
        outcome
    }

    async fn run_command(&self, site: &Site) -> Result<(), Failure> {
        let job = self.job().await?;
        let (Work::Command { command, .. }, Some(_)) = (&job.work, job.turn.command) else { return Ok(()) };
        let (crew, overseer) = (self.core.crew()?, Overseer::new(self, &job));
        let assignment = Assignment::new(&crew, &site.sandbox, &overseer);
        let cleared = assignment.clear(&format!("command-{}", job.turn.number), command).await;
        cleared.map_err(|why| Failure::new(format!("The command was not run. {why}")))?;
        overseer.begin_call().await;
        self.change(|job| {
            job.turn.command = Some(CommandState::Started);
            (job.workspace.used, job.workspace.unsaved) = (true, true);
        })
        .await?;
        self.live.phase("Running");
        self.live.step(format!("$ {}", words::first_line(&self.core.redact(command), 97)));
        let ran = assignment.run(Command::bash(command), None).await?;
        self.change(move |job| {
            (job.turn.command, job.turn.account) = (None, Some(Account::Output(ran.output)));
            job.turn.command_succeeded = ran.exit.success();
            if !ran.exit.success() {
                let failure = Failure::new(format!("The command failed ({}).", ran.exit));
                job.turn.ending.get_or_insert(Ending::Failed(failure));
            }
        })
        .await?;
        self.live.in_call.send_replace(false);
        Ok(())
    }

    async fn run_worker(&self, site: &Site) -> Result<(), Failure> {
        let job = self.job().await?;
        match &job.errand {
            _ if !job.turn.needs_worker() || job.turn.ending.is_some() => Ok(()),
            Some(terms) if terms.schema.is_some() => errand::consult_until_answered(self, site).await,
            _ => self.consult(site).await,
        }
    }
}
