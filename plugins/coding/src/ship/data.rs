//! The `data` that scripts get with jobs and reports. `docs/reference/json.md` is generated from these types.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};
use threadwright_host::PlaceId;
use threadwright_shelf::{FileStatus, RepoName, Sha};

use crate::evidence::checks::CheckData;
use crate::model::State;
use crate::ship::report::Flag;
use crate::ship::standing::Need;

/// What `job_show` gives, and `job_list` for each job.
#[derive(Serialize, JsonSchema)]
pub struct JobData<'a> {
    /// Its number.
    pub(crate) job: i64,
    /// Its repository.
    #[schemars(with = "String")]
    pub(crate) repo: &'a RepoName,
    /// Where its latest turn stands. A job whose worker was blocked or pushed back is still `done`.
    pub(crate) state: State,
    /// What became of its commits: `open`, `shipped`, `discarded`, or `removed` with their repository.
    pub(crate) fate: &'a str,
    /// Whether it has work that has not landed.
    pub(crate) unshipped: bool,
    /// Its thread.
    #[schemars(with = "Option<String>")]
    pub(crate) place: Option<&'a PlaceId>,
    /// The id of whoever asked for it.
    pub(crate) user: &'a str,
    /// The request, in one line.
    pub(crate) summary: String,
    /// The branch that it ships to.
    pub(crate) branch: Option<&'a str>,
    /// Its last saved commit.
    #[schemars(with = "Option<String>")]
    pub(crate) sha: Option<Sha>,
    /// The commit that it starts from.
    #[schemars(with = "Option<String>")]
    pub(crate) base: Option<Sha>,
    /// The tokens that its worker has used.
    pub(crate) tokens: u64,
    /// What it waits for from a person. `approval` and `answer`: a card is open. `push`: only the push is left.
    /// `update`: its branch has moved. `attention`: it failed in the last day, has unfinished work, or its push was
    /// refused or needs a card.
    pub(crate) needs: Option<Need>,
}

/// The fields that every report has.
#[derive(Serialize, JsonSchema)]
pub struct ReportData<'a> {
    /// The job's number.
    pub(crate) job: i64,
    /// Its repository.
    #[schemars(with = "String")]
    pub(crate) repo: &'a RepoName,
    /// The commit that a push would land. Give it to `repo_push`.
    #[schemars(with = "String")]
    pub(crate) sha: Sha,
    /// The commit that the diff starts from, unless these are the first commits.
    #[schemars(with = "Option<String>")]
    pub(crate) base: Option<Sha>,
    /// The branch that it would be pushed to.
    pub(crate) branch: &'a str,
    /// The remote that has that branch.
    pub(crate) destination: &'a str,
    /// Where the branch stands on the remote, if it exists.
    #[schemars(with = "Option<String>")]
    pub(crate) expected_tip: Option<Sha>,
    /// Whether it can be pushed as it is. The push may still need a card.
    pub(crate) pushable: bool,
    /// The branch that its pull request would merge into, if it ships by one.
    pub(crate) pull_request_into: Option<&'a str>,
    /// Whether the branch has moved, so that the job must be updated first.
    pub(crate) moved: bool,
    /// After an update, whether the job still adds and removes the same lines.
    pub(crate) same_patch: Option<bool>,
    /// Its commits.
    pub(crate) commits: Vec<CommitData<'a>>,
    /// The files that it changes.
    pub(crate) files: Vec<FileData<'a>>,
    /// What a person should look at before a push.
    pub(crate) flags: &'a [Flag],
    /// The setup and each check, if they ran.
    pub(crate) checks: Option<Vec<CheckData<'a>>>,
    /// What is known of single tests, if anything.
    #[schemars(with = "Option<Map<String, Value>>")]
    pub(crate) tests: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct CommitData<'a> {
    /// Its id.
    #[schemars(with = "String")]
    pub sha: Sha,
    /// The first line of its message.
    pub subject: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct FileData<'a> {
    /// Its path.
    pub path: &'a str,
    /// `added`, `modified`, `deleted` or `renamed`.
    #[schemars(with = "String")]
    pub status: FileStatus,
    /// Lines added.
    pub added: u64,
    /// Lines removed.
    pub removed: u64,
}
