//! What only the stand-ins can be made to do. On Gitea, each of these fails the test.

use std::path::PathBuf;

use crate::{Forge, Repo};

/// A run of CI that has no job to show.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workflow {
    /// Its file cannot be read.
    Invalid,
    /// Nothing starts until a maintainer approves.
    AwaitsApproval,
    /// It has stopped at a deployment that a person starts. This is the only one that GitLab's stand-in knows.
    Gated,
    /// It had nothing to do.
    Skipped,
    /// It has passed.
    Passed,
}

impl Forge {
    /// Makes the GitHub App `wright`, installs it on these owners, and returns the `[forges.test]` section for it.
    pub fn install_app(&self, owners: &[&str]) -> String {
        let file = self.app_key_file();
        let id = self.backend.standin().install_app(&file, owners);
        format!(
            "[forges.test]\nkind = \"github\"\nurl = \"{}\"\napp_id = {id}\napp_key_file = {file:?}\n",
            self.url()
        )
    }

    /// The file with the App's private key.
    pub fn app_key_file(&self) -> PathBuf {
        self.folder.path().join("app.pem")
    }

    /// Ends every token that the App has, and says how long later ones last.
    pub fn expire_app_tokens(&self, life_in_seconds: i64) {
        self.backend.standin().expire_app_tokens(life_in_seconds);
    }

    /// Each token that the App was given, as its repositories and its permissions.
    pub fn app_tokens(&self) -> Vec<String> {
        self.backend.standin().app_tokens()
    }

    /// The file with a new fine-grained token of the bot's, which covers one owner for a week.
    pub fn owner_token(&self, owner: &str) -> PathBuf {
        let file = self.folder.path().join(format!("{owner}-token"));
        std::fs::write(&file, self.backend.standin().owner_token(owner)).unwrap();
        file
    }

    /// Says which of GitHub's permissions no token has, such as `workflows` or `statuses`.
    pub fn withhold(&self, permissions: &[&'static str]) {
        self.backend.standin().withhold(permissions);
    }
}

impl Repo {
    /// Starts the workflow `deploy` on a commit, in place of its earlier run there.
    pub fn start_workflow(&self, sha: &str, workflow: Workflow) {
        self.backend.standin().start_workflow(self.path(), sha, workflow);
    }

    /// Switches off GitLab's CI/CD.
    pub fn switch_off_ci(&self) {
        self.backend.standin().switch_off_ci(self.path());
    }

    /// Has a GitHub ruleset with a rule of this type refuse pushes to a branch.
    pub fn add_rule(&self, branch: &str, rule: &str) {
        self.backend.standin().add_rule(self.path(), branch, rule);
    }

    /// Puts a pull request in the merge queue, which then drops it.
    pub fn eject(&self, number: u64) {
        self.backend.standin().eject(self.path(), number);
    }

    /// Replies in the first thread on a line. Gitea's API cannot.
    pub fn reply(&self, number: u64, line: u64, by: crate::Person, body: &str) {
        self.backend.standin().reply(self.path(), number, line, by, body);
    }

    /// Resolves the first thread on a line. Gitea's API cannot.
    pub fn resolve(&self, number: u64, line: u64) {
        self.backend.standin().resolve(self.path(), number, line);
    }
}
