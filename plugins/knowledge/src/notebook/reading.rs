//! Listing and searching.

use serde_json::json;
use threadwright_host::{Arg, Button, Call, Command, Message, Reply, Result, Text};

use super::{Book, data, kind_of, shown, transfer};
use crate::core::Core;
use crate::entries::{self, Entry, select};

const PAGE: usize = 10;

pub(super) fn commands(core: &Core, book: Book) -> Vec<Command> {
    let about = ["Show accepted knowledge, newest first", "Show what the chat agents remember of you"];
    let lister = book.with_kind(book.reader(core, book.command(core, "list", about, list)), "Only this kind");
    let lister = lister.arg(Arg::integer("page", "Which page").optional());
    let searcher = book.command(core, "search", ["Search the knowledge", "Search your memory"], search);
    vec![
        book.either(lister.clone(), lister.private()),
        book.reader(core, searcher.arg(Arg::text("words", "What to look for"))),
    ]
}

fn listing(entries: &[Entry], if_none: &str) -> Message {
    let text = entries.iter().map(shown).reduce(Text::then).unwrap_or_else(|| Text::prose(if_none));
    Message::new(text).data(json!({ "entries": entries.iter().map(data).collect::<Vec<_>>() }))
}

async fn list(core: Core, book: Book, call: Call) -> Result<Reply> {
    let scopes = book.scopes(&core, &call).await?;
    let kind = kind_of(&call)?;
    let wanted = call.args().integer("page").map_or(1, |page| usize::try_from(page).unwrap_or(1));
    let read = core.host.read(move |sql| {
        let totals = entries::totals(sql, &scopes)?;
        let total: usize =
            totals.iter().filter(|(of, _)| kind.is_none_or(|kind| kind == **of)).map(|(_, n)| n).sum();
        let pages = total.div_ceil(PAGE).max(1);
        let page = wanted.clamp(1, pages);
        Ok((entries::list(sql, &scopes, kind, ((page - 1) * PAGE) as u32, PAGE as u32)?, total, page, pages))
    });
    let (found, total, page, pages) = read.await?;
    let mut message =
        listing(&found, &format!("There is nothing yet. `{}_add` keeps something.", book.name()));
    message.data["total"] = json!(total);
    if pages > 1 {
        message.text = message.text.plain(format!("Page {page} of {pages}, {total} entries."));
    }
    if page < pages {
        let mut next = json!(call.args());
        next["page"] = json!(page + 1);
        message = message.button(Button::command("Next page", call.command(), next));
    }
    if !transfer::earlier(&core, &call).await?.is_empty() {
        let hint = "An earlier repository of this name left entries, which no job is given. `knowledge_export` with \
                    `earlier` saves them.";
        message.text = message.text.line().then(Text::prose(hint));
    }
    Ok(Reply::new(message))
}

async fn search(core: Core, book: Book, call: Call) -> Result<Reply> {
    let scopes = book.scopes(&core, &call).await?;
    let words = call.required("words")?.to_owned();
    let mut found = core.host.read(move |sql| select::search(sql, &scopes, &words, PAGE)).await?;
    found.truncate(PAGE);
    Ok(Reply::new(listing(&found, "No entry has any of those words.")))
}
