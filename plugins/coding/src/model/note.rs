//! What is unusual about a job's work, or about how its commits were saved. The names are stored.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Leftovers,
    HooksFailed,
    HooksSkipped,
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
                "The repository's hooks refused the host's commit, so it was made without them."
            }
            Self::HooksSkipped => "The job was stopped, so the host's commit was made without hooks.",
            Self::GitRestored => "The workspace's `.git` was gone. Its files were saved as they stood.",
            Self::Unfinished => "A merge or rebase was left unfinished, so files may hold conflict markers.",
            Self::BaseRewritten => {
                "History below the job's base was rewritten, so its files were saved as one commit."
            }
            Self::PrivateFiles => {
                "A configured private file was committed, so the work was saved as one commit without it."
            }
            Self::Strays => {
                "The workspace holds other commits (on a branch, detached or stashed) that are not part of this. The workspace stays until `job_discard`."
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
