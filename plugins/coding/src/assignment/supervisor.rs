//! What a job's worker is given: its stored transcript, its progress message and its cards.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::Connection;
use serde_json::Value;
use threadwright_worker::agent::{DriverError, Entry, Event, Spend, Steering};
use threadwright_worker::sandbox::Sandbox;
use threadwright_worker::{HeldCall, Secret, Supervisor};

use crate::assignment::Runner;
use crate::context::{Core, attachments, billing};
use crate::live::Live;
use crate::model::Job;
use crate::store::{grants, journal};
use crate::words::{first_line, span_of_time};

pub(crate) struct JobSupervisor<'a> {
    pub(super) core: &'a Core,
    pub(super) job: &'a Job,
    pub(super) live: &'a Live,
    /// Where attachments go, while a worker is there to be steered.
    sandbox: Option<&'a Sandbox>,
}

impl<'a> JobSupervisor<'a> {
    pub fn new(runner: &'a Runner<'a>, job: &'a Job) -> Self {
        Self { core: runner.core, job, live: runner.live, sandbox: None }
    }

    /// Lets it put people's files into the worker's sandbox.
    pub fn steering_in(self, sandbox: &'a Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// Reads what the worker cannot go on without. A failure ends the step.
    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> threadwright_host::Result<T> + Send + 'static,
    ) -> T {
        match self.core.host.read(query).await {
            Ok(value) => value,
            Err(error) => self.live.break_off(error.into()).await,
        }
    }

    /// Never returns during a shutdown, so that no call starts only to be cut off.
    pub async fn begin_call(&self) {
        if self.core.host.is_stopping() {
            std::future::pending::<()>().await;
        }
        self.live.in_call.send_replace(true);
    }
}

#[async_trait]
impl Supervisor for JobSupervisor<'_> {
    async fn record(&self, entry: &Entry) -> Result<(), DriverError> {
        let begins = matches!(entry, Entry::Intent { .. });
        let ends = matches!(entry, Entry::Result { .. });
        if begins {
            self.begin_call().await;
        }

        // A result written for a call that a crash cut off is no progress.
        let has_progressed = ends && *self.live.in_call.borrow();
        let core = self.core.clone();
        let id = self.job.id;
        let entry = entry.clone();
        let store = self.core.host.write_retrying(move |tx| {
            journal::record(tx, id, &entry)?;
            // An outside agent's entries carry no cost, which is on its tab.
            let spend = entry.spend().filter(|spend| **spend != Spend::default());
            spend.map_or(Ok(()), |spend| billing::record(&core, tx, id, spend))?;
            if has_progressed || entry.spend().is_some() {
                Job::change(tx, id, |job| {
                    job.worker.was_stopped = false;
                    if has_progressed {
                        job.turn.starts = 0;
                        job.turn.pauses = None;
                    }
                })?;
            }
            Ok(ends && Job::load(tx, id)?.proposed_plan().is_some())
        });
        let has_proposed_plan = store.await?;
        if ends {
            self.live.in_call.send_replace(false);
        }
        if has_proposed_plan {
            // The worker is dropped here, so that it takes no step before the plan has its answer.
            self.live.answered.notify_one();
            std::future::pending::<()>().await;
        }
        self.live.update(|now| now.thinking = !begins);
        Ok(())
    }

    fn redact(&self, text: &str) -> String {
        self.core.redact(text)
    }

    async fn approve(&self, call: &HeldCall<'_>) -> Result<(), String> {
        self.hold(call).await.unwrap_or_else(unasked)
    }

    async fn confirm(&self, key: &str, tool: &str, arguments: &Value, reason: &str) -> Result<(), String> {
        self.hold_tool(key, tool, arguments, reason).await.unwrap_or_else(unasked)
    }

    async fn before_model_call(&self) -> Result<(), String> {
        self.live.update(|now| now.thinking = true);
        billing::bill_pending_usage(self.core, self.job.id, self.live).await;
        billing::allow(self.core, self.job, self.live).await
    }

    async fn denied(&self, call: &HeldCall<'_>) {
        if let Err(error) = self.refuse(call.key, &call.summary, "refused by the rules").await {
            self.live.break_off(error.into()).await
        }
    }

    async fn ask(&self, key: &str, question: &str, options: &[String]) -> Result<String, String> {
        self.question(key, question, options).await.unwrap_or_else(unasked)
    }

    async fn grant(&self, key: &str, secret: &Secret, reason: &str) -> Result<(), String> {
        self.secret(key, secret, reason).await.unwrap_or_else(unasked)
    }

    async fn granted(&self) -> Vec<(String, String)> {
        let config = self.core.sandbox_config(self.job);
        if config.secrets.is_empty() {
            return Vec::new();
        }
        let scope = grants::for_job(self.job.id);
        let names = self.read(move |sql| grants::list(sql, &scope, grants::SECRET)).await;
        let with_value = |name: String| {
            let value = self.core.host.secret(&name, &config.secrets.get(&name)?.source()?).ok()?;
            Some((name, value))
        };
        names.into_iter().filter_map(with_value).collect()
    }

    async fn steering(&self) -> Vec<Steering> {
        let id = self.job.id;
        let host = &self.core.host;
        let mut messages = Vec::new();
        for (message, files) in self.read(move |sql| journal::inbox(sql, id)).await {
            if let Some(sandbox) = self.sandbox {
                attachments::place(host, sandbox, &files).await;
            }
            messages.push(message.images(attachments::images(host, &files).await));
        }
        messages
    }

    async fn after_working(&self, time: Duration) {
        self.live.after_working(time).await;
    }

    fn step(&self, line: &str) {
        self.live.step(line);
    }

    fn plan(&self, lines: Vec<String>) {
        self.live.update(|now| now.plan = lines);
    }

    fn event(&self, event: Event) {
        self.live.step(match event {
            Event::Retrying { cause, delay, .. } => {
                format!("(model: {}; again in {})", first_line(&cause, 70), span_of_time(delay))
            }
            Event::Compacting => "(summarising earlier steps)".to_owned(),
            Event::Fallback { from, to, .. } => format!("(model {from} is down; {to} takes over)"),
            Event::Interrupted(call) => {
                format!("({} was interrupted: outcome unknown, not run again)", call.name)
            }
            _ => return,
        });
    }
}

fn unasked<T>(error: threadwright_host::Error) -> Result<T, String> {
    Err(format!("Nobody could be asked. {error}"))
}
