//! What follows a push: its pull request is opened or updated, and its thread follows the forge.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use threadwright_forge::{Forges, NewPull, Project, Pull, PullState};
use threadwright_host::{Error, PlaceId, Result, Text, Tx};
use threadwright_shelf::Sha;

use super::describe::{Description, REPORT_HEADING, describe};
use super::follow::Follow;
use super::{Plan, access, project, replies};
use crate::config::PullOptions;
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
    #[serde(default)]
    options: PullOptions,
}

/// A pull request that tells of the push, and what could not be added to it.
#[derive(Clone)]
pub(super) struct Opened {
    pub pull: PullLink,
    troubles: Vec<String>,
}

impl Opened {
    pub fn with_troubles(&self, text: Text) -> Text {
        self.troubles
            .iter()
            .fold(text, |text, trouble| text.line().then(Text::prose(&format!("⚠ {trouble}"))))
    }
}

impl Announcement {
    /// Safe to repeat. What people wrote in the body stays: a later report goes below it.
    pub async fn make(&self, core: &Core, project: &Project) -> threadwright_forge::Result<Opened> {
        let (sha, Description { title, body }) = (self.sha.to_string(), &self.description);
        let known = match self.plan.number {
            Some(number) => Some(project.pull(number).await?).filter(|pull| pull.state == PullState::Open),
            None => None,
        };
        let is_new = known.is_none();
        let pull = match known {
            Some(pull) => pull,
            None => {
                let mut new =
                    NewPull::new(&sha, &self.branch, &self.plan.into, title, body).draft(self.options.draft);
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
        let troubles = if is_new { self.add_extras(project, &pull).await } else { Vec::new() };
        Ok(Opened { pull: PullLink::of(&pull), troubles })
    }

    /// The pull request stands whatever becomes of these. A forge refuses a whole list for one wrong reviewer.
    async fn add_extras(&self, project: &Project, pull: &Pull) -> Vec<String> {
        let PullOptions { labels, reviewers, .. } = &self.options;
        let mut troubles = Vec::new();
        if !labels.is_empty()
            && let Err(error) = project.label_pull(pull.number, labels).await
        {
            troubles.push(format!("Its labels could not be set. {error}"));
        }
        for reviewer in reviewers.iter().filter(|reviewer| !reviewer.eq_ignore_ascii_case(&pull.author)) {
            if let Err(error) = project.request_review(pull.number, reviewer).await {
                troubles.push(format!("`{reviewer}` could not be asked for a review. {error}"));
            }
        }
        troubles
    }
}

/// The repository's, with those who had a say in the job among the reviewers.
fn options_for(core: &Core, project: &Project, job: &Job) -> PullOptions {
    let mut options = core.repo_config(&job.repo).pull_request.clone();
    let configured = options.reviewers.iter().map(|name| name.trim().trim_start_matches('@'));
    let names: BTreeSet<_> = configured.chain(access::logins(project, job)).map(str::to_lowercase).collect();
    options.reviewers = names.into_iter().collect();
    options
}

/// How far the forge has been told of a push.
#[derive(Clone, Default)]
pub(crate) struct Published {
    has_forge: bool,
    opened: Option<Opened>,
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
                let options = options_for(core, &project, job);
                let announcement = Announcement {
                    sha: report.span.tip,
                    branch: report.branch.clone(),
                    plan,
                    description,
                    options,
                };
                match announcement.make(core, &project).await {
                    Ok(opened) => published.opened = Some(opened),
                    Err(error) => published.postponed = Some((announcement, error.to_string())),
                }
            }
            Ok::<_, Error>(published)
        };
        tell.await
            .inspect_err(|error| tracing::warn!(%error, "the forge was not told of a push"))
            .unwrap_or_default()
    }

    pub fn pull(&self) -> Option<&PullLink> {
        self.opened.as_ref().map(|opened| &opened.pull)
    }

    pub fn store(&self, core: &Core, tx: &Tx<'_>, report: &Report, asked_in: Option<&PlaceId>) -> Result<()> {
        let job = Job::change(tx, report.job, |job| {
            if let Some(plan) = &report.pull {
                let pull =
                    self.pull().cloned().or(job.goal.pull_branch.take().and_then(|proposal| proposal.pull));
                job.goal.pull_branch = Some(PullBranch {
                    branch: report.branch.clone(),
                    fork: plan.fork.clone(),
                    is_own: plan.is_own,
                    pull,
                });
            }
        })?;
        replies::note_push(tx, job.id, report.span)?;
        let Some(place) = job.reachable_place(tx)?.or(asked_in).filter(|_| self.has_forge) else {
            return Ok(());
        };
        let number = job.pull().map(|pull| pull.number);
        let postponed = self.postponed.clone().map(|(announcement, _)| announcement);
        Follow::begin(core, tx, job.id, place, report.span.tip, number, postponed)
    }

    /// A line for the news of the push.
    pub fn show(&self, report: &Report, text: Text) -> Text {
        match (&self.opened, &self.postponed, &report.pull) {
            (Some(opened), ..) => opened.with_troubles(text.line().then(opened.pull.show())),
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
