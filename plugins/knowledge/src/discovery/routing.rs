//! Carries decisions out. Each is stored before its route runs, and each route can be gone through twice.

use serde_json::{Value, json};
use threadwright_host::{
    CallFinished, Caller, Error, Invocation, Invoked, Message, Reply, Result, Text, Tone, Tx,
};
use threadwright_skills::Library;

use super::{Decision, Discovery, Route, State, issue, review_button, void_if_spent};
use crate::core::{Core, one_line};
use crate::entries::{self, Kind, Provenance, Scope, terms};

const CALL_PREFIX: &str = "knowledge:route:";

/// How far a route got before the transaction that ends it.
#[derive(Clone)]
enum Step {
    /// It is all in the store.
    Local,
    Made(Text, Value),
    /// It made a call, whose result is kept unless a card holds it.
    Called,
    Failed(Text),
}

/// Routes those that are undecided, and returns them all as they then stand.
pub(super) async fn decide(
    core: &Core,
    key: &str,
    by: &Caller,
    routes: Vec<(i64, Route)>,
) -> Result<Vec<Discovery>> {
    let ids: Vec<_> = routes.iter().map(|(id, _)| *id).collect();
    let own_key = key.to_owned();
    let by = by.clone();
    let claim = core.host.write_retrying(move |tx| {
        let mut claimed = Vec::new();
        for (id, route) in routes {
            let Some(mut it) = Discovery::with_ids(tx, &[id])?.pop() else { continue };
            if it.state == State::Undecided && !it.was_decided_by(&own_key) {
                it.state = State::Routing;
                it.decision = Some(Decision {
                    key: own_key.clone(),
                    route,
                    by: by.clone(),
                    is_sent: false,
                    made: Value::Null,
                });
                it.save(tx)?;
                void_if_spent(tx, it.card.as_deref(), "All of them have been decided.")?;
            }
            claimed.extend((it.state == State::Routing && it.was_decided_by(&own_key)).then_some(it));
        }
        Ok(claimed)
    });
    for discovery in claim.await? {
        let Some(decision) = discovery.decision.clone() else { continue };
        let step = match reach_out(core, &discovery, &decision).await {
            Err(Error::NotRunning) => return Err(Error::NotRunning),
            step => step.unwrap_or_else(|error| Step::Failed(Text::prose(&error.to_string()))),
        };
        let same = core.clone();
        core.host.write_retrying(move |tx| conclude(&same, tx, discovery, step)).await?;
    }
    core.host.read(move |sql| Discovery::with_ids(sql, &ids)).await
}

impl Discovery {
    pub(super) fn was_decided_by(&self, key: &str) -> bool {
        self.decision.as_ref().is_some_and(|decision| decision.key == key)
    }
}

async fn reach_out(core: &Core, discovery: &Discovery, decision: &Decision) -> Result<Step> {
    let Discovery { id, source, finding, .. } = discovery;
    let repo = &source.repo.name;
    if !core.is_on_shelf(&source.repo) {
        return Err(Error::user(format!("It is about {repo}, which has since been taken off the shelf.")));
    }
    core.visible_repo(&decision.by, repo).await?;
    let (command, args) = match decision.route {
        Route::Issue | Route::PublicIssue => {
            return issue::file(core, discovery, decision).await.map(|(text, made)| Step::Made(text, made));
        }
        Route::Task => {
            let task = format!(
                "{}\n\nA worker reported this in job {}. Confirm it, then deal with it.",
                finding.text(),
                source.job
            );
            ("repo_task", json!({ "repo": repo, "task": task }))
        }
        Route::AgentsMd => {
            let file = guide(core, repo).await?;
            let line = format!("- {}", one_line(&finding.text(), usize::MAX));
            let line = shlex::try_quote(&line).map_err(Error::user)?;
            let command = format!(
                "line={line}\n\
                 [ ! -s {file} ] || [ -z \"$(tail -c 1 {file})\" ] || echo >> {file}\n\
                 grep -qsxF -- \"$line\" {file} || printf '%s\\n' \"$line\" >> {file}"
            );
            let message = format!("Note in {file}: {}", one_line(&finding.summary, 52));
            ("repo_run", json!({ "repo": repo, "command": command, "message": message }))
        }
        _ => return Ok(Step::Local),
    };
    // The job tells of its own end, so an agent's ticket is not handed on.
    let mut by = decision.by.clone();
    by.ticket = None;
    Ok(match core.host.invoke(Invocation::new(format!("{CALL_PREFIX}{id}"), &by, command, args)).await? {
        // A refusal at the gate is not kept.
        Invoked::Finished(reply) if !reply.is_ok() => Step::Failed(reply.message().text.clone()),
        _ => Step::Called,
    })
}

/// Workers are given only the first guide, so a new AGENTS.md would hide a repository's CLAUDE.md from them.
async fn guide(core: &Core, repo: &str) -> Result<&'static str> {
    let jobs = core.jobs()?;
    if let Some(tip) = jobs.default_tip(repo).await? {
        for name in ["AGENTS.md", "CLAUDE.md"] {
            if jobs.read_file(repo, tip, name, 1).await?.is_some() {
                return Ok(name);
            }
        }
    }
    Ok("AGENTS.md")
}

fn step_of(reply: &Reply) -> Step {
    let Message { text, data, .. } = reply.message();
    match reply.is_ok() {
        true => Step::Made(Text::from("has a job. ").then(text.clone()), data.clone()),
        false => Step::Failed(text.clone()),
    }
}

fn conclude(core: &Core, tx: &Tx<'_>, mut discovery: Discovery, step: Step) -> Result<Discovery> {
    let Some(mut decision) = discovery.decision.take() else { return Ok(discovery) };
    let step = match (step, tx.take_result(&format!("{CALL_PREFIX}{}", discovery.id))?) {
        (Step::Called, Some(reply)) => step_of(&reply),
        (Step::Local, _) => match keep(core, tx, &discovery, &decision) {
            Err(Error::User(why)) => Step::Failed(Text::prose(&why)),
            step => step?,
        },
        (step, _) => step,
    };
    (discovery.state, discovery.outcome, decision.made) = match step {
        Step::Made(text, made) => (State::Routed, text, made),
        Step::Failed(why) => (State::Undecided, Text::from("is still undecided. ").then(why), Value::Null),
        Step::Called | Step::Local => (State::Held, "gets a job once that is approved.".into(), Value::Null),
    };
    if discovery.state == State::Routed {
        let detail = json!({ "discovery": discovery.id, "route": decision.route, "made": decision.made });
        tx.audit(Some(&decision.by.person), "discovery.routed", detail)?;
    }
    discovery.decision = Some(decision);
    discovery.save(tx).map(|()| discovery)
}

fn keep(core: &Core, tx: &Tx<'_>, discovery: &Discovery, decision: &Decision) -> Result<Step> {
    let (Discovery { source, finding, .. }, by) = (discovery, &decision.by.person);
    let repo = Scope::Repo(source.repo.clone());
    let (scope, kind) = match decision.route {
        Route::Knowledge => (repo, Kind::Knowledge),
        Route::Standard => (repo, Kind::Standard),
        Route::Decision => (repo, Kind::Decision),
        Route::Memory => {
            (Scope::Memory { person: by.id.clone(), about: Some(source.repo.clone()) }, Kind::Memory)
        }
        Route::Skill => {
            let library = core
                .host
                .service::<Library>()
                .ok_or_else(|| Error::user("This bot has no skills plugin. Keep it as knowledge instead."))?;
            let mut words = terms::of(&finding.summary);
            words.retain(|word| word.is_ascii() && word.len() < 14);
            words.truncate(4);
            let name = if words.is_empty() { format!("discovery-{}", discovery.id) } else { words.join("-") };
            let name = library.add(tx, Some(&source.repo.name), &name, &finding.summary, &finding.text())?;
            return Ok(Step::Made(
                Text::from("is the skill ").code(&name).plain("."),
                json!({ "skill": name }),
            ));
        }
        _ => return Ok(Step::Made("is discarded.".into(), Value::Null)),
    };
    let (id, _) = entries::add(tx, &scope, kind, &finding.text(), &Provenance::new(Some(source.job), by))?;
    Ok(Step::Made(format!("is kept as {} entry {id}.", kind.name()).into(), json!({ "entry": id })))
}

/// What came of these, a line each.
pub(super) fn outcomes(key: &str, decided: &[Discovery]) -> Message {
    let line = |text: Text, it: &Discovery| {
        let text = text.line().strong(format!("#{}", it.id)).plain(" ");
        match it.state {
            _ if it.was_decided_by(key) => text.then(it.outcome.clone()),
            State::Merged | State::Routed | State::Held => {
                text.plain("was left as it is: it ").then(it.outcome.clone())
            }
            _ => text.plain("was being routed by someone else."),
        }
    };
    let message = Message::new(decided.iter().fold(Text::new(), line))
        .data(json!({ "routed": decided.iter().map(Discovery::data).collect::<Vec<_>>() }));
    match decided.iter().find(|it| it.state == State::Undecided) {
        Some(failed) => message.tone(Tone::Attention).button(review_button(&failed.source.repo)),
        None => message,
    }
}

/// Ends a route whose job was held for a card.
pub(super) async fn on_call_finished(core: Core, event: CallFinished) -> Result<()> {
    let id = event.key.strip_prefix(CALL_PREFIX).and_then(|id| id.parse().ok());
    let (Some(id), host) = (id, core.host.clone()) else { return Ok(()) };
    host.write(move |tx| {
        let Some(held) = Discovery::with_ids(tx, &[id])?.pop().filter(|it| it.state == State::Held) else {
            return Ok(());
        };
        let ended = conclude(&core, tx, held, Step::Called)?;
        match ended.decision.clone().filter(|_| ended.state != State::Held) {
            Some(decision) => tx.post(&decision.by.place, outcomes(&decision.key, &[ended])),
            None => Ok(()),
        }
    })
    .await
}
