//! One worker in one sandbox: a model with the built-in tools, or a single command.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use threadwright_agent::{
    AgentError, Driver, DriverError, Entry, Event, Model, Prepared, Run, Steering, ToolCall, ToolDefinition,
    ToolResult,
};
use threadwright_policy::Verdict;
use threadwright_sandbox::{Command, Exit, Sandbox};

use crate::guides::FolderGuides;
use crate::output::Bounded;
use crate::tools::{self, Tool};
use crate::{Crew, HeldCall, HostTool, Secret, Supervisor};

pub(crate) const DO_NOT_RETRY: &str = "Do not retry it or work around the refusal. \
    Carry on without it, or explain in your last message why you cannot.";

/// What a model is asked to do.
#[derive(Clone, Debug)]
#[must_use]
pub struct Brief {
    model: Model,
    account: String,
    prompt: String,
    task: String,
    transcript: Vec<Entry>,
    stopped_earlier: bool,
}

impl Brief {
    /// `account` names who pays, and `prompt` is the standing prompt.
    pub fn new(model: Model, account: impl Into<String>, prompt: String, task: String) -> Self {
        Self { model, account: account.into(), prompt, task, transcript: Vec::new(), stopped_earlier: false }
    }

    /// Goes on from a stored transcript. If a person stopped it, the calls that it never started are not run.
    pub fn resuming(self, transcript: Vec<Entry>, stopped_earlier: bool) -> Self {
        Self { transcript, stopped_earlier, ..self }
    }
}

/// What came of a shell command.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ran {
    /// How it ended.
    pub exit: Exit,
    /// The head and tail of all that it printed, about 30 kB at most, without secrets.
    pub output: String,
}

/// One worker in one sandbox. Drop any of its futures to cancel; what was recorded can be resumed.
pub struct Assignment<'a> {
    pub(crate) crew: &'a Crew,
    pub(crate) sandbox: &'a Sandbox,
    pub(crate) supervisor: &'a dyn Supervisor,
    pub(crate) secrets: Vec<Secret>,
    pub(crate) host_tools: Vec<Arc<dyn HostTool>>,
    pub(crate) allowed_tools: Option<Vec<String>>,
    guides: tokio::sync::Mutex<FolderGuides>,
}

impl<'a> Assignment<'a> {
    /// An assignment in a running sandbox.
    pub fn new(crew: &'a Crew, sandbox: &'a Sandbox, supervisor: &'a dyn Supervisor) -> Self {
        Self {
            crew,
            sandbox,
            supervisor,
            secrets: Vec::new(),
            host_tools: Vec::new(),
            allowed_tools: None,
            guides: Default::default(),
        }
    }

    /// Lets the worker ask for these secrets.
    #[must_use]
    pub fn secrets(self, secrets: Vec<Secret>) -> Self {
        Self { secrets, ..self }
    }

    /// Gives the worker more tools. Of two with one name, the built-in or earlier one counts.
    #[must_use]
    pub fn tools(self, host_tools: Vec<Arc<dyn HostTool>>) -> Self {
        Self { host_tools, ..self }
    }

    /// Leaves the worker only the tools with these names, if any are given.
    #[must_use]
    pub fn only(self, allowed_tools: Option<Vec<String>>) -> Self {
        Self { allowed_tools, ..self }
    }

    pub(crate) fn definitions(&self) -> Vec<ToolDefinition> {
        let mut all = tools::definitions(&self.secrets);
        for added in self.host_tools.iter().map(|tool| tool.definition()) {
            if !Tool::NAMES.contains(&added.name.as_str()) && all.iter().all(|known| known.name != added.name)
            {
                all.push(added);
            }
        }
        all.retain(|tool| self.allowed_tools.as_ref().is_none_or(|allowed| allowed.contains(&tool.name)));
        all
    }

    fn host_tool(&self, name: &str) -> Option<&dyn HostTool> {
        let found = self.host_tools.iter().find(|tool| tool.definition().name == name);
        found.filter(|_| !Tool::NAMES.contains(&name)).map(Arc::as_ref)
    }

    /// Has a model work until it gives its last message, and returns that.
    pub async fn work(&self, brief: Brief) -> Result<String, AgentError> {
        let run = Run::new(&brief.model, brief.account)
            .system(brief.prompt)
            .tools(self.definitions())
            .task(brief.task)
            .stopped_earlier(brief.stopped_earlier);
        Ok(run.run(brief.transcript, &Loop(self)).await?.text)
    }

    /// Takes a command through the rules, and past a person if they hold it. The error says why it may not run.
    pub async fn clear(&self, key: &str, command: &str) -> Result<(), String> {
        self.pass_rules(key, &Tool::Bash { command: command.to_owned(), timeout: None }).await
    }

    /// Runs a command with no look at the rules. Time spent waiting for a person does not count to `timeout`.
    pub async fn run(
        &self,
        command: Command,
        timeout: Option<Duration>,
    ) -> Result<Ran, threadwright_sandbox::Error> {
        let (exit, mut printed) = self.capture(command, timeout, Bounded::default()).await?;
        Ok(Ran { exit, output: self.supervisor.redact(&printed.text()) })
    }

    pub(crate) async fn capture(
        &self,
        command: Command,
        timeout: Option<Duration>,
        printed: Bounded,
    ) -> Result<(Exit, Bounded), threadwright_sandbox::Error> {
        let printed = Arc::new(Mutex::new(printed));
        let sink = Arc::clone(&printed);
        let command = command.merge_output().output_limit(0).on_output(move |bytes| sink.lock().push(bytes));
        let exit = tokio::select! {
            output = self.sandbox.run(command) => output?.exit,
            () = self.supervisor.after_working(timeout.unwrap_or_default()), if timeout.is_some() => Exit::TimedOut,
        };
        let printed = std::mem::take(&mut *printed.lock());
        Ok((exit, printed))
    }

    async fn pass_rules(&self, key: &str, tool: &Tool) -> Result<(), String> {
        let Some(assessment) = tool.assess(self).await? else { return Ok(()) };
        self.pass(HeldCall {
            key,
            tool: tool.name(),
            summary: tool.summary(self),
            whole: tool.whole(),
            assessment,
        })
        .await
    }

    pub(crate) async fn pass(&self, call: HeldCall<'_>) -> Result<(), String> {
        match call.assessment.verdict() {
            Verdict::Allow => Ok(()),
            Verdict::Ask => self.supervisor.approve(&call).await,
            _ => {
                self.supervisor.denied(&call).await;
                Err(call.assessment.reason().to_owned())
            }
        }
    }
}

pub(crate) struct Loop<'a>(pub &'a Assignment<'a>);

#[async_trait]
impl Driver for Loop<'_> {
    async fn record(&self, entry: &Entry) -> Result<(), DriverError> {
        if matches!(entry, Entry::Summary { .. }) {
            // The guides that were shown go with the steps that are summarised.
            *self.0.guides.lock().await = FolderGuides::default();
        }
        self.0.supervisor.record(entry).await
    }

    async fn prepare(&self, call: &ToolCall) -> Prepared {
        let supervisor = self.0.supervisor;
        let key = call.key.to_string();
        let blocked = |why: String| Prepared::Refuse(format!("Blocked. {why} {DO_NOT_RETRY}"));
        if let Some(tool) = self.0.host_tool(&call.name) {
            let Some(reason) = tool.hold() else { return Prepared::Go };
            let answer = supervisor.confirm(&key, &call.name, &call.arguments, &reason).await;
            return answer.map_or_else(blocked, |()| Prepared::Go);
        }
        match Tool::read(call) {
            Err(problem) => Prepared::Refuse(problem),
            Ok(Tool::Ask { question, options }) => {
                let options: Vec<_> = options.iter().map(|option| supervisor.redact(option)).collect();
                match supervisor.ask(&key, &supervisor.redact(&question), &options).await {
                    Ok(answer) => Prepared::Done(ToolResult::ok(answer)),
                    Err(why) => Prepared::Refuse(format!(
                        "No answer. {why} Use your judgement, and say in your last message what you assumed."
                    )),
                }
            }
            Ok(Tool::Secret { name, reason }) => match self.0.secrets.iter().find(|known| known.name == name)
            {
                None => Prepared::Refuse(format!("There is no secret named `{name}`.")),
                Some(secret) => supervisor.grant(&key, secret, &reason).await.map_or_else(blocked, |()| {
                    Prepared::Done(ToolResult::ok(format!("Granted: your commands now have ${name}.")))
                }),
            },
            Ok(tool) => self.0.pass_rules(&key, &tool).await.map_or_else(blocked, |()| Prepared::Go),
        }
    }

    async fn execute(&self, call: &ToolCall) -> ToolResult {
        if let Some(tool) = self.0.host_tool(&call.name) {
            self.0.supervisor.step(&call.name);
            return tool.run(&call.arguments, self.0.sandbox).await;
        }
        let tool = match Tool::read(call) {
            Ok(tool) => tool,
            Err(problem) => return ToolResult::error(problem),
        };
        let at = self.0;
        at.supervisor.step(&tool.summary(at));
        let guides = at.guides.lock().await.over(&tool.paths(), at.crew, at.sandbox).await;
        let mut result = tool.run(at, call.key).await.unwrap_or_else(ToolResult::error);
        result.text += &guides;
        result
    }

    async fn steering(&self) -> Vec<Steering> {
        self.0.supervisor.steering().await
    }

    async fn before_model_call(&self) -> Result<(), String> {
        self.0.supervisor.before_model_call().await
    }

    fn redact(&self, text: &str) -> String {
        self.0.supervisor.redact(text)
    }

    fn event(&self, event: Event) {
        self.0.supervisor.event(event);
    }
}
