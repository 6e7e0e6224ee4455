//! What each forge has to offer the tests. [`Repo`](crate::Repo) describes the methods.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use crate::front::{Reply, Request};
use crate::standin::StandIn;
use crate::{IssueView, Outcome, Person, PullView, Role, Verdict};

/// How long to wait for something that is sure to happen.
pub(crate) const PATIENCE: Duration = Duration::from_mins(2);

pub(crate) struct NewReview<'a> {
    pub by: Person,
    pub verdict: Verdict,
    pub body: &'a str,
    pub comments: &'a [(&'a str, u64, &'a str)],
}

#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn serve(&self, request: Request) -> Reply;
    /// The bot's.
    fn token(&self) -> String;
    fn complaints(&self) -> Vec<String>;
    fn standin(&self) -> &StandIn;

    async fn create(&self, owner: Option<Person>, name: &str) -> String;
    async fn fork(&self, path: &str, by: Person, name: &str) -> String;
    async fn set_role(&self, path: &str, person: Person, role: Role);
    async fn make_public(&self, path: &str);
    async fn protect(&self, path: &str, branch: &str);
    /// Waits until the API shows a branch at a commit.
    async fn notice(&self, path: &str, branch: &str, sha: &str);

    async fn open_pull(&self, path: &str, by: Person, head: &str, branch: &str, title: &str) -> u64;
    async fn pulls(&self, path: &str) -> Vec<PullView>;
    async fn review(&self, path: &str, number: u64, review: NewReview<'_>);
    async fn merge(&self, path: &str, number: u64);
    async fn close(&self, path: &str, number: u64);

    async fn status(&self, path: &str, sha: &str, name: &str, outcome: Outcome, description: &str);
    /// The file that makes CI run at a push, if one is needed.
    fn workflow(&self) -> Option<(&'static str, &'static str)>;
    async fn finish_job(&self, path: &str, sha: &str, passed: bool, log: &str);

    async fn file_issue(&self, path: &str, by: Person, title: &str, body: &str) -> u64;
    async fn comment(&self, path: &str, number: u64, on_pull: bool, by: Person, body: &str);
    async fn label(&self, path: &str, number: u64, by: Person, label: &str);
    async fn edit_issue(&self, path: &str, number: u64, by: Person, body: &str);
    async fn issue(&self, path: &str, number: u64) -> IssueView;
    async fn line_comments(&self, path: &str, number: u64) -> Vec<String>;
}

/// Git with no config but the repository's own.
pub(crate) fn git(dir: &Path) -> std::process::Command {
    let mut command = std::process::Command::new("git");
    command.current_dir(dir).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", dir);
    command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    command.args([
        "-c",
        "user.name=Tester",
        "-c",
        "user.email=tester@example.test",
        "-c",
        "maintenance.auto=false",
    ]);
    command
}

pub(crate) fn succeeded(output: &std::process::Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout.trim_end().to_owned()
}

pub(crate) async fn eventually<T, F: Future<Output = Option<T>>>(
    what: &str,
    mut attempt: impl FnMut() -> F,
) -> T {
    let deadline = std::time::Instant::now() + PATIENCE;
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(std::time::Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// What this crate's own git commands log in with.
pub(crate) fn password(person: Person) -> String {
    format!("password-of-{}", person.login())
}
