//! Keeps a gateway session alive: when to connect, when to resume, and when to give up.
//!
//! serenity's own client is not used. It drops the parts of an event that it does not know, such as a form's menus.

mod connection;

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;
use serenity::all::{GatewayIntents, SessionStartLimit};
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::DiscordError;
use crate::rest::{Backoff, Failure, Rest, code};
use connection::{Ending, Gateway};

const BETWEEN_IDENTIFIES: Duration = Duration::from_secs(5);
const FIRST_RESUME: Duration = Duration::from_millis(250);
/// After so many tries, the address to resume at is taken to be gone.
const MOST_RESUMES: u32 = 4;
pub(crate) const NO_CONTENT: &str = "the Message Content intent is off, so in threads the bot reads only messages that \
                          mention it or reply to it. To change that, switch it on in the developer portal \
                          (Bot, Privileged Gateway Intents) and restart";

/// An event as Discord sent it.
pub(crate) struct RawEvent {
    pub name: String,
    pub data: Value,
}

/// Once `started` fires, sends every event to `events` until a fault that only a person can mend.
pub(crate) async fn run(
    rest: &Rest,
    events: UnboundedSender<RawEvent>,
    presence: watch::Receiver<String>,
    started: &CancellationToken,
) -> Result<Infallible, DiscordError> {
    let basic = GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
    let mut gateway = Gateway { rest, events, presence, intents: basic, session: None };
    let application = ask(rest, || rest.http.get_current_application_info()).await?;
    rest.http.set_application_id(application.id);
    if crate::application::reads_messages(&application) {
        gateway.intents |= GatewayIntents::MESSAGE_CONTENT;
    } else {
        tracing::warn!("{NO_CONTENT}");
    }

    let mut backoff = Backoff::default();
    loop {
        let way = ask(rest, || rest.http.get_bot_gateway()).await?;
        started.cancelled().await;
        ration(&way.session_start_limit).await;
        let began = Instant::now();
        match session(&mut gateway, &way.url).await {
            Ending::Unreachable(why) => {
                tracing::warn!("cannot open the gateway, and will try again: {why}");
                backoff.wait(&Failure::Unavailable(why)).await;
                continue;
            }
            Ending::Closed(4004) => return Err(DiscordError::BadToken),
            Ending::Closed(4010 | 4011) => return Err(DiscordError::TooManyGuilds),
            Ending::Closed(4012) => return Err(DiscordError::ApiVersion),
            Ending::Closed(4014) if gateway.intents != basic => {
                tracing::warn!("{NO_CONTENT}");
                gateway.intents = basic;
            }
            Ending::Closed(code @ (4013 | 4014)) => return Err(DiscordError::Intents(code)),
            _ => tracing::warn!("the gateway session ended; starting a new one"),
        }
        backoff = Backoff::default();
        sleep_until(began + BETWEEN_IDENTIFIES).await;
    }
}

/// Runs one session, resumes included. It is `Unreachable` only if it never began.
async fn session(gateway: &mut Gateway<'_>, url: &str) -> Ending {
    gateway.session = None;
    let mut failed_resumes = 0;
    loop {
        let ending = gateway.converse(url).await;
        let was_hearing = gateway.rest.is_hearing.swap(false, Ordering::Relaxed);
        failed_resumes = if was_hearing { 0 } else { failed_resumes + 1 };
        match ending {
            Ending::Closed(4004 | 4007 | 4009..=4014) => return ending,
            _ if gateway.session.is_none() => return ending,
            _ if failed_resumes == MOST_RESUMES => return Ending::Lost,
            _ => sleep(threadwright_support::backoff(FIRST_RESUME, failed_resumes, BETWEEN_IDENTIFIES)).await,
        }
    }
}

/// Makes a call that starting up depends on, for as long as it takes.
async fn ask<T, F>(rest: &Rest, call: impl Fn() -> F) -> Result<T, DiscordError>
where
    F: Future<Output = serenity::Result<T>>,
{
    let mut backoff = Backoff::default();
    loop {
        match rest.once(call()).await {
            Ok(answer) => return Ok(answer),
            Err(Failure::Refused { status: 401, .. }) => return Err(DiscordError::BadToken),
            Err(Failure::Refused { code: code::API_VERSION, .. }) => return Err(DiscordError::ApiVersion),
            Err(failure) => {
                if !matches!(failure, Failure::Paused(_)) {
                    tracing::warn!("cannot connect yet, and will try again: {failure}");
                }
                backoff.wait(&failure).await;
            }
        }
    }
}

/// Discord resets the token after 1000 identifies in a day. It keeps the count, so this holds across crashes.
async fn ration(limit: &SessionStartLimit) {
    let wait = identify_delay(limit.remaining, limit.total, Duration::from_millis(limit.reset_after));
    if !wait.is_zero() {
        tracing::warn!(
            "only {} of the day's {} gateway sessions are left, so the bot waits {} s. Is it restarting in a loop?",
            limit.remaining,
            limit.total,
            wait.as_secs()
        );
        sleep(wait).await;
    }
}

/// No wait for the first half of the allowance; the rest, less a reserve, is spread over what is left of the day.
fn identify_delay(remaining: u64, total: u64, reset_after: Duration) -> Duration {
    const RESERVE: u64 = 10;
    if remaining * 2 >= total {
        return Duration::ZERO;
    }
    reset_after / u32::try_from(remaining.saturating_sub(RESERVE)).unwrap_or(u32::MAX).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_loop_never_uses_up_the_days_identifies() {
        let mut remaining = 1000;
        let mut left = Duration::from_secs(86_400);
        assert_eq!(identify_delay(remaining, 1000, left), Duration::ZERO);
        loop {
            left = left.saturating_sub(identify_delay(remaining, 1000, left) + Duration::from_millis(10));
            if left.is_zero() {
                break;
            }
            remaining -= 1;
            assert!(remaining >= 10, "used up with {left:?} to go");
        }
    }
}
