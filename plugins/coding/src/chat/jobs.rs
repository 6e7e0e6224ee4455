//! Looking at jobs.

use serde_json::{Value, json};
use threadwright_host::{Button, Call, Command, Message, Reply, Result, Share, Text, Tier};

use super::guarded;
use crate::context::access::{self, Right};
use crate::context::{Core, billing, subject};
use crate::model::{Job, State, Work};
use crate::{turn, words};

/// Beyond the active and unshipped ones, which are all listed.
const RECENT_JOBS: usize = 10;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let list =
        Command::new("job_list", "Show running, unshipped and recent jobs", Tier::Owner, core.with(list))
            .arg(subject::typed_repo_arg(core).optional());
    let show = Command::new("job_show", "Show one job", Tier::Owner, core.with(show))
        .arg(subject::job_arg(core, |_| true));
    [list, show].map(|command| guarded(core, Right::Watch, command.lookup().repeatable())).into()
}

fn data(core: &Core, job: &Job) -> Value {
    json!({
        "job": job.id, "repo": job.repo, "state": job.state(), "fate": job.delivery().name(), "unshipped": job.is_unshipped(),
        "place": job.thread.place, "user": job.asker.id, "summary": job.summary(|text| core.redact(text)),
        "branch": job.target.as_ref().map(|target| &target.branch), "sha": job.saved().map(|span| span.tip),
        "base": job.target.as_ref().and_then(|target| target.base), "tokens": job.worker.tokens,
    })
}

async fn list(core: Core, call: Call) -> Result<Reply> {
    let only = call
        .args()
        .text("repo")
        .map(|repo| core.repo(repo))
        .transpose()?
        .map(|repo| repo.name().key().to_owned());
    let mut jobs = core.host.read(move |sql| Job::listed(sql, only.as_deref())).await?;
    jobs.retain(|job| access::may_list(&core, &call, &job.repo));
    let (open, closed): (Vec<_>, Vec<_>) = jobs.iter().partition(|job| job.is_active() || job.is_unshipped());
    let listed: Vec<_> = open.iter().chain(closed.iter().take(RECENT_JOBS)).collect();
    let mut text = Text::new();
    for job in &listed {
        text = text.line().strong(job.title()).plain(format!(" · {}", job.standing()));
        text = text.line().plain(job.summary(|text| core.redact(text)));
    }
    if listed.is_empty() {
        text = Text::prose("There are no jobs yet. `repo_task` or `repo_run` starts one.");
    }
    let mut message = Message::new(text)
        .data(json!({ "jobs": listed.iter().map(|job| data(&core, job)).collect::<Vec<_>>() }));
    let done: Vec<_> =
        open.iter().filter(|job| job.state() == State::Done && job.shippable().is_some()).collect();
    if done.len() > 1
        && done.iter().all(|job| job.repo == done[0].repo && !matches!(job.work, Work::Stack { .. }))
    {
        let ids: Vec<_> = done.iter().rev().map(|job| job.id.to_string()).collect();
        message = message.button(Button::command(
            "Land all",
            "repo_stack",
            json!({ "repo": done[0].repo, "jobs": ids.join(" ") }),
        ));
    }
    Ok(Reply::new(message))
}

async fn show(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let mut text = Text::new()
        .strong(job.standing())
        .plain(" · asked by ")
        .person(&job.asker)
        .plain(", ")
        .time(job.created_at);
    if let Some(place) = &job.thread.place {
        text = text.plain(" · ").place(place);
    }
    let mut message = match &job.work {
        Work::Task { text: task } => words::show_whole(Message::new(text), "", task, "task.txt"),
        Work::Command { command, .. } => {
            words::show_whole(Message::new(text), "sh", &core.redact(command), "command.txt")
        }
        _ => Message::new(text.line().plain(job.summary(|text| core.redact(text)))),
    };
    text = std::mem::take(&mut message.text).line();
    text = match core.queue.live(job.id).map(|live| live.now()) {
        Some(now) if now.is_waiting() => {
            text.plain(format!("Waiting for a person · {}", words::span_of_time(now.worked())))
        }
        Some(now) => text.plain(format!("{} · {}", now.phase, words::span_of_time(now.worked()))),
        None => text.plain(format!("Worked {}", words::span_of_time(job.turn.worked))),
    };
    let reader = core.clone();
    let shown = job.clone();
    let stored = core
        .host
        .read(move |sql| Ok((billing::used(&reader, sql, &shown)?, turn::exposure(&reader, sql, &shown)?)));
    let (used, exposure) = stored.await?;
    if let Some((used, _)) = used {
        text = text.plain(format!(" · {used}"));
    }
    if let Some(failure) = job.phase().failure() {
        text = text.line().then(Text::prose(&failure.why));
    }
    if let Some((span, target)) = job.saved().zip(job.target.as_ref()) {
        text = text.line().plain("Commit ").code(span.tip.to_string()).plain(" for ").code(&target.branch);
    }
    if let Some(pull) = job.pull() {
        text = text.line().then(pull.show());
    }
    message.text = text.then(exposure);
    let message = message.title(job.title()).data(data(&core, &job)).tag(job.buttons_tag());
    Ok(Reply::new(turn::buttons(&job).into_iter().fold(message, Message::button)))
}
