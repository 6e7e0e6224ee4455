//! The commands that a model calls: who is shown each result, and which results wake the conversation.

use std::sync::Arc;

use chrono::Utc;
use serde::{Deserialize, Serialize};
use threadwright_host::rusqlite::{OptionalExtension, params};
use threadwright_host::{
    CallFinished, Caller, File, Json, Message, Reply, Result, Text, Tx, Upload, WorkEnded,
};

use crate::Core;
use crate::store::{self, Prompt};

const PREFIX: &str = "chat:";
const LONGEST_DATA: usize = 4_000;
const LONGEST_FILE: usize = 30_000;

/// A stored format: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Called {
    pub conversation: i64,
    pub caller: Caller,
    pub command: String,
    pub is_lookup: bool,
    /// That of the turn which made the call.
    pub depth: u32,
    /// The person's files that went with it.
    pub files: Vec<Upload>,
}

/// Names a call across restarts. It is the call's ticket too.
pub(crate) fn key(conversation: i64, call: u64) -> String {
    format!("{PREFIX}{conversation}:{call}")
}

fn text_of(file: &File) -> Option<&str> {
    str::from_utf8(&file.bytes).ok().filter(|text| !text.contains('\0'))
}

impl Called {
    pub fn store(&self, tx: &Tx<'_>, key: &str) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO chat_calls (key, conversation, record) VALUES (?, ?, ?)";
        tx.execute(insert, params![key, self.conversation, Json(self)])?;
        Ok(())
    }

    fn find(tx: &Tx<'_>, key: &str, condition: &'static str) -> Result<Option<Self>> {
        let query = format!("SELECT record FROM chat_calls WHERE key = ? AND {condition}");
        Ok(tx.query_row(&query, [key], |row| row.get(0)).optional()?.map(|Json(called)| called))
    }

    /// Whether people see a result that the model gets at once. A failure is the model's to mend or explain.
    fn shows(&self, reply: &Reply) -> bool {
        reply.is_ok() && !self.is_lookup
    }

    /// A result as the model reads it.
    pub fn tell(&self, reply: &Reply) -> String {
        let message = reply.message();
        let data = reply.message().data.to_string();
        let mut told = message.to_string();
        if message.data.is_object() && data.len() <= LONGEST_DATA {
            told += &format!("\n\nData: {data}");
        }
        if self.shows(reply) {
            return told + "\n\n(The person has been shown this.)";
        }
        for file in &message.files {
            told += &match text_of(file) {
                Some(text) if text.len() > LONGEST_FILE => {
                    format!(
                        "\n\nThe start of {}:\n{}",
                        file.name,
                        &text[..text.floor_char_boundary(LONGEST_FILE)]
                    )
                }
                Some(text) => format!("\n\n{}:\n{text}", file.name),
                None => format!("\n\n(The person has been sent {}.)", file.name),
            };
        }
        told
    }

    /// The files of an unshown result that a model cannot put into words.
    fn untold_files(&self, reply: &Reply) -> Option<Message> {
        let mut message = Message::new(Text::from("From ").code(&self.command).plain(":"));
        message.files.extend(reply.message().files.iter().filter(|file| text_of(file).is_none()).cloned());
        (!message.files.is_empty()).then_some(message)
    }

    fn news(&self, tx: &Tx<'_>, text: String, wakes: bool) -> Result<()> {
        let prompt = Prompt {
            caller: self.caller.clone(),
            text,
            files: Vec::new(),
            at: Utc::now(),
            depth: self.depth + 1,
            is_own_words: false,
        };
        store::leave(tx, self.conversation, wakes, &prompt)
    }
}

/// Takes a call's result and shows it to whom it concerns. If there is none yet, [`on_finished`] will.
///
/// `is_known` says that the model is being given the result, or the gate's refusal, in this very transaction.
pub(crate) fn settle(tx: &Tx<'_>, key: &str, is_known: bool) -> Result<()> {
    let Some(called) = Called::find(tx, key, "NOT has_result")? else { return Ok(()) };
    let Some(reply) = tx.take_result(key)? else {
        let query = match is_known {
            true => "DELETE FROM chat_calls WHERE key = ?",
            false => "UPDATE chat_calls SET is_awaited = 0 WHERE key = ?",
        };
        return Ok(tx.execute(query, [key]).map(drop)?);
    };
    if called.shows(&reply) || !(is_known || reply.is_ok()) {
        tx.post(&called.caller.place, reply.message().clone())?;
    } else if let Some(files) = called.untold_files(&reply) {
        tx.post(&called.caller.place, files)?;
    }
    if !is_known {
        let text = format!("Your call of `{}` has its result:\n\n{}", called.command, called.tell(&reply));
        let was_stopped = Called::find(tx, key, "has_ended")?.is_some();
        called.news(tx, text, called.is_lookup && reply.is_ok() && !was_stopped)?;
    }
    if reply.is_ok() && !called.files.is_empty() {
        let mut left = store::files(tx, called.conversation)?;
        left.retain(|file| !called.files.contains(file));
        store::set_files(tx, called.conversation, &left)?;
    }
    tx.execute("UPDATE chat_calls SET has_result = 1 WHERE key = ?", [key])?;
    tx.execute(
        "DELETE FROM chat_calls WHERE key = ? AND (has_ended OR NOT ?)",
        params![key, reply.is_lasting()],
    )?;
    Ok(())
}

/// Settles the calls of a turn that will not take their results. None of them wakes the conversation.
pub(crate) fn abandon(tx: &Tx<'_>, conversation: i64) -> Result<()> {
    let mut query = tx.prepare(
        "UPDATE chat_calls SET has_ended = 1 WHERE conversation = ? AND is_awaited \
         AND NOT has_result RETURNING key",
    )?;
    let keys = query.query_map([conversation], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    keys.iter().try_for_each(|key| settle(tx, key, false))
}

fn own_key(key: &str) -> Option<String> {
    key.starts_with(PREFIX).then(|| key.to_owned())
}

pub(crate) async fn on_finished(core: Arc<Core>, event: CallFinished) -> Result<()> {
    let Some(key) = own_key(&event.key) else { return Ok(()) };
    let take = move |tx: &Tx<'_>| {
        Called::find(tx, &key, "NOT is_awaited")?.map_or(Ok(()), |_| settle(tx, &key, false))
    };
    core.host.write(take).await.inspect(|()| core.queue.wake())
}

/// Marking the call in the same transaction makes this once, however often the event comes.
pub(crate) async fn on_work_ended(core: Arc<Core>, event: WorkEnded) -> Result<()> {
    let Some(key) = own_key(&event.ticket) else { return Ok(()) };
    let wake = move |tx: &Tx<'_>| {
        let Some(called) = Called::find(tx, &key, "NOT has_ended")? else { return Ok(()) };
        tx.execute("UPDATE chat_calls SET has_ended = 1 WHERE key = ?", [&key])?;
        tx.execute("DELETE FROM chat_calls WHERE key = ? AND has_result", [&key])?;
        let command = &called.command;
        let result = &event.text;
        let text = format!(
            "The work that your `{command}` started has ended. The person has been shown this:\n\n{result}"
        );
        called.news(tx, text, !event.was_stopped())
    };
    core.host.write(wake).await.inspect(|()| core.queue.wake())
}
