//! What the host knows of a job's workspace without looking inside.

use serde::{Deserialize, Serialize};

use super::LeftBehind;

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
    /// Whether it holds work beside the job's commits: other commits, or what is in `left_behind`.
    pub has_strays: bool,
    pub left_behind: LeftBehind,
    /// A sentence on each submodule that could not be checked out.
    pub missing_submodules: Vec<String>,
}

impl Workspace {
    /// Whether removing it would lose something.
    pub fn holds_work(&self) -> bool {
        self.unsaved || self.has_strays
    }

    /// Gives it up. Its folder is removed later.
    pub fn release(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
    }
}
