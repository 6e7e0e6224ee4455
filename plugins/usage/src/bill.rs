//! Whose a model call is.

use serde::{Deserialize, Serialize};
use threadwright_host::{Person, PlaceId};

/// A piece of work with a total and a budget of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Work {
    /// A job, with all its turns, or an assignment.
    Job(i64),
    /// One turn of a conversation.
    ChatTurn(i64),
    /// A workflow's run, with all its agents.
    Run(i64),
    /// Something that the bot does by itself, by name.
    Chore(String),
}

/// Whose a model call is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bill {
    /// What it is for.
    pub work: Work,
    /// What people know it as, unless that is its kind and its number.
    pub name: Option<String>,
    /// The larger work that this is a part of.
    pub within: Option<Work>,
    /// Who pays.
    pub person: Person,
    /// The repository, as `owner/name` in lower case.
    pub repo: Option<String>,
    /// Where warnings and cards go.
    pub place: PlaceId,
    /// The tag for its cards, by which whoever stops the work voids them.
    pub tag: Option<String>,
}

impl Bill {
    /// A bill with no name, repository, larger work or tag.
    pub fn new(work: Work, person: &Person, place: &PlaceId) -> Self {
        Self {
            work,
            name: None,
            within: None,
            person: person.clone(),
            repo: None,
            place: place.clone(),
            tag: None,
        }
    }
}

impl Work {
    /// How it is stored, and what scripts call it.
    pub(crate) fn key(&self) -> String {
        match self {
            Self::Job(id) => format!("job:{id}"),
            Self::ChatTurn(id) => format!("chat_turn:{id}"),
            Self::Run(id) => format!("run:{id}"),
            Self::Chore(name) => format!("chore:{name}"),
        }
    }
}

/// What people call the work with this key.
pub(crate) fn work_name(key: &str) -> String {
    match key.split_once(':').unwrap_or(("", key)) {
        ("job", id) => {
            id.strip_prefix('-').map_or_else(|| format!("job {id}"), |id| format!("assignment {id}"))
        }
        ("chat_turn", id) => format!("chat turn {id}"),
        ("run", id) => format!("workflow run {id}"),
        (_, name) => name.to_owned(),
    }
}
