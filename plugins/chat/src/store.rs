//! Conversations in the store. These types are a stored format: add fields with defaults, and rename nothing.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use threadwright_host::rusqlite::{Connection, OptionalExtension, params};
use threadwright_host::{Caller, Json, PlaceId, Result, Tx, Upload};
use threadwright_worker::agent::Entry;

const MOST_FILES: usize = 10;

/// Something for the model to read: a person's message, or the host's news.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Prompt {
    /// Whose conversation it is, as they were when they last spoke.
    pub caller: Caller,
    pub text: String,
    pub files: Vec<Upload>,
    pub at: DateTime<Utc>,
    /// How many results have followed from each other since the person spoke. It is 0 for their own words.
    pub depth: u32,
    /// Whether the person wrote all of it, with no quote or file.
    #[serde(default)]
    pub is_own_words: bool,
}

/// A prompt that the model is to answer.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    pub id: i64,
    pub conversation: i64,
    pub prompt: Prompt,
}

impl Turn {
    pub fn place(&self) -> &PlaceId {
        &self.prompt.caller.place
    }

    /// Marks the cards that it waits for.
    pub fn tag(&self) -> String {
        format!("chat:turn:{}", self.id)
    }
}

pub(crate) fn find_conversation(sql: &Connection, caller: &Caller) -> Result<Option<i64>> {
    let mut query = sql.prepare_cached("SELECT id FROM chat_conversations WHERE place = ? AND person = ?")?;
    Ok(query.query_row(params![caller.place, caller.person.id], |row| row.get(0)).optional()?)
}

pub(crate) fn open_conversation(tx: &Tx<'_>, caller: &Caller) -> Result<i64> {
    if let Some(id) = find_conversation(tx, caller)? {
        return Ok(id);
    }
    tx.execute(
        "INSERT INTO chat_conversations (place, person, has_others_words) VALUES (?, ?, 0)",
        params![caller.place, caller.person.id],
    )?;
    Ok(tx.last_insert_rowid())
}

/// Leaves a turn, or a note that the next turn reads. Nothing is left for a conversation that is gone.
pub(crate) fn leave(tx: &Tx<'_>, conversation: i64, is_turn: bool, prompt: &Prompt) -> Result<()> {
    let insert = "INSERT INTO chat_inbox (conversation, is_turn, prompt) SELECT id, ?2, ?3 FROM \
        chat_conversations WHERE id = ?1";
    tx.execute(insert, params![conversation, is_turn, Json(prompt)])?;
    Ok(())
}

/// All the turns that wait or run, oldest first.
pub(crate) fn turns(sql: &Connection) -> Result<Vec<Turn>> {
    let mut query =
        sql.prepare_cached("SELECT id, conversation, prompt FROM chat_inbox WHERE is_turn ORDER BY id")?;
    let turns = query.query_map([], |row| {
        let (id, conversation, Json(prompt)) = row.try_into()?;
        Ok(Turn { id, conversation, prompt })
    })?;
    Ok(turns.collect::<Result<_, _>>()?)
}

pub(crate) fn notes(sql: &Connection, conversation: i64) -> Result<Vec<(i64, Json<Prompt>)>> {
    let mut query = sql.prepare_cached(
        "SELECT id, prompt FROM chat_inbox WHERE conversation = ? AND NOT is_turn ORDER BY id",
    )?;
    Ok(query.query_map([conversation], |row| row.try_into())?.collect::<Result<_, _>>()?)
}

/// Takes a turn out of the inbox, and says whether it was still there.
pub(crate) fn close(tx: &Tx<'_>, turn: &Turn) -> Result<bool> {
    Ok(tx.execute("DELETE FROM chat_inbox WHERE id = ?", [turn.id])? == 1)
}

pub(crate) fn transcript(sql: &Connection, conversation: i64) -> Result<Vec<Entry>> {
    let mut query =
        sql.prepare_cached("SELECT entry FROM chat_transcript WHERE conversation = ? ORDER BY id")?;
    let entries = query.query_map([conversation], |row| Ok(row.get::<_, Json<Entry>>(0)?.0))?;
    Ok(entries.collect::<Result<_, _>>()?)
}

pub(crate) fn record(tx: &Tx<'_>, conversation: i64, entry: &Entry) -> Result<()> {
    tx.execute(
        "INSERT INTO chat_transcript (conversation, entry) VALUES (?, ?)",
        params![conversation, Json(entry)],
    )?;
    tx.execute("UPDATE chat_conversations SET spoken = ? WHERE id = ?", params![Utc::now(), conversation])?;
    if let Some(taken) = entry.steering_id() {
        tx.execute("DELETE FROM chat_inbox WHERE id = CAST(? AS INTEGER) AND NOT is_turn", [taken])?;
    }
    if let Entry::Summary { keep_from, .. } = entry {
        // Each turn loads the whole transcript, and the model will never be shown these again.
        let drop_pictures = "UPDATE chat_transcript SET entry = json_remove(entry, '$.images')
                             WHERE id IN (SELECT id FROM chat_transcript WHERE conversation = ? ORDER BY id LIMIT ?)
                               AND json_type(entry, '$.images') IS NOT NULL";
        tx.execute(drop_pictures, params![conversation, i64::try_from(*keep_from).unwrap_or_default()])?;
    }
    Ok(())
}

/// Call this before the model reads anything that the person did not write. Only a new conversation is free of that
/// again, since answers and summaries carry it on.
pub(crate) fn note_others_words(tx: &Tx<'_>, conversation: i64) -> Result<()> {
    tx.execute("UPDATE chat_conversations SET has_others_words = 1 WHERE id = ?", [conversation])?;
    Ok(())
}

pub(crate) fn has_only_own_words(sql: &Connection, conversation: i64) -> Result<bool> {
    let query = "SELECT 1 FROM chat_conversations WHERE id = ? AND NOT has_others_words";
    Ok(sql.prepare_cached(query)?.exists([conversation])?)
}

/// The files that the conversation's next piece of work gets.
pub(crate) fn files(sql: &Connection, conversation: i64) -> Result<Vec<Upload>> {
    let query = "SELECT files FROM chat_conversations WHERE id = ?";
    Ok(sql
        .query_row(query, [conversation], |row| row.get(0))
        .optional()?
        .map(|Json(files)| files)
        .unwrap_or_default())
}

pub(crate) fn set_files(tx: &Tx<'_>, conversation: i64, files: &[Upload]) -> Result<()> {
    let latest = &files[files.len().saturating_sub(MOST_FILES)..];
    tx.execute("UPDATE chat_conversations SET files = ? WHERE id = ?", params![Json(latest), conversation])?;
    Ok(())
}
