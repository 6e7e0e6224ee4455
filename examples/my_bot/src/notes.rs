use serde::Deserialize;
use threadwright::host::{Arg, Call, Command, Error, Message, Plugin, Registry, Reply, Result, Text, Tier};

pub struct Notes;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct NotesConfig {
    limit: Option<u32>,
}

impl Plugin for Notes {
    fn name(&self) -> &str {
        "notes"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.migrations(&["CREATE TABLE notes (text TEXT NOT NULL)"]);
        let settings = registry.settings("notes", |config| config.section::<NotesConfig>("notes"))?;

        let add = move |call| note_add(call, settings.get().limit.unwrap_or(100));
        let add = Command::new("note_add", "Keep a note", Tier::Member, add);
        registry.command(add.arg(Arg::long_text("text", "What to keep")).repeatable());

        let clear = Command::new("note_clear", "Delete every note", Tier::Admin, note_clear);
        registry.command(clear.hold("Deleted notes cannot be brought back.").repeatable());
        Ok(())
    }
}

async fn note_add(call: Call, limit: u32) -> Result<Reply> {
    let text = call.required("text")?.to_owned();
    call.commit(move |tx| {
        let count: u32 = tx.query_row("SELECT count(*) FROM notes", [], |row| row.get(0))?;
        if count >= limit {
            return Err(Error::user("The notebook is full. `note_clear` empties it."));
        }
        tx.execute("INSERT INTO notes VALUES (?)", [&text])?;
        Ok(Reply::new(Message::new(Text::from("Noted:").quote(text))))
    })
    .await
}

async fn note_clear(call: Call) -> Result<Reply> {
    call.commit(|tx| {
        let count = tx.execute("DELETE FROM notes", [])?;
        Ok(Reply::new(Message::new(format!("Notes deleted: {count}."))))
    })
    .await
}
