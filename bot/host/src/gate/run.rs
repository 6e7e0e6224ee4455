//! The stored life of a call: checking, perhaps held, running, and then one result.

use rusqlite::{OptionalExtension, params};
use serde_json::{Value, json};
use tracing::Instrument;

use super::hold::questions;
use crate::error::contain;
use crate::{
    Args, Call, Caller, Card, CardId, CardState, Choice, Error, Host, Json, Material, Message, NewCard,
    Refusal, Reply, Result, Text,
};

/// The handler of cards that hold a command.
pub(crate) const HELD_CALL: &str = "host.held_call";

/// A call that its caller may make.
pub struct Admitted {
    pub(super) call: Call,
    /// The hold rule whose card the pressed button stands for.
    pub(super) approves: Option<String>,
}

/// How far a call got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its result is in the outbox.
    Finished,
    /// It waits for this card, and gets its result once that is settled.
    Held(CardId),
}

impl Admitted {
    /// The command's name.
    pub fn command(&self) -> &str {
        self.call.command()
    }

    /// Whether its result is for the caller alone.
    pub fn is_private(&self) -> bool {
        self.call.command.private
    }

    /// Stores the call and runs it until it is finished or held; dropping the future does not stop it. The
    /// result comes through the outbox, carrying `request`, which is stored and so must hold no secret.
    /// After a refusal no result comes, and the surface shows the refusal itself.
    pub async fn run(self, request: &str) -> Result<Outcome, Refusal> {
        self.start(request, false).await
    }

    /// Hands the command quotes and files.
    #[must_use]
    pub fn with_material(mut self, mut material: Material) -> Self {
        if !material.is_empty() {
            material.quoted = self.call.host.redactor().redact(&material.quoted);
            self.call.pins.insert(crate::command::MATERIAL_PIN.to_owned(), json!(material));
        }
        self
    }

    pub(super) async fn start(self, request: &str, is_kept: bool) -> Result<Outcome, Refusal> {
        let (host, request) = (self.call.host.clone(), request.to_owned());
        let span = tracing::info_span!("call", command = self.command(), user = self.call.caller.person.id);
        let work = async move {
            let Self { mut call, approves } = self;
            for arg in call.command.args().iter().filter(|arg| arg.redacted) {
                if let Some(Value::String(text)) = call.args.0.get_mut(arg.name()) {
                    *text = call.host.redactor().redact(text);
                }
            }
            let prepared = match &call.command.prepare {
                Some(prepare) => contain(prepare(call.clone())).await,
                None => Ok(call.clone()),
            };
            let failure = prepared.map(|prepared| call.pins = prepared.pins).err();
            let failure = match failure {
                Some(Error::NotRunning) => return Err(Error::NotRunning),
                failure => failure.map(|error| reply_to(&call, error)),
            };
            let is_finished = failure.is_some();
            call.id = store(&call, request, is_kept, failure).await?;
            match is_finished {
                true => Ok(Outcome::Finished),
                false => advance(call, approves).await,
            }
        };
        Ok(host.0.calls.spawn(work.instrument(span)).await.map_err(Error::fault)??)
    }
}

/// A call that `prepare` refused gets its result in the same transaction, or a restart could run it unprepared.
async fn store(call: &Call, request: String, is_kept: bool, failure: Option<Reply>) -> Result<i64> {
    let Call { host, command, caller, mut args, pins, .. } = call.clone();
    if failure.is_some() {
        // It will never run, and even a row that is deleted at once leaves its bytes in the file.
        for value in args.0.values_mut() {
            if let Value::String(text) = value {
                *text = host.redactor().redact_typed(text);
            }
        }
    }
    host.write(move |tx| {
        tx.ensure_channel(&caller.place)?;
        tx.prepare_cached(
            "INSERT INTO calls (request, caller, command, args, pins, approved, state, is_kept)
             VALUES (?, ?, ?, ?, ?, '{}', 'checking', ?)",
        )?
        .execute(params![request, Json(&caller), command.name(), Json(&args), Json(&pins), is_kept])?;
        let id = tx.last_insert_rowid();
        let detail =
            json!({ "call": id, "command": command.name(), "args": args, "place": caller.place, "via": caller.via });
        tx.audit(Some(&caller.person), "command", detail)?;
        failure.map_or(Ok(()), |reply| tx.finish_call(id, command.private, reply))?;
        Ok(id)
    })
    .await
}

/// Takes a stored call to its next card, or through its handler.
async fn advance(mut call: Call, approves: Option<String>) -> Result<Outcome> {
    let host = call.host.clone();
    let mut open = match questions(&call).await {
        Ok(questions) => questions,
        Err(error) => return finish(&call, Err(error)).await,
    };
    open.retain(|(rule, _)| !call.approved.contains_key(rule));
    let pressed = open.iter().position(|(rule, question)| {
        Some(rule) == approves.as_ref() && host.check_approver(&question.approvers, &call.caller).is_ok()
    });
    let pressed = pressed.map(|index| open.remove(index));
    call.approved.extend(pressed.iter().map(|(rule, _)| (rule.clone(), call.caller.person.clone())));

    let (id, caller, approved) = (call.id, call.caller.clone(), call.approved.clone());
    let next = open.into_iter().next();
    let card = host
        .write_surely(move |tx| {
            if let Some((rule, question)) = pressed {
                let detail = json!({ "call": id, "rule": rule, "kind": question.kind, "about": question.message.data });
                tx.audit(Some(&caller.person), "button.approved", detail)?;
            }
            let card = next.map(|(rule, question)| {
                let card = NewCard::new(format!("call:{id}:{rule}"), &question.kind, &caller.place, question.message);
                tx.open_card(card.approvers(question.approvers).action(HELD_CALL, json!({ "rule": rule })))
            });
            let card = card.transpose()?;
            let state = if card.is_some() { "held" } else { "running" };
            tx.prepare_cached("UPDATE calls SET state = ?, card = ?, approved = ? WHERE id = ?")?
                .execute(params![state, card.map(|card| card.0), Json(approved), id])?;
            Ok(card)
        })
        .await;
    match card {
        Ok(Some(card)) => Ok(Outcome::Held(card)),
        Ok(None) => finish(&call, contain((call.command.run)(call.clone())).await).await,
        Err(error) => finish(&call, Err(error)).await,
    }
}

async fn finish(call: &Call, outcome: Result<Reply>) -> Result<Outcome> {
    let (id, private) = (call.id, call.command.private);
    let finished = match outcome {
        Err(Error::NotRunning) => Err(Error::NotRunning),
        outcome => {
            let reply = outcome.unwrap_or_else(|error| reply_to(call, error));
            call.host.write_surely(move |tx| tx.finish_call(id, private, reply)).await
        }
    };
    match finished {
        // The call stays stored and the next start gives its result, so the surface must not show one now.
        Ok(()) | Err(Error::NotRunning) => Ok(Outcome::Finished),
        Err(error) => Err(error),
    }
}

fn reply_to(call: &Call, error: Error) -> Reply {
    if !matches!(error, Error::User(_)) {
        tracing::error!(command = call.command(), %error, "a command failed");
    }
    error.into()
}

/// A stored call; if its command no longer exists, it is given that as its result instead.
async fn load(host: &Host, id: i64) -> Result<Option<Call>> {
    let row = host.read(move |sql| {
        let query = "SELECT command, caller, args, pins, approved, state = 'running' FROM calls WHERE id = ?";
        Ok(sql.query_row(query, [id], |row| row.try_into()).optional()?)
    });
    let Some((name, Json::<Caller>(caller), Json::<Args>(args), Json(pins), Json(approved), was_running)) =
        row.await?
    else {
        return Ok(None);
    };
    let (name, was_running): (String, bool) = (name, was_running);
    match host.shared_command(&name) {
        Some(command) => Ok(Some(Call { id, pins, approved, ..Call::new(host, command, &caller, args) })),
        None => {
            let fate = if was_running { "was cut off with an unknown outcome" } else { "was not run" };
            let reply = Reply::from(Error::user(format!("`{name}` {fate}, and no longer exists.")));
            host.write(move |tx| tx.finish_call(id, false, reply)).await.map(|()| None)
        }
    }
}

/// Carries on with the call that this settled card was holding.
pub(crate) async fn continue_held(host: Host, card: Card) -> Result<()> {
    let card_id = card.id.0;
    let query = "SELECT id FROM calls WHERE card = ? AND state = 'held'";
    let id = host.read(move |sql| Ok(sql.query_row(query, [card_id], |row| row.get(0)).optional()?)).await?;
    let Some(id) = id else { return Ok(()) };
    let Some(mut call) = load(&host, id).await? else { return Ok(()) };
    let work = async move {
        match (&card.state, card.payload["rule"].as_str()) {
            (CardState::Answered(answer), Some(rule)) if answer.choice == Choice::APPROVE => {
                call.approved.insert(rule.to_owned(), answer.by.clone());
                recheck(call).await
            }
            _ => {
                let text = Text::new().code(call.command()).plain(" was not run. ").then(card.outcome());
                finish(
                    &call,
                    Ok(Reply::failure(Message::new(text).data(json!({ "card": card.id.to_string() })))),
                )
                .await
            }
        }
    };
    host.0.calls.spawn(work).await.map_err(Error::fault)?.map(drop)
}

/// Time has passed, so the caller's authority is looked at again before the rules are.
async fn recheck(call: Call) -> Result<Outcome> {
    match call.host.check_access(&call).await {
        Ok(()) => advance(call, None).await,
        Err(Refusal::Failed(error)) => finish(&call, Err(error)).await,
        Err(refusal) => {
            let text = Text::new().code(call.command()).plain(" was not run: whoever asked may no longer. ");
            finish(&call, Ok(Reply::failure(Message::new(text.then(refusal.text()))))).await
        }
    }
}

/// Settles the calls that the last host left unfinished. Held ones simply wait on.
pub(crate) async fn recover_calls(host: &Host) -> Result<()> {
    let unfinished = host.read(|sql| {
        let mut query =
            sql.prepare("SELECT id, state = 'running' FROM calls WHERE state != 'held' ORDER BY id")?;
        Ok(query.query_map([], |row| row.try_into())?.collect::<Result<Vec<(i64, bool)>, _>>()?)
    });
    for (id, was_running) in unfinished.await? {
        let Some(call) = load(host, id).await? else { continue };
        host.0.calls.spawn(async move {
            let outcome = match &call.command.recover {
                _ if !was_running => recheck(call.clone()).await,
                Some(recover) => finish(&call, contain(recover(call.clone())).await).await,
                None => {
                    let why = format!(
                        "The bot restarted while `{}` was running, so its outcome is unknown. It was not run again: \
                         check, and repeat it if need be.",
                        call.command()
                    );
                    finish(&call, Err(Error::User(why))).await
                }
            };
            if let Err(error) = outcome {
                tracing::error!(command = call.command(), %error, "an interrupted call was not settled");
            }
        });
    }
    Ok(())
}
