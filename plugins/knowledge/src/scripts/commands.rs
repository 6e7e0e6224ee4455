//! The script library in chat.

use serde_json::json;
use threadwright_host::{Arg, Call, Command, Error, Message, Reply, Result, Share, Suggestion, Text, Tier};

use super::proposal::Proposal;
use super::{Script, library};
use crate::core::{Core, needs_speaker};
use crate::notebook::provenance;

pub(super) fn all(core: &Core) -> [Command; 4] {
    let name = || {
        Arg::text("name", "The script's name, such as seed_data.py").suggest(
            async |call: Call, typed: String| {
                let names = call.host().read(library::current).await?.into_iter().map(|it| it.script.name);
                Ok(names
                    .filter(|name| name.contains(&typed))
                    .map(|name| Suggestion::new(&name, &name))
                    .collect())
            },
        )
    };
    let for_readers = |command: Command| command.access(core.with(Core::watchers)).lookup();
    let lister = Command::new(
        "script_list",
        "Show the scripts that repo_run and workers can run",
        Tier::Owner,
        core.with(list),
    );
    let shower = Command::new("script_show", "Show a script", Tier::Owner, show)
        .arg(name())
        .arg(Arg::integer("version", "An archived version").optional());
    let saver = Command::new(
        "script_save",
        "Offer a script for the library, on an owner's card",
        Tier::Owner,
        core.with(save),
    )
    .arg(name())
    .arg(Arg::long_text("script", "All of it, headed by #!, Purpose: and Usage: lines"))
    .prepare(core.with(async |core, call| script_of(&core, &call).map(|_| call)));
    let remover = Command::new("script_remove", "Archive a script", Tier::Owner, core.with(remove));
    [for_readers(lister), for_readers(shower), saver.routine(), remover.arg(name()).prepare(needs_speaker)]
        .map(Command::repeatable)
}

fn unknown(name: &str) -> Error {
    Error::user(format!("The library has no `{name}`. `script_list` shows what it has."))
}

fn script_of(core: &Core, call: &Call) -> Result<Script> {
    Script::checked(core, call.required("name")?, call.required("script")?)
}

async fn list(core: Core, _: Call) -> Result<Reply> {
    let scripts = core.host.read(library::current).await?;
    let folder = library::seen_at(&core)?;
    let mut text = Text::new();
    let mut listed = Vec::new();
    for library::Version { script, number, .. } in &scripts {
        let [purpose, usage] = ["Purpose", "Usage"].map(|name| script.field(name).unwrap_or_default());
        let path = format!("{folder}/{}", script.name);
        text = text.line().code(&path).plain(format!(" {purpose}")).line().plain("Usage: ").code(&usage);
        listed.push(json!({
            "script": script.name, "path": path, "version": number, "purpose": purpose, "usage": usage,
        }));
    }
    if scripts.is_empty() {
        text = Text::prose("The library is empty. Workers propose scripts, and `script_save` takes yours.");
    }
    Ok(Reply::new(Message::new(text).data(json!({ "scripts": listed }))))
}

async fn show(call: Call) -> Result<Reply> {
    let name = call.required("name")?.to_owned();
    let wanted = call.args().integer("version");
    let versions = call.host().read(move |sql| library::versions(sql, &name)).await?;
    let Some(newest) = versions.last() else { return Err(unknown(call.required("name")?)) };
    let version = versions.iter().find(|it| i64::from(it.number) == wanted.unwrap_or(newest.number.into()));
    let version =
        version.ok_or_else(|| Error::user(format!("Its versions go from 1 to {}.", newest.number)))?;
    let script = &version.script;
    let archived = if version.entry.is_some() { "" } else { ", archived" };
    let text = Text::from(format!("Version {} of {}{archived} · ", version.number, newest.number));
    let message = Message::new(
        text.then(provenance(&version.provenance)).block(script.language(), &script.text),
    )
    .title(&script.name)
    .file(&script.name, script.text.clone())
    .data(
        json!({ "script": script.name, "version": version.number, "is_archived": version.entry.is_none() }),
    );
    Ok(Reply::new(message))
}

async fn save(core: Core, call: Call) -> Result<Reply> {
    let proposal = Proposal { script: script_of(&core, &call)?, source: None };
    let place = call.caller().place.clone();
    call.commit(move |tx| {
        let card = proposal.ask(tx, proposal.store(tx)?, "offered", &place)?;
        let text = format!("It is saved once an owner approves card {card}.");
        Ok(Reply::new(Message::new(text).data(json!({ "card": card.to_string() }))))
    })
    .await
}

async fn remove(core: Core, call: Call) -> Result<Reply> {
    let name = call.required("name")?.to_owned();
    let by = call.caller().person.clone();
    let reply = call.commit(move |tx| {
        let version = library::archive(tx, &name)?.ok_or_else(|| unknown(&name))?;
        let data = json!({ "script": name, "archived": version });
        tx.audit(Some(&by), "script.removed", data.clone())?;
        let text = format!("`{name}` is out of the library. `script_show` still has its versions.");
        Ok(Reply::new(Message::new(Text::prose(&text)).data(data)))
    });
    let reply = reply.await?;
    library::mount(&core).await.map(|_| reply)
}
