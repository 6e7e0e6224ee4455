//! Every REST call goes through here, for what serenity lacks: deadlines, retries, the global limit,
//! a pause when blocked, and errors that hold no token.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use dashmap::DashMap;
use parking_lot::Mutex;
use serenity::all::ChannelId;
use serenity::http::{Http, HttpBuilder, HttpError, Ratelimiter};
use serenity_reqwest::{Certificate, Client, Response, redirect};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::instrument::{WithDispatch, WithSubscriber};

use crate::{DiscordConfig, DiscordError};

/// Discord allows 50 requests a second; the rest is room for serenity's own resends.
const GLOBAL_PER_SECOND: usize = 45;
const QUICK_RETRIES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
/// The slowest upload that is waited for, in bytes a second.
const SLOWEST_UPLOAD: usize = 32 << 10;
const SLOWEST_DOWNLOAD: usize = 256 << 10;
const ATTACHMENT_HOSTS: [&str; 2] = ["cdn.discordapp.com", "media.discordapp.net"];

tokio::task_local! {
    /// Until when serenity is holding back this task's call.
    static HELD_UNTIL: Cell<Instant>;
}

/// Discord's JSON error codes that get treatment of their own.
pub(crate) mod code {
    pub const UNKNOWN_CHANNEL: isize = 10003;
    pub const UNKNOWN_MEMBER: isize = 10007;
    pub const UNKNOWN_MESSAGE: isize = 10008;
    pub const OLD_MESSAGE_EDITS: isize = 30046;
    pub const REQUEST_TOO_LARGE: isize = 40005;
    pub const ALREADY_ANSWERED: isize = 40060;
    pub const TAG_REQUIRED: isize = 40067;
    pub const MISSING_ACCESS: isize = 50001;
    pub const MISSING_PERMISSION: isize = 50013;
    pub const API_VERSION: isize = 50041;
    pub const FILE_TOO_LARGE: isize = 50045;
    pub const ARCHIVED: isize = 50083;
    pub const REPLY_NEEDS_HISTORY: isize = 160002;
    pub const HAS_THREAD: isize = 160004;
    pub const LOCKED: isize = 160005;
    pub const THREAD_CAP: isize = 160006;
}

/// Why a call failed, in words that are safe to log and to post.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Discord said no, and would again.
    #[error("{}", explain(*code, message))]
    Refused { status: u16, code: isize, message: String },
    /// Worth another try. The call may or may not have taken effect.
    #[error("Discord is not answering: {0}")]
    Unavailable(String),
    /// Not tried, since Discord has asked for quiet for this much longer.
    #[error("Discord is limiting this bot's requests")]
    Paused(Duration),
}

impl Failure {
    pub fn code(&self) -> Option<isize> {
        if let Self::Refused { code, .. } = self { Some(*code) } else { None }
    }

    /// Asking again would bring the same answer.
    pub fn unreadable() -> Self {
        tracing::error!("an answer of Discord's could not be read: update Threadwright");
        Self::Refused { status: 200, code: 0, message: "its answer could not be read".into() }
    }

    pub fn is_final(&self) -> bool {
        self.code().is_some()
    }
}

fn explain(code: isize, message: &str) -> String {
    match code {
        code::UNKNOWN_CHANNEL => "the channel or thread was deleted".into(),
        code::MISSING_ACCESS => "the bot cannot see that channel: give it View Channel there".into(),
        code::MISSING_PERMISSION => {
            "the bot lacks a permission there: it needs Send Messages, Create Public \
             Threads, Send Messages in Threads, Embed Links and Attach Files"
                .into()
        }
        code::LOCKED => "the thread is locked".into(),
        code::THREAD_CAP => "the server has too many active threads".into(),
        code::TAG_REQUIRED => "that forum requires a tag on each post".into(),
        _ => format!("Discord refused: {message} (code {code})"),
    }
}

/// The routes that several deliveries may want in one channel at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Route {
    OpenThread,
    Edit,
}

pub(crate) struct Rest {
    pub http: Arc<Http>,
    /// Fires once Discord has refused the bot's token.
    pub token_refused: CancellationToken,
    /// Whether a gateway session is open.
    pub is_hearing: Arc<AtomicBool>,
    client: Client,
    slots: Arc<Semaphore>,
    minor_turn: Semaphore,
    turns: DashMap<(Route, ChannelId), Arc<tokio::sync::Mutex<()>>>,
    paused_until: Arc<Mutex<Instant>>,
    timeout: Duration,
    blocked_pause: Duration,
}

impl Rest {
    pub fn new(config: &DiscordConfig, token: &str) -> Result<Self, DiscordError> {
        let token = token.strip_prefix("Bot ").unwrap_or(token);
        if !token.bytes().all(|c| c.is_ascii_graphic() && !b"\"'".contains(&c)) {
            return Err(DiscordError::MalformedToken);
        }
        let client = client(config)?;
        let paused_until = Arc::new(Mutex::new(Instant::now()));
        let mut limiter = Ratelimiter::new(client.clone(), format!("Bot {token}"));
        let paused = paused_until.clone();
        // serenity holds back only the call that met a global 429.
        limiter.set_ratelimit_callback(Box::new(move |limit| {
            let _outside_a_call = HELD_UNTIL.try_with(|until| until.set(Instant::now() + limit.timeout));
            if limit.global {
                let mut until = paused.lock();
                *until = (*until).max(Instant::now() + limit.timeout);
            }
        }));
        Ok(Self {
            http: Arc::new(HttpBuilder::new(token).client(client.clone()).ratelimiter(limiter).build()),
            token_refused: CancellationToken::new(),
            is_hearing: Arc::default(),
            client,
            slots: Arc::new(Semaphore::new(GLOBAL_PER_SECOND)),
            minor_turn: Semaphore::new(1),
            turns: DashMap::new(),
            paused_until,
            timeout: config.timeout,
            blocked_pause: config.blocked_pause,
        })
    }

    /// One try of a call made with the bot's token.
    pub async fn once<T>(&self, call: impl Future<Output = serenity::Result<T>>) -> Result<T, Failure> {
        self.uploading(0, call).await
    }

    /// The same for reactions and remarks, which go one at a time. A burst of them shares a bucket, and
    /// would fill every slot while it waits there, ahead of cards and results.
    pub async fn minor<T>(&self, call: impl Future<Output = serenity::Result<T>>) -> Result<T, Failure> {
        let _turn = self.minor_turn.acquire().await;
        self.once(call).await
    }

    /// Lets calls of one bucket go one at a time. serenity miscounts a bucket whose answers cross, and each call
    /// that waits for it would hold a slot.
    pub async fn turn(&self, route: Route, channel: ChannelId) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = Arc::clone(&self.turns.entry((route, channel)).or_default());
        turn.lock_owned().await
    }

    /// One try, with time to upload this many bytes.
    pub async fn uploading<T>(
        &self,
        bytes: usize,
        call: impl Future<Output = serenity::Result<T>>,
    ) -> Result<T, Failure> {
        let slot = self.slots.clone().acquire_owned().await;
        let pause = self.paused_until.lock().saturating_duration_since(Instant::now());
        if !pause.is_zero() {
            return Err(Failure::Paused(pause));
        }
        let result = self.unmetered(bytes, call).await;
        if let Err(Failure::Refused { status: 401, .. }) = result {
            self.token_refused.cancel();
        }
        // Counted from the answer, since serenity may have held the request back for a while.
        tokio::spawn(async move {
            sleep(Duration::from_secs(1)).await;
            drop(slot);
        });
        result
    }

    /// One try of a call made with an interaction's token, which the global limit leaves out.
    pub async fn unmetered<T>(
        &self,
        bytes: usize,
        call: impl Future<Output = serenity::Result<T>>,
    ) -> Result<T, Failure> {
        // The deadline is here and not in the client, so that it also covers serenity's sleeps for rate limits.
        let deadline = self.timeout + Duration::from_secs((bytes / SLOWEST_UPLOAD) as u64);
        let attempt = async {
            let Ok(result) = timeout(deadline, silenced(Box::pin(call))).await else {
                // A wait that outlasts the deadline is the caller's to keep.
                let wait = HELD_UNTIL.with(Cell::get).saturating_duration_since(Instant::now());
                let timed_out = Failure::Unavailable("timed out".into());
                return Err(if wait.is_zero() { timed_out } else { Failure::Paused(wait) });
            };
            result.map_err(|error| self.classify(error))
        };
        HELD_UNTIL.scope(Cell::new(Instant::now()), attempt).await
    }

    /// A call that is safe to repeat, with a few quick retries.
    pub async fn call<T, F>(&self, call: impl Fn() -> F) -> Result<T, Failure>
    where
        F: Future<Output = serenity::Result<T>>,
    {
        retried(|| Box::pin(self.once(call()))).await
    }

    fn classify(&self, error: serenity::Error) -> Failure {
        match error {
            serenity::Error::Http(HttpError::UnsuccessfulRequest(response)) => {
                let status = response.status_code.as_u16();
                let code = response.error.code;
                match status {
                    // serenity keeps no bucket for this route, and hands its ordinary 429s on without their wait.
                    429 if response.url.contains("/oauth2/") => Failure::Unavailable("rate limited".into()),
                    429 if code != code::OLD_MESSAGE_EDITS => self.blocked(),
                    413 => Failure::Refused {
                        status,
                        code: code::REQUEST_TOO_LARGE,
                        message: "too large".into(),
                    },
                    // A 4xx that is not JSON comes from something in front of Discord.
                    400..500 if code != -1 && status != 408 => {
                        let message = HttpError::UnsuccessfulRequest(response).to_string();
                        Failure::Refused { status, code, message }
                    }
                    _ => Failure::Unavailable(format!("HTTP {status}")),
                }
            }
            serenity::Error::Http(HttpError::Request(error)) => unreachable_because(error),
            serenity::Error::Model(error) => {
                Failure::Refused { status: 400, code: 0, message: error.to_string() }
            }
            serenity::Error::Json(_) => Failure::unreadable(),
            _ => Failure::Unavailable("its answer could not be read".into()),
        }
    }

    /// A 429 that names no wait means the address is blocked, and more requests would prolong that.
    fn blocked(&self) -> Failure {
        let mut until = self.paused_until.lock();
        let now = Instant::now();
        if *until <= now {
            *until = now + self.blocked_pause;
            tracing::warn!(
                "Discord answered 429 without saying for how long: pausing for {:?}; output stays queued",
                self.blocked_pause
            );
        }
        Failure::Paused(*until - now)
    }

    /// Downloads an attachment, or gives `None` if it is over `limit` bytes.
    pub async fn download(&self, url: &str, limit: usize) -> Result<Option<Vec<u8>>, Failure> {
        let refused = |status, message| Failure::Refused { status, code: 0, message };
        let url = serenity_reqwest::Url::parse(url).ok().filter(|url| {
            url.scheme() == "https"
                && url.port().is_none()
                && url.host_str().is_some_and(|host| ATTACHMENT_HOSTS.contains(&host))
        });
        let url = url.ok_or_else(|| refused(400, "the file is not on Discord's own hosts".into()))?;
        retried(|| async {
            let response = self
                .client
                .get(url.clone())
                .timeout(self.timeout + Duration::from_secs((limit / SLOWEST_DOWNLOAD) as u64))
                .send()
                .await
                .map_err(unreachable_because)?;
            match response.status().as_u16() {
                200 => {}
                status @ (429 | 500..) => return Err(Failure::Unavailable(format!("HTTP {status}"))),
                status => return Err(refused(status, format!("HTTP {status}"))),
            }
            body_within(response, limit).await.map_err(unreachable_because)
        })
        .await
    }

    /// Drops spent buckets, of which serenity would keep one for every interaction and thread there ever was.
    pub async fn forget_spent_buckets(&self) {
        self.turns.retain(|_, turn| Arc::strong_count(turn) > 1);
        let Some(limiter) = &self.http.ratelimiter else { return };
        let now = SystemTime::now();
        limiter.routes().write().await.retain(|_, bucket| {
            Arc::strong_count(bucket) > 1 || bucket.try_lock().is_ok_and(|it| it.reset() > Some(now))
        });
    }
}

/// Tries again after brief faults. Longer ones go to the caller, which has somewhere to keep the work.
pub(crate) async fn retried<T, F>(attempt: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    for wait in QUICK_RETRIES {
        match attempt().await {
            Err(Failure::Unavailable(_)) => sleep(wait).await,
            Err(Failure::Paused(pause)) if pause <= Duration::from_secs(2) => sleep(pause).await,
            settled => return settled,
        }
    }
    attempt().await
}

/// Waits that double from half a second to half a minute.
#[derive(Default)]
pub(crate) struct Backoff(u32);

impl Backoff {
    pub async fn wait(&mut self, failure: &Failure) {
        let doubled =
            threadwright_support::backoff(Duration::from_millis(500), self.0, Duration::from_secs(30));
        self.0 += 1;
        sleep(if let Failure::Paused(pause) = failure { *pause } else { doubled }).await;
    }
}

/// Keeps trying until Discord gives an answer, be it a refusal.
pub(crate) async fn persistently<T, F>(attempt: impl Fn() -> F) -> Result<T, Failure>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut backoff = Backoff::default();
    loop {
        match attempt().await {
            Err(failure) if !failure.is_final() => backoff.wait(&failure).await,
            settled => return settled,
        }
    }
}

/// Runs serenity with tracing off: its spans hold interaction tokens and whole messages.
pub(crate) fn silenced<F: Future>(future: F) -> WithDispatch<F> {
    future.with_subscriber(tracing::Dispatch::none())
}

/// An answer's body, or `None` if it is over `limit` bytes.
pub(crate) async fn body_within(
    mut response: Response,
    limit: usize,
) -> serenity_reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

fn unreachable_because(error: serenity_reqwest::Error) -> Failure {
    Failure::Unavailable(innermost_cause(error))
}

/// Without the URL, which may hold an interaction's token.
pub(crate) fn innermost_cause(error: serenity_reqwest::Error) -> String {
    threadwright_support::root_cause(&error.without_url())
}

fn client(config: &DiscordConfig) -> Result<Client, DiscordError> {
    let mut builder = Client::builder().use_rustls_tls().redirect(redirect::Policy::none());
    if let Some(address) = config.connect_to {
        builder = builder.no_proxy();
        for host in ATTACHMENT_HOSTS.into_iter().chain(["discord.com"]) {
            builder = builder.resolve(host, address);
        }
    }
    if let Some(path) = &config.ca_file {
        let unusable = |why: String| DiscordError::File { key: "ca_file", path: path.clone(), why };
        let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
        let roots = Certificate::from_pem_bundle(&pem).unwrap_or_default();
        if roots.is_empty() {
            return Err(unusable("it holds no PEM certificate".into()));
        }
        builder = roots.into_iter().fold(builder, |builder, root| builder.add_root_certificate(root));
    }
    builder.build().map_err(|error| DiscordError::Setup(error.to_string()))
}
