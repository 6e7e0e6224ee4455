//! A small model that picks among the best-ranked entries. It can only choose and order them, never add a word.

use async_trait::async_trait;
use threadwright_host::{Error, Result};
use threadwright_usage::{Bill, Ledger, Work};
use threadwright_worker::agent::{self, Driver, DriverError, Prepared, Run, ToolCall, ToolResult};

use crate::core::{Core, one_line, shorten};
use crate::entries::select::Candidates;

const OFFERED: usize = 40;
const LONGEST_TASK: usize = 2_000;
const LONGEST_NOTE: usize = 300;
const SYSTEM: &str = "You pick the notes that would help with a task. Answer with a JSON array of their numbers, \
the most useful first, and nothing else. Answer [] if none would.";

pub(crate) fn work() -> Work {
    Work::Chore("knowledge".to_owned())
}

/// The ids that the model picks. `None` if there is no picker or it fails, and then the ranking stands.
pub(crate) async fn pick(core: &Core, bill: Bill, task: &str, candidates: &Candidates) -> Option<Vec<i64>> {
    let config = core.config();
    let name = config.picker.as_ref()?;
    let offered: Vec<_> = candidates.best_first().take(OFFERED).collect();
    let notes =
        (1..).zip(&offered).map(|(n, entry)| format!("\n{n}. {}", one_line(&entry.text, LONGEST_NOTE)));
    let question =
        format!("Notes:{}\n\nThe task:\n{}", notes.collect::<String>(), shorten(task, LONGEST_TASK));
    let ask = async {
        let model = core.crew()?.models().get(name).map_err(Error::user)?;
        let run = Run::new(&model, &bill.person.id).system(SYSTEM).task(question);
        let answer = run.run(Vec::new(), &Meter { core, bill }).await.map_err(Error::user)?.text;
        let ids = numbers(&answer).and_then(|numbers| {
            numbers.into_iter().map(|n| Some(offered.get(n.checked_sub(1)?)?.id)).collect::<Option<Vec<_>>>()
        });
        ids.ok_or_else(|| Error::user("its answer is no list of the notes' numbers"))
    };
    let outcome: Result<_> = tokio::time::timeout(config.pick_within, ask)
        .await
        .unwrap_or_else(|_| Err(Error::user("it took too long")));
    outcome.inspect_err(|error| tracing::warn!(%error, "the picker failed, so the ranking stands")).ok()
}

fn numbers(answer: &str) -> Option<Vec<usize>> {
    let list = &answer[answer.rfind('[')?..];
    serde_json::from_str(&list[..=list.find(']')?]).ok()
}

/// Keeps no transcript, and only counts what the call costs.
struct Meter<'a> {
    core: &'a Core,
    bill: Bill,
}

#[async_trait]
impl Driver for Meter<'_> {
    async fn record(&self, entry: &agent::Entry) -> Result<(), DriverError> {
        if let Some((ledger, spend)) = self.core.host.service::<Ledger>().zip(entry.spend().cloned()) {
            let bill = self.bill.clone();
            self.core.host.write(move |tx| ledger.record(tx, &bill, &spend)).await?;
        }
        Ok(())
    }

    async fn before_model_call(&self) -> Result<(), String> {
        let Some(ledger) = self.core.host.service::<Ledger>() else { return Ok(()) };
        ledger.allow(&self.bill, || ()).await.map_err(|error| error.to_string())?
    }

    async fn prepare(&self, _: &ToolCall) -> Prepared {
        Prepared::Go
    }

    async fn execute(&self, _: &ToolCall) -> ToolResult {
        ToolResult::error("There are no tools.")
    }

    fn redact(&self, text: &str) -> String {
        self.core.host.redactor().redact(text)
    }
}
