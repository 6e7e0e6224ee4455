//! What is unusual about a job's work, or about how its commits were saved. The names are stored.

use serde::{Deserialize, Serialize};

use super::Job;

/// So many paths or submodules are named in a message. Its data has more.
const MOST_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Leftovers,
    HooksFailed,
    HooksSkipped,
    HooksPassedLimit,
    GitRestored,
    Unfinished,
    BaseRewritten,
    PrivateFiles,
    Strays,
    NotAdded,
    NotSealed,
    Blocked,
    Pushback,
}

impl Note {
    /// Whether it is the worker's own word that the task is not simply done.
    pub fn is_objection(self) -> bool {
        matches!(self, Self::Blocked | Self::Pushback)
    }

    /// Whether it tells of something that only the workspace holds, and so lasts as long as that does.
    pub fn is_about_the_workspace(self) -> bool {
        self == Self::Strays
    }

    pub fn sentence(self) -> &'static str {
        match self {
            Self::Leftovers => "Files left uncommitted were saved in a last commit.",
            Self::HooksFailed => {
                "The repository's hooks refused the bot's commit, so it was made without them."
            }
            Self::HooksSkipped => "The job was stopped, so the bot's commit was made without hooks.",
            Self::HooksPassedLimit => {
                "The repository's hooks went over one of `sandbox.limits`, so the bot's commit was made without them."
            }
            Self::GitRestored => "The workspace's `.git` was gone. Its files were saved as they stood.",
            Self::Unfinished => "A merge or rebase was left unfinished, so files may hold conflict markers.",
            Self::BaseRewritten => {
                "History below the job's base was rewritten, so its files were saved as one commit."
            }
            Self::PrivateFiles => {
                "A configured private file was committed, so the work was saved as one commit without it."
            }
            Self::Strays => {
                "The workspace holds other commits (on a branch, detached or stashed) that are not part of \
                 this. The workspace stays until `job_discard`."
            }
            Self::NotSealed => {
                "The commits lack the signature, trailer or squashing that the config asks for."
            }
            Self::Blocked => "The worker says that something blocked it, so the task may be unfinished.",
            Self::Pushback => "The worker pushes back on the task.",
            Self::NotAdded => "Git could not add some files, such as a nested repository with no commit.",
        }
    }
}

/// What a job wrote that its commits lack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeftBehind {
    pub count: usize,
    /// The first few.
    pub paths: Vec<LeftPath>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeftPath {
    /// With odd bytes spelled out.
    pub path: String,
    pub reason: LeftReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LeftReason {
    Ignored,
    Nested,
    Commits,
    Converted,
    Replaced,
    Refused,
    Unknown,
}

impl LeftBehind {
    /// For a workspace that could not be searched, and so is kept.
    pub fn unknown() -> Self {
        Self { count: 1, paths: vec![LeftPath { path: ".".to_owned(), reason: LeftReason::Unknown }] }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn sentence(&self) -> Option<String> {
        let named: Vec<_> = self.paths.iter().take(MOST_SHOWN).map(LeftPath::words).collect();
        let more = match self.count.saturating_sub(named.len()) {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let list = named.join(", ");
        (!self.is_empty())
            .then(|| format!("Not in the commits: {list}{more}. The workspace stays until `job_discard`."))
    }
}

impl LeftPath {
    fn words(&self) -> String {
        let why = match self.reason {
            LeftReason::Ignored => "git ignores it",
            LeftReason::Nested => "in a submodule or another checkout",
            LeftReason::Commits => "it has commits of its own that exist nowhere else",
            LeftReason::Converted => "as written; git changed its line endings or encoding",
            LeftReason::Replaced => "a copy, made before a checkout wrote over the file",
            LeftReason::Refused => "git did not take it",
            LeftReason::Unknown => "perhaps; the workspace could not be searched",
        };
        format!("`{}` ({why})", self.path.replace('`', "\\x60"))
    }
}

impl Job {
    /// All that its last message and its report warn of, as sentences.
    pub fn warnings(&self) -> Vec<String> {
        let notes = self.notes.iter().map(|note| note.sentence().to_owned());
        let submodules = self.workspace.missing_submodules.iter().take(MOST_SHOWN).cloned();
        notes.chain(self.workspace.left_behind.sentence()).chain(submodules).collect()
    }
}
