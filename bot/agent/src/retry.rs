//! One request, sent until it gets a usable answer or a fault that sending it again would not cure.

use std::time::Duration;

use threadwright_support::backoff;

use crate::provider::{Fault, FaultKind, Request};
use crate::run::State;
use crate::text::{BYTES_PER_TOKEN, one_line};
use crate::{AgentError, Answer, Entry, Event, Usage};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A provider that asks for a longer wait than this is taken to be down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);

/// Why there is no answer.
pub(crate) enum Stop {
    /// The model's or its provider's doing, which the loop may get round. Its words are redacted.
    Fault(Fault),
    Error(AgentError),
}

impl From<AgentError> for Stop {
    fn from(error: AgentError) -> Self {
        Self::Error(error)
    }
}

impl State<'_> {
    /// Paid answers that cannot be used are recorded.
    pub async fn ask(&mut self, request: &Request) -> Result<Answer, Stop> {
        self.ask_with_retries(request, self.link.config.retries).await
    }

    pub async fn ask_with_retries(&mut self, request: &Request, retries: u32) -> Result<Answer, Stop> {
        let link = self.link;
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut fault = match self.attempt(request).await {
                Ok(answer) => return Ok(answer),
                Err(fault) => fault,
            };
            fault.detail = one_line(&self.driver.redact(&fault.detail));
            fault.attempts = attempt;
            if let Some((usage, cost)) = fault.paid {
                let spend = link.spend(&self.run.account, Some(usage), cost);
                self.record(Entry::Discarded { reason: fault.detail.clone(), spend }).await?;
            }
            let is_down = fault.retry_after.is_some_and(|wait| wait > LONGEST_RETRY_AFTER);
            if fault.kind != FaultKind::Passing || is_down || attempt > retries {
                return Err(Stop::Fault(fault));
            }
            let doubled = backoff(link.config.retry_delay, attempt - 1, LONGEST_BACKOFF);
            // Jitter keeps jobs that failed together from coming back together.
            let jittered = doubled.mul_f64(1.0 - fastrand::f64() / 4.0);
            let delay = jittered.max(fault.retry_after.unwrap_or_default());
            self.driver.event(Event::Retrying { cause: fault.detail, delay, attempt });
            tokio::time::sleep(delay).await;
        }
    }

    async fn attempt(&self, request: &Request) -> Result<Answer, Fault> {
        let mut line = String::new();
        let show = |text: &str| {
            if request.shown && !text.is_empty() {
                self.driver.event(Event::Text(self.driver.redact(text)));
            }
        };
        let mut on_text = |delta: &str| match delta.rfind('\n') {
            Some(end) => show(&(std::mem::replace(&mut line, delta[end + 1..].into()) + &delta[..=end])),
            None => line.push_str(delta),
        };
        let answer = self.link.provider.call(request, &mut on_text).await?;
        show(&line);
        let mut spend = self.link.spend(&self.run.account, answer.spend.usage, answer.spend.cost);
        spend.estimate = spend.usage.is_none().then(|| estimate(request, &answer));
        Ok(Answer { spend, ..answer })
    }
}

fn estimate(request: &Request, answer: &Answer) -> Usage {
    let calls: usize = answer.calls.iter().map(|call| call.arguments.to_string().len()).sum();
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    Usage { input: tokens(request.bytes), output: tokens(answer.text.len() + calls), ..Usage::default() }
}
