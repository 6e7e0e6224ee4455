//! The gateway: Hello, Identify, heartbeats, Resume with replay, intents and close codes.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::{self, CloseFrame, WebSocket, WebSocketUpgrade};
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::{self, UnboundedSender};

use crate::server::Shared;
use crate::world::{World, text};
use crate::{BOT, Message, Permission, TOKEN};

const GUILDS: u64 = 1;
const GUILD_MEMBERS_AND_PRESENCES: u64 = 1 << 1 | 1 << 8;
const GUILD_MESSAGES: u64 = 1 << 9;
const DIRECT_MESSAGES: u64 = 1 << 12;
const MESSAGE_CONTENT: u64 = 1 << 15;
const KNOWN_INTENTS: u64 = (1 << 26) - 1;

pub(crate) enum Frame {
    Text(String),
    Close(u16),
    Invalidate,
    Reconnect,
    Silence,
    Cut,
}

pub(crate) struct Session {
    id: String,
    intents: u64,
    /// Every event so far; the sequence number is the position plus one.
    log: Vec<String>,
    link: Option<UnboundedSender<Frame>>,
}

#[derive(Default)]
pub(crate) struct Gateway {
    pub url: String,
    pub session: Option<Session>,
    pub identifies: usize,
    pub resumes: usize,
    /// The custom status beside the bot's name.
    pub presence: String,
    pub refusing: bool,
    pub repeating: bool,
    pub holding: bool,
    held: Vec<(String, Value)>,
}

impl Gateway {
    pub fn new(url: String) -> Self {
        Self { url, ..Self::default() }
    }

    pub fn connected(&self) -> bool {
        self.session.as_ref().is_some_and(|it| it.link.is_some())
    }

    fn dispatch(&mut self, name: &str, data: &Value) {
        let Some(session) = &mut self.session else { return };
        let frame = json!({"op": 0, "s": session.log.len() + 1, "t": name, "d": data}).to_string();
        if let Some(link) = &session.link {
            let _ = link.send(Frame::Text(frame.clone()));
        }
        session.log.push(frame);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    Repeat,
    Delay,
    Cut,
}

impl World {
    pub(crate) fn emit(&mut self, name: &str, data: Value) {
        let Some(session) = &self.gateway.session else { return };
        let needs = match name.split('_').next() {
            Some("MESSAGE") if data.get("guild_id").is_some() => GUILD_MESSAGES,
            Some("MESSAGE") => DIRECT_MESSAGES,
            Some("GUILD" | "THREAD" | "CHANNEL") => GUILDS,
            _ => 0,
        };
        if session.intents & needs != needs {
            return;
        }
        let mishap = self.faults.roll(&[Mishap::Repeat, Mishap::Delay, Mishap::Cut]);
        if self.gateway.holding || mishap == Some(Mishap::Delay) {
            self.gateway.held.push((name.to_owned(), data));
            return;
        }
        if mishap == Some(Mishap::Cut) {
            self.disconnect(Frame::Cut);
        }
        self.gateway.dispatch(name, &data);
        if self.gateway.repeating || mishap == Some(Mishap::Repeat) {
            self.gateway.dispatch(name, &data);
        }
        self.release_events();
    }

    pub(crate) fn release_events(&mut self) {
        self.gateway.holding = false;
        while let Some((name, data)) = self.gateway.held.pop() {
            self.gateway.dispatch(&name, &data);
        }
    }

    pub(crate) fn emit_message(&mut self, name: &str, message: &Message) {
        let Some(session) = &self.gateway.session else { return };
        if !self.may(message.channel, Permission::ViewChannel) {
            return;
        }
        let mut data = self.message_json(message, session.intents & MESSAGE_CONTENT != 0);
        if let Some(guild) = self.channel(message.channel).guild {
            data["guild_id"] = guild.to_string().into();
            if message.webhook.is_none() {
                data["member"] = self.member_json(message.author);
                data["member"].as_object_mut().unwrap().remove("user");
            }
        }
        if let Some(nonce) = &message.nonce {
            data["nonce"] = nonce.clone();
        }
        self.emit(name, data);
    }

    /// Ends the connection. The bot is not to blame for the interactions that this leaves unanswered.
    pub(crate) fn disconnect(&mut self, last: Frame) {
        if let Some(link) = self.gateway.session.as_mut().and_then(|it| it.link.take()) {
            let _ = link.send(last);
        }
        for exchange in self.exchanges.values_mut().filter(|it| it.answer.is_none()) {
            exchange.excused = true;
        }
    }

    pub(crate) fn application_json(&self) -> Value {
        let flags = if self.limits.message_content { 1 << 19 } else { 0 };
        json!({"id": BOT.to_string(), "name": "bot", "description": "", "bot_public": false,
               "bot_require_code_grant": false, "verify_key": "0", "flags": flags,
               "owner": {"id": "200", "username": "ada", "discriminator": "0", "avatar": null}})
    }

    /// Handles one frame from the bot; the error is a close code.
    fn receive(
        &mut self,
        frame: &str,
        link: &UnboundedSender<Frame>,
        is_for_resumes: bool,
    ) -> Result<(), u16> {
        let parsed = serde_json::from_str::<Value>(frame).ok().filter(|_| frame.len() <= 4096);
        let payload = parsed.ok_or_else(|| self.blame(4002, "an unreadable or oversized frame"))?;
        let data = &payload["d"];
        match payload["op"].as_u64() {
            Some(1) => drop(link.send(Frame::Text(json!({"op": 11}).to_string()))),
            Some(2 | 6) if self.is_current(link) => {
                return Err(self.blame(4005, "a second Identify or Resume"));
            }
            Some(2 | 6) if text(&data["token"]).trim_start_matches("Bot ") != TOKEN => return Err(4004),
            Some(2) => self.identify(data, link)?,
            Some(6) if !is_for_resumes => {
                return Err(self.blame(4000, "a Resume away from resume_gateway_url"));
            }
            Some(6) => self.resume(data, link)?,
            Some(3) => self.show_presence(data)?,
            _ => return Err(self.blame(4001, "an unknown opcode")),
        }
        Ok(())
    }

    fn show_presence(&mut self, presence: &Value) -> Result<(), u16> {
        if !presence["since"].is_null() && !presence["since"].is_u64() {
            return Err(self.blame(4002, "a presence whose `since` is not an integer or null"));
        }
        self.gateway.presence = text(&presence["activities"][0]["state"]).to_owned();
        Ok(())
    }

    fn blame(&mut self, code: u16, what: &str) -> u16 {
        self.violations.push(format!("gateway: {what}"));
        code
    }

    fn is_current(&self, link: &UnboundedSender<Frame>) -> bool {
        self.gateway.session.as_ref().and_then(|it| it.link.as_ref()).is_some_and(|it| it.same_channel(link))
    }

    fn identify(&mut self, data: &Value, link: &UnboundedSender<Frame>) -> Result<(), u16> {
        let intents = data["intents"].as_u64().filter(|it| it & !KNOWN_INTENTS == 0);
        let intents = intents.ok_or_else(|| self.blame(4013, "malformed intents"))?;
        if self.limits.session_starts == 0 {
            return Err(self.blame(4004, "the day's identifies were used up, which resets the token"));
        }
        self.limits.session_starts -= 1;
        let switched_off = if self.limits.message_content { 0 } else { MESSAGE_CONTENT };
        if intents & (switched_off | GUILD_MEMBERS_AND_PRESENCES) != 0 {
            return Err(4014);
        }
        self.disconnect(Frame::Cut);
        self.show_presence(&data["presence"])?;
        self.gateway.identifies += 1;
        self.gateway.held.clear();
        let id = format!("session-{}", self.gateway.identifies);
        let guilds: Vec<_> =
            self.guilds.iter().map(|id| json!({"id": id.to_string(), "unavailable": true})).collect();
        let ready = json!({"v": 10, "user": self.user_json(BOT), "guilds": guilds, "session_id": id,
                           "resume_gateway_url": format!("{}/resume", self.gateway.url), "application": self.application_json()});
        self.gateway.session = Some(Session { id, intents, log: Vec::new(), link: Some(link.clone()) });
        self.gateway.dispatch("READY", &ready);
        for guild in self.guilds.clone().into_iter().filter(|_| intents & GUILDS != 0) {
            self.gateway.dispatch("GUILD_CREATE", &self.guild_json(guild));
        }
        Ok(())
    }

    fn resume(&mut self, data: &Value, link: &UnboundedSender<Frame>) -> Result<(), u16> {
        let Some(session) = self.gateway.session.as_mut().filter(|it| data["session_id"] == it.id) else {
            let _ = link.send(Frame::Invalidate);
            return Ok(());
        };
        let seen = data["seq"].as_u64().unwrap_or(u64::MAX) as usize;
        for frame in session.log.get(seen..).ok_or(4007u16)? {
            let _ = link.send(Frame::Text(frame.clone()));
        }
        session.link = Some(link.clone());
        self.gateway.resumes += 1;
        self.gateway.dispatch("RESUMED", &json!({}));
        Ok(())
    }
}

pub(crate) async fn upgrade(
    State(shared): State<Arc<Shared>>,
    uri: Uri,
    upgrade: WebSocketUpgrade,
) -> Response {
    if shared.read(|world| world.gateway.refusing) {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    upgrade.on_upgrade(move |socket| converse(shared, socket, uri.path().ends_with("/resume")))
}

async fn converse(shared: Arc<Shared>, mut socket: WebSocket, is_for_resumes: bool) {
    let (link, mut outgoing) = mpsc::unbounded_channel();
    let interval = shared.read(|world| world.limits.heartbeat.as_millis() as u64);
    let _ = link.send(Frame::Text(json!({"op": 10, "d": {"heartbeat_interval": interval}}).to_string()));
    let mut ended_session = false;
    // Lets an event that chaos delayed go out even if no later one overtakes it.
    let mut tick = tokio::time::interval(Duration::from_millis(200));
    loop {
        tokio::select! {
            Some(frame) = outgoing.recv() => {
                let frame = match frame {
                    Frame::Text(text) => ws::Message::text(text),
                    Frame::Invalidate => ws::Message::text(json!({"op": 9, "d": false}).to_string()),
                    Frame::Reconnect => ws::Message::text(json!({"op": 7, "d": null}).to_string()),
                    Frame::Silence => {
                        while let Some(Ok(_)) = socket.recv().await {}
                        break;
                    }
                    Frame::Close(1005) => ws::Message::Close(None),
                    Frame::Close(code) => ws::Message::Close(Some(CloseFrame { code, reason: "".into() })),
                    Frame::Cut => break,
                };
                if socket.send(frame).await.is_err() {
                    break;
                }
            }
            frame = socket.recv() => match frame {
                Some(Ok(ws::Message::Text(frame))) => {
                    if let Err(code) = shared.write(|world| world.receive(&frame, &link, is_for_resumes)) {
                        let _ = link.send(Frame::Close(code));
                    }
                }
                Some(Ok(ws::Message::Close(frame))) => {
                    ended_session = frame.is_some_and(|it| matches!(it.code, 1000 | 1001));
                    break;
                }
                Some(Ok(_)) => {}
                _ => break,
            },
            _ = tick.tick() => {
                if shared.read(|world| !world.gateway.holding && !world.gateway.held.is_empty()) {
                    shared.write(World::release_events);
                }
            }
        }
    }
    shared.write(|world| {
        if world.is_current(&link) {
            world.disconnect(Frame::Cut);
            world.gateway.session.take_if(|_| ended_session);
        }
    });
}
