//! Answering interactions: once, in time, and afterwards only while the token lives.

use serde_json::Value;

use super::messages::unknown_message;
use super::{Incoming, Outcome, refuse};
use crate::interaction::{AUTOCOMPLETE, COMMAND, Exchange, PRESS, SUBMIT};
use crate::message::{EPHEMERAL, LOADING};
use crate::world::World;
use crate::{BOT, Message, checks};

pub(super) fn answer(world: &mut World, request: &Incoming) -> Outcome {
    let unknown = || refuse(404, 10062, "Unknown interaction");
    let exchange = world.exchanges.get(&request.id(0)).filter(|it| it.token == request.params[1]);
    let exchange = exchange.cloned().ok_or(unknown().blamed("an answer to no interaction"))?;
    if exchange.answer.is_some() {
        let refusal = refuse(400, 40060, "Interaction has already been acknowledged.");
        return Err(refusal.blamed_unless(exchange.excused, "a second answer"));
    }
    if request.arrived.duration_since(exchange.started) > world.limits.answer_within {
        // Counted with the interactions that were never answered.
        return Err(unknown());
    }
    if !world.channels.contains_key(&exchange.channel) {
        return Err(refuse(404, 10003, "Unknown Channel"));
    }
    let data = &request.body["data"];
    let mut original = exchange.source;
    match (request.body["type"].as_u64().unwrap_or(0), exchange.kind, exchange.source) {
        (4, COMMAND | PRESS | SUBMIT, _) => {
            let message = world.compose(exchange.channel, data, &request.files)?;
            original = Some(world.reply(&exchange, message));
        }
        (5, COMMAND | PRESS | SUBMIT, _) => {
            let flags = data["flags"].as_u64().unwrap_or(0) | LOADING;
            let id = world.new_id();
            let blank = Message { id, channel: exchange.channel, author: BOT, flags, ..Message::default() };
            original = Some(world.reply(&exchange, blank));
        }
        (6, _, Some(_)) => {}
        (7, _, Some(source)) => {
            let message = world.channel(exchange.channel).messages.get(&source).cloned();
            world.rewrite(message.ok_or(unknown_message())?, data, &request.files)?;
        }
        (8, AUTOCOMPLETE, _) => drop(checks::choices(&data["choices"])?),
        (9, COMMAND | PRESS, _) => checks::modal(data)?,
        (answer, kind, _) => {
            return Err(format!("answer {answer} does not fit interaction type {kind}").into());
        }
    }
    let exchange = world.exchanges.get_mut(&exchange.id).unwrap();
    (exchange.answer, exchange.original) = (Some(request.body.clone()), original);
    Ok(Value::Null)
}

impl World {
    fn reply(&mut self, exchange: &Exchange, mut message: Message) -> u64 {
        let id = message.id;
        message.private_to = (message.flags & EPHEMERAL != 0).then_some(exchange.user);
        (message.kind, message.webhook) = (if exchange.kind == COMMAND { 20 } else { 0 }, Some(BOT));
        self.add_message(message);
        self.exchanges.get_mut(&exchange.id).unwrap().replies.push(id);
        id
    }

    /// The answered interaction whose token a webhook route names.
    fn by_token(&self, request: &Incoming) -> Outcome<Exchange> {
        let unknown = || refuse(404, 10015, "Unknown Webhook");
        let exchange =
            self.exchanges.values().rfind(|it| it.token == request.params[1] && request.id(0) == BOT);
        let exchange = exchange.ok_or(unknown().blamed("a token that was never issued"))?;
        if exchange.answer.is_none() {
            return Err(unknown().blamed_unless(exchange.excused, "a follow-up before the answer"));
        }
        if exchange.expired || exchange.started.elapsed() > self.limits.token_life {
            return Err(refuse(401, 50027, "Invalid Webhook Token"));
        }
        if !self.channels.contains_key(&exchange.channel) {
            return Err(refuse(404, 10003, "Unknown Channel"));
        }
        Ok(exchange.clone())
    }

    fn reached_by_token(&self, request: &Incoming) -> Outcome<Message> {
        let exchange = self.by_token(request)?;
        let id = match request.params.get(2) {
            Some(_) => Some(request.id(2)).filter(|id| exchange.replies.contains(id)),
            None => exchange.original,
        };
        id.and_then(|id| self.channel(exchange.channel).messages.get(&id)).cloned().ok_or(unknown_message())
    }
}

pub(super) fn follow_up(world: &mut World, request: &Incoming) -> Outcome {
    let exchange = world.by_token(request)?;
    let original = exchange.original.and_then(|id| world.channel(exchange.channel).messages.get(&id));
    // The first follow-up replaces a placeholder and keeps its visibility, whatever it asks for.
    if let Some(placeholder) = original.filter(|it| it.is_loading()).cloned() {
        if request.body["flags"].as_u64().unwrap_or(0) & EPHEMERAL != 0 && placeholder.private_to.is_none() {
            world.violations.push("a private follow-up replaced a public placeholder".into());
        }
        return world.rewrite(placeholder, &request.body, &request.files);
    }
    let message = world.compose(exchange.channel, &request.body, &request.files)?;
    let id = world.reply(&exchange, message);
    Ok(world.message_json(&world.channel(exchange.channel).messages[&id], true))
}

pub(super) fn get(world: &mut World, request: &Incoming) -> Outcome {
    Ok(world.message_json(&world.reached_by_token(request)?, true))
}

pub(super) fn edit(world: &mut World, request: &Incoming) -> Outcome {
    let message = world.reached_by_token(request)?;
    let id = message.id;
    let edited = world.rewrite(message, &request.body, &request.files)?;
    // The message that was pressed becomes the reply.
    let exchange = world.by_token(request)?;
    if !exchange.replies.contains(&id) {
        world.exchanges.get_mut(&exchange.id).unwrap().replies.push(id);
    }
    Ok(edited)
}

pub(super) fn delete(world: &mut World, request: &Incoming) -> Outcome {
    let message = world.reached_by_token(request)?;
    world.remove_message(message.channel, message.id);
    Ok(Value::Null)
}
