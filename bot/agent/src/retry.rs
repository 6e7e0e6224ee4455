//! One model call, tried until it gives a usable answer or a reason to stop.

use std::time::Duration;

use crate::models::Link;
use crate::provider::{Fault, FaultKind, Request};
use crate::text::{BYTES_PER_TOKEN, one_line};
use crate::{AgentError, Answer, Driver, Entry, Event, Usage};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// A provider that asks for a longer wait than this is taken to be down.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(600);
/// Empty answers are paid for, and seldom change after this many.
const MOST_EMPTY_ANSWERS: u32 = 3;

/// Asks `link` until it answers. Paid answers that cannot be used are added to `entries`.
pub(crate) async fn ask(
    link: &Link,
    request: &Request,
    account: &str,
    driver: &dyn Driver,
    entries: &mut Vec<Entry>,
) -> Result<Answer, AgentError> {
    let config = &link.config;

    let (mut attempt, mut empty_answers) = (0, 0);
    loop {
        attempt += 1;
        let mut line = String::new();
        let show = |text: &str| {
            if request.shown && !text.is_empty() {
                driver.event(Event::Text(driver.redact(text)));
            }
        };
        let mut on_text = |delta: &str| match delta.rfind('\n') {
            Some(end) => show(&(std::mem::replace(&mut line, delta[end + 1..].into()) + &delta[..=end])),
            None => line.push_str(delta),
        };
        let Fault { kind, detail, retry_after, paid } = match link.provider.call(request, &mut on_text).await
        {
            Ok(answer) => {
                show(&line);
                let mut spend = link.spend(account, answer.spend.usage, answer.spend.cost);
                spend.estimate = spend.usage.is_none().then(|| estimate(request, &answer));
                return Ok(Answer { spend, ..answer });
            }
            Err(fault) => fault,
        };
        let detail = one_line(&driver.redact(&detail));
        if let Some((usage, cost)) = paid {
            let entry =
                Entry::Discarded { reason: detail.clone(), spend: link.spend(account, Some(usage), cost) };
            crate::run::record(driver, entries, entry).await?;
        }
        empty_answers += u32::from(kind == FaultKind::Empty);
        let may_pass = matches!(kind, FaultKind::Passing | FaultKind::Empty)
            && empty_answers < MOST_EMPTY_ANSWERS
            && retry_after.is_none_or(|wait| wait <= LONGEST_RETRY_AFTER);
        if !may_pass || attempt > config.retries {
            return Err(explain(kind, link.name.clone(), detail, attempt));
        }
        let doubled = config.retry_delay.saturating_mul(2u32.saturating_pow(attempt - 1));
        // Jitter keeps jobs that failed together from coming back together.
        let backoff = doubled.min(LONGEST_BACKOFF).mul_f64(1.0 - fastrand::f64() / 4.0);
        let delay = backoff.max(retry_after.unwrap_or_default());
        driver.event(Event::Retrying { cause: detail, delay, attempt });
        tokio::time::sleep(delay).await;
    }
}

fn estimate(request: &Request, answer: &Answer) -> Usage {
    let calls: usize = answer.calls.iter().map(|call| call.arguments.to_string().len()).sum();
    let tokens = |bytes: usize| bytes.div_ceil(BYTES_PER_TOKEN) as u64;
    Usage { input: tokens(request.bytes), output: tokens(answer.text.len() + calls), ..Usage::default() }
}

fn explain(kind: FaultKind, model: String, detail: String, attempts: u32) -> AgentError {
    match kind {
        FaultKind::Passing => AgentError::Unavailable { model, attempts, detail },
        FaultKind::BadKey => AgentError::BadKey { model, detail },
        FaultKind::UnknownModel => AgentError::UnknownModel { model, detail },
        FaultKind::Quota => AgentError::Quota { model, detail },
        FaultKind::Refused => AgentError::Refused { model, detail },
        FaultKind::Empty => AgentError::Empty { model },
        FaultKind::CutOff => AgentError::CutOff { model },
        FaultKind::Overflow => AgentError::ContextFull { model, detail },
        FaultKind::Rejected => AgentError::Rejected { model, detail },
    }
}
