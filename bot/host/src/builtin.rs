//! The host's own contributions: `help`, and cards by command for when their buttons cannot be reached.

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use crate::{
    Access, Arg, Audience, Call, Card, Command, Error, Message, Plugin, Registry, Reply, Result, Suggestion,
    Text, Tier,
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

        let about = Command::new("help", "Show the commands that you can use", Tier::Member, help)
            .arg(Arg::text("command", "One command to explain").optional());
        registry.command(about.access(anyone_with_a_command).routine().private().repeatable());

        let list =
            Command::new("card_list", "Show the open cards that you can answer", Tier::Member, card_list);
        registry.command(list.access(anyone_with_a_card).routine().private().urgent().repeatable());

        let answer =
            Command::new("card_answer", "Answer an open card without its buttons", Tier::Member, card_answer)
                .arg(Arg::text("card", "The card's number").suggest(suggest_cards))
                .arg(Arg::text("choice", "Your answer, such as approve or decline").suggest(suggest_choices))
                .arg(Arg::text("note", "A reason, or your written answer").optional());
        // It refuses an agent by itself.
        registry.command(answer.access(anyone_with_a_card).routine().private().urgent());
        Ok(())
    }
}

fn also_if(allowed: bool, call: &Call) -> Access {
    if allowed { Access::Also(Audience::user(&call.caller.person.id)) } else { Access::Tier }
}

/// Each command, if the caller may use it. They are asked side by side, so that one that hangs is waited for once.
fn if_usable(call: &Call) -> Vec<impl Future<Output = Option<&Command>>> {
    let others = call.host.commands().filter(|command| command.name() != "help");
    let ask = |command| async move {
        call.host.permits(&call.caller, Command::name(command), &Value::Null).await.then_some(command)
    };
    others.map(ask).collect()
}

async fn anyone_with_a_command(call: Call) -> Result<Access> {
    let mut answers = FuturesUnordered::from_iter(if_usable(&call));
    while let Some(usable) = answers.next().await {
        if usable.is_some() {
            return Ok(also_if(true, &call));
        }
    }
    Ok(Access::Tier)
}

async fn help(call: Call) -> Result<Reply> {
    let usable: Vec<_> = join_all(if_usable(&call)).await.into_iter().flatten().collect();
    let line = |text: Text, command: &&Command| {
        text.line().code(command.usage()).plain(format!(" {}", command.description()))
    };
    let text = match call.args.text("command").map(|name| name.trim_start_matches('/')) {
        None => usable.iter().fold(Text::new(), line),
        Some(name) => {
            let command = usable.iter().find(|command| command.name() == name);
            let command = command
                .ok_or_else(|| Error::user("You have no command of that name. `help` lists yours."))?;
            let explain = |text: Text, arg: &Arg| {
                text.line().strong(arg.name()).plain(format!(": {}", arg.description()))
            };
            let details = command.details.iter().fold(line(Text::new(), command), Text::quote);
            command.args().iter().fold(details, explain)
        }
    };
    let tier = call.host.tier_of(&call.caller.person);
    let title = tier.map_or("Your commands".to_owned(), |tier| format!("Your commands ({tier})"));
    let names: Vec<&str> = usable.iter().map(|command| command.name()).collect();
    Ok(Reply::new(Message::new(text).title(title).data(json!({ "tier": tier, "commands": names }))))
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
    let cards = answerable_cards(&call).await?;
    let mut text = Text::new();
    for card in &cards {
        let heading = format!("Card {}: {}", card.id, card.message.title.as_deref().unwrap_or(&card.kind));
        let how = format!("card_answer {} {}", card.id, choice_names(card).join("|"));
        text = text.line().strong(heading).line().then(card.message.text.clone()).line().code(how);
    }
    if cards.is_empty() {
        text = Text::from("No cards are waiting for you.");
    }
    let listed = cards.iter().map(|card| {
        json!({ "card": card.id.to_string(), "kind": card.kind, "place": card.place, "choices": choice_names(card) })
    });
    Ok(Reply::new(Message::new(text).data(json!({ "cards": listed.collect::<Vec<_>>() }))))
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
