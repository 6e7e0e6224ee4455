//! What people and CI do in one repository.

use std::path::Path;
use std::process::Output;
use std::sync::Arc;

use crate::backend::{Backend, NewReview, eventually, git, password, succeeded};
use crate::{Person, Role};

/// What a status says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Outcome {
    Pending,
    Passed,
    Failed,
}

/// What a review says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Verdict {
    Approve,
    RequestChanges,
    Comment,
    /// Begun, and not sent.
    Draft,
}

/// An issue as the forge has it. Each comment is its author's login, a colon and its text.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct IssueView {
    pub is_open: bool,
    pub comments: Vec<String>,
}

/// A pull request as the forge has it. `state` is `open`, `merged` or `closed`, and `head` is a repository's path.
#[derive(Debug, Clone, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct PullView {
    pub number: u64,
    pub url: String,
    pub state: &'static str,
    pub title: String,
    pub body: String,
    pub author: String,
    pub base: String,
    pub head: String,
    pub branch: String,
    pub sha: String,
    pub is_draft: bool,
    pub labels: Vec<String>,
    pub reviewers: Vec<String>,
}

/// A repository on a [`Forge`](crate::Forge).
#[derive(Clone)]
pub struct Repo {
    pub(crate) backend: Arc<dyn Backend>,
    origin: String,
    path: String,
}

impl Repo {
    pub(crate) fn new(backend: Arc<dyn Backend>, origin: &str, path: &str) -> Self {
        Self { backend, origin: origin.to_owned(), path: path.to_owned() }
    }

    /// Such as `acme/app`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its URL for git, without credentials.
    pub fn url(&self) -> String {
        format!("{}/{}.git", self.origin, self.path)
    }

    /// Changes what a person may do.
    pub async fn set_role(&self, person: Person, role: Role) {
        self.backend.set_role(&self.path, person, role).await;
    }

    /// Refuses every direct push to a branch.
    pub async fn protect(&self, branch: &str) {
        self.backend.protect(&self.path, branch).await;
    }

    /// Has the API say that anyone can read it.
    pub async fn make_public(&self) {
        self.backend.make_public(&self.path).await;
    }

    /// Makes a person's fork.
    pub async fn fork(&self, by: Person, name: &str) -> Self {
        Self { path: self.backend.fork(&self.path, by, name).await, ..self.clone() }
    }

    /// Pushes a commit that writes one file, and returns its SHA. A new branch starts from `main`. A file goes to LFS
    /// if the repository's `.gitattributes` says so.
    pub async fn commit(&self, by: Person, branch: &str, file: &str, content: impl AsRef<[u8]>) -> String {
        let clone = self.clone_as(by, branch).await;
        let (dir, path) = (clone.path(), clone.path().join(file));
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        for args in [
            &["add", "-A"][..],
            &["commit", "-m", &format!("Write {file}")],
            &["push", "origin", &format!("HEAD:refs/heads/{branch}")],
        ] {
            succeeded(&run(dir, args).await);
        }
        let sha = succeeded(&run(dir, &["rev-parse", "HEAD"]).await);
        self.backend.notice(&self.path, branch, &sha).await;
        sha
    }

    /// A file as a fresh clone of a branch has it, with its LFS content.
    pub async fn read(&self, branch: &str, file: &str) -> Vec<u8> {
        assert!(self.tip(branch).await.is_some(), "there is no branch {branch}");
        std::fs::read(self.clone_as(self.keeper(), branch).await.path().join(file)).unwrap()
    }

    /// Where a branch stands.
    pub async fn tip(&self, branch: &str) -> Option<String> {
        let args = ["ls-remote", &self.url_as(self.keeper()), &format!("refs/heads/{branch}")];
        succeeded(&run(Path::new("/"), &args).await).split_whitespace().next().map(str::to_owned)
    }

    /// Opens a pull request into `main` from a branch of `head`, which is this repository or a fork.
    pub async fn open_pull(&self, by: Person, head: &Self, branch: &str, title: &str) -> u64 {
        self.backend.open_pull(&self.path, by, &head.path, branch, title).await
    }

    /// Every pull request, oldest first.
    pub async fn pulls(&self) -> Vec<PullView> {
        let mut pulls = self.backend.pulls(&self.path).await;
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    /// Waits until a pull request shows a commit as its head, which takes Gitea a moment after a push.
    pub async fn wait_for_head(&self, number: u64, sha: &str) {
        let shows =
            || async { self.pulls().await.into_iter().find(|pull| pull.number == number && pull.sha == sha) };
        eventually("the pull request shows the commit", shows).await;
    }

    /// Reviews a pull request. A comment is a file, a line and a text.
    pub async fn review(
        &self,
        number: u64,
        by: Person,
        verdict: Verdict,
        body: &str,
        comments: &[(&str, u64, &str)],
    ) {
        self.backend.review(&self.path, number, NewReview { by, verdict, body, comments }).await;
    }

    /// Merges a pull request with a merge commit.
    pub async fn merge(&self, number: u64) {
        self.backend.merge(&self.path, number).await;
    }

    /// Closes a pull request.
    pub async fn close(&self, number: u64) {
        self.backend.close(&self.path, number).await;
    }

    /// Posts a status as outside CI does. It has no log.
    pub async fn status(&self, sha: &str, name: &str, outcome: Outcome, description: &str) {
        self.backend.status(&self.path, sha, name, outcome, description).await;
    }

    /// Prepares for [`Self::finish_job`]. On Gitea this commits a workflow to `main`, so call it before protecting
    /// or cloning that; each later push then has a pending job.
    pub async fn enable_ci(&self) {
        if let Some((file, text)) = self.backend.workflow() {
            self.commit(Person::Owner, "main", file, text).await;
        }
    }

    /// Ends the job `test` of the forge's own CI, with a log, on a commit that was the tip of a push.
    pub async fn finish_job(&self, sha: &str, passed: bool, log: &str) {
        self.backend.finish_job(&self.path, sha, passed, log).await;
    }

    /// Files an issue.
    pub async fn file_issue(&self, by: Person, title: &str, body: &str) -> u64 {
        self.backend.file_issue(&self.path, by, title, body).await
    }

    /// Comments on an issue.
    pub async fn comment(&self, issue: u64, by: Person, body: &str) {
        self.backend.comment(&self.path, issue, false, by, body).await;
    }

    /// Comments on a pull request.
    pub async fn comment_on_pull(&self, number: u64, by: Person, body: &str) {
        self.backend.comment(&self.path, number, true, by, body).await;
    }

    /// Puts a label on an issue, and makes the label first if need be.
    pub async fn label(&self, issue: u64, by: Person, label: &str) {
        self.backend.label(&self.path, issue, by, label).await;
    }

    /// Replaces an issue's description.
    pub async fn edit_issue(&self, issue: u64, by: Person, body: &str) {
        self.backend.edit_issue(&self.path, issue, by, body).await;
    }

    /// Reads an issue.
    pub async fn issue(&self, number: u64) -> IssueView {
        self.backend.issue(&self.path, number).await
    }

    /// Waits until a comment on an issue has these words.
    pub async fn wait_for_comment(&self, issue: u64, words: &str) -> IssueView {
        let has_them = |issue: &IssueView| issue.comments.iter().any(|comment| comment.contains(words));
        eventually(&format!("a comment says {words:?}"), || async {
            Some(self.issue(issue).await).filter(has_them)
        })
        .await
    }

    /// Waits until a pull request has at least so many comments on lines. Each is as in `carol on a.txt:1: Why?`.
    pub async fn line_comments(&self, number: u64, at_least: usize) -> Vec<String> {
        let read = || async { Some(self.backend.line_comments(&self.path, number).await) };
        eventually("the lines have their comments", || async {
            read().await.filter(|all| all.len() >= at_least)
        })
        .await
    }

    fn keeper(&self) -> Person {
        let owns = |person: &Person| self.path.starts_with(&format!("{}/", person.login()));
        Person::ALL.into_iter().find(owns).unwrap_or(Person::Owner)
    }

    /// The bot's token is never used here, so that a test can look for it among all processes' arguments.
    fn url_as(&self, person: Person) -> String {
        self.url().replace("://", &format!("://{}:{}@", person.login(), password(person)))
    }

    async fn clone_as(&self, person: Person, branch: &str) -> tempfile::TempDir {
        let clone = tempfile::tempdir().unwrap();
        let dir = clone.path();
        succeeded(&run(dir, &["clone", "--no-checkout", &self.url_as(person), "."]).await);
        for start in [format!("origin/{branch}"), "origin/main".into()] {
            if run(dir, &["checkout", "--detach", &start]).await.status.success() {
                break;
            }
        }
        if dir.join(".gitattributes").exists() {
            succeeded(&run(dir, &["lfs", "install", "--local"]).await);
            succeeded(&run(dir, &["lfs", "pull"]).await);
        }
        clone
    }
}

async fn run(dir: &Path, args: &[&str]) -> Output {
    tokio::process::Command::from(git(dir)).args(args).output().await.unwrap()
}
