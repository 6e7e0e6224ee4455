//! Looking at jobs.

use serde_json::{Value, json};
use threadwright_host::{Call, Command, Message, Reply, Result, Share, Text, Tier};

use super::{board, guarded};
use crate::context::access::{self, Right};
use crate::context::{Core, billing, subject};
use crate::model::Work;
use crate::ship::data::JobData;
use crate::ship::standing::{Group, Standing};
use crate::{turn, words};

/// Beyond the active and unshipped ones, which are all listed.
const RECENT_JOBS: usize = 10;

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let list = Command::new(
        "job_list",
        "Show which jobs need you, are ready or are working",
        Tier::Owner,
        core.with(list),
    )
    .arg(subject::typed_repo_arg(core).optional());
    let show = Command::new("job_show", "Show one job", Tier::Owner, core.with(show))
        .arg(subject::job_arg(core, |_| true));
    [list, show].map(|command| guarded(core, Right::Watch, command.lookup().repeatable())).into()
}

fn data(core: &Core, standing: &Standing) -> Value {
    let job = &standing.job;
    json!(JobData {
        job: job.id,
        repo: &job.repo,
        state: job.state(),
        fate: job.delivery().name(),
        unshipped: job.is_unshipped(),
        place: job.thread.place.as_ref(),
        user: &job.asker.id,
        summary: job.summary(|text| core.redact(text)),
        branch: job.target.as_ref().map(|target| target.branch.as_str()),
        sha: job.saved().map(|span| span.tip),
        base: job.target.as_ref().and_then(|target| target.base),
        tokens: job.worker.tokens,
        needs: standing.need,
    })
}

async fn list(core: Core, call: Call) -> Result<Reply> {
    let only = call
        .args()
        .text("repo")
        .map(|repo| core.repo(repo))
        .transpose()?
        .map(|repo| repo.name().key().to_owned());
    let mut all = board::standings(&core, only).await?;
    all.retain(|standing| access::may_list(&core, &call, &standing.job.repo));
    let (open, ended): (Vec<_>, Vec<_>) = all.iter().partition(|standing| standing.group() <= Group::Working);
    let listed: Vec<_> = open.into_iter().chain(ended.into_iter().take(RECENT_JOBS)).collect();
    let jobs: Vec<_> = listed.iter().map(|standing| data(&core, standing)).collect();
    Ok(Reply::new(board::view::message(&core, &listed).data(json!({ "jobs": jobs }))))
}

async fn show(core: Core, call: Call) -> Result<Reply> {
    let job = subject::job(&core, &call).await?;
    let cards = core.host.open_cards().await?;
    let reader = core.clone();
    let standing = core.host.read(move |sql| Standing::of(&reader, sql, job, &cards)).await?;
    let job = standing.job.clone();
    let mut text = Text::new()
        .strong(&standing.words)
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
        None => {
            text.plain(format!("Worked {}", words::span_of_time(job.worker.worked_before + job.turn.worked)))
        }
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
    let message = job.mark(
        message.title(job.title()).tone(standing.tone).data(data(&core, &standing)).tag(job.buttons_tag()),
    );
    Ok(Reply::new(turn::buttons(&job).into_iter().fold(message, Message::button)))
}
