//! Export and import.

use serde_json::json;
use threadwright_host::words::count_irregular;
use threadwright_host::{Arg, Call, Command, Error, Hold, Message, Reply, Result, Share, Text, Tier, Via};

use super::{Book, GLOBAL, markdown, writing};
use crate::core::Core;
use crate::entries::{self, Kind, Provenance, Scope};

const LARGEST_IMPORT: u64 = 4 << 20;
/// An import is one transaction, for which all other writing waits.
const MOST_IMPORTED: usize = 20_000;

pub(super) fn commands(core: &Core, book: Book) -> Vec<Command> {
    let exporter =
        book.command(core, "export", ["Save knowledge as Markdown", "Save your memory as Markdown"], export);
    let about = ["Add the entries of a Markdown text or file", "Add memories from a Markdown text or file"];
    let importer = book.adder(core, book.command(core, "import", about, import).with_files());
    let importer =
        importer.arg(Arg::long_text("text", "The Markdown, unless it is attached").optional().redacted());
    match book {
        Book::Memory => vec![exporter.private(), importer.private()],
        Book::Knowledge => vec![
            exporter
                .arg(core.repo_arg("The repository, or `global`", Some(GLOBAL)))
                .arg(Arg::flag("earlier", "Export the entries of a removed repository that had this name"))
                .access(core.with(Core::watchers))
                .routine(),
            importer.on_messages("Import as knowledge"),
        ],
    }
}

/// For an owner, the scopes of removed repositories that had the name in the call.
pub(super) async fn earlier(core: &Core, call: &Call) -> Result<Vec<Scope>> {
    let is_owner = core.host.tier_of(&call.caller().person) == Some(Tier::Owner);
    let Some(name) = call.args().text("repo").filter(|_| is_owner) else { return Ok(Vec::new()) };
    let mut scopes = core.host.read(entries::scopes).await?;
    scopes.retain(|scope| {
        matches!(scope, Scope::Repo(repo) if repo.name.eq_ignore_ascii_case(name) && !core.is_on_shelf(repo))
    });
    Ok(scopes)
}

async fn export(core: Core, book: Book, call: Call) -> Result<Reply> {
    let scopes = match call.args().flag("earlier") {
        true => earlier(&core, &call).await?,
        false => book.scopes(&core, &call).await?,
    };
    let mut found = core.host.read(move |sql| entries::list(sql, &scopes, None, 0, u32::MAX)).await?;
    if found.is_empty() {
        return Err(Error::user(format!(
            "There is nothing to export. `{}_list` shows what there is.",
            book.name()
        )));
    }
    found.reverse();
    let title = call.args().text("repo").map_or("Memory".to_owned(), |repo| format!("Notes: {repo}"));
    let message = Message::new(format!("{}.", count_irregular(found.len(), "entry", "entries")))
        .file(format!("{}.md", book.name()), markdown::write(&title, &found))
        .data(json!({ "total": found.len() }));
    Ok(Reply::new(message))
}

/// The call's text, and that of its files.
async fn documents(core: &Core, call: &Call) -> Result<Vec<String>> {
    let mut documents: Vec<_> = call.args().text("text").map(str::to_owned).into_iter().collect();
    for file in call.material().files {
        let wrong = |why: &str| Error::user(format!("Nothing was imported: `{}` {why}.", file.name));
        if file.size > LARGEST_IMPORT {
            return Err(wrong("is over 4 MiB. Split it up"));
        }
        let text = String::from_utf8(tokio::fs::read(core.host.upload_path(&file)).await?);
        documents.push(text.map_err(|_| wrong("is not UTF-8 text. Attach Markdown"))?);
    }
    Ok(documents.iter().map(|text| core.clean(text.trim_start_matches('\u{feff}'))).collect())
}

/// An import's answer does not repeat its entries, so what an agent would import is shown on a card first.
pub(super) async fn hold_agents(core: Core, call: Call) -> Result<Option<Hold>> {
    if call.command() != "knowledge_import" || call.caller().via == Via::Live {
        return Ok(None);
    }
    let text =
        Text::from("An agent would add this to ").code(call.required("repo")?).plain(", for later jobs:");
    let message = Message::new(text.block("md", documents(&core, &call).await?.join("\n\n")));
    Ok(Some(Hold::card("hold", message.title("Import this knowledge?"), crate::discovery::deciders())))
}

async fn import(core: Core, book: Book, call: Call) -> Result<Reply> {
    let scope = book.scope(&core, &call).await?;
    let read: Vec<_> = documents(&core, &call).await?.iter().flat_map(|text| markdown::read(text)).collect();
    if read.is_empty() {
        return Err(Error::user(
            "There is nothing to import. Give `text` or attach a file, with an entry in each list item.",
        ));
    }
    let most = book.either(MOST_IMPORTED, writing::MOST_MEMORIES);
    if read.len() > most {
        return Err(Error::user(format!(
            "Nothing was imported: it has {} entries, and the most is {most}. Shorten it.",
            read.len()
        )));
    }
    let by = call.caller().person.clone();
    call.commit(move |tx| {
        let mut added = 0;
        for item in &read {
            let kind = book.either(item.kind, Kind::Memory);
            added += usize::from(entries::add(tx, &scope, kind, &item.text, &Provenance::new(None, &by))?.1);
        }
        writing::check_room(tx, &scope)?;
        let data = json!({ "added": added, "known": read.len() - added });
        tx.audit(Some(&by), "knowledge.imported", data.clone())?;
        let known = if added < read.len() {
            format!(" Known already: {}.", read.len() - added)
        } else {
            String::new()
        };
        Ok(Reply::new(
            Message::new(format!("Added {}.{known}", count_irregular(added, "entry", "entries"))).data(data),
        ))
    })
    .await
}
