//! What owners settle in chat: a repository's setup and checks, and the hosts that are always allowed.

use serde_json::json;
use threadwright_host::{Arg, Button, Call, Command, Error, Message, Reply, Result, Text, Tier};
use threadwright_shelf::Repo;

use crate::access::Right;
use crate::checks;
use crate::core::Core;
use crate::recipe::Recipe;
use crate::store::grants;
use crate::subject;

const NOTHING: &str = "none";

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let checks = Command::new(
        "repo_checks",
        "Show or set a repository's setup and checks",
        Tier::Owner,
        core.with(recipe),
    )
    .arg(subject::repo_arg(core))
    .arg(Arg::text("setup", "The command that installs dependencies, or none").optional())
    .arg(Arg::long_text("checks", "The commands that must pass, one a line, or none").optional())
    .routine_if(|call| call.args().text("setup").is_none() && call.args().text("checks").is_none());
    let list = Command::new(
        "network_list",
        "Show the hosts that owners have allowed for good",
        Tier::Owner,
        core.with(list_hosts),
    );
    let forget = Command::new(
        "network_forget",
        "Ask again before jobs reach a host",
        Tier::Owner,
        core.with(forget_host),
    )
    .arg(Arg::text("host", "The host, as network_list shows it"));
    [super::guarded(core, Right::Manage, checks), list.lookup(), forget.routine()]
        .map(Command::repeatable)
        .into()
}

/// Offers setup and checks for a repository that has neither.
pub(super) async fn with_suggestion(core: &Core, repo: &Repo, mut message: Message) -> Result<Message> {
    let config = core.repo_config(repo.name());
    let tip = repo.branch_tip(&repo.default_branch()).await.map_err(Error::user)?;
    let is_settled =
        config.setup.is_some() || config.checks.is_some() || !Recipe::of(core, repo.name()).await?.is_empty();
    let Some(tip) = tip.filter(|_| !is_settled) else { return Ok(message) };
    let guess = checks::suggest(repo, tip).await.map_err(Error::user)?;
    if guess.is_empty() {
        return Ok(message);
    }
    let lead = Text::prose(
        "The host can check each job before you push it. These look right, and `repo_checks` sets others.",
    );
    message.text = message.text.line().line().then(lead).line().then(guess.show());
    let args = json!({ "repo": repo.name(), "setup": guess.setup, "checks": guess.check_lines() });
    message.data["suggested"] = args.clone();
    Ok(message.button(Button::command("Use these", "repo_checks", args)))
}

async fn recipe(core: Core, call: Call) -> Result<Reply> {
    let repo = core.repo(call.required("repo")?)?;
    let given = |name| {
        call.args()
            .text(name)
            .map(|text| if text.eq_ignore_ascii_case(NOTHING) { "" } else { text }.to_owned())
    };
    let (setup, checks, name) = (given("setup"), given("checks"), repo.name().clone());
    if setup.is_none() && checks.is_none() {
        let message = describe(&core, &repo, &Recipe::of(&core, &name).await?);
        return Ok(Reply::new(with_suggestion(&core, &repo, message).await?));
    }
    let by = call.caller().person.clone();
    call.commit(move |tx| {
        let mut accepted = Recipe::accepted(tx, &name)?;
        accepted.setup = setup.or(accepted.setup).filter(|setup| !setup.is_empty());
        if let Some(lines) = checks {
            accepted.checks = lines
                .lines()
                .map(str::trim)
                .filter(|line| !line.is_empty())
                .map(|line| line.to_owned().into())
                .collect();
        }
        accepted.accept(tx, &name)?;
        tx.audit(Some(&by), "repo.checks_set", json!({ "repo": name, "recipe": accepted }))?;
        Ok(Reply::new(describe(&core, &repo, &Recipe::in_force(&core, tx, &name)?)))
    })
    .await
}

fn describe(core: &Core, repo: &Repo, recipe: &Recipe) -> Message {
    let config = core.repo_config(repo.name());
    let mut text = if recipe.is_empty() { Text::from("No setup or checks are set.") } else { recipe.show() };
    for (key, _) in [("setup", config.setup.is_some()), ("checks", config.checks.is_some())]
        .iter()
        .filter(|(_, is_set)| *is_set)
    {
        text = text.line().then(Text::prose(&format!("The config file sets `{key}`, and wins over chat.")));
    }
    let checks: Vec<_> = recipe.checks.iter().map(|check| &check.run).collect();
    Message::new(text)
        .title(format!("Checks for {}", repo.name()))
        .data(json!({ "repo": repo.name(), "setup": recipe.setup, "checks": checks }))
}

async fn list_hosts(core: Core, call: Call) -> Result<Reply> {
    let mut hosts = core.host.read(grants::lasting_hosts).await?;
    let repo_of = |scope: &str| scope.strip_prefix("repo:")?.parse().ok();
    hosts.retain(|(_, scope)| {
        repo_of(scope).is_none_or(|repo| core.repo_config(&repo).is_open_to(call.caller()))
    });
    let line = |text: Text, (host, scope): &(String, String)| {
        text.line().code(host).plain(format!(" {}", scope.replacen("repo:", "for ", 1)))
    };
    let text = if hosts.is_empty() {
        Text::from("No host has been allowed beyond one job.")
    } else {
        hosts.iter().fold(Text::new(), line)
    };
    let listed: Vec<_> = hosts
        .iter()
        .map(|(host, scope)| json!({ "host": host, "repo": scope.strip_prefix("repo:") }))
        .collect();
    Ok(Reply::new(Message::new(text).data(json!({ "hosts": listed }))))
}

async fn forget_host(_: Core, call: Call) -> Result<Reply> {
    let host = call.required("host")?.to_lowercase();
    call.commit(move |tx| {
        if tx.execute("DELETE FROM grants WHERE kind = ? AND subject = ?", [grants::HOST, &host])? == 0 {
            return Err(Error::user("Nobody has allowed that host in chat. `network_list` shows those that are; the rest are in the config."));
        }
        Ok(Reply::new(Message::new(Text::new().code(&host).plain(" is no longer allowed.")).data(json!({ "host": host }))))
    })
    .await
}
