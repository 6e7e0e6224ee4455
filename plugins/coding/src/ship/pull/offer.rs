//! Proposes pull requests where a direct push cannot work.

use serde_json::json;
use threadwright_forge::Access;
use threadwright_host::{Button, Message, Result, Text};
use threadwright_shelf::{Repo, RepoName};

use super::project;
use crate::config::Mode;
use crate::context::Core;

/// What keeps the bot from pushing to a branch.
#[derive(Clone, Copy)]
pub(crate) enum Barrier {
    Protected,
    ReadOnly,
}

impl Barrier {
    async fn ask_forge(core: &Core, repo: &RepoName, branch: &str) -> Result<Option<Self>> {
        let Some(project) = project(core, repo)? else { return Ok(None) };
        Ok(match project.access(branch).await? {
            Access::Protected => Some(Self::Protected),
            Access::ReadOnly => Some(Self::ReadOnly),
            _ => None,
        })
    }

    /// The words of a refusal tell little: GitHub has one code for a ruleset and for a leaked secret.
    pub async fn behind(core: &Core, repo: &RepoName, branch: &str, refusal: &str) -> Option<Self> {
        let by_words = refusal.to_lowercase().contains("protected branch").then_some(Self::Protected);
        Self::ask_forge(core, repo, branch).await.ok().flatten().or(by_words)
    }

    /// Adds a button that has the repository ship another way, or says which setting to change.
    pub fn offer(self, core: &Core, repo: &RepoName, branch: &str, mut message: Message) -> Message {
        let (mode, why) = match self {
            Self::Protected => (Mode::PullRequest, format!("`{branch}` is protected.")),
            Self::ReadOnly => (Mode::Fork, "The bot may not push there.".to_owned()),
        };
        let is_fixed = core.repo_config(repo).ship.is_some();
        let how = if is_fixed {
            format!("Set `ship = {}` in the config.", json!(mode))
        } else {
            format!("Jobs can ship {}.", mode.in_words())
        };
        message.text = message.text.line().then(Text::prose(&format!("{why} {how}")));
        if is_fixed {
            return message;
        }
        message.button(Button::command(
            "Use pull requests",
            "repo_shipping",
            json!({ "repo": repo, "mode": mode }),
        ))
    }
}

/// Proposes pull requests for a new repository whose default branch the bot cannot push to.
pub(crate) async fn with_proposal(core: &Core, repo: &Repo, mut message: Message) -> Message {
    let name = repo.name();
    let branch = repo.default_branch();
    if core.repo_config(name).ship.is_some_and(|mode| mode != Mode::Direct) {
        return message;
    }
    match Barrier::ask_forge(core, name, &branch).await {
        Ok(Some(barrier)) => barrier.offer(core, name, &branch, message),
        Ok(None) => message,
        Err(error) => {
            message.text =
                message.text.line().then(Text::prose(&format!("⚠ Its forge could not be asked. {error}")));
            message
        }
    }
}
