//! A job as it is stored, and what can be read from it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::{Caller, Person, PlaceId};
use threadwright_shelf::{RepoName, Sha};

use super::delivery::History;
use super::{
    CommitRange, Delivery, Goal, Handover, Note, Outcome, Owner, Phase, Planning, PullLink, ReplayStep,
    Reviews, Sealed, Shipped, State, Target, Terms, Turn, WorkerRecord, Workspace,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: i64,
    pub repo: RepoName,
    pub work: Work,
    pub owner: Owner,
    pub asker: Person,
    /// All who had a say in its unshipped work, unless that is the asker alone.
    pub requesters: Vec<Person>,
    pub created_at: DateTime<Utc>,
    /// Whether it runs a stranger's code, and so is given nothing.
    pub is_untrusted: bool,
    pub thread: Thread,
    pub goal: Goal,
    /// Where its workspace starts and its commits are to go. Set by the first fetch.
    pub target: Option<Target>,
    pub worker: WorkerRecord,
    pub workspace: Workspace,
    pub turn: Turn,
    /// What is unusual about how its commits were saved.
    pub notes: Vec<Note>,
    /// Why the commit with this id is known not to land as it is.
    pub push_trouble: Option<(Sha, PushTrouble)>,
    #[serde(default)]
    pub planning: Planning,
    #[serde(default)]
    pub reviews: Reviews,
    #[serde(default)]
    pub handover: Handover,
    #[serde(default)]
    pub companions: Option<Companions>,
    /// The jobs that must land before it.
    #[serde(default)]
    pub after: Vec<i64>,
    pub(super) phase: Phase,
    pub(super) delivery: Delivery,
    pub(super) history: History,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Work {
    Task { text: String },
    Command { command: String, message: Option<String> },
    Adopted { from: String },
    Stack { parts: Vec<ReplayStep> },
    Revert { part: ReplayStep },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PushTrouble {
    /// Its branch has moved on.
    Behind,
    /// The remote did not take it, for another reason.
    Refused,
}

/// The other repositories that a job's worker may read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Companions {
    pub repos: Vec<RepoName>,
    /// Whose right to read them it uses, and from where.
    pub caller: Caller,
}

/// Where a job speaks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Thread {
    /// An adopted job has none until it first runs.
    pub place: Option<PlaceId>,
    /// Where it was asked for.
    pub origin: Option<PlaceId>,
    /// The ids of the first two people who wrote there.
    pub speakers: Vec<String>,
    /// Whether it was asked for where only some can read.
    pub is_private: bool,
}

impl Job {
    /// A job that has not run, and has no number yet.
    pub fn new(repo: RepoName, work: Work, asker: Person, now: DateTime<Utc>) -> Self {
        Self {
            id: 0,
            repo,
            work,
            owner: Owner::People,
            asker,
            requesters: Vec::new(),
            created_at: now,
            is_untrusted: false,
            thread: Thread::default(),
            goal: Goal::default(),
            target: None,
            worker: WorkerRecord::default(),
            workspace: Workspace::default(),
            turn: Turn::default(),
            notes: Vec::new(),
            push_trouble: None,
            planning: Planning::default(),
            reviews: Reviews::default(),
            handover: Handover::default(),
            companions: None,
            after: Vec::new(),
            phase: Phase::Ended(Outcome::Done),
            delivery: Delivery::Empty,
            history: History::default(),
        }
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    pub fn delivery(&self) -> Delivery {
        self.delivery
    }

    pub fn state(&self) -> State {
        self.phase.state()
    }

    /// Whether a turn is queued or under way.
    pub fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Ended(_))
    }

    /// Whether a worker or a command may still start something in this turn.
    pub fn is_working(&self) -> bool {
        matches!(self.phase, Phase::Working)
    }

    pub fn is_pushing(&self) -> bool {
        matches!(self.delivery, Delivery::Pushing { .. })
    }

    pub fn is_shipped(&self) -> bool {
        matches!(self.delivery, Delivery::Shipped(_))
    }

    pub fn is_discarded(&self) -> bool {
        matches!(self.delivery, Delivery::Discarded(_))
    }

    pub fn is_removed(&self) -> bool {
        self.delivery == Delivery::Removed
    }

    /// Its commits as the host holds them, whatever has become of them.
    pub fn saved(&self) -> Option<CommitRange> {
        match self.delivery {
            Delivery::Open(span) | Delivery::Pushing { span, .. } | Delivery::Shipped(span) => Some(span),
            Delivery::Discarded(span) => span,
            Delivery::Empty | Delivery::Removed => None,
        }
    }

    /// Its commits, if they can be shipped.
    pub fn shippable(&self) -> Option<CommitRange> {
        self.saved().filter(|_| self.delivery.is_open())
    }

    /// Whether it has work that exists nowhere else.
    pub fn is_unshipped(&self) -> bool {
        self.workspace.holds_work() || self.shippable().is_some()
    }

    /// What is known to keep its commits from landing.
    pub fn push_trouble(&self) -> Option<PushTrouble> {
        let (sha, trouble) = self.push_trouble?;
        (self.shippable()?.tip == sha).then_some(trouble)
    }

    /// What it last shipped.
    pub fn shipped(&self) -> Option<&Shipped> {
        self.history.shipped.as_ref()
    }

    /// How the host last rewrote its commits.
    pub fn sealed(&self) -> Option<Sealed> {
        self.history.sealed
    }

    /// Its commits before the last update, to tell whether that changed the patch.
    pub fn before_update(&self) -> Option<CommitRange> {
        self.history.before_update
    }

    /// The terms of the plugin that it works for, if it does.
    pub fn terms(&self) -> Option<&Terms> {
        match &self.owner {
            Owner::People => None,
            Owner::Caller(terms) | Owner::Review(terms) => Some(terms),
        }
    }

    pub fn terms_mut(&mut self) -> Option<&mut Terms> {
        match &mut self.owner {
            Owner::People => None,
            Owner::Caller(terms) | Owner::Review(terms) => Some(terms),
        }
    }

    /// Whether it is an assignment that may only look.
    pub fn is_reader(&self) -> bool {
        self.terms().is_some_and(|terms| !terms.writes)
    }

    /// The job that it reviews, if it is a review.
    pub fn reviewed_job(&self) -> Option<i64> {
        match &self.owner {
            Owner::Review(terms) => terms.subject.as_ref().map(|subject| subject.job),
            Owner::People | Owner::Caller(_) => None,
        }
    }

    pub fn is_review(&self) -> bool {
        self.reviewed_job().is_some()
    }

    /// Its thread, unless it speaks in the place of whoever assigned it.
    pub fn own_thread(&self) -> Option<&PlaceId> {
        self.thread.place.as_ref().filter(|_| self.terms().is_none())
    }

    pub fn requesters(&self) -> &[Person] {
        if self.requesters.is_empty() { std::slice::from_ref(&self.asker) } else { &self.requesters }
    }

    pub fn set_requesters(&mut self, people: impl IntoIterator<Item = Person>) {
        self.requesters.clear();
        for person in people {
            if self.requesters.iter().all(|known| known.id != person.id) {
                self.requesters.push(person);
            }
        }
    }

    /// Notes that a person's words reach its worker. Those who had a say in what has shipped no longer count.
    pub fn add_requester(&mut self, person: &Person) {
        let earlier = if self.is_shipped() { Vec::new() } else { self.requesters().to_vec() };
        self.set_requesters(earlier.into_iter().chain([person.clone()]));
    }

    /// Whose account this turn's model calls go on.
    pub fn payer(&self) -> &Person {
        self.turn.by.as_ref().unwrap_or(&self.asker)
    }

    /// The jobs that it stacks, until they have landed.
    pub fn stacked(&self) -> &[ReplayStep] {
        match &self.work {
            Work::Stack { parts } if self.history.shipped.is_none() => parts,
            _ => &[],
        }
    }

    /// A copy whose checkouts start from `base`.
    pub fn based_on(&self, base: Option<Sha>) -> Self {
        Self { target: self.target.clone().map(|target| Target { base, ..target }), ..self.clone() }
    }

    pub fn companion_repos(&self) -> &[RepoName] {
        self.companions.as_ref().map_or(&[], |companions| &companions.repos)
    }

    pub fn pull(&self) -> Option<&PullLink> {
        self.goal.pull_branch.as_ref()?.pull.as_ref()
    }

    /// The worker's own word that the task is not simply done.
    pub fn objection(&self) -> Option<Note> {
        [Note::Blocked, Note::Pushback].into_iter().find(|note| self.notes.contains(note))
    }
}
