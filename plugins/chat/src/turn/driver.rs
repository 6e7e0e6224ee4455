//! What the tool loop is given for a turn: the stored transcript, the gate, and the budget.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use threadwright_host::{Caller, Error, Invocation, Invoked, Material, Result, Tx};
use threadwright_jobs::WorkerChoice;
use threadwright_usage::{Bill, Work};
use threadwright_worker::agent::{
    Driver, DriverError, Entry, Image, Prepared, Steering, ToolCall, ToolResult,
};

use super::tools;
use crate::Core;
use crate::calls::{self, Called};
use crate::config::Agent;
use crate::queue::Live;
use crate::store::{self, Turn};

const MOST_MODEL_CALLS: u32 = 25;
/// Results that start work whose results start work would otherwise never need a person again.
const DEEPEST_RESULT: u32 = 3;

pub(super) struct ChatDriver<'a> {
    core: &'a Arc<Core>,
    turn: &'a Turn,
    live: &'a Live,
    staff: WorkerChoice,
    caller: Caller,
    bill: Bill,
    unread: Vec<Steering>,
    model_calls: AtomicU32,
    /// The calls whose outcome the model is about to be told.
    known: Mutex<HashSet<u64>>,
}

struct Waiting<'a>(&'a AtomicBool);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl<'a> ChatDriver<'a> {
    pub fn new(
        core: &'a Arc<Core>,
        turn: &'a Turn,
        live: &'a Live,
        agent: &Agent,
        caller: Caller,
        unread: Vec<Steering>,
    ) -> Self {
        let mut bill = Bill::new(Work::ChatTurn(turn.id), &caller.person, &caller.place);
        bill.tag = Some(turn.tag());
        // Owners see everyone's rows, so it has none of the person's words.
        bill.name = Some(format!("chat with {}, {}", caller.person.name, turn.prompt.at.format("%F %R UTC")));
        let staff = agent.staff();
        let model_calls = AtomicU32::new(0);
        Self { core, turn, live, staff, caller, bill, unread, model_calls, known: Mutex::default() }
    }

    async fn invoke(&self, call: &ToolCall) -> Result<ToolResult> {
        let host = &self.core.host;
        let conversation = self.turn.conversation;
        let depth = self.turn.prompt.depth;
        let command = host.command(&call.name).filter(|command| tools::is_tool(command));
        let command = command.ok_or_else(|| Error::user("That command is gone."))?;
        let key = calls::key(conversation, call.key);
        let caller = self.turn.prompt.caller.clone();
        let is_lookup = command.is_lookup();
        let files = match command.reads_files() {
            true => host.read(move |sql| store::files(sql, conversation)).await?,
            false => Vec::new(),
        };
        let called = Called { conversation, caller, command: call.name.clone(), is_lookup, depth, files };
        let row = called.clone();
        let row_key = key.clone();
        host.write(move |tx| row.store(tx, &row_key)).await?;
        let mut agent = self.caller.acting(self.caller.via, &key);
        agent.has_only_own_words = host.read(move |sql| store::has_only_own_words(sql, conversation)).await?;
        let invocation = Invocation::new(&key, &agent, &call.name, call.arguments.clone())
            .pin(WorkerChoice::PIN, json!(self.staff))
            .material(Material::new("", called.files.clone()));
        Ok(match host.invoke(invocation).await? {
            Invoked::Finished(reply) => {
                self.known.lock().insert(call.key);
                let told = called.tell(&reply);
                let images = reply.message().files.iter().filter_map(|file| Image::from_bytes(&file.bytes));
                if reply.is_ok() {
                    ToolResult::ok(told).images(images.collect())
                } else {
                    ToolResult::error(told)
                }
            }
            _ => ToolResult::ok(
                "It has not run: it waits for a person to answer its card. You will be told its result.",
            ),
        })
    }
}

#[async_trait]
impl Driver for ChatDriver<'_> {
    async fn record(&self, entry: &Entry) -> Result<(), DriverError> {
        let turn = self.turn.clone();
        let bill = self.bill.clone();
        let ledger = self.core.ledger.get()?;
        let entry = entry.clone();
        let is_known = matches!(&entry, Entry::Result { key, .. } if self.known.lock().contains(key));
        let store = move |tx: &Tx<'_>| {
            entry.spend().map_or(Ok(()), |spend| ledger.record(tx, &bill, spend))?;
            store::record(tx, turn.conversation, &entry)?;
            if entry.steering_id() == Some(&turn.id.to_string()) && !turn.prompt.files.is_empty() {
                let files = [store::files(tx, turn.conversation)?, turn.prompt.files].concat();
                store::set_files(tx, turn.conversation, &files)?;
            }
            match entry {
                Entry::Result { key, .. } => {
                    // Any result may carry a worker's, a repository's or another person's words.
                    store::note_others_words(tx, turn.conversation)?;
                    calls::settle(tx, &calls::key(turn.conversation, key), is_known)
                }
                _ => Ok(()),
            }
        };
        Ok(self.core.host.write_retrying(store).await?)
    }

    /// The host makes a call once per key, so all of it can happen here, where a restart asks again.
    async fn prepare(&self, call: &ToolCall) -> Prepared {
        if self.turn.prompt.depth > DEEPEST_RESULT {
            return Prepared::Refuse(
                "Nothing more runs until the person speaks. Tell them where things stand.".into(),
            );
        }
        match self.invoke(call).await {
            Ok(result) => Prepared::Done(result),
            // The shutdown is about to drop this turn, and the next start asks again.
            Err(Error::NotRunning) => std::future::pending().await,
            Err(error) => Prepared::Refuse(error.to_string()),
        }
    }

    async fn execute(&self, _: &ToolCall) -> ToolResult {
        ToolResult::error("This call has nothing to run.")
    }

    async fn steering(&self) -> Vec<Steering> {
        self.unread.clone()
    }

    async fn before_model_call(&self) -> Result<(), String> {
        if self.model_calls.fetch_add(1, Ordering::Relaxed) >= MOST_MODEL_CALLS {
            return Err(format!(
                "It took {MOST_MODEL_CALLS} steps, which is the most in one turn. Say how to go on."
            ));
        }
        let waiting = || {
            self.live.waits_for_a_person.store(true, Ordering::Relaxed);
            Waiting(&self.live.waits_for_a_person)
        };
        let verdict = async { self.core.ledger.get()?.allow(&self.bill, waiting).await };
        verdict.await.map_err(|error| error.to_string())?
    }

    fn redact(&self, text: &str) -> String {
        self.core.host.redactor().redact(text)
    }
}
