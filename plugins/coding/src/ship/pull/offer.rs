//! Proposes pull requests where a direct push cannot work.

use serde_json::json;
use threadwright_forge::Access;
use threadwright_host::{Button, Error, Message, Text};
use threadwright_shelf::{Repo, RepoName};

use super::project;
use crate::config::Mode;
use crate::context::Core;

/// Adds a button that has the repository ship another way, or says which setting to change.
pub(crate) fn offer(core: &Core, repo: &RepoName, mode: Mode, why: &str, mut message: Message) -> Message {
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

/// Proposes pull requests for a new repository whose default branch the bot cannot push to.
pub(crate) async fn with_proposal(core: &Core, repo: &Repo, mut message: Message) -> Message {
    let name = repo.name();
    let branch = repo.default_branch();
    let ask = async {
        match project(core, name)?
            .filter(|_| core.repo_config(name).ship.is_none_or(|mode| mode == Mode::Direct))
        {
            Some(project) => project.access(&branch).await.map_err(Error::user),
            None => Ok(Access::Direct),
        }
    };
    match ask.await {
        Ok(Access::Protected) => {
            offer(core, name, Mode::PullRequest, &format!("`{branch}` is protected."), message)
        }
        Ok(Access::ReadOnly) => offer(core, name, Mode::Fork, "The bot may not push there.", message),
        Ok(_) => message,
        Err(error) => {
            message.text =
                message.text.line().then(Text::prose(&format!("⚠ Its forge could not be asked. {error}")));
            message
        }
    }
}
