//! `repo_ask`: a question about a repository, answered from a read-only sandbox with no job.

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Tier};

use super::guarded;
use crate::context::access::Right;
use crate::context::{Core, billing, subject, workers};
use crate::model::WorkerChoice;
use crate::words;
use threadwright_jobs::{Errand, ErrandEnd, ErrandService};

pub(super) fn commands(core: &Core) -> Vec<Command> {
    let ask = Command::new(
        "repo_ask",
        "Ask a question about a repository's code, changing nothing",
        Tier::Owner,
        core.with(ask),
    )
    .arg(subject::repo_arg(core))
    .arg(Arg::long_text("question", "What you want to know").redacted())
    .arg(workers::worker_arg(core));
    vec![guarded(core, Right::Start, ask.needs_disk().lookup().repeatable())]
}

async fn ask(core: Core, call: Call) -> Result<Reply> {
    let repo = core.repo(call.required("repo")?)?.name().clone();
    let mut errand =
        Errand::new(repo.as_str(), call.required("question")?, format!("A question about {repo}"));
    errand.staff = WorkerChoice::of(&call);
    errand.is_for_a_person = true;
    let id = core.start(&format!("coding.ask:{}", call.id()), call.caller(), errand).await?;
    let answer = match core.end_of(id).await? {
        ErrandEnd::Done(answer) => answer.as_str().unwrap_or_default().to_owned(),
        ErrandEnd::Failed(why) | ErrandEnd::Limited(why) => {
            return Err(Error::user(format!("There is no answer. {why}")));
        }
        _ => return Err(Error::user("The question was stopped before it had an answer.")),
    };
    let reader = core.clone();
    let job = core.job(id).await?;
    let sha = job.target.as_ref().and_then(|target| target.base);
    let (used, usage) = core.host.read(move |sql| billing::used(&reader, sql, &job)).await?.unzip();
    let title = sha.map_or(repo.to_string(), |sha| format!("{repo} at {}", sha.short()));
    let mut message = words::show_quoted(Message::default().title(title), &answer, "answer.md");
    if let Some(used) = used {
        message.text = message.text.line().plain(format!("Used: {used}"));
    }
    Ok(Reply::new(message.data(json!({ "repo": repo, "sha": sha, "answer": answer, "usage": usage }))))
}
