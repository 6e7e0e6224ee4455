//! `repo_request`: someone who may not start a task asks an owner to.

use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, params};
use serde_json::json;
use threadwright_host::{
    Approvers, Arg, Call, Command, Error, Hold, Message, Reply, Result, Share, Text, Tier,
};

use super::{guarded, start};
use crate::context::access::Right;
use crate::context::{Core, subject};
use crate::model::{Job, Purpose, Work};
use crate::words;

pub(super) const RULE: &str = "coding.request";
const COMMAND: &str = "repo_request";
/// An owner has to read all of it.
const LONGEST_REQUEST: usize = 4_000;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let request =
        Command::new(COMMAND, "Ask an owner to give a worker a task", Tier::Owner, core.with(start))
            .arg(subject::repo_arg(core))
            .arg(Arg::long_text("task", "What should be done").redacted())
            .prepare(core.with(prepare));
    vec![guarded(core, Right::Request, request.needs_disk().repeatable())]
}

fn job_of(core: &Core, call: &Call) -> Result<Job> {
    let work = Work::Task { text: call.required("task")?.to_owned() };
    Ok(start::new_job(core, core.repo(call.required("repo")?)?.name().clone(), work, call.caller()))
}

/// The cooldown starts here, the one step that a call takes exactly once.
async fn prepare(core: Core, call: Call) -> Result<Call> {
    if call.required("task")?.chars().count() > LONGEST_REQUEST {
        return Err(Error::user(format!("A request can have {LONGEST_REQUEST} characters. Shorten it.")));
    }
    if !call.material().is_empty() {
        return Err(Error::user(
            "A request can only be text, since an owner must see all of it. Leave out the files.",
        ));
    }
    start::admit(&core, &job_of(&core, &call)?).await?;
    if call.is_rehearsal() {
        return Ok(call);
    }
    let person = call.caller().person.id.clone();
    let cooldown = core.config().request_cooldown;
    let count = core.host.write(move |tx| {
        let query = "SELECT at FROM task_requests WHERE person = ?";
        let last: Option<DateTime<Utc>> = tx.query_row(query, [&person], |row| row.get(0)).optional()?;
        let waited = last.and_then(|last| (Utc::now() - last).to_std().ok());
        if let Some(left) = waited.and_then(|waited| cooldown.checked_sub(waited)) {
            let left = words::span_of_time(left.max(std::time::Duration::from_secs(1)));
            return Err(Error::user(format!("You made a request a moment ago. Try again in {left}.")));
        }
        Ok(tx.execute("INSERT OR REPLACE INTO task_requests VALUES (?, ?)", params![person, Utc::now()])?)
    });
    count.await.map(|_| call)
}

pub(super) async fn hold(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != COMMAND {
        return Ok(None);
    }
    let repo = job_of(&core, &call)?.repo;
    let task = call.required("task")?;
    let text = Text::new().person(&call.caller().person).plain(" requests this task:");
    let mut message = words::show_whole(Message::new(text), "", task, "task.txt");
    message.text = message.text.line().plain("If you approve, it runs as your own task.");
    let message =
        message.title(format!("Start a job on {repo}?")).data(json!({ "repo": repo, "task": task }));
    Ok(Some(Hold::card("request", message, Approvers::tier(Tier::Owner))))
}

/// The job is the approver's: they pay for it and answer its questions, and the requester has no further say.
async fn start(core: Core, call: Call) -> Result<Reply> {
    let mut caller = call.caller().clone();
    caller.person =
        call.approver(RULE).ok_or_else(|| Error::fault("a request ran with no approver"))?.clone();
    let mut job = job_of(&core, &call)?;
    job.asker = caller.person.clone();
    job.set_requesters([caller.person.clone(), call.caller().person.clone()]);
    core.check_sandbox().await?;
    call.commit(move |tx| start::store_new(&core, tx, job, &caller, Purpose::Worker, &[])).await
}
