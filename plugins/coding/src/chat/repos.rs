//! Putting repositories on the shelf, listing them and taking them off.

use std::pin::pin;
use std::time::Duration;

use serde_json::{Value, json};
use threadwright_host::{
    Approvers, Arg, Call, Command, Error, Hold, Message, Reply, Result, Share, Text, Tier, Tone, Tx,
};
use threadwright_shelf::{Repo, Source};
use tokio::sync::watch;

use super::guarded;
use crate::config::secrets;
use crate::context::access::{self, Right};
use crate::context::{Core, subject};
use crate::model::{Job, WorkerChoice};
use crate::upkeep::removal;
use crate::workspace::snapshot;
use crate::{environment, words};

pub(super) const REMOVAL_RULE: &str = "coding.remove";
const UNSHIPPED_PIN: &str = "unshipped";
/// A clone that takes longer than this shows its progress, this often.
const PROGRESS_PAUSE: Duration = Duration::from_secs(2);

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let add = Command::new("repo_add", "Add a repository to the shelf", Tier::Owner, core.with(add))
        .arg(Arg::text("source", "owner/name, an https or ssh URL, or a path on the bot's machine"))
        .arg(Arg::text("name", "What to call it, as owner/name").optional())
        .prepare(core.with(async |core, call| source_of(&core, &call).map(|_| call)))
        .routine_if(|call| call.caller().acts_on_own_words())
        .first_step(1, "adds a repository")
        .needs_disk();
    let list = Command::new("repo_list", "Show the repositories on the shelf", Tier::Owner, core.with(list))
        .arg(Arg::flag("fetch", "Fetch each one first"))
        .repeatable();
    let remove =
        Command::new("repo_remove", "Take a repository off the shelf", Tier::Owner, core.with(remove))
            .arg(subject::typed_repo_arg(core))
            .prepare(core.with(prepare_removal));
    vec![add, guarded(core, Right::Watch, list.lookup()), guarded(core, Right::Manage, remove)]
}

fn source_of(core: &Core, call: &Call) -> Result<Source> {
    let text = call.required("source")?;
    let forge = &core.config().forge;
    let forge = match forge.starts_with(['.', '~']) {
        true => core.host.config().resolve(forge.as_ref()).display().to_string(),
        false => forge.clone(),
    };
    let source = Source::parse(text, &forge, &std::env::current_dir()?).map_err(|error| {
        secrets::learn_from_url(&core.host, text);
        Error::user(error)
    })?;
    if let Some(path) = source.local_path().filter(|_| source.name().is_none()) {
        if core.host.tier_of(&call.caller().person) != Some(Tier::Owner) {
            return Err(Error::user("Only an owner can add a path on the bot's machine. Give a URL."));
        }
        if path.canonicalize()?.starts_with(core.host.data_dir().canonicalize()?) {
            return Err(Error::user(
                "That path is in the bot's own data folder. Give the repository's upstream.",
            ));
        }
    }
    Ok(source)
}

async fn add(core: Core, call: Call) -> Result<Reply> {
    let source = source_of(&core, &call)?;
    let name = call.args().text("name").map(str::parse).transpose().map_err(Error::user)?;
    let (sender, stage) = watch::channel("Connecting".to_owned());
    let on_progress = move |now: threadwright_shelf::Progress| {
        drop(sender.send(format!("{}: {}%", now.stage, now.percent)))
    };
    let mut adding = pin!(core.shelf()?.add(&source, name, on_progress));
    let show = |text: String, tone| {
        let place = call.caller().place.clone();
        let key = format!("add:{}", call.id());
        core.host.write(move |tx| tx.progress(&place, &key, Message::new(text).title("Cloning").tone(tone)))
    };
    let mut is_shown = false;
    let added = loop {
        if let Ok(added) = tokio::time::timeout(PROGRESS_PAUSE, &mut adding).await {
            break added;
        }
        let now = stage.borrow().clone();
        is_shown |= show(now, Tone::Working).await.is_ok();
    };
    if is_shown {
        let (text, tone) = if added.is_ok() { ("Done.", Tone::Good) } else { ("Failed.", Tone::Bad) };
        show(text.to_owned(), tone).await?;
    }
    let repo = added.map_err(|error| match call.args().text("source") {
        Some(typed) if source.name().is_some() && std::path::Path::new(typed).join(".git").exists() => {
            Error::user(format!(
                "`{typed}` was taken as a name on the forge; for the folder, give `./{typed}`. {error}"
            ))
        }
        Some(typed) if !typed.contains(':') && source.local_path().is_none() && is_elsewhere(&error) => {
            Error::user(format!(
                "{error}\n`{typed}` was looked for at {}. Give a whole URL, or set `coding.forge` in the config.",
                core.config().forge
            ))
        }
        _ => Error::user(error),
    })?;
    let (mut text, data) = describe(&core, &repo).await?;
    if repo.is_work_tree() {
        text = text.line().plain(
            "It has no upstream, so each job lands there on a new branch, and your files are left alone.",
        );
    }
    let next = if core.check_worker(&WorkerChoice::default(), repo.name()).is_ok() {
        "`repo_task` gives a worker a task in it."
    } else {
        "`repo_run` runs a command in it, with no model."
    };
    let message = Message::new(text.line().then(Text::prose(next)))
        .title(format!("Added {}", repo.name()))
        .tone(Tone::Good);
    let (message, preparation) =
        environment::on_adding(&core, &repo, &call, message.data(data.clone())).await;
    let message = crate::ship::pull::with_proposal(&core, &repo, message).await;
    let by = call.caller().person.clone();
    let is_plain = preparation.is_none();
    let reply = call.commit(move |tx| {
        preparation.map(|preparation| preparation.begin(tx)).transpose()?;
        tx.audit(Some(&by), "repo.added", data).map(|()| Reply::new(message))
    });
    let reply = reply.await;
    core.environments.wake();
    if is_plain {
        snapshot::check_out_ahead(&core, repo);
    }
    reply
}

/// Whether the repository may be on another forge.
fn is_elsewhere(error: &threadwright_shelf::Error) -> bool {
    use threadwright_shelf::Error::{Auth, NotFound, Unreachable};
    matches!(error, Auth(_) | NotFound(_) | Unreachable(_))
}

async fn describe(core: &Core, repo: &Repo) -> Result<(Text, Value)> {
    let summary = repo.summary().await.map_err(Error::user)?;
    let name = repo.name().clone();
    let mut jobs = core.host.read(move |sql| Job::open_in(sql, &name)).await?;
    jobs.retain(|job| !job.is_reader());
    let (active, unshipped): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.is_active());
    let [active, unshipped] =
        [active, unshipped].map(|jobs| jobs.iter().map(|job| job.id).collect::<Vec<_>>());
    let mut text = summary
        .description
        .as_deref()
        .map(Text::from)
        .unwrap_or_default()
        .line()
        .code(&summary.default_branch);
    text = match &summary.last_commit {
        Some(last) => text
            .plain(" at ")
            .code(last.sha.short())
            .plain(format!(" {}, ", words::first_line(&last.subject, 60)))
            .time(last.time),
        None => text.plain(" has no commits yet."),
    };
    text = text.line().plain(if summary.ci_files.is_empty() {
        "A push triggers no CI."
    } else {
        "A push triggers CI."
    });
    for (what, ids) in
        [("Running", &active), ("Unshipped", &unshipped)].into_iter().filter(|(_, ids)| !ids.is_empty())
    {
        let ids: Vec<_> = ids.iter().map(i64::to_string).collect();
        text =
            text.plain(format!(" {what}: job{} {}.", if ids.len() == 1 { "" } else { "s" }, ids.join(", ")));
    }
    let data = json!({
        "repo": repo.name(), "url": repo.url(), "default_branch": summary.default_branch,
        "sha": summary.last_commit.map(|last| last.sha), "description": summary.description, "ci": summary.ci_files,
        "running": active, "unshipped": unshipped,
    });
    Ok((text, data))
}

async fn list(core: Core, call: Call) -> Result<Reply> {
    let mut repos = core.shelf()?.list();
    repos.retain(|repo| access::may_list(&core, &call, repo.name()));
    let fetches = repos.iter().map(async |repo| match call.args().flag("fetch") {
        true => repo.fetch().await.err(),
        false => None,
    });
    let failures = futures::future::join_all(fetches).await;
    core.environments.look_upstream();
    let mut text = Text::new();
    let mut listed = Vec::new();
    for (repo, failure) in repos.iter().zip(failures) {
        let (about, data) = describe(&core, repo)
            .await
            .unwrap_or_else(|error| (error.to_string().into(), json!({ "repo": repo.name() })));
        text = text.line().line().strong(repo.name().as_str()).line().then(about);
        if let Some(error) = failure {
            text = text.line().then(Text::prose(&format!("⚠ Not fetched. {error}")));
        }
        listed.push(data);
    }
    if repos.is_empty() {
        text = Text::prose(match core.shelf()?.list().is_empty() {
            true => "The shelf is empty. `repo_add` puts a repository on it.",
            false => "No repository is open to you here.",
        });
    }
    Ok(Reply::new(Message::new(text).data(json!({ "repos": listed }))))
}

/// What removing the repository would lose, in a form that changes whenever that does.
fn at_stake(jobs: &[Job]) -> Result<Value> {
    jobs.iter().try_for_each(subject::check_at_rest)?;
    Ok(jobs.iter().map(|job| json!([job.id, job.turn.number])).collect())
}

async fn open_jobs(core: &Core, call: &Call) -> Result<Vec<Job>> {
    let name = core.repo(call.required("repo")?)?.name().clone();
    core.host.read(move |sql| Job::open_in(sql, &name)).await
}

async fn prepare_removal(core: Core, call: Call) -> Result<Call> {
    let stake = at_stake(&open_jobs(&core, &call).await?)?;
    Ok(call.pin(UNSHIPPED_PIN, stake))
}

pub(super) async fn hold_removal(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != "repo_remove" {
        return Ok(None);
    }
    let jobs = open_jobs(&core, &call).await?;
    let Some(repo) = jobs.first().map(|job| &job.repo) else { return Ok(None) };
    let lines: Vec<_> =
        jobs.iter().map(|job| format!("job {}: {}", job.id, job.summary(|text| core.redact(text)))).collect();
    let text = Text::from("This unshipped work would be lost for good:").block("", lines.join("\n"));
    let message = Message::new(text.then(Text::prose("`job_export` saves a job's commits.")))
        .title(format!("Remove {repo}?"))
        .data(json!({ "repo": repo, "unshipped": jobs.iter().map(|job| job.id).collect::<Vec<_>>() }));
    Ok(Some(Hold::card("hold", message, Approvers::tier(Tier::Owner))))
}

async fn remove(core: Core, call: Call) -> Result<Reply> {
    let name = core.repo(call.required("repo")?)?.name().clone();
    let repo = name.clone();
    let by = call.caller().person.clone();
    let approved = call.pinned(UNSHIPPED_PIN).cloned();
    let remover = core.clone();
    let forget = move |tx: &Tx<'_>| {
        let open = Job::open_in(tx, &repo)?;
        if !open.is_empty() && Some(at_stake(&open)?) != approved {
            return Err(Error::user(format!(
                "The jobs of {repo} have changed since you asked, so it was not removed. Ask again."
            )));
        }
        let ids = removal::begin(&remover, tx, &repo)?;
        tx.audit(
            Some(&by),
            "repo.removed",
            json!({ "repo": repo, "lost": open.iter().map(|job| job.id).collect::<Vec<_>>() }),
        )?;
        Ok(ids)
    };
    let jobs = core.host.write(forget).await?;
    removal::finish(&core, &name, &jobs).await?;
    Ok(Reply::new(
        Message::new(format!("{name} is off the shelf. Its upstream is untouched."))
            .data(json!({ "repo": name })),
    ))
}
