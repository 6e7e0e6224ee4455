//! The answer of an assignment that has a schema.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use threadwright_host::Tx;
use threadwright_worker::HostTool;
use threadwright_worker::agent::{ToolDefinition, ToolResult};
use threadwright_worker::sandbox::Sandbox;

use crate::assignment::Runner;
use crate::context::Core;
use crate::live::Live;
use crate::model::{Failure, Job, Terms};
use crate::store::journal;
use crate::workspace::Checkout;

pub(crate) const TOOL: &str = "final_answer";
const MOST_REMINDERS: u32 = 2;
const MOST_PROBLEMS: usize = 5;

struct FinalAnswer {
    core: Core,
    job: i64,
    live: Arc<Live>,
    schema: Value,
}

pub(super) fn how_to_answer(terms: &Terms) -> &'static str {
    match (&terms.schema, terms.is_for_a_person) {
        (Some(_), _) => {
            "A program reads your result. Give it by calling `final_answer`, once all else is done."
        }
        (None, true) => "Your last message is shown in chat, perhaps on a phone. Keep it short.",
        (None, false) => {
            "A program reads your last message as your result. Give the result alone, with no greeting or offer."
        }
    }
}

pub(super) fn answer_tool(runner: &Runner<'_>, job: &Job) -> Option<Arc<dyn HostTool>> {
    let schema = job.terms()?.schema.clone()?;
    Some(Arc::new(FinalAnswer {
        core: runner.core.clone(),
        job: job.id,
        live: Arc::clone(runner.live),
        schema,
    }))
}

impl FinalAnswer {
    /// A tool's arguments are an object, so any other answer goes inside one.
    fn is_wrapped(&self) -> bool {
        self.schema["type"] != "object"
    }

    async fn take(&self, arguments: &Value) -> Result<(), String> {
        let mut answer = match self.is_wrapped() {
            true => arguments.get("value").ok_or("Give your result as `value`.")?.clone(),
            false => arguments.clone(),
        };
        let validator = jsonschema::validator_for(&self.schema).map_err(|error| error.to_string())?;
        let problems = validator.iter_errors(&answer).take(MOST_PROBLEMS);
        let problems: Vec<_> =
            problems.map(|error| format!("answer{}: {error}", error.instance_path())).collect();
        if !problems.is_empty() {
            return Err(format!(
                "That does not fit the schema. Call `{TOOL}` again.\n{}",
                problems.join("\n")
            ));
        }
        self.core.host.redactor().redact_json(&mut answer);
        let keep = move |job: &mut Job| {
            job.terms_mut().into_iter().for_each(|terms| terms.answer = Some(answer.clone()))
        };
        self.core.change(self.job, keep).await.map(drop).map_err(|error| error.to_string())
    }
}

/// Keeps a schema's references to its own parts true once it is inside the object.
fn move_references(schema: &mut Value) {
    match schema {
        Value::Array(items) => items.iter_mut().for_each(move_references),
        Value::Object(fields) => {
            if let Some(Value::String(target)) = fields.get_mut("$ref")
                && (target == "#" || target.starts_with("#/"))
            {
                target.insert_str(1, "/properties/value");
            }
            fields.values_mut().for_each(move_references);
        }
        _ => {}
    }
}

#[async_trait]
impl HostTool for FinalAnswer {
    fn definition(&self) -> ToolDefinition {
        let schema = match self.is_wrapped() {
            true => {
                let mut value = self.schema.clone();
                move_references(&mut value);
                json!({ "type": "object", "properties": { "value": value }, "required": ["value"] })
            }
            false => self.schema.clone(),
        };
        ToolDefinition::new(TOOL, "Give your result. This ends your work.", schema)
    }

    async fn run(&self, arguments: &Value, _: &Sandbox) -> ToolResult {
        if let Err(problem) = self.take(arguments).await {
            return ToolResult::error(problem);
        }
        // The worker is dropped here, which saves the model call that would only say goodbye.
        self.live.answered.notify_one();
        std::future::pending().await
    }
}

/// Has the worker go on until it has given an answer that fits, or has been reminded often enough.
pub(super) async fn run_until_answered(runner: &Runner<'_>, checkout: &Checkout) -> Result<(), Failure> {
    let id = runner.id;
    // A worker that is sent back, as after failed checks, has to answer afresh.
    let reopen = move |tx: &Tx<'_>| {
        let mut job = Job::load(tx, id)?;
        let Some(terms) = job.terms_mut().filter(|terms| terms.answer.is_some()) else { return Ok(true) };
        if journal::inbox(tx, id)?.is_empty() {
            return Ok(false);
        }
        terms.answer = None;
        terms.reminders = 0;
        let note =
            format!("From the host: your last `{TOOL}` came through. Call it again once you are done.");
        journal::tell(tx, id, &note)?;
        job.save(tx).map(|()| true)
    };
    if !runner.core.host.write_retrying(reopen).await? {
        return Ok(());
    }
    loop {
        tokio::select! {
            outcome = runner.run_worker(checkout) => outcome?,
            () = runner.live.answered.notified() => return Ok(()),
        }
        let remind = move |tx: &Tx<'_>| {
            let mut job = Job::load(tx, id)?;
            let Some(terms) = job.terms_mut().filter(|terms| terms.answer.is_none()) else {
                return Ok(None);
            };
            terms.reminders += 1;
            let may_go_on = terms.reminders <= MOST_REMINDERS;
            if may_go_on {
                journal::tell(
                    tx,
                    id,
                    &format!("From the host: nobody reads that. Call `{TOOL}` with your result."),
                )?;
            }
            job.save(tx).map(|()| Some(may_go_on))
        };
        match runner.core.host.write_retrying(remind).await? {
            None => return Ok(()),
            Some(true) => {}
            Some(false) => {
                return Err(Failure::new(format!(
                    "The worker never called `{TOOL}`, though it was reminded."
                )));
            }
        }
    }
}
