//! One connection to the gateway: Hello, Identify or Resume, heartbeats and presence.

use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use serenity::all::GatewayIntents;
use serenity_reqwest::Url;
use serenity_tungstenite::tungstenite::Message as Frame;
use serenity_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::RawEvent;
use crate::rest::{Rest, silenced};

const DEADLINE: Duration = Duration::from_secs(20);
/// Discord takes five changes in 20 s.
const BETWEEN_PRESENCES: Duration = Duration::from_secs(5);
const CUSTOM_STATUS: u8 = 4;

mod op {
    pub const DISPATCH: u8 = 0;
    pub const HEARTBEAT: u8 = 1;
    pub const IDENTIFY: u8 = 2;
    pub const PRESENCE: u8 = 3;
    pub const RESUME: u8 = 6;
    pub const RECONNECT: u8 = 7;
    pub const INVALID_SESSION: u8 = 9;
    pub const HELLO: u8 = 10;
    pub const HEARTBEAT_ACK: u8 = 11;
}

pub(super) struct Gateway<'a> {
    pub rest: &'a Rest,
    pub events: UnboundedSender<RawEvent>,
    pub presence: watch::Receiver<String>,
    pub intents: GatewayIntents,
    /// What the next connection resumes.
    pub session: Option<Session>,
}

#[derive(Deserialize)]
pub(super) struct Session {
    session_id: String,
    resume_gateway_url: String,
    #[serde(skip)]
    sequence: u64,
}

/// How a connection ended.
pub(super) enum Ending {
    Unreachable(String),
    Closed(u16),
    /// It broke, fell silent, or was told to make way for another.
    Lost,
}

#[derive(Deserialize)]
struct Payload {
    op: u8,
    #[serde(default)]
    d: Value,
    s: Option<u64>,
    t: Option<String>,
}

struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

impl Socket {
    /// Also gives the time between heartbeats.
    async fn open(url: &str) -> Result<(Self, Duration), String> {
        let mut url = Url::parse(url).map_err(|error| error.to_string())?;
        url.set_query(Some("v=10&encoding=json"));
        let opened = silenced(connect_async(url.as_str())).await;
        let mut socket = Self(opened.map_err(|error| error.to_string())?.0);
        let hello = socket.receive().await.ok().filter(|payload| payload.op == op::HELLO);
        let millis =
            hello.and_then(|hello| hello.d["heartbeat_interval"].as_u64()).ok_or("it sent no Hello")?;
        Ok((socket, Duration::from_millis(millis)))
    }

    async fn receive(&mut self) -> Result<Payload, Ending> {
        loop {
            match silenced(self.0.next()).await {
                Some(Ok(Frame::Text(text))) => return serde_json::from_str(&text).map_err(|_| Ending::Lost),
                Some(Ok(Frame::Close(Some(close)))) => return Err(Ending::Closed(close.code.into())),
                Some(Ok(Frame::Close(None)) | Err(_)) | None => return Err(Ending::Lost),
                Some(Ok(_)) => {}
            }
        }
    }

    async fn send(&mut self, op: u8, data: Value) -> Result<(), Ending> {
        let frame = Frame::Text(json!({ "op": op, "d": data }).to_string());
        match timeout(DEADLINE, silenced(self.0.send(frame))).await {
            Ok(Ok(())) => Ok(()),
            _ => Err(Ending::Lost),
        }
    }
}

impl Gateway<'_> {
    /// Resumes the session if there is one, and otherwise begins one at `url`.
    pub async fn converse(&mut self, url: &str) -> Ending {
        let url = self.session.as_ref().map_or(url, |session| &session.resume_gateway_url);
        let opened = timeout(DEADLINE, Socket::open(url)).await.unwrap_or_else(|_| Err("timed out".into()));
        match opened {
            // The socket is dropped with no closing frame, which would end the session.
            Ok((mut socket, heartbeat)) => {
                let Err(ending) = self.listen(&mut socket, heartbeat).await;
                ending
            }
            Err(why) => Ending::Unreachable(why),
        }
    }

    async fn listen(
        &mut self,
        socket: &mut Socket,
        heartbeat: Duration,
    ) -> Result<std::convert::Infallible, Ending> {
        self.greet(socket).await?;
        let mut next_beat = Instant::now() + heartbeat.mul_f64(fastrand::f64());
        let mut next_presence = Instant::now() + BETWEEN_PRESENCES;
        let mut is_acknowledged = true;
        loop {
            let is_hearing = self.rest.is_hearing.load(Ordering::Relaxed);
            let presence_is_due = async {
                sleep_until(next_presence).await;
                self.presence.changed().await
            };
            tokio::select! {
                // An acknowledgement that has arrived must be read before it is missed.
                biased;
                payload = socket.receive() => match payload? {
                    Payload { op: op::HEARTBEAT_ACK, .. } => is_acknowledged = true,
                    Payload { op: op::HEARTBEAT, .. } => self.beat(socket).await?,
                    payload => self.act_on(payload)?,
                },
                () = sleep_until(next_beat) => {
                    if !std::mem::take(&mut is_acknowledged) {
                        return Err(Ending::Lost);
                    }
                    self.beat(socket).await?;
                    next_beat = Instant::now() + heartbeat;
                }
                Ok(()) = presence_is_due, if is_hearing => {
                    socket.send(op::PRESENCE, self.presence()).await?;
                    next_presence = Instant::now() + BETWEEN_PRESENCES;
                }
            }
        }
    }

    async fn greet(&mut self, socket: &mut Socket) -> Result<(), Ending> {
        let token = self.rest.http.token();
        if let Some(Session { session_id, sequence, .. }) = &self.session {
            let resume = json!({ "token": token, "session_id": session_id, "seq": sequence });
            self.presence.mark_changed();
            return socket.send(op::RESUME, resume).await;
        }
        let properties =
            json!({ "os": std::env::consts::OS, "browser": "threadwright", "device": "threadwright" });
        let identify = json!({
            "token": token, "intents": self.intents.bits(), "properties": properties, "presence": self.presence(),
        });
        socket.send(op::IDENTIFY, identify).await
    }

    async fn beat(&self, socket: &mut Socket) -> Result<(), Ending> {
        socket.send(op::HEARTBEAT, json!(self.session.as_ref().map(|session| session.sequence))).await
    }

    fn act_on(&mut self, payload: Payload) -> Result<(), Ending> {
        match payload.op {
            op::DISPATCH => {
                let name = payload.t.unwrap_or_default();
                if name == "READY" {
                    self.session = Session::deserialize(&payload.d).ok();
                }
                if name == "READY" || name == "RESUMED" {
                    self.rest.is_hearing.store(true, Ordering::Relaxed);
                }
                if let Some((session, sequence)) = self.session.as_mut().zip(payload.s) {
                    session.sequence = sequence;
                }
                let _surface_has_ended = self.events.send(RawEvent { name, data: payload.d });
                Ok(())
            }
            op::INVALID_SESSION if payload.d != true => {
                self.session = None;
                Err(Ending::Lost)
            }
            op::INVALID_SESSION | op::RECONNECT => Err(Ending::Lost),
            _ => Ok(()),
        }
    }

    fn presence(&mut self) -> Value {
        let words = self.presence.borrow_and_update().clone();
        let status =
            (!words.is_empty()).then(|| json!({ "type": CUSTOM_STATUS, "name": "Status", "state": words }));
        json!({ "since": null, "activities": status.as_slice(), "status": "online", "afk": false })
    }
}
