//! One stretch of work by an outside agent: what its parts share, and running them side by side.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use threadwright_agent::gateway::{Gateway, PendingUsage};
use threadwright_agent::{Entry, ToolCall, ToolDefinition};
use tokio::sync::{mpsc, watch};

use super::holds::Question;
use super::journal::Journal;
use super::{Agent, AgentFailure, ResolvedAgent, mcp};
use crate::Assignment;

/// The built-in worker's tools, of which an outside agent has its own.
const ITS_OWN: [&str; 4] = ["bash", "read", "write", "edit"];
/// More cards than this wait their turn, so that an agent cannot flood a thread.
const MOST_AT_ONCE: usize = 8;
/// A command may be silent this many times longer than the agent.
const COMMAND_PATIENCE: u32 = 6;

/// Clients give up on a request after a minute at the soonest.
const CLIENT_PATIENCE: Duration = Duration::from_secs(45);

/// What an outside agent is asked to do.
#[must_use]
pub struct AgentBrief {
    pub(super) hire: ResolvedAgent,
    pub(super) prompt: String,
    pub(super) task: String,
    pub(super) stopped_earlier: bool,
    transcript: Vec<Entry>,
    tab: PendingUsage,
}

impl AgentBrief {
    /// `prompt` is the standing prompt. Its model calls go on `tab`, even one that ends as the work is dropped.
    pub fn new(hire: ResolvedAgent, tab: PendingUsage, prompt: String, task: String) -> Self {
        Self { hire, prompt, task, stopped_earlier: false, transcript: Vec::new(), tab }
    }

    /// Goes on from a stored transcript. If a person stopped it, nothing that waited for them is allowed.
    pub fn resuming(self, transcript: Vec<Entry>, stopped_earlier: bool) -> Self {
        Self { transcript, stopped_earlier, ..self }
    }
}

/// The agent's answer to one prompt, as it goes.
#[derive(Clone, Copy, Default)]
pub(super) struct Turn {
    /// Goes up as each one ends.
    pub number: u64,
    /// Whether it has taken a step, and so is sure to remember its prompt.
    pub may_interrupt: bool,
    pub is_cancelled: bool,
    /// How many of its own calls have not ended.
    pub running: usize,
}

/// What waits for the agent's next prompt.
#[derive(Default)]
pub(super) struct News {
    pub notes: Vec<String>,
    /// A secret was granted, which only a new process can have.
    pub needs_restart: bool,
}

pub(super) struct Stretch<'a> {
    pub at: &'a Assignment<'a>,
    pub brief: AgentBrief,
    pub port: u16,
    pub gateway: Gateway,
    pub tools: Vec<ToolDefinition>,
    pub journal: tokio::sync::Mutex<Journal<'a>>,
    pub turn: watch::Sender<Turn>,
    pub news: Mutex<News>,
    /// Calls that a person approved while no agent was there to make them.
    pub approved: Mutex<Vec<ToolCall>>,
    pub refused: Mutex<Vec<ToolCall>>,
    /// The calls of the host's tools that have not ended.
    pub host_calls: watch::Sender<Vec<(String, serde_json::Value)>>,
    pub questions: mpsc::Sender<Question>,
    pub has_stirred: AtomicBool,
    failure: watch::Sender<Option<AgentFailure>>,
}

impl Assignment<'_> {
    /// Has an outside agent work until it gives its last message, and returns that. The sandbox must have been
    /// [equipped](ResolvedAgent::equip) for it. Its stand-in key dies when this returns or is dropped.
    pub async fn delegate(&self, mut brief: AgentBrief) -> Result<String, AgentFailure> {
        let agent = &brief.hire.agent;
        if self.allowed_tools.as_ref().is_some_and(|allowed| allowed.iter().all(|tool| tool != "bash")) {
            return Err(agent.failure(
                "has a shell of its own that cannot be taken away, and this assignment's `tools` leave `bash` out. \
                 Add it, or use the worker `builtin`.",
            ));
        }
        let port = self
            .sandbox
            .host_port()
            .ok_or_else(|| agent.failure("was not ready when the sandbox started. Resume tries again."))?;
        let mut tools = self.definitions();
        tools.retain(|tool| !ITS_OWN.contains(&tool.name.as_str()));
        let ((server, host_calls), (questions, asked)) = (mcp::Server::new(&tools), mpsc::channel(64));
        let stretch = Stretch {
            at: self,
            port: port.number(),
            gateway: Gateway::new(brief.hire.upstreams.clone(), brief.tab.clone()),
            journal: Journal::new(self.supervisor, std::mem::take(&mut brief.transcript)).into(),
            brief,
            tools,
            turn: watch::Sender::default(),
            news: Mutex::default(),
            approved: Mutex::default(),
            refused: Mutex::default(),
            host_calls: watch::Sender::default(),
            questions,
            has_stirred: AtomicBool::new(false),
            failure: watch::Sender::default(),
        };
        let mut outcome = tokio::select! {
            biased;
            failure = stretch.failed() => Err(failure),
            outcome = Box::pin(stretch.work()) => outcome,
            never = Box::pin(stretch.serve_port(port, &server)) => match never {},
            never = each(host_calls, |call| stretch.serve_host_call(call)) => match never {},
            never = each(asked, |question| stretch.answer(question)) => match never {},
        };
        if let Some(output) = outcome.as_mut().err().and_then(|failure| failure.output.as_mut()) {
            *output = self.supervisor.redact(&super::journal::bounded(output));
        }
        outcome
    }
}

async fn each<T, F: Future<Output = ()>>(
    mut items: mpsc::Receiver<T>,
    handle: impl Fn(T) -> F,
) -> Infallible {
    stream::poll_fn(|context| items.poll_recv(context)).for_each_concurrent(MOST_AT_ONCE, handle).await;
    std::future::pending().await
}

impl Stretch<'_> {
    pub fn agent(&self) -> &Agent {
        &self.brief.hire.agent
    }

    /// How long one of the agent's requests may be kept waiting for a person.
    pub fn patience(&self) -> Duration {
        CLIENT_PATIENCE.min(self.agent().config.stall_timeout)
    }

    /// Ends the work. The first reason counts.
    pub fn fail(&self, failure: AgentFailure) {
        self.failure.send_modify(|first| _ = first.get_or_insert(failure));
    }

    async fn failed(&self) -> AgentFailure {
        let mut failure = self.failure.subscribe();
        loop {
            if let Some(failure) = failure.borrow_and_update().clone() {
                return failure;
            }
            let _never_closed = failure.changed().await;
        }
    }

    /// Leaves words of the host's for the agent's next prompt.
    pub fn note(&self, text: impl std::fmt::Display) {
        self.news.lock().notes.push(format!("From the host: {text}"));
    }

    pub async fn has_news(&self) -> bool {
        let has_notes = !self.news.lock().notes.is_empty();
        has_notes || !self.at.supervisor.steering().await.is_empty()
    }

    /// Returns once the agent has been silent too long, with nothing to wait for.
    pub async fn until_hung(&self) -> AgentFailure {
        const LOOKS: u32 = 4;
        let limit = self.agent().config.stall_timeout;
        let mut silent = 0;
        loop {
            self.at.supervisor.after_working(limit / LOOKS).await;
            let waits = self.gateway.is_busy() || !self.host_calls.borrow().is_empty();
            silent = if self.has_stirred.swap(false, Ordering::Relaxed) || waits { 0 } else { silent + 1 };
            let patience = if self.turn.borrow().running > 0 { COMMAND_PATIENCE } else { 1 };
            if silent >= LOOKS * patience {
                return self.agent().failure(format_args!(
                    "hangs: it has been silent for {}. Resume starts it again, or raise `stall_timeout` under \
                     `[workers.{}]`.",
                    humantime_serde::re::humantime::format_duration(limit * patience),
                    self.agent().name
                ));
            }
        }
    }
}
