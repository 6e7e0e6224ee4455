//! Keeps a gateway session alive. serenity speaks the protocol and resumes; when to identify is decided here.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serenity::all::{
    Context, Event, GatewayError, GatewayIntents, RawEventHandler, SessionStartLimit, Shard, ShardId,
    ShardInfo, ShardManager, ShardManagerOptions, ShardRunner, ShardRunnerOptions,
};
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use crate::DiscordError;
use crate::rest::{Backoff, Failure, Rest, code, silenced};

const BETWEEN_IDENTIFIES: Duration = Duration::from_secs(5);
const CONNECT_DEADLINE: Duration = Duration::from_secs(20);
/// A healthy runner wakes twice a second. One stuck in a handshake never would.
const STALLED_AFTER: Duration = Duration::from_secs(60);
pub(crate) const NO_CONTENT: &str = "the Message Content intent is off, so in threads the bot reads only messages that \
                          mention it or reply to it. To change that, switch it on in the developer portal \
                          (Bot, Privileged Gateway Intents) and restart";

struct Forward(UnboundedSender<Event>, Arc<AtomicBool>);

#[async_trait::async_trait]
impl RawEventHandler for Forward {
    async fn raw_event(&self, _: Context, event: Event) {
        if matches!(event, Event::Ready(_)) {
            self.1.store(true, Ordering::Relaxed);
        }
        let _ = self.0.send(event);
    }
}

/// Once `started` fires, sends every event to `events` until a fault that only a person can mend.
pub(crate) async fn run(
    rest: &Rest,
    events: UnboundedSender<Event>,
    started: &CancellationToken,
) -> Result<Infallible, DiscordError> {
    let basic = GatewayIntents::GUILDS | GatewayIntents::GUILD_MESSAGES | GatewayIntents::DIRECT_MESSAGES;
    let mut intents = basic;
    let application = ask(rest, || rest.http.get_current_application_info()).await?;
    rest.http.set_application_id(application.id);
    if crate::application::reads_messages(&application) {
        intents |= GatewayIntents::MESSAGE_CONTENT;
    } else {
        tracing::warn!("{NO_CONTENT}");
    }

    let mut backoff = Backoff::default();
    loop {
        // The address always comes from this call, so `connect_to` can never fall back to the real gateway.
        let gateway = ask(rest, || rest.http.get_bot_gateway()).await?;
        // serenity does not pass on closes 4011 and 4012, so their causes are learnt from this call too.
        // Discord suggests a shard for each 1000 guilds, and insists from 2500.
        if gateway.shards > 2 {
            return Err(DiscordError::TooManyGuilds);
        }
        started.cancelled().await;
        ration(&gateway.session_start_limit).await;
        let shard = match connect(rest, gateway.url, intents).await {
            Ok(shard) => shard,
            Err(failure) => {
                tracing::warn!("cannot open the gateway, and will try again: {failure}");
                backoff.wait(&failure).await;
                continue;
            }
        };
        backoff = Backoff::default();
        let began = Instant::now();
        let complaint = session(rest, shard, events.clone()).await?;
        rest.is_hearing.store(false, Ordering::Relaxed);
        match complaint {
            Some(GatewayError::InvalidAuthentication) => return Err(DiscordError::BadToken),
            Some(GatewayError::InvalidGatewayIntents) => return Err(DiscordError::Intents(4013)),
            Some(GatewayError::DisallowedGatewayIntents) if intents == basic => {
                return Err(DiscordError::Intents(4014));
            }
            Some(GatewayError::DisallowedGatewayIntents) => {
                tracing::warn!("{NO_CONTENT}");
                intents = basic;
            }
            _ => tracing::warn!("the gateway session ended; starting a new one"),
        }
        sleep_until(began + BETWEEN_IDENTIFIES).await;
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

async fn connect(rest: &Rest, url: String, intents: GatewayIntents) -> Result<Shard, Failure> {
    let only = ShardInfo { id: ShardId(0), total: 1 };
    let shard = Shard::new(Arc::new(url.into()), rest.http.token(), only, intents, None);
    match timeout(CONNECT_DEADLINE, silenced(shard)).await {
        Ok(shard) => shard.map_err(|error| Failure::Unavailable(error.to_string())),
        Err(_) => Err(Failure::Unavailable("timed out".into())),
    }
}

/// Runs one session, resumes included, and gives the gateway's complaint if there was one.
async fn session(
    rest: &Rest,
    shard: Shard,
    events: UnboundedSender<Event>,
) -> Result<Option<GatewayError>, DiscordError> {
    let (manager, _verdicts) = idle_manager(rest, shard.intents)?;
    let mut runner = ShardRunner::new(ShardRunnerOptions {
        data: Arc::default(),
        event_handlers: Vec::new(),
        raw_event_handlers: vec![Arc::new(Forward(events, rest.is_hearing.clone()))],
        manager,
        shard,
        http: rest.http.clone(),
    });
    let last_awake = Arc::new(Mutex::new(Instant::now()));
    let awake = last_awake.clone();
    let abandoned = CancellationToken::new();
    let _abandon = abandoned.clone().drop_guard();
    let run = silenced(async move {
        let mut run = Box::pin(runner.run());
        let watched = std::future::poll_fn(|context| {
            *awake.lock() = Instant::now();
            run.as_mut().poll(context)
        });
        tokio::select! {
            // First, since by then the runtime's timers may be gone.
            biased;
            () = abandoned.cancelled() => Ok(()),
            outcome = watched => outcome,
        }
    });
    // After a close that it does not act on, the runner spins without yielding until its next heartbeat
    // fails. On a thread of its own that holds up nothing else.
    let runtime = tokio::runtime::Handle::current();
    let mut task = tokio::task::spawn_blocking(move || runtime.block_on(run));
    loop {
        match timeout(STALLED_AFTER, &mut task).await {
            Ok(Ok(Err(serenity::Error::Gateway(complaint)))) => return Ok(Some(complaint)),
            Err(_) if last_awake.lock().elapsed() < STALLED_AFTER => {}
            _ => return Ok(None),
        }
    }
}

/// A runner must have a manager, but a live one would identify again on its own, with no back-off.
/// This one's task is spawned on a runtime that is dropped before it runs.
fn idle_manager(
    rest: &Rest,
    intents: GatewayIntents,
) -> Result<(Arc<ShardManager>, impl Send + use<>), DiscordError> {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    let runtime = runtime.map_err(|error| DiscordError::Setup(error.to_string()))?;
    let (manager, verdicts) = {
        let _inside = runtime.enter();
        ShardManager::new(ShardManagerOptions {
            data: Arc::default(),
            event_handlers: Vec::new(),
            raw_event_handlers: Vec::new(),
            shard_index: 0,
            shard_init: 0,
            shard_total: 1,
            ws_url: Arc::default(),
            http: rest.http.clone(),
            intents,
            presence: None,
        })
    };
    runtime.shutdown_background();
    // An ending runner would otherwise wait five seconds for word of its own end.
    manager.shutdown_finished(ShardId(0));
    Ok((manager, verdicts))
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
