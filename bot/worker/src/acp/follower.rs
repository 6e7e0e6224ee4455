//! Follows one turn of an agent's: its words, plan and calls go to the progress message and the transcript.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use threadwright_agent::{DriverError, ToolResult};
use tokio::sync::oneshot;

use super::AgentFailure;
use super::activity::Update;
use super::holds::Question;
use super::presets::Preset;
use super::protocol::Heard;
use super::session::Session;
use super::stretch::Stretch;
use crate::tools::short_line;

const MOST_RUNNING: usize = 64;
const MOST_CALLS: usize = 5_000;
const MOST_PLAN_ITEMS: usize = 50;

pub(super) struct Follower<'a, 'b> {
    stretch: &'a Stretch<'b>,
    session: &'a Session,
    running: HashMap<String, Running>,
    ended: HashSet<String>,
    plan: Vec<String>,
    steps: usize,
    is_remembered: bool,
    has_new_words: bool,
    pub has_failed: bool,
}

#[derive(Default)]
struct Running {
    known: Update,
    /// Its places in the transcript: one for each time that it was asked about.
    keys: Vec<u64>,
    is_shown: bool,
}

impl<'a, 'b> Follower<'a, 'b> {
    pub fn new(stretch: &'a Stretch<'b>, session: &'a Session) -> Self {
        Self {
            stretch,
            session,
            running: HashMap::new(),
            ended: HashSet::new(),
            plan: Vec::new(),
            steps: 0,
            is_remembered: session.is_loaded,
            has_new_words: false,
            has_failed: false,
        }
    }

    pub async fn hear(&mut self, heard: Heard) -> Result<(), AgentFailure> {
        if !matches!(heard, Heard::Other | Heard::Status { .. })
            && !std::mem::replace(&mut self.is_remembered, true)
        {
            self.stretch.remember(self.session).await;
        }
        match heard {
            Heard::Text(text) => {
                self.has_new_words = true;
                self.stretch.journal.lock().await.says(&text);
            }
            Heard::Call(update) if self.ended.contains(&short_line(&update.id)) => {}
            Heard::Call(update) => self.follow(update, None).await?,
            Heard::Asks(update, verdict) => self.follow(update, Some(verdict)).await?,
            Heard::Plan(lines) => self.plan(lines).await?,
            Heard::Status { has_failed } => self.has_failed = has_failed,
            Heard::Other => {}
        }
        if self.running.len() > MOST_RUNNING || self.steps > MOST_CALLS {
            return Err(self.stretch.agent().failure(format_args!(
                "was stopped for making over {MOST_RUNNING} calls at once, or over {MOST_CALLS} in one \
                 turn. Resume continues the work."
            )));
        }
        Ok(())
    }

    async fn plan(&mut self, lines: Vec<String>) -> Result<(), DriverError> {
        let supervisor = self.stretch.at.supervisor;
        let lines: Vec<_> =
            lines.iter().take(MOST_PLAN_ITEMS).map(|it| short_line(&supervisor.redact(it))).collect();
        if lines == self.plan {
            return Ok(());
        }
        self.steps += 1;
        self.plan.clone_from(&lines);
        let mut journal = self.stretch.journal.lock().await;
        let call = journal.call("plan", json!({})).await?;
        journal.settle(call.key, ToolResult::ok(lines.join("\n"))).await?;
        supervisor.plan(lines);
        Ok(())
    }

    fn describe(&self, call: &Running) -> (&'static str, Value) {
        let title_is_command = self.stretch.agent().config.preset == Some(Preset::Gemini);
        call.known.describe(self.stretch.at.sandbox.workspace_path(), title_is_command)
    }

    async fn follow(
        &mut self,
        update: Update,
        verdict: Option<oneshot::Sender<bool>>,
    ) -> Result<(), DriverError> {
        let stretch = self.stretch;
        let id = short_line(&update.id);
        let mut call = self.running.remove(&id).unwrap_or_default();
        call.known.add(update);
        if std::mem::take(&mut self.has_new_words) {
            let words = stretch.at.supervisor.redact(stretch.journal.lock().await.saying());
            words
                .lines()
                .next_back()
                .iter()
                .for_each(|line| stretch.at.supervisor.step(&short_line(&format!("“{line}”"))));
        }
        let has_ended = call.known.has_failed.is_some() && verdict.is_none();
        if call.known.is_one_of(stretch.tools.iter().map(|tool| tool.name.as_str())) {
            let _withdrawn = verdict.map(|verdict| verdict.send(true));
        } else {
            let (name, arguments) = self.describe(&call);
            // A call is often announced before its arguments are known.
            let is_known = has_ended || verdict.is_some() || matches!(name, "bash" | "read" | "edit");
            if is_known && !std::mem::replace(&mut call.is_shown, true) {
                stretch.at.supervisor.step(&stretch.line(name, &arguments));
            }
            if let Some(verdict) = verdict {
                self.steps += 1;
                let entered = stretch.enter(name, arguments).await?;
                call.keys.push(entered.key);
                let turn = stretch.turn.borrow().number;
                let _ended = stretch.questions.send(Question { call: entered, verdict, turn }).await;
            } else if has_ended {
                self.record_end(&mut call, name, arguments).await?;
            }
        }
        if has_ended {
            self.steps += 1;
            self.ended.insert(id);
        } else {
            self.running.insert(id, call);
        }
        // Without the gateway, the end of a call is the only sign of a gap between two steps.
        let is_unseen_gap = has_ended && self.running.is_empty() && stretch.brief.hire.upstreams.is_empty();
        let cancels = is_unseen_gap && stretch.has_news().await;
        stretch.turn.send_modify(|turn| {
            turn.running = self.running.len();
            turn.may_interrupt |= has_ended;
            turn.is_cancelled |= cancels;
        });
        Ok(())
    }

    async fn record_end(&self, call: &mut Running, name: &str, arguments: Value) -> Result<(), DriverError> {
        if call.keys.is_empty() {
            let entered = self.stretch.enter(name, arguments).await?;
            self.stretch.journal.lock().await.begin(entered.key).await?;
            call.keys.push(entered.key);
        }
        let text = call.known.result();
        let failed = call.known.has_failed != Some(false);
        self.settle(&call.keys, if failed { ToolResult::error(text) } else { ToolResult::ok(text) }).await?;
        // The name of any other call may be all that is known of it, so two that differ could look alike.
        if failed
            && name == "bash"
            && let Err(circling) = self.stretch.journal.lock().await.check_progress()
        {
            self.stretch.fail(AgentFailure::new(circling.to_string()));
        }
        Ok(())
    }

    /// One that was blocked has its result already.
    async fn settle(&self, keys: &[u64], result: ToolResult) -> Result<(), DriverError> {
        self.stretch.at.sandbox.checkpoint().await?;
        let mut journal = self.stretch.journal.lock().await;
        for (call, _) in journal.open_calls().into_iter().filter(|(call, _)| keys.contains(&call.key)) {
            journal.settle(call.key, result.clone()).await?;
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<(), DriverError> {
        let keys: Vec<_> = self.running.values().flat_map(|call| call.keys.clone()).collect();
        self.settle(&keys, ToolResult::error("The agent's turn ended with no word of how this went.")).await
    }
}
