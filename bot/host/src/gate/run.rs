//! The stored life of a call: checking, perhaps held, running, and then one result.

use rusqlite::params;
use serde_json::{Value, json};
use tracing::Instrument;

use super::hold::questions;
use crate::error::contain;
use crate::guard::Patience;
use crate::{Call, CardId, Error, Json, Material, NewCard, Refusal, Reply, Result};

/// The handler of cards that hold a command.
pub(crate) const HELD_CALL: &str = "host.held_call";

/// A call that its caller may make.
pub struct Admitted {
    pub(super) call: Call,
    /// The hold rule whose card the pressed button stands for.
    pub(super) approves: Option<String>,
    pub(super) is_in_place: bool,
}

/// How far a call got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// Its result is in the outbox.
    Finished,
    /// It waits for this card, and gets its result once that is settled.
    Held(CardId),
    /// It has run for so long that later commands should not wait for it. Its result comes when it ends.
    Running,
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

    /// Whether it comes from a button whose result [takes its message's place](crate::Button::is_in_place).
    pub fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    /// Stores the call and runs it until it is finished or held; dropping the future does not stop it. The
    /// result comes through the outbox, carrying `request`, which is stored and so must hold no secret.
    /// After a refusal no result comes, and the surface shows the refusal itself.
    pub async fn run(self, request: &str) -> Result<Outcome, Refusal> {
        let host = self.call.host.clone();
        let command = self.command().to_owned();
        host.within(host.limit(Patience::Long), self.start(request, false)).await.unwrap_or_else(|| {
            tracing::warn!("`{command}` is still running, and later commands no longer wait for it.");
            Ok(Outcome::Running)
        })
    }

    /// Whether an agent may make this call with no card. Its `prepare` step has not run.
    pub fn is_routine(&self) -> bool {
        self.call.command.is_routine(&self.call)
    }

    /// Takes the call through `prepare` and the hold rules, and neither stores nor runs it. Says whether it would
    /// be held for a card.
    pub async fn rehearse(self) -> Result<bool> {
        let mut call = Call { is_rehearsal: true, ..self.call };
        if let Some(prepare) = &call.command.prepare {
            call.pins = contain(prepare(call.clone())).await?.pins;
        }
        Ok(!questions(&call).await?.is_empty())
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
        let host = self.call.host.clone();
        let request = request.to_owned();
        let span = tracing::error_span!("call", command = self.command(), user = self.call.caller.person.id);
        let work = async move {
            let Self { mut call, approves, .. } = self;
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
            match store(&call, request, is_kept, failure).await? {
                Some(id) if !is_finished => advance(Call { id, ..call }, approves).await,
                _ => Ok(Outcome::Finished),
            }
        };
        Ok(host.0.calls.spawn(work.instrument(span)).await.map_err(Error::fault)??)
    }
}

/// A call that `prepare` refused gets its result in the same transaction, or a restart could run it unprepared.
/// A kept call whose key has been taken meanwhile is not stored.
async fn store(call: &Call, request: String, is_kept: bool, failure: Option<Reply>) -> Result<Option<i64>> {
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
        let taken = "SELECT 1 FROM calls WHERE request = ?1 AND is_kept UNION SELECT 1 FROM results WHERE key = ?1";
        if is_kept && tx.prepare_cached(taken)?.exists([&request])? {
            return Ok(None);
        }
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
        Ok(Some(id)) })
    .await
}

/// Takes a stored call to its next card, or through its handler.
pub(super) async fn advance(mut call: Call, approves: Option<String>) -> Result<Outcome> {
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

    let id = call.id;
    let caller = call.caller.clone();
    let approved = call.approved.clone();
    let next = open.into_iter().next();
    let card = host
        .write_retrying(move |tx| {
            if let Some((rule, question)) = pressed {
                let detail = json!({ "call": id, "rule": rule, "kind": question.kind, "about": question.message.data });
                tx.audit(Some(&caller.person), "button.approved", detail)?;
            }
            let card = next.map(|(rule, question)| {
                let card = NewCard::new(format!("call:{id}:{rule}"), &question.kind, &caller.place, question.message);
                let card = card.approvers(question.approvers).raised_by(&caller);
                tx.open_card(card.action(HELD_CALL, json!({ "rule": rule })))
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

pub(super) async fn finish(call: &Call, outcome: Result<Reply>) -> Result<Outcome> {
    let id = call.id;
    let private = call.command.private;
    let finished = match outcome {
        Err(Error::NotRunning) => Err(Error::NotRunning),
        outcome => {
            let reply = outcome.unwrap_or_else(|error| reply_to(call, error));
            call.host.write_retrying(move |tx| tx.finish_call(id, private, reply)).await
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
