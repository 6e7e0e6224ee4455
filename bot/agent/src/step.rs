//! Gets the model's next answer into the transcript: summarising first if that is due, and repairing a request that
//! the provider turns down.

use std::borrow::Cow;
use std::time::Duration;

use crate::compact::Plan;
use crate::history::{self, Turn};
use crate::provider::{Fault, FaultKind, Prompt, Request};
use crate::repair::{Ladder, LeaveOut, Repairs, Rung};
use crate::retry::Stop;
use crate::run::State;
use crate::transcript::redact_json;
use crate::{AgentError, Answer, Entry, Event, Money, ToolDefinition, Usage, compact, seal, sight};

/// Each overflow in a row halves the window that a summary is planned for.
const MOST_OVERFLOWS: u32 = 4;
/// Empty summaries are paid for, and seldom change after this many.
const MOST_EMPTY_SUMMARIES: u32 = 3;

impl State<'_> {
    pub async fn step(&mut self) -> Result<(), Stop> {
        if history::messages(&self.entries).next().is_none() {
            return Err(AgentError::NoTask.into());
        }
        let config = &self.link.config;
        let fixed = self.run.system.len() + self.run.tools.iter().map(ToolDefinition::bytes).sum::<usize>();
        let mut overflows = 0;
        loop {
            self.get_ready().await?;
            let outcome = async {
                if overflows > 0 {
                    self.compact(compact::smaller_window(&self.entries, config, overflows)).await?;
                } else if compact::is_due(&self.entries, fixed, config) {
                    self.compact(config.context_window as usize).await?;
                }
                let request = self.request(&Repairs::default(), None);
                self.ask(&request).await
            };
            match outcome.await {
                Ok(answer) => return Ok(self.accept(answer, Repairs::default()).await?),
                Err(Stop::Fault(fault)) => {
                    let has_steps =
                        history::turns(&self.entries).iter().any(|it| matches!(it, Turn::Step(_)));
                    if fault.kind != FaultKind::Overflow || overflows == MOST_OVERFLOWS || !has_steps {
                        return self.repair(fault).await;
                    }
                    overflows += 1;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn get_ready(&mut self) -> Result<(), AgentError> {
        self.driver.before_model_call().await.map_err(AgentError::Halted)?;
        // That may have taken hours.
        self.take_steering().await
    }

    /// The next request, with repairs and a summary that are only being tried.
    fn request(&self, trying: &Repairs, summary: Option<&Entry>) -> Request {
        let mut entries = Cow::Borrowed(&self.entries[..]);
        if trying.refusal.is_some() {
            sight::apply(entries.to_mut(), trying);
            entries.to_mut().extend(summary.cloned());
        }
        self.prompt(&self.run.system, Some(&self.run.tools[..]), &history::turns(&entries), trying)
    }

    /// With `None` for tools, it is a side call.
    fn prompt(
        &self,
        system: &str,
        tools: Option<&[ToolDefinition]>,
        turns: &[Turn],
        trying: &Repairs,
    ) -> Request {
        let config = &self.link.config;
        let prompt = Prompt {
            config,
            system,
            tools: tools.unwrap_or_default(),
            turns,
            effort: self.run.model.thinking.or(config.thinking).and_then(|level| config.effort(level)),
            leave_out: &LeaveOut::new(&self.entries, config, trying),
            shown: tools.is_some(),
        };
        prompt.request()
    }

    async fn accept(&mut self, mut answer: Answer, repairs: Repairs) -> Result<(), AgentError> {
        let last_key = history::calls(&self.entries).next_back().map_or(0, |call| call.key);
        for (call, key) in answer.calls.iter_mut().zip(last_key + 1..) {
            call.key = key;
            let mut stored = call.arguments.clone();
            redact_json(&mut stored, &|text| self.driver.redact(text));
            if stored != call.arguments {
                call.sealed = seal::seal(&self.run.model, &call.arguments);
            }
            self.written.insert(key, call.arguments.clone());
        }
        sight::apply(&mut self.entries, &repairs);
        answer.repairs = repairs;
        self.record(Entry::Assistant(answer)).await
    }

    async fn compact(&mut self, window: usize) -> Result<(), Stop> {
        let Some(plan) = compact::plan(&self.entries, window, true) else { return Ok(()) };
        let summary = self.summarise(&plan.request, &plan, &Repairs::default()).await?;
        self.record(summary).await?;
        Ok(self.get_ready().await?)
    }

    async fn summarise(&mut self, record: &str, plan: &Plan, trying: &Repairs) -> Result<Entry, Stop> {
        self.driver.event(Event::Compacting);
        let request = self.prompt(compact::SYSTEM, None, &[Turn::User(record.into(), &[])], trying);
        for _ in 0..MOST_EMPTY_SUMMARIES {
            match self.ask(&request).await {
                Ok(Answer { text, spend, .. }) => {
                    return Ok(Entry::Summary {
                        text: self.driver.redact(&text),
                        keep_from: plan.keep_from,
                        spend,
                    });
                }
                // A note in the conversation would not reach this request.
                Err(Stop::Fault(fault)) if matches!(fault.kind, FaultKind::Empty | FaultKind::CutOff) => {}
                Err(stop) => return Err(stop),
            }
        }
        Ok(self.step_list(plan))
    }

    /// A summary that no model wrote.
    fn step_list(&self, plan: &Plan) -> Entry {
        let spend = self.link.spend(&self.run.account, Some(Usage::default()), Money::from_dollars(0.0));
        Entry::Summary { text: plan.step_list.clone(), keep_from: plan.keep_from, spend }
    }

    /// Climbs the ladder until the provider answers. If it never does, nothing is given up, and `fault` stands.
    async fn repair(&mut self, fault: Fault) -> Result<(), Stop> {
        let config = &self.link.config;
        let mut ladder = Ladder::new(&fault, &self.entries, config);
        let may_be_outage = fault.kind == FaultKind::Passing;
        let is_unsure = may_be_outage || fault.kind == FaultKind::BadKey;
        let retries = if is_unsure { 0 } else { config.retries };
        let mut refused = self.request(&Repairs::default(), None);
        let mut refusal = fault.detail.clone();
        let mut earlier = Vec::new();
        while let Some((rung, repairs)) = ladder.next(&self.entries, config, &refused, &refusal) {
            let plan =
                || compact::plan(&self.entries, compact::smaller_window(&self.entries, config, 2), false);
            let mut step_list = None;
            let outcome = if matches!(rung, Rung::Summary | Rung::Outline) {
                let Some(plan) = plan() else { continue };
                let record = if rung == Rung::Summary { &plan.request } else { &plan.outline };
                self.ask_after_summary(record, &plan, &repairs).await
            } else {
                if rung == Rung::StepList {
                    step_list = plan().map(|plan| self.step_list(&plan));
                }
                let request = self.request(&repairs, step_list.as_ref());
                if request.body == refused.body || earlier.contains(&request.body) {
                    continue;
                }
                earlier.push(std::mem::replace(&mut refused, request).body);
                let attempt = earlier.len() as u32;
                self.driver.event(Event::Retrying { cause: refusal.clone(), delay: Duration::ZERO, attempt });
                self.ask_with_retries(&refused, retries).await
            };
            match outcome {
                Ok(answer) if may_be_outage => {
                    return self.accept_if_needed(answer, repairs, step_list).await;
                }
                Ok(answer) => return Ok(self.accept(answer, repairs).await?),
                Err(Stop::Fault(next)) => match next.kind {
                    FaultKind::Rejected | FaultKind::Picture | FaultKind::Overflow => refusal = next.detail,
                    kind if kind == fault.kind && next.status == fault.status => refusal = next.detail,
                    FaultKind::Passing if is_unsure => break,
                    _ => return Err(Stop::Fault(next)),
                },
                Err(stop) => return Err(stop),
            }
        }
        Err(Stop::Fault(fault))
    }

    /// An outage that ends looks like a repair that works, so the whole request gets one more try.
    async fn accept_if_needed(
        &mut self,
        answer: Answer,
        repairs: Repairs,
        summary: Option<Entry>,
    ) -> Result<(), Stop> {
        let whole = self.request(&Repairs::default(), None);
        match self.ask_with_retries(&whole, 0).await {
            Ok(better) => {
                let reason = "the request needed no repair after all".into();
                self.record(Entry::Discarded { reason, spend: answer.spend }).await?;
                Ok(self.accept(better, Repairs::default()).await?)
            }
            Err(Stop::Fault(_)) => {
                if let Some(summary) = summary {
                    self.record(summary).await?;
                }
                Ok(self.accept(answer, repairs).await?)
            }
            Err(stop) => Err(stop),
        }
    }

    /// The summary takes the steps' place only if that gets an answer. It is paid for either way.
    async fn ask_after_summary(
        &mut self,
        record: &str,
        plan: &Plan,
        trying: &Repairs,
    ) -> Result<Answer, Stop> {
        let summary = self.summarise(record, plan, trying).await?;
        let request = self.request(trying, Some(&summary));
        let outcome = self.ask(&request).await;
        let entry = match (&outcome, summary) {
            (Err(_), Entry::Summary { spend, .. }) => {
                Entry::Discarded { reason: "a summary did not get the request accepted".into(), spend }
            }
            (_, summary) => summary,
        };
        self.record(entry).await?;
        outcome
    }
}
