//! Looking at scripts, runs and agents.

use serde_json::{Value, json};
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Text, Tier};

use super::{about_a_run, meant_run, name_arg, summary};
use crate::core::Core;
use crate::engine::Request;
use crate::library;
use crate::run::{End, Run, State, Step};
use crate::view::tree::{self, Mark, States};
use crate::view::{result, words};

const API: &str = include_str!("../../scripts/workflow.d.ts");
const MOST_RUNS: usize = 10;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let list =
        Command::new("workflow_list", "List the workflows and the latest runs", Tier::Owner, core.with(list))
            .arg(Arg::flag("api", "Show what a script can call instead"));
    let show = Command::new(
        "workflow_show",
        "Show a run, one of its agents, or a workflow's script",
        Tier::Owner,
        core.with(show),
    );
    let agent = Arg::integer("agent", "An agent's number, for its prompt and answer").optional();
    vec![list.lookup(), about_a_run(|_| true, show.lookup()).arg(agent).arg(name_arg(core))]
}

async fn list(core: Core, call: Call) -> Result<Reply> {
    if call.args().flag("api") {
        return Ok(Reply::new(Message::new(Text::new().block("ts", API)).title("The script API")));
    }
    let (scripts, broken) =
        library::list(&core, call.caller(), core.jobs.get()?.bound_repo(call.caller()).as_deref()).await?;
    let mut text = Text::new();
    for script in &scripts {
        text = text
            .line()
            .code(&script.name)
            .plain(format!(" ({}) {}", script.origin, script.description()).trim_end());
    }
    text = broken.iter().fold(text, |text, file| text.line().then(file.warning()));
    let mut runs = Vec::new();
    for run in core.host.read(|sql| Run::select(sql, "ORDER BY active DESC, id DESC LIMIT 100", [])).await? {
        if runs.len() < MOST_RUNS
            && core.host.permits(call.caller(), "workflow_show", &json!({ "run": run.id })).await
        {
            runs.push(run);
        }
    }
    if !runs.is_empty() {
        text = runs.iter().fold(text.line().strong("Runs"), |text, run| text.line().plain(summary(run)));
    }
    let workflows = scripts
        .iter()
        .map(|it| json!({ "name": it.name, "from": it.origin, "description": it.description() }));
    let runs =
        runs.iter().map(|run| json!({ "run": run.id, "workflow": run.name, "state": run.state_name() }));
    let data = json!({ "workflows": workflows.collect::<Value>(), "broken": broken, "runs": runs.collect::<Value>() });
    call.commit(move |tx| {
        broken.iter().try_for_each(|file| file.is_news(tx).map(drop))?;
        Ok(Reply::new(Message::new(text).title("Workflows").data(data)))
    })
    .await
}

async fn show(core: Core, call: Call) -> Result<Reply> {
    if let Some(name) = call.args().text("name") {
        let (script, _) =
            library::find(&core, call.caller(), name, core.jobs.get()?.bound_repo(call.caller()).as_deref())
                .await?;
        let message = Message::new(Text::new().block("js", &script.source))
            .title(format!("{name} ({})", script.origin));
        return Ok(Reply::new(message.data(json!({ "name": name, "from": script.origin }))));
    }
    let run = meant_run(&call).await?;
    let agent = call.args().integer("agent");
    let states = tree::states(&core, run.id).await?;
    let view = move |sql: &Connection| match agent {
        Some(number) => show_agent(sql, &run, number, &states),
        None => show_run(&core, sql, &run, &states),
    };
    call.host().read(view).await.map(Reply::new)
}

fn why_failed(step: &Step) -> Option<&str> {
    match &step.end {
        Some(End::Failed(why)) => Some(why),
        _ => None,
    }
}

fn show_run(core: &Core, sql: &Connection, run: &Run, states: &States) -> Result<Message> {
    let mut message = tree::message(core, sql, run, states)?;
    let mut journal = Vec::new();
    let mut lines = String::new();
    for step in Step::agents(sql, run.id)? {
        let state = Mark::of(&step, run, states).word();
        let job = step.errand.filter(|_| step.writes);
        let why = why_failed(&step);
        let as_job = job.map(|job| format!(", as job {job}")).unwrap_or_default();
        lines += format!("{}: {state}{as_job}. {}", step.name(), why.unwrap_or_default()).trim_end();
        lines.push('\n');
        journal.push(json!({
            "agent": step.number, "label": step.label, "phase": step.phase, "state": state, "job": job,
            "error": why,
        }));
    }
    (message.data["state"], message.data["journal"]) = (run.state_name().into(), journal.into());
    message.text = message.text.line().plain("In ").place(&run.thread);
    match &run.state {
        State::Done(value) => {
            message.data["result"] = value.clone();
            message = result::with_value(message, value);
        }
        State::Failed(failure) => {
            message.text =
                failure.quoted.iter().fold(message.text.line().then(Text::prose(&failure.why)), Text::quote);
        }
        _ => {}
    }
    let files = [
        ("script.js", run.script(sql)?.source),
        ("agents.txt", lines),
        ("log.txt", run.log(sql, u32::MAX)?.join("\n")),
    ];
    Ok(files
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .fold(message, |message, (name, text)| message.file(name, text)))
}

fn show_agent(sql: &Connection, run: &Run, number: i64, states: &States) -> Result<Message> {
    let missing = || {
        Error::user(format!(
            "Run {} has no agent {number}. `workflow_show` with no `agent` lists them.",
            run.id
        ))
    };
    let step =
        Step::all(sql, run.id)?.into_iter().find(|step| step.number == Some(number)).ok_or_else(missing)?;
    let (Request::Agent { prompt, options }, mut answer) = Step::contents(sql, &step.key)? else {
        return Err(missing());
    };
    let state = Mark::of(&step, run, states).word();
    let repo = options.repo.unwrap_or_default();
    let mut text = Text::new().code(&step.label).plain(" in ").code(repo).plain(format!(": {state}"));
    let job = step.errand.filter(|_| step.writes);
    if let Some(job) = job {
        text = text.plain(format!(", as job {job}"));
        answer = answer["answer"].clone();
    }
    text =
        text.plain(". ").then(Text::prose(why_failed(&step).unwrap_or_default())).line().strong("Its prompt");
    let mut message = words::quoted(Message::new(text), &prompt, "prompt.md");
    if step.end == Some(End::Done) {
        message.text = message.text.line().strong("Its answer");
        message = words::quoted(
            message,
            &answer.as_str().map_or_else(|| format!("{answer:#}"), str::to_owned),
            "answer.md",
        );
    }
    let data = json!({ "run": run.id, "agent": number, "state": state, "job": job, "answer": answer });
    Ok(message.title(format!("Run {}, agent {number}", run.id)).data(data))
}
