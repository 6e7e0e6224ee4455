//! Commands that start a run: one for any script, and a plain one for each built-in.

use chrono::Utc;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use threadwright_host::{
    Arg, Call, Command, Error, Message, PlaceId, Reply, Result, Share, Suggestion, Text, Tier, Tx,
};
use threadwright_jobs::WorkerChoice;

use super::{matching, name_arg};
use crate::authority::RequiredPermission;
use crate::core::Core;
use crate::engine;
use crate::library::{self, Broken, Origin, Script, builtin};
use crate::run::{Run, State};
use crate::view::words::line;

const PLAN_PIN: &str = "workflows.plan";
const SCRIPT_HELP: &str =
    "JavaScript to run instead, once an owner approves. `workflow_list` with `api` explains it";

/// What a call will run, settled before any card.
#[derive(Serialize, Deserialize)]
struct Plan {
    script: Script,
    args: Value,
    subject: String,
    passed_over: Vec<Broken>,
}

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let command = |name, description| {
        Command::new(name, description, Tier::Owner, core.with(launch)).routine().needs_disk()
    };
    let plain = |name, description, script: &'static str| {
        command(name, description).prepare(core.with(move |core, call| prepare_builtin(core, call, script)))
    };
    let staffed = |command: Command| {
        let skills = Arg::text("skills", "Skills for every agent, separated by commas").optional();
        command
            .arg(skills)
            .arg(Arg::text("worker", "The agent to use, from `[workers]` in the config").optional())
    };
    let binder = core.clone();
    let suggester = core.clone();
    let job = Arg::integer("job", "The job to review; in a job's thread, that job").optional().suggest(
        move |call, typed| {
            let jobs = suggester.jobs.get();
            async move { jobs?.suggest(call, &typed).await }
        },
    );
    vec![
        command("workflow_run", "Run a workflow: a script that sets many workers on one goal")
            .arg(name_arg(core))
            .arg(repo_arg(core, "The repository for agents to which the script gives none").optional())
            .arg(
                Arg::json("args", "The script's arguments, as a JSON object", json!({ "type": "object" }))
                    .optional(),
            )
            .arg(Arg::long_text("script", SCRIPT_HELP).optional().redacted())
            .prepare(core.with(prepare_any)),
        plain(
            "job_review",
            "Review a job's change from several angles, and verify each finding",
            builtin::REVIEW,
        )
        .arg(job)
        .arg(Arg::text("lenses", "The angles, separated by commas; else five usual ones").optional())
        .arg(Arg::text("model", "The reviewers' model, from `[models]` in the config").optional()),
        staffed(
            plain(
                "repo_best_of",
                "Try a task several times, and rank the attempts by checks and a judge",
                builtin::BEST_OF,
            )
            .arg(
                repo_arg(core, "The repository, as owner/name")
                    .implied(move |caller| binder.jobs.get().ok()?.bound_repo(caller)),
            )
            .arg(Arg::long_text("task", "What to do").redacted())
            .arg(Arg::integer("attempts", "How many, from 2 to 10; else 3").optional())
            .arg(
                Arg::text("models", "Models that take turns at the attempts, separated by commas").optional(),
            ),
        ),
        staffed(
            plain("repo_sweep", "Do one task in many repositories, with one summary", builtin::SWEEP)
                .arg(Arg::text("repos", "Names or patterns, separated by commas, such as acme/* or *"))
                .arg(Arg::long_text("task", "What to do in each").redacted())
                .arg(Arg::flag("read_only", "Only answer a question about each, and change nothing")),
        ),
    ]
}

fn repo_arg(core: &Core, description: &str) -> Arg {
    let core = core.clone();
    Arg::text("repo", description).suggest(move |call, typed| {
        let repos = core.jobs.get().and_then(|jobs| jobs.repos());
        async move {
            let mut usable = Vec::new();
            for repo in repos? {
                if call.host().permits(call.caller(), "repo_ask", &json!({ "repo": repo })).await {
                    usable.push(Suggestion::new(&repo, &repo));
                }
            }
            Ok(matching(usable.into_iter(), &typed))
        }
    })
}

async fn prepare_builtin(core: Core, call: Call, name: &'static str) -> Result<Call> {
    let mut args = json!(call.args()).as_object().cloned().unwrap_or_default();
    args.retain(|name, _| !["skills", "worker"].contains(&name.as_str()));
    if name == builtin::REVIEW {
        args.insert("job".to_owned(), core.jobs.get()?.meant_by(&call).await?.into());
    }
    let (script, _) = library::find(&core, call.caller(), name, None).await?;
    plan(&core, call, script, args, Vec::new()).await
}

async fn prepare_any(core: Core, call: Call) -> Result<Call> {
    let mut args = match call.args().value("args") {
        None => Map::new(),
        Some(Value::Object(args)) => args.clone(),
        Some(_) => {
            return Err(Error::user("`args` must be a JSON object, such as `{\"topic\": \"logging\"}`."));
        }
    };
    let jobs = core.jobs.get()?;
    let only = <[String; 1]>::try_from(jobs.repos()?).ok().map(|[only]| only);
    let named = call.args().text("repo").or(args.get("repo").and_then(Value::as_str)).map(str::to_owned);
    let repo = named.or_else(|| jobs.bound_repo(call.caller())).or(only);
    args.extend(repo.clone().map(|repo| ("repo".to_owned(), repo.into())));
    let (script, passed_over) = match (call.args().text("name"), call.args().text("script")) {
        (Some(name), None) => library::find(&core, call.caller(), name, repo.as_deref()).await?,
        (None, Some(source)) => (inline(&core, source).await?, Vec::new()),
        _ => {
            return Err(Error::user(
                "Give a workflow's `name`, or else a `script`. `workflow_list` shows the names.",
            ));
        }
    };
    plan(&core, call, script, args, passed_over).await
}

/// Compiles a script that came with a call. None of it runs.
pub(super) async fn inline(core: &Core, source: &str) -> Result<Script> {
    match engine::mistake_in(source, &core.settings.get()).await? {
        Some(problem) => Err(Error::user(format!("The script is broken. {problem}"))),
        None => Ok(Script { name: "inline".to_owned(), origin: Origin::Inline, source: source.to_owned() }),
    }
}

async fn plan(
    core: &Core,
    call: Call,
    script: Script,
    args: Map<String, Value>,
    passed_over: Vec<Broken>,
) -> Result<Call> {
    let args = redacted(core, args.into());
    let (args, subject) = match script.origin {
        Origin::BuiltIn => builtin::admit(core, &call, &script.name, &args).await?,
        _ => {
            // What the script will ask for is not known yet, and each agent is checked in its turn.
            let repo = args["repo"].as_str();
            if RequiredPermission::agent(repo, true, "").check(&core.host, call.caller()).await.is_err() {
                RequiredPermission::agent(repo, false, "").check(&core.host, call.caller()).await?;
            }
            repo.map(|repo| builtin::on_shelf(core, repo)).transpose()?;
            let subject = Some(line(&script.description(), 70)).filter(|it| !it.is_empty());
            (args, subject.unwrap_or_else(|| "a script with no description".to_owned()))
        }
    };
    Ok(call.pin(PLAN_PIN, json!(Plan { script, args, subject, passed_over })))
}

fn redacted(core: &Core, value: Value) -> Value {
    match value {
        Value::String(text) => core.host.redactor().redact(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| redacted(core, item)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name, redacted(core, field))).collect()
        }
        other => other,
    }
}

pub(super) fn check_room(core: &Core, tx: &Tx<'_>) -> Result<()> {
    let most = core.settings.get().runs;
    if Run::active(tx)?.len() < most {
        return Ok(());
    }
    Err(Error::user(format!(
        "As many runs are under way as `runs` under `[workflows]` allows ({most}). Wait, or stop one."
    )))
}

async fn launch(core: Core, call: Call) -> Result<Reply> {
    let Plan { script, args, subject, passed_over } =
        Plan::deserialize(call.pinned(PLAN_PIN).unwrap_or(&Value::Null))?;
    let starter = core.clone();
    let caller = call.caller().clone();
    let staff = WorkerChoice::of(&call);
    let store = move |tx: &Tx<'_>| {
        check_room(&starter, tx)?;
        let id = tx.query_row("SELECT coalesce(max(id), 0) + 1 FROM workflow_runs", [], |row| row.get(0))?;
        // Threads do not nest, so a run that is asked for in one goes beside it.
        let channel = caller.venue.channel.as_ref().map_or_else(|| caller.place.clone(), PlaceId::channel);
        let name = script.name.clone();
        let run = Run {
            id,
            thread: tx.thread_for(
                &caller,
                &channel,
                &format!("run-{id}"),
                &format!("Run {id}, {name}: {subject}"),
            )?,
            tickets: caller.ticket.iter().cloned().collect(),
            name,
            subject,
            repos: args["repo"].as_str().map(str::to_lowercase).into_iter().collect(),
            args,
            caller,
            staff,
            channel,
            created_at: Utc::now(),
            state: State::Running,
            is_settled: false,
            pass: 0,
            endings: 0,
            wait: None,
            waits: 0,
        };
        run.save(tx)?;
        run.set_script(tx, &script)?;
        tx.audit(
            Some(&run.caller.person),
            "run.started",
            json!({ "run": id, "workflow": run.name, "from": script.origin }),
        )?;
        let mut text = Text::from(format!("Run {id} ({}) is under way: ", run.name)).place(&run.thread);
        for file in passed_over {
            if file.is_news(tx)? {
                text = text
                    .line()
                    .then(file.warning())
                    .line()
                    .plain(format!("The one from {} runs instead.", script.origin));
            }
        }
        Ok(Reply::new(
            Message::new(text).data(json!({ "run": id, "workflow": run.name, "place": run.thread })),
        )
        .lasting())
    };
    let reply = call.commit(store).await;
    core.wake();
    reply
}
