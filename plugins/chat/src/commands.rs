//! Stopping a turn, and starting a conversation afresh.

use std::sync::Arc;

use threadwright_host::{Access, Call, Command, Error, Message, Registry, Reply, Result, Share, Tier, Tx};

use crate::store::{self, Turn};
use crate::{Core, calls};

pub(crate) const NAMES: [&str; 2] = ["chat_stop", "chat_reset"];

pub(crate) fn register(core: &Arc<Core>, registry: &mut Registry) {
    let commands = [
        Command::new(
            NAMES[0],
            "Stop the agent's answer here. Jobs that it started go on",
            Tier::Owner,
            core.with(stop),
        ),
        Command::new(NAMES[1], "Have the agent forget your conversation here", Tier::Owner, core.with(reset)),
    ];
    for command in commands {
        registry.command(command.access(core.with(access)).urgent().repeatable());
    }
}

async fn access(core: Arc<Core>, _: Call) -> Result<Access> {
    Ok(Access::Also(core.settings.get().may_chat.clone()))
}

/// Ends the caller's own turns here, as part of a command's result. With `any_running` it also ends the one that is
/// running, unless its speaker has a higher tier.
async fn end_turns(
    core: &Core,
    call: &Call,
    any_running: bool,
    then: impl FnOnce(&Tx<'_>, usize) -> Result<Reply> + Send + 'static,
) -> Result<Reply> {
    let host = core.host.clone();
    let caller = call.caller().clone();
    let reply = call.commit(move |tx| {
        let own = store::find_conversation(tx, &caller)?;
        let mut turns = store::turns(tx)?;
        turns.retain(|turn| *turn.place() == caller.place);
        let may_stop =
            |turn: &&Turn| host.tier_of(&turn.prompt.caller.person) <= host.tier_of(&caller.person);
        let running = turns.first().filter(|_| any_running).filter(may_stop).map(|turn| turn.id);
        let is_answering = !turns.is_empty();
        turns.retain(|turn| Some(turn.conversation) == own || Some(turn.id) == running);
        if any_running && is_answering && turns.is_empty() {
            return Err(Error::user(
                "The agent is answering someone of a higher tier, so you cannot stop it.",
            ));
        }
        for turn in &turns {
            store::close(tx, turn)?;
            tx.void_cards(&turn.tag(), "The turn was stopped.")?;
            calls::abandon(tx, turn.conversation)?;
        }
        then(tx, turns.len())
    });
    let reply = reply.await?;
    let live = core.queue.running.get(&call.caller().place).map(|live| Arc::clone(&live));
    let stored = core.host.read(store::turns).await?;
    if let Some(live) = live.filter(|live| !stored.iter().any(|turn: &Turn| turn.id == live.turn)) {
        live.stop.cancel();
    }
    Ok(reply)
}

async fn stop(core: Arc<Core>, call: Call) -> Result<Reply> {
    let answer = |_: &Tx<'_>, ended| match ended {
        0 => Err(Error::user("The agent is not answering anyone here. `job_cancel` stops a job.")),
        _ => Ok(Reply::new(Message::new("Stopped. What it had already started goes on."))),
    };
    end_turns(&core, &call, true, answer).await
}

async fn reset(core: Arc<Core>, call: Call) -> Result<Reply> {
    let caller = call.caller().clone();
    let forget = move |tx: &Tx<'_>, _| {
        tx.execute("DELETE FROM chat_conversations WHERE id = ?", [store::find_conversation(tx, &caller)?])?;
        tx.forget_shown(&caller)?;
        Ok(Reply::new(Message::new(
            "Your conversation here is forgotten. The next message starts a new one.",
        )))
    };
    end_turns(&core, &call, false, forget).await
}
