//! What a job, its standing and its refusals are called.

use threadwright_host::{Error, Message};

use super::first_line;
use crate::model::{Cause, Delivery, Job, Landing, Note, Outcome, Phase, Refusal, Work};

impl Job {
    /// What its base is called in a report.
    pub fn base_name(&self) -> &str {
        let is_branch = self.goal.from.is_none() && self.goal.pull_branch.is_none();
        self.target.as_ref().filter(|_| is_branch).map_or("the base", |target| &target.branch)
    }

    /// What its cards call it.
    pub fn name(&self) -> String {
        match self.terms() {
            Some(terms) if self.is_reader() => terms.label.clone(),
            Some(terms) => format!("Job {} ({})", self.id, terms.label),
            None => format!("Job {}", self.id),
        }
    }

    /// What people call it by, if it answers a person's question.
    pub fn question_number(&self) -> Option<i64> {
        self.terms().filter(|terms| terms.is_for_a_person && !terms.writes).map(|_| -self.id)
    }

    pub fn title(&self) -> String {
        format!("{} · {}", self.name(), self.repo)
    }

    /// Marks a message as this job's, so that a reply to it reaches the worker from anywhere.
    pub fn mark(&self, message: Message) -> Message {
        self.own_thread().into_iter().fold(message, Message::about)
    }

    /// The request in a line. Redact before cutting, or half a secret would be left.
    pub fn summary(&self, redact: impl Fn(&str) -> String) -> String {
        let whole = match &self.work {
            // A task from someone else's issue starts with its title, quoted.
            Work::Task { text } => text.strip_prefix("> ").unwrap_or(text).to_owned(),
            Work::Command { command, .. } => format!("$ {command}"),
            Work::Adopted { .. } => "Unpushed commits of an adopted clone".to_owned(),
            Work::Revert { part } => format!("Revert job {}", part.job),
            Work::Stack { parts } => {
                let jobs: Vec<_> = parts.iter().map(|part| part.job.to_string()).collect();
                format!("Stack of jobs {}", jobs.join(", "))
            }
        };
        first_line(&redact(&whole), 70)
    }

    /// The first message of its transcript.
    pub fn task(&self) -> String {
        match &self.work {
            Work::Task { text } => match &self.worker.material {
                Some(material) => format!("{text}\n\n{material}"),
                None => text.clone(),
            },
            Work::Command { command, .. } => {
                format!("This job began by running a command in the workspace:\n{command}")
            }
            Work::Adopted { .. } => "This job holds a person's unpushed commits.".to_owned(),
            Work::Stack { .. } => "This job stacks the commits of several finished jobs.".to_owned(),
            Work::Revert { part } => format!("This job reverts the commits of job {}.", part.job),
        }
    }

    /// Where it stands, in a word or two.
    pub fn standing(&self) -> &'static str {
        let outcome = match self.phase() {
            Phase::Queued => return "queued",
            Phase::Paused(_) => return "paused",
            Phase::Working | Phase::Saving(_) | Phase::Checking => return "running",
            Phase::Ended(outcome) => outcome,
        };
        let has_shipped = self.shipped().is_some();
        match (outcome, self.delivery()) {
            (_, Delivery::Shipped(_)) => "shipped",
            (_, Delivery::Discarded(_)) => "discarded",
            (_, Delivery::Removed) => "repository removed",
            (Outcome::Done, _) if let Some(objection) = self.objection_in_words() => objection,
            (Outcome::Done, Delivery::Empty) => "done, no changes",
            (Outcome::Done, _) => "done, unshipped",
            (Outcome::Failed(_), Delivery::Empty) if has_shipped => "shipped, then failed",
            (Outcome::Failed(_), Delivery::Empty) => "failed",
            (Outcome::Failed(_), _) => "failed, unshipped",
            (Outcome::Stopped(_), Delivery::Empty) if has_shipped => "shipped, then stopped",
            (Outcome::Stopped(_), Delivery::Empty) => "stopped",
            (Outcome::Stopped(_), _) => "stopped, unshipped",
        }
    }

    /// What to say in place of "done", if its worker objected.
    pub fn objection_in_words(&self) -> Option<&'static str> {
        self.objection().map(|note| if note == Note::Blocked { "blocked" } else { "met pushback" })
    }

    /// A refusal as an error for the person who asked.
    pub fn explain(&self, refusal: Refusal) -> Error {
        let id = self.id;
        let standing = self.standing();
        Error::User(match refusal {
            Refusal::Active => {
                format!("{} is still {standing}. Wait for it, or stop it with `job_cancel`.", self.name())
            }
            Refusal::Pushing => format!("Job {id} is being pushed. Wait for that."),
            Refusal::RepoRemoved => {
                format!("Job {id}'s repository was removed, so it cannot go on. Start a new job.")
            }
            Refusal::NotAJob => format!("{} is not a job, so it cannot go on. Ask again.", self.name()),
            Refusal::Forgotten => format!(
                "Job {id}'s transcript was removed under `retention.transcripts`, so it cannot go on. \
                 Start a new job."
            ),
            Refusal::NothingToResume => {
                format!("Job {id} is {standing}. `job_amend` asks its worker for more.")
            }
            Refusal::NothingToShip if self.workspace.unsaved => format!(
                "Job {id} has nothing to ship ({standing}). Its work is still in the workspace, and \
                 `job_resume` goes on with it."
            ),
            Refusal::NothingToShip => format!("Job {id} has nothing to ship ({standing})."),
            Refusal::NothingToDiscard => format!("Job {id} has nothing to discard ({standing})."),
            Refusal::UnsavedWork => {
                format!("Job {id} has unsaved work that an update would lose. Run `job_resume` first.")
            }
            Refusal::WentOn => {
                format!("Job {id} has changed since you asked, so it was not discarded. Ask again.")
            }
            Refusal::PushWhileActive => {
                format!("Job {id} is at work again. Wait for it, or stop it with `job_cancel`.")
            }
            Refusal::PushWhilePushing => "It is being pushed right now.".to_owned(),
            Refusal::OtherCommits => {
                "The job's SHA has changed. `repo_report` makes a new report.".to_owned()
            }
            Refusal::OutOfPlace => {
                return Error::fault(format!("job {id} cannot take that step ({standing})"));
            }
        })
    }
}

impl Cause {
    pub fn sentence(&self) -> String {
        let sentence = match self {
            Self::Stopped => "The job was stopped.",
            Self::Paused => "The job has paused.",
            Self::Ended => "The job has ended.",
            Self::WentOn => "This is out of date: the job has started again.",
            Self::Updating => "The job is being updated, and gets a new report.",
            Self::Checking => "Its checks are being run, and it gets a new report.",
            Self::NewCommits => "This report is out of date: the job has newer commits.",
            Self::PlanQuestioned => "A message came, so the worker will go over the plan again.",
            Self::Discarded(by) => return format!("Discarded by {}.", by.name),
            Self::Landed(Landing::Direct) => "It has landed.",
            Self::Landed(Landing::ForPullRequest) => "It has been pushed.",
            Self::Landed(Landing::InStack(stack)) => return format!("Landed as part of job {stack}."),
            Self::Landed(Landing::Found) => "The branch has these commits already.",
            Self::RepoRemoved => "The repository was removed.",
        };
        sentence.to_owned()
    }
}
