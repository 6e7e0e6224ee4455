//! A job's commits in people's hands, and their commits in the job's.

use serde::{Deserialize, Serialize};
use threadwright_shelf::{Commit, Sha};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Handover {
    pub shared: Option<SharedBranch>,
    /// People's commits that the job has taken up, as they made them.
    pub taken: Vec<Commit>,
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
}

impl Handover {
    /// Whether people have had its commits, or have added to them.
    pub fn has_begun(&self) -> bool {
        self.shared.is_some() || !self.taken.is_empty()
    }

    /// Whether a person handed this commit in. Its id may have changed since.
    pub fn has_taken(&self, commit: &Commit) -> bool {
        self.taken.iter().any(|it| it.author_email == commit.author_email && it.subject == commit.subject)
    }

    pub fn take(&mut self, handed_in: HandedIn) {
        if let Some((shared, tip)) = self.shared.as_mut().zip(handed_in.shared_tip) {
            shared.seen = tip;
        }
        self.taken.extend(handed_in.commits);
    }
}
