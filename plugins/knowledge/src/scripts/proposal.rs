//! A script on its way to the library: proposed, shown whole on an owner's card, and saved or dropped.

use serde::{Deserialize, Serialize};
use serde_json::json;
use threadwright_host::rusqlite::{self, Connection, Params, params};
use threadwright_host::{
    ButtonStyle, Card, CardId, CardState, Choice, Error, Json, Message, NewCard, PlaceId, Result, Text, Tone,
    Tx,
};
use threadwright_worker::sandbox::Sandbox;

use super::{LARGEST, Script, library};
use crate::core::Core;
use crate::discovery::Source;
use crate::entries::{Provenance, Repo};

pub(super) const HANDLER: &str = "knowledge.script";
const MOST_AT_ONCE: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Proposal {
    pub script: Script,
    /// `None` if it came by command.
    pub source: Option<Source>,
}

fn select(sql: &Connection, condition: &str, values: impl Params) -> Result<Vec<(i64, Proposal)>> {
    let mut query = sql
        .prepare_cached(&format!("SELECT id, record FROM script_proposals WHERE {condition} ORDER BY id"))?;
    let rows = query.query_map(values, |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?;
    Ok(rows.collect::<rusqlite::Result<_>>()?)
}

impl Proposal {
    pub fn store(&self, sql: &Connection) -> Result<i64> {
        if library::in_use(sql, &self.script.name)?.is_some_and(|saved| saved.script.text == self.script.text)
        {
            return Err(Error::user("The library has exactly this script already."));
        }
        let row = params![self.source.as_ref().map(|source| source.job), Json(self)];
        Ok(sql
            .prepare("INSERT INTO script_proposals (job, state, record) VALUES (?, 'new', ?)")?
            .insert(row)?)
    }

    /// Opens its card, in place of any earlier one.
    pub fn ask(&self, tx: &Tx<'_>, id: i64, occasion: &str, place: &PlaceId) -> Result<CardId> {
        let (Self { script, source }, tag) = (self, format!("knowledge:script:{id}"));
        tx.void_cards(&tag, "A newer card asks about this.")?;
        tx.execute("UPDATE script_proposals SET state = 'asked' WHERE id = ?", [id])?;
        let mut text = Text::from("Once saved, jobs in every repository can read and run it.");
        if source.as_ref().is_some_and(|source| source.is_untrusted) {
            text = text.line().plain("⚠ The job ran a stranger's code, which may have written this.");
        }
        let mut message = Message::default().file(&script.name, script.text.clone());
        if let Some(old) = library::in_use(tx, &script.name)? {
            text = text.line().plain(format!(
                "It replaces version {}, which is attached and would be archived.",
                old.number
            ));
            message = message.file(format!("old_{}", script.name), old.script.text);
        }
        message.text = text.block(script.language(), &script.text);
        let job = source.as_ref().map(|source| source.job);
        let by = job.map(|job| format!("Job {job}: ")).unwrap_or_default();
        let message = message.title(format!("{by}Save {}?", script.name)).tag(&tag);
        let message = message.data(json!({ "script": script.name, "source_job": job }));
        let choices = vec![
            Choice::new(Choice::APPROVE, "Save").style(ButtonStyle::Go),
            Choice::new("decline", "Discard").style(ButtonStyle::Stop),
        ];
        let card = NewCard::new(format!("{tag}:{occasion}"), "script", place, message);
        tx.open_card(card.choices(choices).action(HANDLER, json!(id)))
    }
}

/// The worker's tool. The file is read now, so what the worker does to it later changes nothing.
pub(crate) async fn propose_file(
    core: &Core,
    source: &Source,
    sandbox: &Sandbox,
    path: &str,
) -> Result<String> {
    let file = sandbox.read_file(path, LARGEST as u64 + 1).await.map_err(Error::user)?;
    let mut roots = Vec::new();
    for root in [sandbox.workspace_path(), sandbox.tmp_path(), "/tmp".as_ref()] {
        roots.push(sandbox.resolve_path(root).await.map_err(Error::user)?);
    }
    if !roots.iter().any(|root| file.real_path.starts_with(root)) {
        return Err(Error::user("The script must be in /tmp or the workspace, and no link out of them."));
    }
    let text = match file.is_truncated() {
        true => String::from_utf8_lossy(&file.bytes).into_owned() + "…",
        false => String::from_utf8(file.bytes).map_err(|_| Error::user("The script is not UTF-8 text."))?,
    };
    let script = Script::checked(core, path.rsplit('/').next().unwrap_or_default(), &text)?;
    let job = source.job;
    let proposal = Proposal { script, source: Some(source.clone()) };
    let store = core.host.write(move |tx| {
        let drop_draft =
            "DELETE FROM script_proposals WHERE job = ? AND state = 'new' AND record ->> '$.script.name' = ?";
        tx.execute(drop_draft, params![job, proposal.script.name])?;
        if select(tx, "job = ? AND state = 'new'", [job])?.len() >= MOST_AT_ONCE {
            return Err(Error::user(format!("A turn can propose {MOST_AT_ONCE} scripts.")));
        }
        proposal.store(tx)
    });
    store.await.map(|_| "Proposed. An owner decides on it after the job.".to_owned())
}

/// Asks about each script that a job has proposed since it last ended.
pub(crate) async fn present(core: &Core, job: i64) -> Result<()> {
    let ask = core.host.write(move |tx| {
        for (id, proposal) in select(tx, "job = ? AND state = 'new'", [job])? {
            proposal
                .source
                .as_ref()
                .map(|source| proposal.ask(tx, id, "ended", &source.thread))
                .transpose()?;
        }
        Ok(())
    });
    ask.await
}

/// The source and name of each script that a job proposed and nobody has decided on.
pub(crate) fn waiting(sql: &Connection) -> Result<Vec<(Source, String)>> {
    let asked = select(sql, "state = 'asked'", [])?.into_iter();
    Ok(asked.filter_map(|(_, proposal)| Some((proposal.source?, proposal.script.name))).collect())
}

/// Opens new cards for a repository's undecided scripts, and says how many.
pub(crate) fn ask_again(tx: &Tx<'_>, repo: &Repo, occasion: &str, place: &PlaceId) -> Result<usize> {
    let mut asked = select(tx, "state = 'asked'", [])?;
    asked.retain(|(_, proposal)| proposal.source.as_ref().is_some_and(|source| source.repo == *repo));
    asked.iter().try_for_each(|(id, proposal)| proposal.ask(tx, *id, occasion, place).map(drop))?;
    Ok(asked.len())
}

pub(super) async fn on_settled(core: Core, card: Card) -> Result<()> {
    let (CardState::Answered(answer), Some(id)) = (card.state, card.payload.as_i64()) else { return Ok(()) };
    let library = library::seen_at(&core)?;
    let decide = core.host.write_retrying(move |tx| {
        let Some((_, Proposal { script, source })) = select(tx, "id = ?", [id])?.pop() else { return Ok(()) };
        tx.execute("DELETE FROM script_proposals WHERE id = ?", [id])?;
        if answer.choice != Choice::APPROVE {
            return Ok(());
        }
        let (version, archived) =
            library::save(tx, &script, &Provenance::new(source.map(|it| it.job), &answer.by))?;
        let data = json!({ "script": script.name, "version": version, "archived": archived });
        tx.audit(Some(&answer.by), "script.saved", data.clone())?;
        let archived = archived.map(|number| format!(" Version {number} is archived.")).unwrap_or_default();
        let text = format!(
            "Saved as `{library}/{}`, which `repo_run` can run with no model.{archived}",
            script.name
        );
        tx.post(&card.place, Message::new(Text::prose(&text)).tone(Tone::Good).data(data))
    });
    decide.await?;
    library::mount(&core).await.map(drop)
}
