//! The host's own contributions: `help`, and cards by command for when their buttons cannot be reached.

use serde_json::json;

use crate::{
    Access, Arg, Audience, Button, Call, Card, CardId, Command, Error, Message, Plugin, Registry, Reply,
    Result, Suggestion, Text, Tier,
};

pub(crate) const NAME: &str = "host";

pub(crate) struct Builtin;

impl Plugin for Builtin {
    fn name(&self) -> &str {
        NAME
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.migrations(crate::store::HOST_MIGRATIONS);
        // Approvals are kept by rule name, so a plugin's rule of this name would share the host's answer.
        registry.claim("hold rule", crate::gate::COMMAND_RULE);
        registry.claim("hold rule", crate::gate::AGENT_RULE);
        registry.stores_in(&["uploads"]);
        let host = registry.host().clone();
        registry
            .card_handler(crate::gate::HELD_CALL, move |card| crate::gate::continue_held(host.clone(), card));

        let host = registry.host().clone();
        registry.task("host.uploads", move || crate::material::forget_old_uploads(host.clone()));

        registry.command(crate::help::command());

        let list =
            Command::new("card_list", "Show the open cards that you can answer", Tier::Member, card_list)
                .arg(
                    Arg::text("card", "One card to show with its buttons").optional().suggest(suggest_cards),
                );
        registry.command(
            list.under("cards").access(anyone_with_a_card).routine().private().urgent().repeatable(),
        );

        let answer =
            Command::new("card_answer", "Answer an open card without its buttons", Tier::Member, card_answer)
                .arg(Arg::text("card", "The card's number").suggest(suggest_cards))
                .arg(Arg::text("choice", "Your answer, such as approve or decline").suggest(suggest_choices))
                .arg(Arg::text("note", "A reason, or your written answer").optional());
        // It refuses an agent by itself.
        registry.command(answer.under("cards").access(anyone_with_a_card).routine().private().urgent());
        Ok(())
    }
}

pub(crate) fn also_if(allowed: bool, call: &Call) -> Access {
    if allowed { Access::Also(Audience::user(&call.caller.person.id)) } else { Access::Tier }
}

async fn answerable_cards(call: &Call) -> Result<Vec<Card>> {
    let mut cards = call.host.open_cards().await?;
    cards.retain(|card| call.host.may_answer(&call.caller, card));
    Ok(cards)
}

async fn anyone_with_a_card(call: Call) -> Result<Access> {
    Ok(also_if(!answerable_cards(&call).await?.is_empty(), &call))
}

fn choice_names(card: &Card) -> Vec<&str> {
    card.choices.iter().map(|choice| choice.name.as_str()).collect()
}

async fn card_list(call: Call) -> Result<Reply> {
    let mut cards = answerable_cards(&call).await?;
    let only: Option<CardId> = call.args.text("card").map(str::parse).transpose()?;
    cards.retain(|card| only.is_none_or(|only| only == card.id));
    let has_room = call.caller.is_agent() || call.host.is_on_a_stream(&call.caller.place).await?;
    let mut message = Message::default();
    for card in &cards {
        let heading = format!("Card {}: {}", card.id, card.message.title.as_deref().unwrap_or(&card.kind));
        message.text = message.text.line().strong(heading).plain(" ").then(call.host.link_to(card).await?);
        if has_room {
            let how = format!("card_answer {} {}", card.id, choice_names(card).join("|"));
            message.text = message.text.line().then(card.message.text.clone()).line().code(how);
        } else {
            let open = Button::command(
                format!("Open {}", card.id),
                "card_list",
                json!({ "card": card.id.to_string() }),
            );
            message = message.beside(open);
        }
    }
    match (only, cards.is_empty()) {
        (Some(id), true) => {
            return Err(Error::user(format!(
                "Card {id} is settled, or is not yours to answer. `card_list` shows yours."
            )));
        }
        (Some(id), false) => {
            // The copy loses its buttons when the card does.
            message = call.host.card_as_shown(id).await?.message.tag(crate::card::copy_tag(id));
            message.pings.clear();
        }
        (None, true) => message.text = Text::from("No cards are waiting for you."),
        (None, false) => {}
    }
    let listed = cards.iter().map(|card| {
        json!({ "card": card.id.to_string(), "kind": card.kind, "place": card.place, "choices": choice_names(card) })
    });
    Ok(Reply::new(message.data(json!({ "cards": listed.collect::<Vec<_>>() }))))
}

async fn card_answer(call: Call) -> Result<Reply> {
    let id = call.required("card")?.parse()?;
    Ok(match call.host.answer(&call.caller, id, call.required("choice")?, call.args.text("note")).await {
        Ok(card) => Reply::new(Message::new(Text::from(format!("Card {id}: ")).then(card.outcome()))),
        Err(refusal) => Reply::failure(Message::new(refusal.text())),
    })
}

async fn suggest_cards(call: Call, typed: String) -> Result<Vec<Suggestion>> {
    let cards =
        answerable_cards(&call).await?.into_iter().filter(|card| card.id.to_string().starts_with(&typed));
    let label = |card: &Card| format!("{}: {}", card.id, card.message.title.as_deref().unwrap_or(&card.kind));
    Ok(cards.map(|card| Suggestion::new(card.id.to_string(), label(&card))).collect())
}

async fn suggest_choices(call: Call, typed: String) -> Result<Vec<Suggestion>> {
    let cards = answerable_cards(&call).await?;
    let card = cards.into_iter().find(|card| Some(card.id.to_string().as_str()) == call.args.text("card"));
    let choices =
        card.into_iter().flat_map(|card| card.choices).filter(|choice| choice.name.starts_with(&typed));
    Ok(choices.map(|choice| Suggestion::new(choice.name, choice.label)).collect())
}
