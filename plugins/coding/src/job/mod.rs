//! A job as it is stored. These types are a stored format: add fields with defaults, and rename nothing.

pub(crate) mod grants;
pub(crate) mod journal;
mod note;
mod store;
mod turn;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::{Person, PlaceId};
use threadwright_shelf::{RepoName, Sha};

pub(crate) use note::Note;
pub(crate) use store::MIGRATIONS;
pub(crate) use turn::{Account, CommandState, Ending, Failure, Part, Purpose, Replay, Turn};

use crate::attachments::Attachment;
use crate::errand::Terms;
use crate::pull::{Proposal, PullLink};
use crate::staff::Staff;
use crate::words::first_line;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Job {
    pub id: i64,
    pub repo: RepoName,
    pub work: Work,
    pub asker: Person,
    /// All who had a say in its unshipped work, unless that is the asker alone.
    #[serde(default)]
    pub requesters: Vec<Person>,
    pub created_at: DateTime<Utc>,
    /// The thread. An adopted job has none until it first runs.
    pub place: Option<PlaceId>,
    /// Where it was asked for.
    pub origin: Option<PlaceId>,
    /// The branch that it was asked to work on, unless that is whichever is the default.
    pub branch: Option<String>,
    /// The tag or commit that it was asked to start from.
    pub from: Option<Sha>,
    /// The published branch that it adds to, if it ships by pull request and has one.
    #[serde(default)]
    pub proposal: Option<Proposal>,
    /// How many of its pull requests have been merged or closed.
    #[serde(default)]
    pub proposals: u32,
    /// Whether it runs a stranger's code, and so is given nothing.
    #[serde(default)]
    pub is_untrusted: bool,
    /// What its worker is shown of the forge, quoted.
    #[serde(default)]
    pub material: Option<String>,
    pub state: State,
    pub fate: Fate,
    /// Where its workspace starts and its commits are to go. Set by the first fetch.
    pub target: Option<Target>,
    /// Its commits, as the host holds them.
    pub saved: Option<Span>,
    /// How the host last rewrote them.
    #[serde(default)]
    pub sealed: Option<Sealed>,
    /// Its commits before the last update, to tell whether that changed the patch.
    pub before_update: Option<Span>,
    /// What it last shipped.
    pub shipped: Option<Shipped>,
    /// The call that is pushing it.
    pub pushing: Option<i64>,
    pub workspace: Workspace,
    pub turn: Turn,
    /// Whether a person stopped the worker, whose unstarted calls must then not run.
    pub was_stopped: bool,
    /// What is unusual about how its commits were saved.
    pub notes: Vec<Note>,
    pub tokens: u64,
    /// Who works on it, where that is not as the repository's config says.
    #[serde(default)]
    pub staff: Staff,
    /// Set while it is an assignment of another plugin's, with no thread or messages of its own.
    #[serde(default)]
    pub errand: Option<Terms>,
    #[serde(default)]
    pub attachments: Vec<Attachment>,
    /// The ids of the first two people who wrote in its thread.
    #[serde(default)]
    pub speakers: Vec<String>,
    /// What extensions want people to know about its worker, as sentences.
    #[serde(default)]
    pub disclosures: Vec<String>,
    /// Whether its transcript has been removed. It cannot go on then: new calls would take old ones' keys, and
    /// with them the answers to their cards.
    #[serde(default)]
    pub is_forgotten: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Work {
    Task { text: String },
    Command { command: String, message: Option<String> },
    Adopted { from: String },
    Stack { parts: Vec<Part> },
    Revert { part: Part },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Queued,
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    Open,
    Shipped,
    Discarded,
    /// Its repository was taken off the shelf.
    Removed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    pub branch: String,
    /// `None` in an empty repository.
    pub base: Option<Sha>,
}

/// The commits that `tip` adds to `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    pub base: Option<Sha>,
    pub tip: Sha,
}

/// The workspace's tip, and the one that the host made of it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sealed {
    pub from: Sha,
    pub tip: Sha,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shipped {
    pub branch: String,
    pub span: Span,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Workspace {
    /// Names its folder. Those of earlier generations are for removing.
    pub generation: u32,
    pub exists: bool,
    /// Whether it stands at the saved commits, or goes on from them.
    pub checked_out: bool,
    pub set_up: bool,
    /// Whether anything but upstream's own code has been in it.
    pub used: bool,
    /// Whether it may hold work that the host does not.
    pub unsaved: bool,
    /// Whether it holds commits beside the job's, on other branches or in stashes.
    pub has_strays: bool,
}

impl Job {
    pub fn new(repo: RepoName, work: Work, asker: Person) -> Self {
        Self {
            id: 0,
            repo,
            work,
            asker,
            requesters: Vec::new(),
            created_at: Utc::now(),
            place: None,
            origin: None,
            branch: None,
            from: None,
            proposal: None,
            proposals: 0,
            is_untrusted: false,
            material: None,
            state: State::Done,
            fate: Fate::Open,
            target: None,
            saved: None,
            sealed: None,
            before_update: None,
            shipped: None,
            pushing: None,
            workspace: Workspace::default(),
            turn: Turn::default(),
            was_stopped: false,
            notes: Vec::new(),
            tokens: 0,
            staff: Staff::default(),
            errand: None,
            attachments: Vec::new(),
            speakers: Vec::new(),
            disclosures: Vec::new(),
            is_forgotten: false,
        }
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

    /// Notes that a person's words reach its worker. Call it before a shipped job is reopened.
    pub fn add_requester(&mut self, person: &Person) {
        let earlier = if self.fate == Fate::Shipped { Vec::new() } else { self.requesters().to_vec() };
        self.set_requesters(earlier.into_iter().chain([person.clone()]));
    }

    /// The jobs that it stacks, until they have landed.
    pub fn stacked(&self) -> &[Part] {
        match &self.work {
            Work::Stack { parts } if self.shipped.is_none() => parts,
            _ => &[],
        }
    }

    pub fn pull(&self) -> Option<&PullLink> {
        self.proposal.as_ref()?.pull.as_ref()
    }

    /// Whose account this turn's model calls go on.
    pub fn payer(&self) -> &Person {
        self.turn.by.as_ref().unwrap_or(&self.asker)
    }

    pub fn is_active(&self) -> bool {
        matches!(self.state, State::Queued | State::Running)
    }

    /// Whether it has work that exists nowhere else.
    pub fn is_unshipped(&self) -> bool {
        let in_workspace = self.workspace.unsaved || self.workspace.has_strays;
        in_workspace || (self.fate == Fate::Open && self.saved.is_some())
    }

    /// Its commits, if they can be shipped.
    pub fn shippable(&self) -> Option<Span> {
        self.saved.filter(|_| self.fate == Fate::Open)
    }

    /// Whether it is an assignment that may only look.
    pub fn is_reader(&self) -> bool {
        self.id < 0
    }

    /// What its cards call it.
    pub fn name(&self) -> String {
        match &self.errand {
            Some(terms) if self.is_reader() => terms.label.clone(),
            Some(terms) => format!("Job {} ({})", self.id, terms.label),
            None => format!("Job {}", self.id),
        }
    }

    pub fn title(&self) -> String {
        format!("{} · {}", self.name(), self.repo)
    }

    /// The request in a line. Redact before cutting, or half a secret would be left.
    pub fn summary(&self, redact: impl Fn(&str) -> String) -> String {
        let whole = match &self.work {
            Work::Task { text } => text.clone(),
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

    /// Where it stands, in a word or two.
    pub fn standing(&self) -> &'static str {
        match (self.state, self.fate, self.saved) {
            (State::Queued, ..) if self.turn.pause.is_some() => "paused",
            (State::Queued, ..) => "queued",
            (State::Running, ..) => "running",
            (_, Fate::Shipped, _) => "shipped",
            (_, Fate::Discarded, _) => "discarded",
            (_, Fate::Removed, _) => "repository removed",
            (State::Done, ..) if let Some(objection) = self.objection() => objection,
            (State::Done, _, Some(_)) => "done, unshipped",
            (State::Done, _, None) => "done, no changes",
            (State::Failed, _, Some(_)) => "failed, unshipped",
            (State::Failed, _, None) => "failed",
            (State::Cancelled, _, Some(_)) => "stopped, unshipped",
            (State::Cancelled, _, None) => "stopped",
        }
    }

    /// What to say in place of "done", if its worker objected.
    pub fn objection(&self) -> Option<&'static str> {
        let words = [(Note::Blocked, "blocked"), (Note::Pushback, "met pushback")];
        words.into_iter().find(|(note, _)| self.notes.contains(note)).map(|(_, words)| words)
    }

    /// Lets a shipped job go on from the branch's fresh tip, and a discarded one from its commits.
    pub fn reopen(&mut self) {
        if self.fate == Fate::Shipped {
            (self.target, self.saved, self.before_update) = (None, None, None);
            self.workspace.checked_out = false;
            self.notes.retain(|note| *note == Note::Strays);
        }
        if self.shipped.is_some() && self.saved.is_none() && !self.workspace.unsaved {
            (self.target, self.workspace.checked_out) = (None, false);
        }
        self.fate = Fate::Open;
    }

    /// Has its next push make a new branch and pull request.
    pub fn end_proposal(&mut self) {
        self.proposals += u32::from(self.proposal.take().is_some());
    }

    /// Gives up the workspace. Its folder is removed later.
    pub fn release_workspace(&mut self) {
        self.workspace = Workspace { generation: self.workspace.generation + 1, ..Workspace::default() };
    }

    /// Marks the cards of its worker.
    pub fn cards_tag(&self) -> String {
        format!("job:{}:cards", self.id)
    }

    /// Marks its worker's questions, which a message in the thread answers too.
    pub fn questions_tag(&self) -> String {
        format!("job:{}:questions", self.id)
    }

    /// Marks the buttons of its last messages.
    pub fn buttons_tag(&self) -> String {
        format!("job:{}:buttons", self.id)
    }
}
