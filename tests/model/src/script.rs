//! What the model says in one conversation, and what it saw there.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{Fault, Request, ToolResult};

const GATE_DEADLINE: Duration = Duration::from_secs(120);

/// One tool call in a step.
#[derive(Clone, Debug)]
pub struct Call {
    pub(crate) id: Option<String>,
    pub(crate) name: String,
    pub(crate) arguments: String,
}

impl Call {
    /// A call of any tool.
    pub fn new(name: &str, arguments: Value) -> Self {
        Self::raw(name, &arguments.to_string())
    }

    /// A call whose arguments are sent as they are, JSON or not.
    pub fn raw(name: &str, arguments: &str) -> Self {
        Self { id: None, name: name.into(), arguments: arguments.into() }
    }

    /// A call of `bash`.
    pub fn bash(command: &str) -> Self {
        Self::new("bash", json!({"command": command}))
    }

    /// Gives the call this id, which may be empty or in use.
    pub fn id(self, id: &str) -> Self {
        Self { id: Some(id.into()), ..self }
    }
}

/// Holds a step back until the test lets it go.
#[derive(Clone, Default)]
pub struct Gate {
    reached: watch::Sender<bool>,
    open: watch::Sender<bool>,
}

impl Gate {
    /// A closed gate.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until a request has come to the gate. Panics if none does in two minutes.
    pub async fn reached(&self) {
        let mut reached = self.reached.subscribe();
        let waited = tokio::time::timeout(GATE_DEADLINE, reached.wait_for(|reached| *reached)).await;
        assert!(waited.is_ok(), "no model request reached the gate");
    }

    /// Opens the gate for good.
    pub fn release(&self) {
        self.open.send_replace(true);
    }

    pub(crate) async fn pass(&self) {
        self.reached.send_replace(true);
        self.open.subscribe().wait_for(|open| *open).await.unwrap();
    }
}

#[derive(Clone, Default)]
pub(crate) struct Step {
    pub text: String,
    pub calls: Vec<Call>,
}

#[derive(Default)]
pub(crate) struct Lines {
    pub steps: Vec<Step>,
    pub gates: BTreeMap<usize, Gate>,
    pub faults: BTreeMap<usize, VecDeque<Fault>>,
    pub requests: Vec<Request>,
    /// By step, and whether a summary was asked for.
    pub attempts: BTreeMap<(usize, bool), usize>,
}

/// A handle on one script. Each step is live as soon as it is added, and clones share everything.
/// A follow-up in the same conversation goes on with the step after a [`say`](Self::say).
#[derive(Clone, Default)]
pub struct Script(pub(crate) Arc<Mutex<Lines>>);

impl Script {
    /// A step with words, calls or both.
    pub fn step(self, text: &str, calls: impl IntoIterator<Item = Call>) -> Self {
        self.0.lock().steps.push(Step { text: text.into(), calls: calls.into_iter().collect() });
        self
    }

    /// A final answer.
    pub fn say(self, text: &str) -> Self {
        self.step(text, [])
    }

    /// Several calls in one step.
    pub fn parallel(self, calls: impl IntoIterator<Item = Call>) -> Self {
        self.step("", calls)
    }

    /// A call of any tool.
    pub fn call(self, name: &str, arguments: Value) -> Self {
        self.parallel([Call::new(name, arguments)])
    }

    /// A call whose arguments are sent as they are, JSON or not.
    pub fn raw_call(self, name: &str, arguments: &str) -> Self {
        self.parallel([Call::raw(name, arguments)])
    }

    /// A call of `bash`.
    pub fn bash(self, command: &str) -> Self {
        self.parallel([Call::bash(command)])
    }

    /// A call of `read`.
    pub fn read(self, path: &str) -> Self {
        self.call("read", json!({"path": path}))
    }

    /// A call of `write`.
    pub fn write(self, path: &str, content: &str) -> Self {
        self.call("write", json!({"path": path, "content": content}))
    }

    /// A call of `edit`.
    pub fn edit(self, path: &str, old: &str, new: &str) -> Self {
        self.call("edit", json!({"path": path, "old": old, "new": new}))
    }

    /// A call of `ask`. With no options, the argument is left out.
    pub fn ask(self, question: &str, options: &[&str]) -> Self {
        let mut arguments = json!({"question": question});
        if !options.is_empty() {
            arguments["options"] = json!(options);
        }
        self.call("ask", arguments)
    }

    /// Holds the next step back until `gate` is released.
    pub fn wait(self, gate: &Gate) -> Self {
        let next = self.0.lock().steps.len();
        self.0.lock().gates.insert(next, gate.clone());
        self
    }

    /// Spoils one request for the next step. Several are used up in order.
    pub fn fault(self, fault: Fault) -> Self {
        let next = self.0.lock().steps.len();
        self.0.lock().faults.entry(next).or_default().push_back(fault);
        self
    }

    /// Every valid request so far, with retries and requests for summaries.
    pub fn requests(&self) -> Vec<Request> {
        self.0.lock().requests.clone()
    }

    /// The latest request for a step. Panics if there was none.
    pub fn last_request(&self) -> Request {
        let latest = self.0.lock().requests.iter().rfind(|request| !request.is_summary()).cloned();
        latest.expect("the model has had no request for this script")
    }

    /// The system prompt of the latest request.
    pub fn system_prompt(&self) -> String {
        self.last_request().system
    }

    /// The user's messages in the latest request.
    pub fn user_texts(&self) -> Vec<String> {
        self.last_request().user_texts()
    }

    /// The tool results in the latest request.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        self.last_request().tool_results()
    }
}
