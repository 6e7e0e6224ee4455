//! The kinds of flag, what each does to a push, and its words.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::short_path;

const MOST_PATHS: usize = 3;
/// Its card is where a person agrees to them.
const MOST_UNPLANNED_PATHS: usize = 15;

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    PrivateFile,
    MissingLfs,
    MissingCommit,
    WorkflowRefused,
    Secret,
    Unsearched,
    Protected,
    OutsidePlan,
    LeftOut,
    BaseGone,
    Submodule,
    OtherAuthor,
    Invisible,
    Ci,
    WorkflowInDoubt,
    BuildScript,
    Dependencies,
    TestsDeleted,
    SubmoduleMoved,
    Symlink,
    Mode,
    Binary,
    Large,
}

impl Kind {
    pub fn refuses_push(self) -> bool {
        matches!(self, Self::PrivateFile | Self::MissingLfs | Self::MissingCommit | Self::WorkflowRefused)
    }

    pub fn is_grave(self) -> bool {
        self.refuses_push() || self.forces_card()
    }

    /// Whether a flag of this kind names files, rather than commits, people or jobs.
    pub fn names_files(self) -> bool {
        !matches!(self, Self::Unsearched | Self::LeftOut | Self::BaseGone | Self::OtherAuthor)
    }

    pub fn why(self) -> &'static str {
        match self {
            Self::PrivateFile => "It was given to the worker in confidence.",
            Self::MissingLfs | Self::MissingCommit => "Nobody else could check it out.",
            Self::WorkflowRefused => {
                "Give the login GitHub's permission for workflows, then ask for a new report."
            }
            Self::WorkflowInDoubt => "GitHub does not tell what this token may do.",
            Self::Secret => "Once pushed, it stays in the history and must be replaced.",
            Self::Unsearched => "A secret in it would go unnoticed.",
            Self::Protected => "The config asks for a person to review it.",
            Self::OutsidePlan => "Nobody has agreed to that.",
            Self::LeftOut => "Part of that job's work would not land.",
            Self::BaseGone => "Someone may have taken those commits off on purpose.",
            Self::Submodule => "It may exist nowhere that others can reach.",
            Self::OtherAuthor => "That person may not have written it.",
            Self::Invisible => "The code may not do what it seems to.",
            Self::Ci => "CI runs it with the repository's secrets.",
            Self::BuildScript => "It runs on the machine of whoever builds or commits.",
            Self::Dependencies => "It can bring in code that nobody here has read.",
            Self::TestsDeleted => "Checks can pass just because those are gone.",
            Self::SubmoduleMoved => "The code behind it is not in this diff.",
            Self::Symlink => "It can point outside the repository.",
            Self::Mode => "A file may become runnable, or stop being so.",
            Self::Binary => "A diff cannot show what is in them.",
            Self::Large => "They make every clone larger for good.",
        }
    }

    pub fn forces_card(self) -> bool {
        matches!(
            self,
            Self::Secret
                | Self::Unsearched
                | Self::Protected
                | Self::OutsidePlan
                | Self::LeftOut
                | Self::BaseGone
                | Self::Submodule
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Flag {
    /// What was found. The gravest kinds come first.
    pub kind: Kind,
    /// The first few paths that it concerns.
    pub paths: Vec<String>,
    /// How many there are.
    pub count: usize,
}

impl Flag {
    pub fn of(kind: Kind, paths: BTreeSet<String>) -> Option<Self> {
        let count = paths.len();
        let most = if kind == Kind::OutsidePlan { MOST_UNPLANNED_PATHS } else { MOST_PATHS };
        (count > 0).then(|| Self { kind, count, paths: paths.into_iter().take(most).collect() })
    }

    pub fn sentence(&self) -> String {
        let what = match self.kind {
            Kind::PrivateFile => "Commits a private file from the config, which can never be pushed",
            Kind::MissingLfs => "Points to LFS content that the job did not store, so it cannot be pushed",
            Kind::MissingCommit => {
                "Links to a commit that no submodule's upstream has, so it cannot be pushed"
            }
            Kind::WorkflowRefused => {
                "Changes a workflow, which the bot's login may not push until it has that permission"
            }
            Kind::WorkflowInDoubt => {
                "Changes a workflow, which GitHub takes only if the token has the Workflows permission"
            }
            Kind::Secret => "A commit holds a likely secret",
            Kind::Unsearched => "Too large to search wholly for secrets",
            Kind::Protected => "Changes a protected path",
            Kind::OutsidePlan => "Changes paths outside the approved plan",
            Kind::LeftOut => "Lacks a change of a stacked job, which will stay unshipped",
            Kind::BaseGone => "Also publishes its base, which the branch that it is for does not have",
            Kind::OtherAuthor => "A commit claims another author",
            Kind::Invisible => "Adds invisible or direction-changing characters",
            Kind::Ci => "Changes CI",
            Kind::BuildScript => "Changes a build script or hook",
            Kind::Dependencies => "Changes a dependency manifest",
            Kind::TestsDeleted => "Deletes tests",
            Kind::Submodule => "Points a submodule at a commit that cannot be verified",
            Kind::SubmoduleMoved => "Adds or moves a submodule",
            Kind::Symlink => "Adds or changes a symlink",
            Kind::Mode => "Changes a file's mode",
            Kind::Binary => "Has binary files",
            Kind::Large => "Has files over 1 MiB",
        };
        let paths: Vec<_> =
            self.paths.iter().map(|path| format!("`{}`", short_path(path).replace('`', "\\x60"))).collect();
        let more = if self.count > paths.len() {
            format!(" and {} more", self.count - paths.len())
        } else {
            String::new()
        };
        format!("{what}: {}{more}.", paths.join(", "))
    }
}
