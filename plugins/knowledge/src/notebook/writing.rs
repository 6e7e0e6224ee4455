//! Adding, editing and forgetting. Each answer shows the whole entry, so that people see what an agent did.

use serde_json::json;
use threadwright_host::rusqlite::Connection;
use threadwright_host::{Arg, Button, Call, Command, Error, Message, Reply, Result, Text, Tx};

use super::{Book, data, kind_of, shown};
use crate::core::{Core, needs_speaker};
use crate::entries::{self, Entry, Kind, Provenance, Scope};

/// Any member has a memory, so its size is bounded.
pub(super) const MOST_MEMORIES: usize = 500;

pub(super) fn commands(core: &Core, book: Book) -> Vec<Command> {
    let text = |about| Arg::long_text("text", about).redacted();
    let about =
        ["Keep a fact, standard or decision for later jobs", "Have the chat agents remember something"];
    let adder = book.adder(core, book.command(core, "add", about, add)).arg(text("What to keep"));
    // Knowledge reaches other people's jobs, and a memory only its own person's agent.
    let adder = adder.routine_if(move |call| book == Book::Memory || call.caller().acts_on_own_words());
    let named = |command: Command| command.arg(book.entry_arg(core)).prepare(needs_speaker);
    let editor = named(book.command(core, "edit", ["Reword an entry", "Reword a memory"], edit));
    vec![
        book.with_kind(adder, "knowledge (the default), standard or decision"),
        book.with_kind(editor.arg(text("All of its new text")), "Its new kind"),
        named(book.command(core, "forget", ["Delete an entry", "Delete a memory"], forget)),
    ]
}

pub(super) fn check_room(sql: &Connection, scope: &Scope) -> Result<()> {
    match entries::totals(sql, std::slice::from_ref(scope))?.get(&Kind::Memory) {
        Some(total) if *total > MOST_MEMORIES => {
            Err(Error::user(format!("A memory holds {MOST_MEMORIES} entries. `memory_forget` makes room.")))
        }
        _ => Ok(()),
    }
}

fn told(tx: &Tx<'_>, call: &Call, lead: &str, entry: &Entry) -> Result<Message> {
    tx.audit(
        Some(&call.caller().person),
        "knowledge.changed",
        json!({ "entry": entry.id, "by": call.command() }),
    )?;
    Ok(Message::new(Text::from(lead).line().then(shown(entry))).data(data(entry)))
}

async fn add(core: Core, book: Book, call: Call) -> Result<Reply> {
    let scope = book.scope(&core, &call).await?;
    let text = core.clean(call.required("text")?);
    let kind = kind_of(&call)?.unwrap_or(book.either(Kind::Knowledge, Kind::Memory));
    let same = call.clone();
    call.commit(move |tx| {
        let (id, is_new) =
            entries::add(tx, &scope, kind, &text, &Provenance::new(None, &same.caller().person))?;
        check_room(tx, &scope)?;
        let entry = entries::find(tx, id)?.ok_or_else(|| Error::fault("a new entry vanished"))?;
        let undo = Button::command("Forget", &format!("{}_forget", book.name()), json!({ "entry": id }));
        Ok(Reply::new(
            told(tx, &same, if is_new { "Kept." } else { "That is known already." }, &entry)?.button(undo),
        ))
    })
    .await
}

async fn edit(core: Core, book: Book, call: Call) -> Result<Reply> {
    let mut entry = book.entry(&core, &call).await?;
    let same = call.clone();
    let before = std::mem::replace(&mut entry.text, core.clean(call.required("text")?));
    entry.kind = kind_of(&call)?.unwrap_or(entry.kind);
    entry.provenance.edited_by = Some(call.caller().person.clone());
    call.commit(move |tx| {
        entries::update(tx, &entry)?;
        let mut message = told(tx, &same, "Changed.", &entry)?;
        message.text = message.text.plain("It was:").block("", before);
        Ok(Reply::new(message))
    })
    .await
}

async fn forget(core: Core, book: Book, call: Call) -> Result<Reply> {
    let entry = book.entry(&core, &call).await?;
    let same = call.clone();
    call.commit(move |tx| {
        entries::remove(tx, entry.id)?;
        Ok(Reply::new(told(tx, &same, "Forgotten.", &entry)?))
    })
    .await
}
