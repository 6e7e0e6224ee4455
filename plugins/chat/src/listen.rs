//! A mention or a DM becomes a stored turn.

use std::sync::Arc;

use chrono::Utc;
use serde_json::json;
use threadwright_host::{Error, Heard, Hearing, Message, Result, Text, Tone, Tx};

use crate::Core;
use crate::store::{self, Prompt};

const LONGEST_MESSAGE: usize = 100_000;
const MOST_WAITING: usize = 5;

pub(crate) async fn listen(core: Arc<Core>, heard: Heard) -> Result<Hearing> {
    let host = &core.host;
    let caller = &heard.caller;
    if !heard.is_addressed || (heard.text.trim().is_empty() && heard.files.is_empty()) {
        return Ok(Hearing::Ignored);
    }
    let outcome = if host.includes(&core.settings.get().may_chat, &caller.person) {
        take(&core, &heard).await
    } else if host.tier_of(&caller.person).is_some() && !host.is_own_thread(caller).await? {
        Err(Error::user(
            "Chat is not open to you: `may_chat` under `[chat]` says who may chat. `help` lists your commands.",
        ))
    } else {
        return Ok(Hearing::Ignored);
    };
    let Err(Error::User(why)) = outcome else { return outcome };
    let place = caller.place.clone();
    let refusal = Message::new(Text::prose(&why)).tone(Tone::Bad);
    heard.commit(move |tx| tx.post(&place, refusal).map(|()| Hearing::Answered)).await
}

/// People set what they paste apart as a quote or a code block.
fn is_own_words(heard: &Heard) -> bool {
    let is_pasted = |line: &str| line.trim_start().starts_with('>') || line.contains("```");
    !heard.has_quotes && heard.files.is_empty() && !heard.text.lines().any(is_pasted)
}

async fn take(core: &Core, heard: &Heard) -> Result<Hearing> {
    if let Err(error) = core.crew.get()?.models().get(core.settings.get().agent_for(&heard.caller).model()) {
        return Err(Error::user(format!(
            "Chat needs a model. {error} Commands work without one: `help` lists them."
        )));
    }
    if heard.text.chars().count() > LONGEST_MESSAGE {
        return Err(Error::user(format!("That message has over {LONGEST_MESSAGE} characters. Shorten it.")));
    }
    let text = core.host.redactor().redact(heard.text.trim());
    let prompt = Prompt {
        caller: heard.caller.clone(),
        text,
        files: heard.files.clone(),
        at: Utc::now(),
        depth: 0,
        is_own_words: is_own_words(heard),
    };
    let store = move |tx: &Tx<'_>| {
        let conversation = store::open_conversation(tx, &prompt.caller)?;
        let is_theirs = |turn: &&store::Turn| turn.conversation == conversation && turn.prompt.depth == 0;
        if store::turns(tx)?.iter().filter(is_theirs).count() >= MOST_WAITING {
            return Err(Error::user(format!(
                "{MOST_WAITING} of your messages are waiting, so that one was not taken. Wait, or use `chat_stop`."
            )));
        }
        tx.audit(
            Some(&prompt.caller.person),
            "chat.message",
            json!({ "place": prompt.caller.place, "text": prompt.text }),
        )?;
        store::leave(tx, conversation, true, &prompt).map(|()| Hearing::Taken)
    };
    let hearing = heard.commit(store).await;
    core.queue.wake();
    hearing
}
