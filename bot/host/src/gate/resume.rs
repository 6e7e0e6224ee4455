//! Going on with a stored call, once its card is settled or after a restart.

use rusqlite::OptionalExtension;
use serde_json::json;

use super::run::{Outcome, advance, finish};
use crate::error::contain;
use crate::{
    Args, Call, Caller, Card, CardState, Choice, Error, Host, Json, Message, Refusal, Reply, Result, Text,
    Via,
};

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
            let reply =
                Reply::from(Error::user(format!("`{name}` {fate}, and the bot no longer has that command.")));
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
async fn recheck(mut call: Call) -> Result<Outcome> {
    if matches!(call.caller.via, Via::Schedule | Via::Result) {
        match call.host.refreshed(&call.caller).await {
            Ok(caller) => call.caller = caller,
            Err(error) => return finish(&call, Err(error)).await,
        }
    }
    match call.host.check_access(&call).await {
        Ok(()) => advance(call, None).await,
        Err(Refusal::Failed(error)) => finish(&call, Err(error)).await,
        Err(refusal) => {
            let text = Text::new()
                .code(call.command())
                .plain(" was not run: whoever asked for it is no longer allowed to. ");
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
