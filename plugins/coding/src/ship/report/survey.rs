//! The costly part of a report, which depends only on a job's commits and where its branch stands.

use std::collections::BTreeSet;
use std::sync::Arc;

use rusqlite::Connection;
use threadwright_host::{Error, Result};
use threadwright_shelf::{ChangeSet, JobRepo, Sha};

use super::flag::{Flag, Kind};
use super::{LONGEST_PATCH, Report, flags, stack};
use crate::context::Core;
use crate::evidence::checks;
use crate::model::{CommitRange, Job, Note, Work};
use crate::ship::plan;
use crate::ship::pull::{self, Plan};
use crate::words;
use crate::workspace::recipe::RepoEnvironment;

#[derive(Clone)]
pub(crate) struct Survey {
    pub changes: Arc<ChangeSet>,
    /// Whether the branch has the commits already.
    pub is_upstream: bool,
    saved: CommitRange,
    branch_tip: Option<Sha>,
    flags: Vec<Flag>,
    destination: String,
    has_moved: bool,
    left_out: Vec<i64>,
    pull: Option<Plan>,
}

impl Survey {
    /// It fetches nothing, but for a submodule whose mirror lacks a commit that the job links to.
    pub async fn take(
        core: &Core,
        job: &Job,
        saved: CommitRange,
        branch_tip: Option<Sha>,
        pull: Option<Plan>,
    ) -> Result<Self> {
        let commits = pull::commits(core, job, pull.as_ref()).await?;
        let policy = core.crew()?.policy();
        let config = core.config();
        let left_out = stack::left_out(core, job, saved).await?;
        let shelf = core.shelf()?;
        let compute = async {
            let is_branch_gone = job.delivery().is_open()
                && saved.base.is_some()
                && pull.is_none()
                && !commits.repo().is_work_tree();
            let (base, has_moved, is_upstream) = match branch_tip {
                Some(tip) if commits.is_ancestor(saved.tip, tip).await? => (saved.base, false, true),
                Some(tip) if lies_within(&commits, saved, tip).await? => (Some(tip), false, false),
                Some(_) => (saved.base, true, false),
                None => (saved.base, is_branch_gone, false),
            };
            let (changes, destination) =
                tokio::try_join!(commits.changes(base, saved.tip, LONGEST_PATCH), commits.destination())?;
            let goal = match &pull {
                Some(plan) => commits.repo().branch_tip(&plan.into).await?,
                None => None,
            };
            let mut flags = flags::raise(
                &commits,
                &changes,
                &policy,
                &config.repo(&job.repo),
                core.host.redactor(),
                goal,
            )
            .await?;
            flags.extend(flags::on_links(shelf, &commits, &changes, goal).await?);
            let is_in_goal = async |commit| match goal {
                Some(goal) => commits.is_ancestor(commit, goal).await,
                None => Ok(false),
            };
            let mut authors = BTreeSet::new();
            for commit in changes.commits.iter().filter(|_| !matches!(job.work, Work::Adopted { .. })) {
                let is_known = commit.author_email == config.author_email || job.handover.has_taken(commit);
                if !is_known && !is_in_goal(commit.sha).await? {
                    authors.insert(commit.author_email.clone());
                }
            }
            flags.extend(Flag::of(Kind::OtherAuthor, authors));
            // A new branch carries all that is below its base, which may have been taken off the goal since.
            if let Some(base) = base.filter(|_| pull.is_some() && branch_tip.is_none())
                && !is_in_goal(base).await?
            {
                flags.extend(Flag::of(Kind::BaseGone, [base.short()].into()));
            }
            let missing = left_out.iter().map(|(job, path)| format!("job {job}: {path}"));
            flags.extend(Flag::of(Kind::LeftOut, missing.collect()));
            flags.extend(pull::access::workflow_flag(core, job, &changes, &destination).await);
            Ok::<_, threadwright_shelf::Error>(Self {
                is_upstream,
                saved,
                branch_tip,
                flags,
                destination,
                pull: pull.clone(),
                has_moved: has_moved || !changes.descends_from_base,
                left_out: left_out.iter().map(|(job, _)| *job).collect(),
                changes: Arc::new(changes),
            })
        };
        let mut survey = compute.await.map_err(Error::user)?;
        survey
            .flags
            .extend(Flag::of(Kind::OutsidePlan, plan::paths_outside(core, job, &survey.changes).await?));
        survey.flags.sort_by_key(|flag| flag.kind);
        Ok(survey)
    }

    /// Adds what the store and the config say now.
    pub fn report(
        &self,
        core: &Core,
        sql: &Connection,
        job: &Job,
        branch: String,
        default_branch: String,
    ) -> Result<Report> {
        let is_unsigned =
            core.config().signing_key.is_some() && job.sealed().is_none_or(|it| it.tip != self.saved.tip);
        Ok(Report {
            job: job.id,
            repo: job.repo.clone(),
            span: CommitRange { base: self.changes.base, ..self.saved },
            branch,
            destination: self.destination.clone(),
            default_branch,
            expected_tip: self.branch_tip,
            has_moved: self.has_moved,
            totals: words::totals(&self.changes),
            flags: self.flags.clone(),
            recipe: RepoEnvironment::in_force(core, sql, &job.repo)?,
            checks: checks::stored(core, sql, job, self.saved.tip)?,
            started_elsewhere: job.goal.from.is_some() && job.goal.from == self.saved.base,
            objections: job.notes.iter().copied().filter(|note| note.is_objection()).collect(),
            is_unsealed: is_unsigned || job.notes.contains(&Note::NotSealed),
            patch_is_cut: self.changes.patch_is_cut,
            patch_has_changed: false,
            left_out: self.left_out.clone(),
            pull: self.pull.clone(),
        })
    }
}

/// Whether the remote's tip is the job's base or one of its commits. One below the base would not do: the push
/// would put back commits that someone took off the branch.
async fn lies_within(commits: &JobRepo, span: CommitRange, tip: Sha) -> threadwright_shelf::Result<bool> {
    let is_above_base = match span.base {
        Some(base) => commits.is_ancestor(base, tip).await?,
        None => true,
    };
    Ok(is_above_base && commits.is_ancestor(tip, span.tip).await?)
}
