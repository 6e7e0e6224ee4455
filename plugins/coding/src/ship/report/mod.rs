//! Reports: what a push would land, computed by the host from a job's commits alone.

mod flag;
mod flags;
mod stack;
mod store;
mod survey;
mod view;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::{Error, Message, Result, Tx};
use threadwright_shelf::{ChangeSet, FileKind, PushRequest, RepoName, Sha};

pub(crate) use flag::{Flag, Kind as FlagKind};
pub(crate) use stack::stale_part;
pub(crate) use store::Stored;
pub(crate) use survey::Survey;
pub(crate) use view::{FIX_PIN, heading, next_step, push_button, small_print, update_button, with_flags};

use crate::context::Core;
use crate::evidence::checks::CheckRun;
use crate::evidence::lines;
use crate::hooks::Moment;
use crate::model::{CommitRange, Event, Job, Landing, Note, PushTrouble, Refusal};
use crate::ship::pull::{self, Plan, Published};
use crate::ship::target;
use crate::workspace::recipe::RepoEnvironment;

/// The hold rule that a report's Push button answers.
pub(crate) const PUSH_RULE: &str = "coding.push";
/// Under this name a push is pinned to its report.
pub(crate) const REPORT_PIN: &str = "report";
/// The most of a diff that is attached or paged.
pub(crate) const LONGEST_PATCH: usize = 5 << 20;
const BRIEFLY: Duration = Duration::from_secs(10);

/// A stored format: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Report {
    pub job: i64,
    pub repo: RepoName,
    /// What the diff starts from, and the commit that would land.
    pub span: CommitRange,
    pub branch: String,
    pub destination: String,
    pub default_branch: String,
    /// Where the branch stands on the remote, if it exists.
    pub expected_tip: Option<Sha>,
    /// Whether the branch has left the job's base behind, so that it must be updated first.
    pub has_moved: bool,
    pub totals: String,
    pub flags: Vec<Flag>,
    pub recipe: RepoEnvironment,
    pub checks: Option<CheckRun>,
    /// Whether it was asked to start from a tag or commit.
    #[serde(default)]
    pub started_elsewhere: bool,
    /// Whether its commits lack the signature or rewriting that config asks for.
    #[serde(default)]
    pub is_unsealed: bool,
    /// Whether its diff is too large to show whole.
    #[serde(default)]
    pub patch_is_cut: bool,
    /// Whether an update has changed what the job adds and removes.
    #[serde(default)]
    pub patch_has_changed: bool,
    /// Stacked jobs of which some change is missing. They stay unshipped.
    #[serde(default)]
    pub left_out: Vec<i64>,
    /// The pull request that the push is for.
    #[serde(default)]
    pub pull: Option<Plan>,
    /// The worker's word can make a push harder, and never easier.
    #[serde(default)]
    pub objections: Vec<Note>,
}

impl Report {
    pub fn request(&self) -> PushRequest {
        PushRequest::new(
            self.span.tip,
            &self.branch,
            &self.destination,
            self.expected_tip,
            &self.default_branch,
        )
    }

    pub fn lacks_checks(&self) -> bool {
        self.checks.is_none() && !self.recipe.checks.is_empty()
    }

    fn check_trouble(&self) -> Option<&'static str> {
        let failed = self.checks.as_ref().is_some_and(|run| !run.has_passed());
        (failed.then_some("Its checks failed."))
            .or(self.lacks_checks().then_some("Its checks have not been run."))
    }

    /// Why a push needs a card of its own, whatever the owner policy says.
    pub fn concerns(&self) -> Vec<String> {
        let flagged = self.flags.iter().filter(|flag| flag.kind.forces_card()).map(Flag::sentence);
        let unsealed = self.is_unsealed.then(|| Note::NotSealed.sentence());
        let is_as_on_base = self.checks.as_ref().is_some_and(CheckRun::fails_only_as_the_base);
        let doubts = self.checks.iter().flat_map(CheckRun::doubts).map(|doubt| lines::sentence(&doubt));
        self.check_trouble()
            .filter(|_| !is_as_on_base)
            .into_iter()
            .chain(unsealed)
            .chain(self.objections.iter().map(|note| note.sentence()))
            .map(str::to_owned)
            .chain(doubts)
            .chain(flagged)
            .collect()
    }

    /// Whether its branch had moved when it was made, or is known to have moved since.
    pub fn is_behind(&self, job: &Job) -> bool {
        self.has_moved || job.push_trouble() == Some(PushTrouble::Behind)
    }

    /// Why it cannot be pushed at all.
    pub fn obstacle(&self, core: &Core) -> Option<String> {
        if self.has_moved && self.started_elsewhere {
            return Some(format!(
                "Job {} does not start from the remote tip of `{}`, so the push would not be a \
                 fast-forward. `job_update` rebases it.",
                self.job, self.branch
            ));
        }
        if self.has_moved {
            return Some(format!(
                "The remote tip of `{}` has moved since job {} began, so the push would not be a \
                 fast-forward. `job_update` {} it.",
                self.branch,
                self.job,
                if self.pull.is_some() { "merges" } else { "rebases" }
            ));
        }
        let required = self.check_trouble().filter(|_| core.repo_config(&self.repo).require_checks);
        let required = required.map(|trouble| {
            format!("{trouble} `require_checks` lets only a commit with passing checks land.")
        });
        required.or_else(|| self.flags.iter().find(|flag| flag.kind.refuses_push()).map(Flag::sentence))
    }
}

/// A report that is computed, and not yet stored.
#[derive(Clone)]
pub(crate) struct Draft {
    report: Report,
    /// The job's commits when it was computed.
    saved: CommitRange,
    changes: Arc<ChangeSet>,
    is_same_patch: Option<bool>,
}

/// How a report learns where the branch stands. A push asks the remote again in any case.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Remote {
    Ask,
    /// If it is slow or fails, the last fetch counts.
    AskBriefly,
    LastFetch,
}

/// Describes what pushing the job would land.
pub(crate) async fn draft(core: &Core, job: &Job, remote: Remote) -> Result<Draft> {
    let saved = job.shippable().ok_or_else(|| job.explain(Refusal::NothingToShip))?;
    let commits = core.commits_of(job).await?;
    let fetched = match remote {
        Remote::Ask => Some(commits.repo().fetch().await.map_err(Error::user)?),
        Remote::AskBriefly => {
            tokio::time::timeout(BRIEFLY, commits.repo().fetch()).await.ok().and_then(Result::ok)
        }
        Remote::LastFetch => None,
    };
    let (head, job) = match fetched {
        Some(head) => (head, pull::refresh(core, job).await?),
        None if pull::uses_fork(core, job).await? => {
            return Err(Error::user(
                "The bot keeps no copy of the fork, so the report needs the remote. `repo_report` asks it.",
            ));
        }
        None => (commits.repo().head().await.map_err(Error::user)?, job.clone()),
    };
    let job = &job;
    let plan = pull::plan(core, job, true).await?;
    let route = target::route(core, &head, job, plan.as_ref()).await?;
    let survey = Survey::take(core, job, saved, route.tip, plan).await?;
    let changes = Arc::clone(&survey.changes);
    let is_same_patch = match job.before_update().filter(|before| *before != saved) {
        Some(before) => {
            let earlier =
                commits.changes(before.base, before.tip, LONGEST_PATCH).await.map_err(Error::user)?;
            Some(same_patch(&earlier, &changes))
        }
        None => None,
    };
    let reader = core.clone();
    let owner = job.clone();
    let is_upstream = survey.is_upstream;
    let mut report =
        core.host.read(move |sql| survey.report(&reader, sql, &owner, route.branch, head.branch)).await?;
    report.patch_has_changed = is_same_patch == Some(false);
    if is_upstream {
        return Err(found_upstream(core, job, saved, report).await?);
    }
    Ok(Draft { report, saved, changes, is_same_patch })
}

async fn found_upstream(core: &Core, job: &Job, span: CommitRange, report: Report) -> Result<Error> {
    let branch = report.branch.clone();
    let teller = core.clone();
    let published = Published::after(core, job, &report).await;
    let said = format!("There is nothing to ship: `{branch}` already has the commits of job {}.", job.id);
    let id = job.id;
    let note = move |tx: &Tx<'_>| {
        tx.audit(None, "job.found_upstream", json!({ "job": id, "sha": span.tip, "branch": branch }))?;
        published.store(&teller, tx, &report, None)?;
        teller.apply(tx, &mut Job::load(tx, id)?, Event::Landed { branch, span, how: Landing::Found })
    };
    core.host.write(note).await?;
    Ok(Error::User(said))
}

/// Whether two change sets add and remove the same lines, wherever those now stand.
fn same_patch(one: &ChangeSet, other: &ChangeSet) -> bool {
    let essence = |changes: &ChangeSet| -> Vec<_> {
        let of_file = |file: &threadwright_shelf::FileChange| {
            let lines =
                changes.patch[file.patch_range.clone()].lines().filter(|line| !line.starts_with([' ', '@']));
            let content = file.content.filter(|_| file.kind != FileKind::Text || changes.patch_is_cut);
            (file.path.clone(), lines.collect::<Vec<_>>().join("\n"), content)
        };
        changes.files.iter().map(of_file).collect()
    };
    essence(one) == essence(other)
}

impl Draft {
    pub fn is_current(&self, job: &Job) -> bool {
        !job.is_active() && job.shippable() == Some(self.saved)
    }

    /// Stores it as the job's latest report, and returns what to show.
    pub fn publish(&self, core: &Core, tx: &Tx<'_>, job: &Job) -> Result<Message> {
        if !self.is_current(job) {
            return Err(Error::user(format!(
                "Job {} changed while its report was being made. Ask again.",
                job.id
            )));
        }
        let id = self.report.store(tx)?;
        // It knows better than any earlier push or guess.
        let trouble = self.report.has_moved.then_some((self.saved.tip, PushTrouble::Behind));
        Job::change(tx, job.id, |job| job.push_trouble = trouble)?;
        let mut job = job.clone();
        job.push_trouble = trouble;
        let message = view::message(core, tx, self, id, &job)?;
        core.queue.note_change();
        Ok(core.worded(Moment::Report, message))
    }
}
