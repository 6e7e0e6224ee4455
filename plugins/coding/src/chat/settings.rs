//! What owners settle in chat: a repository's setup and checks, and the hosts that are always allowed.

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};
use threadwright_shelf::Repo;

use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::environment;
use crate::store::grants::{self, LastingHost};
use crate::workspace::recipe::RepoEnvironment;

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
    .arg(Arg::long_text("checks", "The commands that must pass: one a line, a JSON list, or none").optional())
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

async fn recipe(core: Core, call: Call) -> Result<Reply> {
    let repo = core.repo(call.required("repo")?)?;
    let name = repo.name().clone();
    environment::catch_up(&core, &name).await?;
    let given =
        |name| call.args().text(name).map(|text| if text.eq_ignore_ascii_case(NOTHING) { "" } else { text });
    let setup = given("setup").map(str::to_owned);
    let checks = given("checks").map(read_checks).transpose()?;
    if setup.is_none() && checks.is_none() {
        return Ok(Reply::new(describe(&core, &repo, &RepoEnvironment::of(&core, &name).await?)));
    }
    let by = call.caller().person.clone();
    let waker = core.clone();
    let reply = call.commit(move |tx| {
        let offered = environment::give_way(tx, &name)?;
        let mut accepted = RepoEnvironment::accepted(tx, &name)?;
        if let Some(offered) = offered.filter(|_| accepted.is_empty()) {
            accepted = offered;
        }
        if let Some(setup) = setup {
            accepted.setup = Some(setup).filter(|setup| !setup.is_empty());
            accepted.setup_inputs = None;
        }
        if let Some(checks) = checks {
            accepted.known_failures.retain(|command, _| checks.contains(command));
            accepted.checks = checks.into_iter().map(Into::into).collect();
        }
        accepted.accept(tx, &name)?;
        tx.audit(Some(&by), "repo.checks_set", json!({ "repo": name, "recipe": accepted }))?;
        Ok(Reply::new(describe(&core, &repo, &RepoEnvironment::in_force(&core, tx, &name)?)))
    });
    let reply = reply.await;
    waker.environments.wake();
    reply
}

/// Commands one a line, or as a JSON list, since a line typed at the terminal cannot hold several lines.
fn read_checks(text: &str) -> Result<Vec<String>> {
    // In a shell's own `[ -f x ]` and `[[ -f x ]]`, a space follows the bracket.
    let is_list = text.strip_prefix('[').is_some_and(|rest| !rest.starts_with([' ', '\t', '[']));
    let commands = match serde_json::from_str::<Vec<String>>(text) {
        Ok(list) => list,
        Err(error) if is_list => {
            return Err(Error::user(format!(
                "`checks` is not a list of commands ({error}). Write it as `[\"make lint\", \"make test\"]`."
            )));
        }
        Err(_) => text.lines().map(str::to_owned).collect(),
    };
    Ok(commands.iter().map(|command| command.trim().to_owned()).filter(|it| !it.is_empty()).collect())
}

fn describe(core: &Core, repo: &Repo, recipe: &RepoEnvironment) -> Message {
    let config = core.repo_config(repo.name());
    let mut message = environment::show(Message::default(), recipe);
    let keys = [
        ("toolchains", !config.toolchains.is_empty()),
        ("setup", config.setup.is_some()),
        ("checks", config.checks.is_some()),
    ];
    let set_keys = keys.into_iter().filter(|(_, is_set)| *is_set);
    let mut remarks: Vec<_> = set_keys
        .map(|(key, _)| format!("The config file sets `{key}`, and a command cannot override that."))
        .collect();
    if recipe.is_provisional {
        remarks.push("This is a proposal. Its checks count once an owner approves its card.".to_owned());
    } else if recipe.is_empty() {
        remarks.insert(0, "No setup or checks are set. `repo_prepare` works them out.".to_owned());
    }
    for remark in remarks {
        message.text = message.text.line().then(Text::prose(&remark));
    }
    let mut data = recipe.data();
    data["repo"] = json!(repo.name());
    message.title(format!("Checks for {}", repo.name())).data(data)
}

async fn list_hosts(core: Core, call: Call) -> Result<Reply> {
    let mut hosts = core.host.read(grants::lasting_hosts).await?;
    let repo_of = |scope: &str| scope.strip_prefix("repo:")?.parse().ok();
    hosts.retain(|LastingHost { scope, .. }| {
        repo_of(scope).is_none_or(|repo| core.repo_config(&repo).is_open_to(call.caller()))
    });
    let line = |text: Text, LastingHost { host, scope, is_read_only }: &LastingHost| {
        let access = if *is_read_only { "read only" } else { "with uploads" };
        text.line().code(host).plain(format!(" {}, {access}", scope.replacen("repo:", "for ", 1)))
    };
    let text = if hosts.is_empty() {
        Text::from("No host has been allowed beyond one job.")
    } else {
        hosts.iter().fold(Text::new(), line)
    };
    let listed: Vec<_> = hosts
        .iter()
        .map(|it| json!({ "host": it.host, "repo": it.scope.strip_prefix("repo:"), "read_only": it.is_read_only }))
        .collect();
    Ok(Reply::new(Message::new(text).data(json!({ "hosts": listed }))))
}

async fn forget_host(_: Core, call: Call) -> Result<Reply> {
    let host = call.required("host")?.to_lowercase();
    call.commit(move |tx| {
        if !grants::forget_host(tx, &host)? {
            return Err(Error::user(
                "Nobody has allowed that host on a card. \
                 `network_list` shows the hosts that were; any others are in the config.",
            ));
        }
        Ok(Reply::new(
            Message::new(Text::new().code(&host).plain(" is no longer allowed."))
                .data(json!({ "host": host })),
        ))
    })
    .await
}
