//! The plugin's commands. All are for owners unless config says otherwise, but people may steer their own runs.

mod control;
mod look;
mod start;

use threadwright_host::{Access, Arg, Audience, Call, Command, Error, Hold, Registry, Result, Suggestion};
use threadwright_jobs::Jobs;

use crate::core::Core;
use crate::library;
use crate::run::Run;

const INLINE_RULE: &str = "workflows.inline";

pub(crate) fn register(core: &Core, registry: &mut Registry) {
    for command in
        [start::commands, control::commands, look::commands].into_iter().flat_map(|group| group(core))
    {
        registry.command(command.repeatable());
    }
    registry.hold_rule(INLINE_RULE, async |call| {
        let is_inline = ["workflow_run", "workflow_resume"].contains(&call.command())
            && call.args().text("script").is_some();
        let reason = "This script comes from no trusted place. \
            It can start agents with all the authority of whoever asked.";
        Ok(is_inline.then(|| Hold::ask(&call, reason)))
    });
}

/// Gives a command the argument `run`, for which those that `fit` are offered, and opens it to the run's starter.
fn about_a_run(fits: fn(&Run) -> bool, command: Command) -> Command {
    let suggest = move |call: Call, typed: String| async move {
        let runs =
            call.host().read(|sql| Run::select(sql, "ORDER BY active DESC, id DESC LIMIT 100", [])).await?;
        let all =
            runs.iter().filter(|run| fits(run)).map(|run| Suggestion::new(run.id.to_string(), summary(run)));
        Ok(matching(all, &typed))
    };
    let arg =
        Arg::integer("run", "The run's number; in a run's thread, that run").optional().suggest(suggest);
    command.arg(arg).access(async |call: Call| {
        let is_about_a_script = call.args().text("name").is_some();
        let Some(run) = run_if_any(&call).await?.filter(|_| !is_about_a_script) else {
            return Ok(Access::Tier);
        };
        let caller = call.caller();
        let access = Access::Also(Audience::user(run.caller.person.id));
        let is_open =
            |repo: &String| call.host().service::<Jobs>().is_some_and(|jobs| jobs.is_open_to(repo, caller));
        if [&run.thread, &run.caller.place].contains(&&caller.place) || run.repos.iter().all(is_open) {
            return Ok(access);
        }
        let refusal =
            "That run is about a repository that the config allows only in other channels. Ask in its thread.";
        Ok(Access::Elsewhere(Box::new(access), refusal.to_owned()))
    })
}

fn matching(all: impl Iterator<Item = Suggestion>, typed: &str) -> Vec<Suggestion> {
    all.filter(|it| it.label.to_lowercase().contains(&typed.to_lowercase())).collect()
}

fn name_arg(core: &Core) -> Arg {
    let core = core.clone();
    Arg::text("name", "A workflow, from `workflow_list`").optional().suggest(move |call, typed| {
        let core = core.clone();
        async move {
            let scripts = library::glance(&core, call.caller()).await;
            let all = scripts
                .iter()
                .map(|it| Suggestion::new(&it.name, format!("{} · {}", it.name, it.description())));
            Ok(matching(all, &typed))
        }
    })
}

fn summary(run: &Run) -> String {
    format!("{} · {} · {} · {}", run.id, run.name, run.standing(), run.subject)
}

async fn run_if_any(call: &Call) -> Result<Option<Run>> {
    let named = call.args().integer("run");
    let place = call.caller().place.clone();
    let find = move |sql: &_| match named {
        Some(id) => Run::select(sql, "WHERE id = ?", [id]),
        None => Run::select(sql, "WHERE place = ?", [place]),
    };
    Ok(call.host().read(find).await?.pop())
}

/// The run that a call names, or else the thread's.
async fn meant_run(call: &Call) -> Result<Run> {
    run_if_any(call).await?.ok_or_else(|| {
        Error::user(match call.args().integer("run") {
            Some(id) => format!("There is no run {id}. `workflow_list` shows them."),
            None => format!(
                "Say which `run`, or use `{}` in a run's thread. `workflow_list` shows them.",
                call.command()
            ),
        })
    })
}
