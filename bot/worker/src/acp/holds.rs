//! What an agent may do: its requests for permission, and its calls of the host's tools.
//!
//! A card's key is its call's place in the transcript. So an answer belongs to one call, whose name and arguments
//! are stored, and is used up once that call has an intent.

use serde_json::Value;
use threadwright_agent::{AgentError, Driver, DriverError, Event, Prepared, ToolCall, ToolResult};
use threadwright_policy::Assessment;
use tokio::sync::oneshot;

use super::mcp::HostCall;
use super::stretch::Stretch;
use super::{AgentFailure, activity};
use crate::HeldCall;
use crate::assignment::{DO_NOT_RETRY, Loop};
use crate::tools::{Tool, short_line};

const MOST_REPEATS: usize = 5;
const MOST_PATHS: usize = 200;
const STILL_OPEN: &str = "This call has not ended: it is slow, or waits for a person. Do not call it again. Do \
other work or end your turn, and you will be told its result.";
const UNREADABLE: &str = "The rules cannot tell what this tool of the agent's does.";

/// A recorded call of the agent's own, and where the verdict on it goes.
pub(super) struct Question {
    pub call: ToolCall,
    pub verdict: oneshot::Sender<bool>,
    /// The number of the turn that asks. Once that is over, nobody waits for a verdict.
    pub turn: u64,
}

impl Stretch<'_> {
    pub fn line(&self, name: &str, arguments: &Value) -> String {
        short_line(&self.at.supervisor.redact(&activity::summary(name, arguments)))
    }

    /// Records a call, unless it is the very one that a person approved before a restart.
    pub async fn enter(&self, name: &str, arguments: Value) -> Result<ToolCall, DriverError> {
        let approved = {
            let mut approved = self.approved.lock();
            let at = approved.iter().position(|call| call.name == name && call.arguments == arguments);
            at.map(|at| approved.remove(at))
        };
        match approved {
            Some(call) => Ok(call),
            None => self.journal.lock().await.call(name, arguments).await,
        }
    }

    /// Takes one of the agent's own calls through the rules, and past a person if they hold it.
    async fn clear(&self, call: &ToolCall) -> Result<(), String> {
        let key = call.key.to_string();
        let text = |name: &str| call.arguments[name].as_str().unwrap_or_default();
        let more = call.arguments["more_paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let paths: Vec<_> = [text("path")].into_iter().chain(more).map(str::to_owned).collect();
        let (touches, whole): (Vec<_>, _) = match call.name.as_str() {
            "bash" => return self.at.clear(&key, text("command")).await,
            "look" => return Ok(()),
            "read" if paths.len() <= MOST_PATHS => {
                let whole = format!("read {}", paths.join(" "));
                (
                    paths.into_iter().map(|path| Tool::Read { path, offset: None, limit: None }).collect(),
                    whole,
                )
            }
            "edit" if paths.len() <= MOST_PATHS => {
                let write = |path| Tool::Write { path, content: String::new() };
                (paths.into_iter().map(write).collect(), text("change").to_owned())
            }
            _ => {
                let name = self.line(&call.name, &call.arguments);
                return self.at.supervisor.confirm(&key, &name, &call.arguments, UNREADABLE).await;
            }
        };
        let mut judged = Vec::new();
        for touch in touches {
            judged.extend(touch.assess(self.at).await?);
        }
        let Some(assessment) = judged.into_iter().max_by_key(Assessment::verdict) else { return Ok(()) };
        let summary = self.line(&call.name, &call.arguments);
        self.at.pass(HeldCall { key: &key, tool: &call.name, summary, whole, assessment }).await
    }

    pub async fn answer(&self, Question { call, verdict, turn }: Question) {
        let mut turns = self.turn.subscribe();
        let is_over = async { turns.wait_for(|now| now.number != turn).await.is_ok() };
        let cleared = tokio::select! {
            biased;
            _ = is_over => return,
            cleared = self.clear(&call) => cleared,
        };
        let recorded = match &cleared {
            Ok(()) => self.journal.lock().await.begin(call.key).await,
            Err(why) => self.block(&call, why).await,
        };
        match recorded {
            Ok(()) => _ = verdict.send(cleared.is_ok()),
            Err(error) => self.fail(error.into()),
        }
    }

    /// The protocol has no room for a reason, and some agents end their turn at a no. So a note follows.
    async fn block(&self, call: &ToolCall, why: &str) -> Result<(), DriverError> {
        let line = self.line(&call.name, &call.arguments);
        self.journal.lock().await.settle(call.key, ToolResult::error(format!("Blocked. {why}"))).await?;
        self.note(format_args!("this call was blocked: {line}\n{why} {DO_NOT_RETRY}"));
        let mut refused = self.refused.lock();
        refused.push(call.clone());
        let times = refused.iter().filter(|other| other.arguments == call.arguments).count();
        if times >= MOST_REPEATS {
            let error = AgentError::Repeating { tool: call.name.clone(), times, detail: why.to_owned() };
            self.fail(AgentFailure::new(error.to_string()));
        }
        Ok(())
    }

    pub async fn serve_host_call(&self, HostCall { name, arguments, reply }: HostCall) {
        let this = (name.clone(), arguments.clone());
        if self.host_calls.borrow().contains(&this) {
            return drop(reply.send(ToolResult::error(STILL_OPEN)));
        }
        self.host_calls.send_modify(|open| open.push(this.clone()));
        let mut run = Box::pin(self.run_host_call(&name, arguments));
        let undelivered = match tokio::time::timeout(self.patience(), &mut run).await {
            Ok(result) => result.map(|result| reply.send(result).err()),
            Err(_) => {
                drop(reply.send(ToolResult::ok(STILL_OPEN)));
                run.await.map(Some)
            }
        };
        match undelivered {
            Ok(Some(result)) => self.note_result(&name, &result),
            Ok(None) => {}
            Err(error) => self.fail(error.into()),
        }
        self.turn.send_modify(|turn| turn.may_interrupt = true);
        self.host_calls.send_modify(|open| open.retain(|other| *other != this));
    }

    fn note_result(&self, tool: &str, result: &ToolResult) {
        let ended = if result.is_error { "failed" } else { "ended" };
        self.note(format_args!(
            "your call of `{tool}` has {ended}. What follows is its result.\n{}",
            result.text
        ));
    }

    async fn run_host_call(&self, name: &str, arguments: Value) -> Result<ToolResult, DriverError> {
        let driver = Loop(self.at);
        let call = self.enter(name, arguments).await?;
        let mut result = match driver.prepare(&call).await {
            Prepared::Go => {
                self.journal.lock().await.begin(call.key).await?;
                driver.execute(&call).await
            }
            Prepared::Done(result) => result,
            Prepared::Refuse(why) => ToolResult::error(why),
            _ => ToolResult::error("It was not run."),
        };
        result.text = super::journal::bounded(&self.at.supervisor.redact(&result.text));
        self.journal.lock().await.settle(call.key, result.clone()).await?;
        if name == "secret" && !result.is_error {
            self.news.lock().needs_restart = true;
            self.note("you were started again, so that your commands have the secret. Go on with the task.");
        }
        Ok(result)
    }

    /// Settles the calls that a break left open. A card that is still open is waited for, before any model call.
    pub async fn take_up(&self) -> Result<(), DriverError> {
        let open = self.journal.lock().await.open_calls();
        for (call, was_started) in open {
            let line = self.line(&call.name, &call.arguments);
            let prepared = if was_started {
                self.note(format_args!(
                    "this call was interrupted, and may have done all, part or none of its work: {line}"
                ));
                self.at.supervisor.event(Event::Interrupted(call.clone()));
                let result = ToolResult::error("Interrupted: its outcome is unknown. It was not run again.");
                self.journal.lock().await.settle(call.key, result).await?;
                continue;
            } else if self.brief.stopped_earlier {
                Prepared::Refuse("A person stopped the work first.".to_owned())
            } else if self.tools.iter().any(|tool| tool.name == call.name) {
                Loop(self.at).prepare(&call).await
            } else {
                self.clear(&call).await.map_or_else(Prepared::Refuse, |()| Prepared::Go)
            };
            match prepared {
                Prepared::Done(result) => {
                    self.note_result(&call.name, &result);
                    self.journal.lock().await.settle(call.key, result).await?;
                }
                Prepared::Refuse(why) if self.brief.stopped_earlier => {
                    self.journal
                        .lock()
                        .await
                        .settle(call.key, ToolResult::error(format!("Not run. {why}")))
                        .await?;
                }
                Prepared::Refuse(why) => self.block(&call, &why).await?,
                // Making it again as it is stored would run something else.
                _ if call.is_redacted => {
                    let why = "Not run, because part of it looks like a secret and was not stored.";
                    self.note(format_args!("{why} Make this call again, with the real value: {line}"));
                    self.journal.lock().await.settle(call.key, ToolResult::error(why)).await?;
                }
                _ => {
                    let whole = call.arguments["command"].as_str().unwrap_or(&line);
                    self.note(format_args!(
                        "this call is approved, but has not run. Make it again, unchanged:\n{whole}"
                    ));
                    self.approved.lock().push(call);
                }
            }
        }
        Ok(())
    }
}
