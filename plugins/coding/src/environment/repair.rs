//! A worker that repairs an environment. It is an assignment that only reads, so it can change nothing else.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use threadwright_host::{Message, Result, Tx};
use threadwright_shelf::RepoName;
use threadwright_toolchains::Needs;
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use super::candidate::Candidate;
use super::preparation::{Origin, Preparation, Stage};
use super::trial::Trial;
use super::workbench::Workbench;
use super::{card, status};
use crate::config::{Service, check_toolchain_names};
use crate::context::Core;
use crate::live::Repair;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;
use threadwright_jobs::{Errand, ErrandEnd, ErrandService, ErrandState};
use threadwright_jobs::{Extension, Kit, Task};

const AT_WORK: &str = "A worker is repairing it";

/// An environment as a worker writes it. What is left out stays as it was.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    toolchains: Option<Needs>,
    setup: Option<String>,
    checks: Option<Vec<String>>,
    services: Option<Vec<Service>>,
    env: Option<BTreeMap<String, String>>,
    explanation: Option<String>,
}

fn schema() -> Value {
    let texts = |about: String| {
        json!({
            "type": "object", "additionalProperties": { "type": "string" }, "description": about,
        })
    };
    let known = threadwright_toolchains::names();
    let service = json!({
        "type": "object", "required": ["run", "ready"], "additionalProperties": false,
        "properties": { "run": { "type": "string" }, "ready": { "type": "string" } },
    });
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "toolchains": texts(format!("Versions such as \"22\", \">=3.12\" or \"*\", by name: {}", known.join(", "))),
            "setup": { "type": "string", "description": "A bash script, or an empty one for none" },
            "checks": { "type": "array", "items": { "type": "string" }, "description": "Commands, in order" },
            "services": {
                "type": "array", "items": service,
                "description": "Servers, each with a command that succeeds once it is ready",
            },
            "env": texts("Variables for every command".to_owned()),
            "explanation": { "type": "string", "description": "What was wrong, in a sentence" },
        },
    })
}

/// The candidate that an answer makes of the last one. The error says how to mend the answer.
fn read_answer(answer: &Value, last: &Candidate) -> Result<Candidate, String> {
    let answer = Answer::deserialize(answer).map_err(|error| error.to_string())?;
    let old = last.recipe.clone();
    let checks = answer.checks.map(|checks| checks.into_iter().map(Into::into).collect());
    let recipe = RepoEnvironment {
        toolchains: answer.toolchains.unwrap_or(old.toolchains),
        setup: answer.setup.or(old.setup).filter(|setup| !setup.trim().is_empty()),
        checks: checks.unwrap_or(old.checks),
        services: answer.services.unwrap_or(old.services),
        env: answer.env.unwrap_or(old.env),
        preview: old.preview,
        ..RepoEnvironment::default()
    };
    check_toolchain_names(&recipe.toolchains)?;
    let said = answer.explanation.map(|words| format!("The worker says: {}", words::first_line(&words, 300)));
    Ok(Candidate { recipe, kinds: last.kinds.clone(), notes: said.into_iter().collect() })
}

/// What a worker is told of a trial.
fn account_of(trial: &Trial) -> String {
    let output =
        trial.shortfall.as_ref().and_then(|shortfall| shortfall.output.as_deref()).unwrap_or_default();
    format!("{}\n\n{}", card::verdict(trial), crate::words::without_colour(output)).trim_end().to_owned()
}

/// Waits for the worker's answer, and begins an attempt on it. With no answer, the last trial is returned to be
/// offered again.
pub(super) async fn run(bench: &Arc<Workbench>, preparation: &Preparation) -> Result<Option<Trial>> {
    let core = &bench.core;
    let mut last = preparation.trial.clone().unwrap_or_default();
    let tried = Candidate { recipe: last.recipe.clone(), ..preparation.candidate.clone() };
    let assignment = Arc::new(OnceLock::new());
    let tool = TryEnvironment { bench: Arc::clone(bench), last: tried.clone(), turn: Default::default() };
    core.environments.repairs.insert(
        preparation.repo.clone(),
        Repair { assignment: Arc::clone(&assignment), tool: Arc::new(tool) },
    );
    bench.status.begin(AT_WORK, "");

    let task = format!(
        "{}\nThe environment that was tried:\n\n{}\nHow it went:\n\n{}",
        include_str!("repair.md"),
        card::sheet(&last.recipe),
        account_of(&last)
    );
    let mut errand = Errand::new(preparation.repo.as_str(), task, "Environment repair");
    errand.schema = Some(schema());
    let why = match core.start(&preparation.key(), &preparation.caller, errand).await {
        Err(error) => error.to_string(),
        Ok(id) => {
            assignment.get_or_init(|| id);
            match core.end_of(id).await? {
                ErrandEnd::Done(answer) => match read_answer(&answer, &tried) {
                    Ok(candidate) => return prove(core, preparation, candidate).await.map(|()| None),
                    Err(why) => format!("Its answer cannot be used: {why}"),
                },
                ErrandEnd::Failed(why) | ErrandEnd::Limited(why) => why,
                _ => "It was stopped.".to_owned(),
            }
        }
    };
    last.notes.push(format!("The worker did not repair it. {}", words::sentence(&why)));
    Ok(Some(last))
}

async fn prove(core: &Core, preparation: &Preparation, candidate: Candidate) -> Result<()> {
    let id = preparation.id;
    let begin = move |tx: &Tx<'_>| {
        let Some(mut preparation) = Preparation::by_id(tx, id)?.filter(|it| it.stage == Stage::Repairing)
        else {
            return Ok(());
        };
        status::show(
            tx,
            &preparation,
            Message::new("The worker has answered. The bot tries its answer on a clean checkout."),
        )?;
        preparation.stage = Stage::UNTRIED;
        preparation.origin = Origin::Worker;
        preparation.candidate = candidate;
        preparation.begin(tx)
    };
    core.host.write_retrying(begin).await
}

pub(super) async fn dismiss(core: &Core, preparation: &Preparation) -> Result<()> {
    core.dismiss(vec![preparation.key()], &preparation.caller.person).await
}

pub(super) async fn is_with_worker(core: &Core, preparation: &Preparation) -> Result<bool> {
    let assignment =
        core.environments.repairs.get(&preparation.repo).and_then(|it| it.assignment.get().copied());
    match assignment {
        Some(id) => Ok(core.state(id).await? != ErrandState::AtRest),
        None => Ok(false),
    }
}

/// Gives `try_environment` to the worker of a repair, and to no other.
pub(super) struct GivesTool(pub Core);

#[async_trait]
impl Extension for GivesTool {
    async fn equip(&self, task: &Task, kit: &mut Kit) -> Result<()> {
        let Some(repo) = task.repo.parse::<RepoName>().ok().filter(|_| task.is_read_only) else {
            return Ok(());
        };
        // The worker can get here first: just after it is queued, and after a restart.
        loop {
            let name = repo.clone();
            let preparation = self.0.host.read(move |sql| Preparation::find(sql, &name)).await?;
            if self.0.host.is_stopping()
                || preparation.is_none_or(|preparation| preparation.stage != Stage::Repairing)
            {
                return Ok(());
            }
            let repair = self.0.environments.repairs.get(&repo).map(|repair| repair.clone());
            let assignment = repair.as_ref().and_then(|repair| repair.assignment.get().copied());
            if let Some((repair, assignment)) = repair.zip(assignment) {
                if assignment == task.job {
                    kit.tools.push(repair.tool);
                }
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

struct TryEnvironment {
    bench: Arc<Workbench>,
    last: Candidate,
    /// Tries share one folder.
    turn: tokio::sync::Mutex<()>,
}

#[async_trait]
impl HostTool for TryEnvironment {
    fn definition(&self) -> ToolDefinition {
        let about = "Try an environment on a clean checkout, as the host will. What you leave out is as in your task.";
        ToolDefinition::new("try_environment", about, schema())
    }

    async fn run(&self, arguments: &Value, _: &Sandbox) -> ToolResult {
        let candidate = match read_answer(arguments, &self.last) {
            Ok(candidate) => Candidate { notes: Vec::new(), ..candidate },
            Err(why) => return ToolResult::error(why),
        };
        let _turn = self.turn.lock().await;
        let trial = Trial::of(&self.bench, &candidate).await;
        self.bench.status.begin(AT_WORK, "");
        ToolResult::ok(self.bench.core.redact(&account_of(&trial)))
    }
}
