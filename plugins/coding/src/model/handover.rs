//! A job's commits in people's hands, and their commits in the job's.

use serde::{Deserialize, Serialize};
use threadwright_shelf::{Commit, Sha};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handover {
    pub shared: Option<SharedBranch>,
    /// People's commits that the job has taken up from its shared branch, as they made them.
    pub taken: Vec<Commit>,
    /// Those that came in files, where anyone can claim any author.
    #[serde(default)]
    pub imported: Vec<Commit>,
}

/// Where people can get a job's commits, and push their own.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SharedBranch {
    pub branch: String,
    /// The URL of the fork that has it.
    pub fork: Option<String>,
    /// The job has all that the branch held at this commit.
    pub seen: Sha,
}

/// What a replay brings in from people.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct HandedIn {
    pub shared_tip: Option<Sha>,
    pub commits: Vec<Commit>,
    #[serde(default)]
    pub imported: Vec<Commit>,
}

impl Handover {
    /// Whether people have had its commits, or have added to them.
    pub fn has_begun(&self) -> bool {
        self.shared.is_some() || !self.taken.is_empty() || !self.imported.is_empty()
    }

    /// Whether this commit came from the shared branch.
    pub fn has_taken(&self, commit: &Commit) -> bool {
        is_among(&self.taken, commit)
    }

    pub fn has_imported(&self, commit: &Commit) -> bool {
        is_among(&self.imported, commit)
    }

    pub fn take(&mut self, handed_in: HandedIn) {
        if let Some((shared, tip)) = self.shared.as_mut().zip(handed_in.shared_tip) {
            shared.seen = tip;
        }
        self.taken.extend(handed_in.commits);
        self.imported.extend(handed_in.imported);
    }
}

/// A commit's id may have changed since it was handed in.
fn is_among(commits: &[Commit], commit: &Commit) -> bool {
    commits.iter().any(|it| it.author_email == commit.author_email && it.subject == commit.subject)
}
