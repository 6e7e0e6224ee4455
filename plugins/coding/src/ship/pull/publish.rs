//! What follows a push: its pull request is opened or updated, and its thread follows the forge.

use serde::{Deserialize, Serialize};
use threadwright_forge::{Forges, NewPull, Project, PullState};
use threadwright_host::{Error, PlaceId, Result, Text, Tx};
use threadwright_shelf::Sha;

use super::describe::{Description, REPORT_HEADING, describe};
use super::follow::Follow;
use super::{Plan, project};
use crate::context::Core;
use crate::model::{Job, PullBranch, PullLink};
use crate::ship::report::Report;

/// A pushed commit that its pull request does not yet tell of. A stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Announcement {
    sha: Sha,
    branch: String,
    plan: Plan,
    description: Description,
}

impl Announcement {
    /// Safe to repeat. What people wrote in the body stays: a later report goes below it.
    pub async fn make(&self, core: &Core, project: &Project) -> threadwright_forge::Result<PullLink> {
        let (sha, Description { title, body }) = (self.sha.to_string(), &self.description);
        let known = match self.plan.number {
            Some(number) => Some(project.pull(number).await?).filter(|pull| pull.state == PullState::Open),
            None => None,
        };
        let pull = match known {
            Some(pull) => pull,
            None => {
                let mut new = NewPull::new(&sha, &self.branch, &self.plan.into, title, body);
                if let Some((forges, url)) = core.host.service::<Forges>().zip(self.plan.fork.as_ref())
                    && let Some(fork) = forges.project(url)?
                {
                    new = new.in_fork(&fork);
                }
                project.open_pull(&new).await?
            }
        };
        if (self.plan.is_own || pull.body.contains(REPORT_HEADING))
            && pull.state == PullState::Open
            && !pull.body.contains(&sha)
        {
            project.update_pull(pull.number, None, &format!("{}\n\n---\n\n{body}", pull.body)).await?;
        }
        Ok(PullLink::of(&pull))
    }
}

/// How far the forge has been told of a push.
#[derive(Clone, Default)]
pub(crate) struct Published {
    has_forge: bool,
    pub pull: Option<PullLink>,
    /// What is still to be tried, and why it failed.
    postponed: Option<(Announcement, String)>,
}

impl Published {
    /// It cannot fail, since the push has landed whatever the forge says.
    pub async fn after(core: &Core, job: &Job, report: &Report) -> Self {
        let tell = async {
            let Some(project) = project(core, &job.repo)? else { return Ok(Self::default()) };
            let mut published = Self { has_forge: true, ..Self::default() };
            if let Some(plan) = report.pull.clone() {
                let description = describe(core, job, report).await?;
                let announcement =
                    Announcement { sha: report.span.tip, branch: report.branch.clone(), plan, description };
                match announcement.make(core, &project).await {
                    Ok(pull) => published.pull = Some(pull),
                    Err(error) => published.postponed = Some((announcement, error.to_string())),
                }
            }
            Ok::<_, Error>(published)
        };
        tell.await
            .inspect_err(|error| tracing::warn!(%error, "the forge was not told of a push"))
            .unwrap_or_default()
    }

    pub fn store(&self, core: &Core, tx: &Tx<'_>, report: &Report, asked_in: Option<&PlaceId>) -> Result<()> {
        let job = Job::change(tx, report.job, |job| {
            if let Some(plan) = &report.pull {
                let pull =
                    self.pull.clone().or(job.goal.pull_branch.take().and_then(|proposal| proposal.pull));
                job.goal.pull_branch = Some(PullBranch {
                    branch: report.branch.clone(),
                    fork: plan.fork.clone(),
                    is_own: plan.is_own,
                    pull,
                });
            }
        })?;
        let Some(place) = job.reachable_place(tx)?.or(asked_in).filter(|_| self.has_forge) else {
            return Ok(());
        };
        let number = job.pull().map(|pull| pull.number);
        let postponed = self.postponed.clone().map(|(announcement, _)| announcement);
        Follow::begin(core, tx, job.id, place, report.span.tip, number, postponed)
    }

    /// A line for the news of the push.
    pub fn show(&self, report: &Report, text: Text) -> Text {
        match (&self.pull, &self.postponed, &report.pull) {
            (Some(pull), ..) => text.line().then(pull.show()),
            (_, Some((_, why)), _) => {
                text.line().then(Text::prose(&format!("⚠ The pull request will be tried again. {why}")))
            }
            (.., Some(plan)) => text.line().then(Text::prose(&format!(
                "No pull request was opened: merge it into `{}` yourself.",
                plan.into
            ))),
            _ => text,
        }
    }
}
