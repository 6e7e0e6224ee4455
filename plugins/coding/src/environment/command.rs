//! `repo_prepare`, and the part of `repo_add` that starts the same.

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_shelf::Repo;

use super::candidate::{Candidate, newest};
use super::decision::catch_up;
use super::preparation::{Preparation, Stage};
use crate::context::access::{Right, guarded};
use crate::context::{Core, subject};
use crate::workspace::recipe::RepoEnvironment;

pub(super) fn command(core: &Core) -> Command {
    let about = "Work out a repository's toolchains, setup and checks, and prove them";
    let command = Command::new("repo_prepare", about, Tier::Owner, core.with(prepare))
        .arg(subject::repo_arg(core))
        .arg(Arg::flag("stop", "Stop the proof or repair that is under way"));
    guarded(core, Right::Manage, command).under("repositories").repeatable()
}

/// The attempt that a new repository needs, if it needs one, and the message with a word on that.
pub(crate) async fn on_adding(
    core: &Core,
    repo: &Repo,
    call: &Call,
    mut message: Message,
) -> (Message, Option<Preparation>) {
    let find = async {
        let is_wanted = !core.repo_config(repo.name()).is_set_up_by_hand();
        let Some(commit) = newest(repo).await?.filter(|_| is_wanted) else { return Ok(None) };
        let found = Candidate::read(repo, commit).await?;
        Ok::<_, Error>(found.map(|found| Preparation::new(repo.name(), call.caller(), commit, Some(found))))
    };
    let (preparation, news) = match find.await {
        Ok(None) => return (message, None),
        Ok(Some(_)) if !core.crew().is_ok_and(|crew| crew.is_sandboxed()) => (
            None,
            "`repo_prepare` works out its setup and checks. \
             With no sandbox, that runs its code on this machine."
                .to_owned(),
        ),
        Ok(preparation) => (
            preparation,
            "Its setup and checks are being tried in a sandbox, and a card will follow. \
             Jobs need not wait."
                .to_owned(),
        ),
        Err(error) => (None, format!("Its setup and checks could not be worked out. {error}")),
    };
    message.text = message.text.line().then(Text::prose(&news));
    message.data["preparing"] = json!(preparation.is_some());
    (message, preparation)
}

async fn prepare(core: Core, call: Call) -> Result<Reply> {
    let repo = core.repo(call.required("repo")?)?;
    let name = repo.name().clone();
    catch_up(&core, &name).await?;
    if call.args().flag("stop") {
        return stop(&core, &call, &repo).await;
    }
    core.host.check_disk()?;
    core.check_sandbox().await?;
    let Some(commit) = repo.fetch().await.map_err(Error::user)?.tip else {
        return Err(Error::user(format!(
            "{name} has no commits yet. Ask again once it has a project in it."
        )));
    };
    let mut preparation =
        Preparation::new(&name, call.caller(), commit, Candidate::read(&repo, commit).await?);
    let by = call.caller().person.clone();
    let reply = call.commit(move |tx| {
        if preparation.described.is_none() {
            preparation.candidate.recipe = RepoEnvironment::accepted(tx, &name)?;
        }
        preparation.begin(tx)?;
        let data = json!({ "repo": name, "sha": commit });
        tx.audit(Some(&by), "repo.preparing", data.clone())?;
        let text =
            format!("The setup and checks of {name} are being tried in a sandbox, and a card will follow.");
        Ok(Reply::new(Message::new(text).data(data)))
    });
    let reply = reply.await;
    core.environments.wake();
    reply
}

async fn stop(core: &Core, call: &Call, repo: &Repo) -> Result<Reply> {
    let name = repo.name().clone();
    let by = call.caller().person.clone();
    let close = core.host.write(move |tx| {
        let is_at_work = |it: &Preparation| matches!(it.stage, Stage::Proving { .. } | Stage::Repairing);
        let Some(mut preparation) = Preparation::find(tx, &name)?.filter(is_at_work) else {
            return Err(Error::user(format!("No environment of {name} is being proven or repaired.")));
        };
        tx.audit(Some(&by), "repo.preparing_stopped", json!({ "repo": name }))?;
        preparation.close(tx)
    });
    close.await?;
    core.environments.halt(repo.name()).await;
    let text = Text::prose("Stopped, and nothing of it is running. `repo_prepare` starts again.");
    Ok(Reply::new(Message::new(text).data(json!({ "repo": repo.name() }))))
}
