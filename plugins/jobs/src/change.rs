//! A job's commits and the evidence on them: what a report would say, as of the last fetch.

use std::sync::Arc;
use std::time::Duration;

use threadwright_host::Tone;
use threadwright_shelf::ChangeSet;

/// What pushing a job would land, or did.
#[derive(Clone, Debug)]
pub struct Change {
    /// Its commits, files and patch.
    pub changes: Arc<ChangeSet>,
    /// The branch that it is for.
    pub branch: String,
    /// Where that branch is.
    pub destination: String,
    /// What deserves a second look, gravest first.
    pub flags: Vec<Flag>,
    /// How its checks went.
    pub checks: Checks,
    /// A second model's review, if it has had one.
    pub review: Option<Review>,
    /// What its tests say, one by one.
    pub tests: Vec<Line>,
    /// What the pictures of its web app say.
    pub looks: Vec<Line>,
    /// The pages that look different.
    pub pictures: Vec<PicturePair>,
}

/// One thing that the host found out.
#[derive(Clone, Debug)]
pub struct Line {
    /// Whether it is good or bad news.
    pub tone: Tone,
    /// A sentence, or a label for the names. Code is in backticks.
    pub words: String,
    /// The first of the tests, pages or errors that it is about. They are not the host's words.
    pub names: Vec<String>,
    /// How many there are in all.
    pub count: usize,
}

impl Line {
    /// One that names nothing.
    pub fn new(tone: Tone, words: impl Into<String>) -> Self {
        Self { tone, words: words.into(), names: Vec::new(), count: 0 }
    }

    /// The same, about these.
    pub fn naming(self, names: Vec<String>) -> Self {
        Self { count: names.len(), names, ..self }
    }
}

/// One page at one width, as the host pictured it. [`Apps`](crate::Apps) gives a picture by its id.
#[derive(Clone, Debug, Hash)]
pub struct PicturePair {
    /// The page's path.
    pub path: String,
    /// Whether it is at a phone's width, rather than a desktop's.
    pub is_phone: bool,
    /// At the base, if the app runs there.
    pub before: Option<i64>,
    /// At the job's commit.
    pub after: i64,
}

/// A model's opinion of one commit. It decides nothing.
#[derive(Clone, Debug)]
pub struct Review {
    /// The model's name in the config.
    pub model: String,
    /// What it said, or why it said nothing.
    pub findings: Result<String, String>,
}

/// Something in the commits that deserves a second look.
#[derive(Clone, Debug)]
pub struct Flag {
    /// What and where, with paths in backticks.
    pub sentence: String,
    /// Why that matters.
    pub why: String,
    /// The first few files that it is about, if it is about files.
    pub paths: Vec<String>,
    /// Whether it refuses the push or forces a card.
    pub is_grave: bool,
}

/// The checks of one commit.
#[derive(Clone, Debug, Hash)]
#[non_exhaustive]
pub enum Checks {
    /// The repository has none.
    NotSet,
    /// They have not run on this commit.
    NotRun,
    /// They have.
    Ran {
        /// Each that ran, and the setup if that failed.
        outcomes: Vec<Check>,
        /// How many had no changed file in their paths.
        out_of_scope: usize,
    },
}

/// One command that the host ran on a clean checkout.
#[derive(Clone, Debug, Hash)]
pub struct Check {
    /// The operator's command.
    pub command: String,
    /// Whether it is the setup, after whose failure nothing ran.
    pub is_setup: bool,
    /// Whether it succeeded.
    pub has_passed: bool,
    /// Whether it fails without the job's commits too, and no test shows that the job made it worse.
    pub fails_on_base: bool,
    /// How it ended, in words.
    pub status: String,
    /// How long it took.
    pub time: Duration,
    /// The head and tail of a failure's output.
    pub log: String,
}
