//! A plan that binds: the worker's tool for proposing one, and the wait for a person's answer.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::{Answer, CardState, Choice, Result, Tx};
use threadwright_jobs::Kit;
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::assignment::{Interrupt, JobSupervisor, Runner};
use crate::context::Core;
use crate::model::{Event, Failure, Job, Plan};
use crate::ship::plan::PlannedPath;
use crate::store::journal;

const LONGEST_TEXT: usize = 6_000;
const MOST_PATHS: usize = 100;

const PROMPT: &str = "This job needs a plan that a person has approved. Until the host says that one is, the checkout \
is read-only and no service runs. Read what you need, then call `propose_plan`: a plan in a message counts for \
nothing. Once the work has shipped, further work needs a new plan.";
const APPROVED: &str = "From the host: your plan is approved, and you can write in the checkout. Carry it out. A \
change outside its paths is flagged, unless you first have a new plan approved.";
const CHANGES_WANTED: &str = "From the host: your plan is not approved. Read the message about it, and call \
`propose_plan` again.";
const DECLINED: &str = "From the host: your plan was declined, with no reason given.";

/// Whether the job's sandbox must be read-only. Until a worker has been in it, it is still being set up.
pub(super) fn locks_workspace(job: &Job) -> bool {
    job.is_planning() && job.workspace.checked_out && job.workspace.set_up && job.workspace.used
}

pub(super) fn equip(core: &Core, job: &Job, kit: &mut Kit) {
    if job.planning.is_required {
        kit.prompt.push(PROMPT.to_owned());
        kit.tools.push(Arc::new(ProposePlan { core: core.clone(), job: job.id }));
    }
}

struct ProposePlan {
    core: Core,
    job: i64,
}

impl ProposePlan {
    fn read(&self, arguments: &Value, sandbox: &Sandbox) -> Result<Plan, String> {
        let text = |name: &str| {
            let text = arguments[name].as_str().map(str::trim).filter(|text| !text.is_empty());
            text.map(|text| self.core.redact(text))
        };
        let summary = text("summary").ok_or("Give a `summary` of what will change.")?;
        let tests = text("tests");
        if summary.len() + tests.as_ref().map_or(0, String::len) > LONGEST_TEXT {
            return Err(format!("A person reads this on a phone. Keep it under {LONGEST_TEXT} characters."));
        }
        let given: Vec<_> = match &arguments["paths"] {
            Value::String(list) => list.split([',', '\n']).collect(),
            Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        };
        let named = given.into_iter().filter(|path| !path.trim().is_empty());
        let paths = named.map(|path| PlannedPath::tidy(&self.core.redact(path), sandbox.workspace_path()));
        let paths = paths.collect::<Result<Vec<_>, _>>()?;
        if !(1..=MOST_PATHS).contains(&paths.len()) {
            return Err(format!("Give 1 to {MOST_PATHS} `paths`. A folder covers all that is in it."));
        }
        Ok(Plan { summary, paths, tests })
    }

    async fn propose(&self, plan: Plan) -> Result<()> {
        if self.core.job(self.job).await?.turn.replay.is_some() {
            return Err(threadwright_host::Error::user("Resolve the conflicts first, and end your turn."));
        }
        self.core.send(self.job, Event::PlanProposed(plan)).await.map(drop)
    }
}

#[async_trait]
impl HostTool for ProposePlan {
    fn definition(&self) -> ToolDefinition {
        let text = |about: &str| json!({ "type": "string", "description": about });
        let properties = json!({
            "summary": text("What will change and why, in a few lines"),
            "paths": { "type": "array", "items": text("A file, folder or glob that will change, from the root") },
            "tests": text("How it will be tested"),
        });
        let schema = json!({ "type": "object", "properties": properties, "required": ["summary", "paths"] });
        ToolDefinition::new(Plan::TOOL, "Put your plan before a person, and wait for their answer.", schema)
    }

    /// The supervisor sets the worker aside once this result is stored.
    async fn run(&self, arguments: &Value, sandbox: &Sandbox) -> ToolResult {
        match self.read(arguments, sandbox) {
            Ok(plan) => match self.propose(plan).await {
                Ok(()) => ToolResult::ok("The plan is before a person. The host tells you their answer."),
                Err(error) => ToolResult::error(error.to_string()),
            },
            Err(problem) => ToolResult::error(problem),
        }
    }
}

impl Runner<'_> {
    /// Returns once no plan waits for an answer. No sandbox runs meanwhile.
    pub(super) async fn settle_plan(&self) -> Result<(), Interrupt> {
        let job = self.job().await?;
        let Some((number, plan)) = job.proposed_plan() else { return Ok(()) };
        let id = self.id;
        let has_message = async || self.core.host.read(move |sql| journal::has_unheard(sql, id)).await;
        let wait = async {
            // A plan that was made without a person's latest words is not worth their time.
            if has_message().await? {
                return Ok(None);
            }
            match JobSupervisor::new(self, &job).offer_plan(number, plan).await? {
                CardState::Answered(answer) => Ok(Some(answer)),
                _ if has_message().await? => Ok(None),
                _ => Err(Failure::new("Nobody approved the plan in time. Resume offers it again.")),
            }
        };
        let answer = self.unless_cut(Box::pin(wait)).await?;
        let core = self.core.clone();
        let job = self.core.host.write_retrying(move |tx| take_answer(&core, tx, id, answer)).await?;
        if job.is_working() { Ok(()) } else { Err(Interrupt::Stopped) }
    }
}

/// With no answer, a message has come in its place.
fn take_answer(core: &Core, tx: &Tx<'_>, id: i64, answer: Option<Answer>) -> Result<Job> {
    let mut job = Job::load(tx, id)?;
    let Some(Answer { choice, by, note, .. }) = answer else {
        journal::tell(tx, id, CHANGES_WANTED)?;
        return core.apply(tx, &mut job, Event::PlanDropped).map(|()| job);
    };
    let is_approved = choice == Choice::APPROVE;
    let (told, events) = match (is_approved, &note) {
        (true, _) => (APPROVED, vec![Event::PlanApproved(by.clone())]),
        (false, Some(_)) => (CHANGES_WANTED, vec![Event::PlanDropped]),
        (false, None) => (DECLINED, vec![Event::PlanDropped, Event::Interrupted(by.clone())]),
    };
    journal::tell(tx, id, told)?;
    if let Some(note) = note {
        job.add_requester(&by);
        journal::pass_on(tx, id, &note, &[])?;
    }
    events.into_iter().try_for_each(|event| core.apply(tx, &mut job, event))?;
    Ok(job)
}
