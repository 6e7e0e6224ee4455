//! Calls that a plugin makes for a person. They pass the same gate, happen once per key, and give their result
//! to the plugin rather than to the outbox.

use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Caller, CardId, CardState, Error, Event, File, Host, Json, Material, Message, Refusal, Reply, Result, Tx,
};

/// An [`Invocation`] has its result.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallFinished {
    /// The invocation's key.
    pub key: String,
    /// The caller's ticket.
    pub ticket: Option<String>,
}

impl Event for CallFinished {
    const TOPIC: &'static str = "call.finished";
}

/// Work that outlasted its call is over; see [`Tx::report_back`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkEnded {
    /// The caller's ticket.
    pub ticket: String,
    /// What people were told.
    pub text: String,
    /// The same facts for scripts.
    pub data: Value,
}

impl WorkEnded {
    /// Whether the work broke off.
    pub fn has_failed(&self) -> bool {
        self.data["state"] == "failed"
    }

    /// Whether a person stopped it.
    pub fn was_stopped(&self) -> bool {
        self.data["state"] == "cancelled"
    }
}

impl Event for WorkEnded {
    const TOPIC: &'static str = "work.ended";
}

/// A call for [`Host::invoke`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Invocation {
    key: String,
    caller: Caller,
    command: String,
    args: Value,
    pins: Map<String, Value>,
    material: Material,
}

impl Invocation {
    /// `key` names the call across restarts: start it with the plugin's name.
    pub fn new(key: impl Into<String>, caller: &Caller, command: &str, args: Value) -> Self {
        let key = key.into();
        let caller = caller.clone();
        let command = command.to_owned();
        Self { key, caller, command, args, pins: Map::new(), material: Material::default() }
    }

    /// Hands the command a fact that nobody can type; see [`Call::pin`](crate::Call::pin).
    pub fn pin(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.pins.insert(name.to_owned(), value.into());
        self
    }

    /// Hands the command quotes and files.
    pub fn material(self, material: Material) -> Self {
        Self { material, ..self }
    }
}

/// How far an [`Invocation`] got.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one for each call, and a box would be in every match")]
pub enum Invoked {
    /// Its result, which may be the gate's refusal. Nobody has been shown it.
    Finished(Reply),
    /// It waits for this card. [`CallFinished`] tells of its result.
    Held(CardId),
}

impl Host {
    /// Makes a call, unless one with its key was made before, and waits until it is finished or held. Dropping
    /// the future does not stop the call. Take a result only where nothing else awaits its key.
    pub async fn invoke(&self, invocation: Invocation) -> Result<Invoked> {
        let Invocation { key, caller, command, args, pins, material } = invocation;
        if let Some(invoked) = self.invoked(&key).await? {
            return Ok(invoked);
        }
        let run = async {
            let mut admitted = self.admit(&caller, &command, &args).await?;
            admitted.call.pins = pins;
            admitted.with_material(material).start(&key, true).await
        };
        match run.await {
            Ok(_) => self.invoked(&key).await?.ok_or(Error::NotRunning),
            Err(Refusal::Failed(Error::NotRunning)) => Err(Error::NotRunning),
            Err(refusal) => Ok(Invoked::Finished(Reply::failure(Message::new(refusal.text())))),
        }
    }

    /// Waits until the call with this key is finished or held. `None` if there is none, or it was forgotten.
    pub async fn invoked(&self, key: &str) -> Result<Option<Invoked>> {
        let mut events = self.0.signals.events.subscribe();
        let mut cards = self.0.signals.cards.subscribe();
        loop {
            let key = key.to_owned();
            let look = self.read(move |sql| {
                if let Some(reply) = kept(sql, &key)? {
                    return Ok(Some(Some(Invoked::Finished(reply))));
                }
                let query = "SELECT iif(state = 'held', card, NULL) FROM calls WHERE request = ? AND is_kept";
                let card = sql.query_row(query, [key], |row| row.get::<_, Option<i64>>(0)).optional()?;
                Ok(card.map(|card| card.map(|card| Invoked::Held(CardId(card)))))
            });
            match look.await? {
                None => return Ok(None),
                Some(Some(invoked)) => return Ok(Some(invoked)),
                Some(None) => tokio::select! {
                    _ = events.changed() => {}
                    _ = cards.changed() => {}
                    () = self.stopping() => return Err(Error::NotRunning),
                },
            }
        }
    }
}

fn kept(sql: &Connection, key: &str) -> Result<Option<Reply>> {
    let mut query = sql.prepare_cached("SELECT ok, is_lasting, message FROM results WHERE key = ?")?;
    let row: Option<(bool, bool, Json<Message>)> = query.query_row([key], |row| row.try_into()).optional()?;
    let Some((ok, is_lasting, Json(mut message))) = row else { return Ok(None) };
    let mut query =
        sql.prepare_cached("SELECT name, bytes FROM result_files WHERE result = ? ORDER BY rowid")?;
    let files = query.query_map([key], |row| Ok(File { name: row.get(0)?, bytes: row.get(1)? }))?;
    message.files = files.collect::<Result<_, _>>()?;
    Ok(Some(Reply { message, ok, is_lasting }))
}

impl Tx<'_> {
    /// Takes the kept result of an [`Invocation`], if it has one by now. Its key is then free again.
    pub fn take_result(&self, key: &str) -> Result<Option<Reply>> {
        let reply = kept(self, key)?;
        self.execute("DELETE FROM results WHERE key = ?", [key])?;
        Ok(reply)
    }

    /// Tells whoever holds a [ticket](Caller::ticket) how the [lasting](Reply::lasting) work of their call ended.
    pub fn report_back(&self, ticket: &str, message: &Message) -> Result<()> {
        let text = self.host.redactor().redact(&message.to_string());
        let mut data = message.data.clone();
        self.host.redactor().redact_json(&mut data);
        self.emit_event(&WorkEnded { ticket: ticket.to_owned(), text, data })
    }

    /// Voids the card that holds an [`Invocation`], if one does. The call then ends without running.
    pub fn withdraw(&self, key: &str, why: &str) -> Result<()> {
        let query = "SELECT card FROM calls WHERE request = ? AND is_kept AND state = 'held'";
        if let Some(card) = self.query_row(query, [key], |row| row.get(0)).optional()? {
            self.settle(CardId(card), &CardState::Void { why: self.host.redactor().redact(why) })?;
        }
        Ok(())
    }

    pub(crate) fn keep_result(&self, key: &str, caller: &Caller, mut reply: Reply) -> Result<()> {
        self.host.redactor().redact_message(&mut reply.message);
        let row = params![key, reply.ok, reply.is_lasting, Json(&reply.message)];
        self.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?)", row)?;
        for file in &reply.message.files {
            self.execute("INSERT INTO result_files VALUES (?, ?, ?)", params![key, file.name, file.bytes])?;
        }
        self.emit_event(&CallFinished { key: key.to_owned(), ticket: caller.ticket.clone() })
    }
}
