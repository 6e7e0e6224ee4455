use std::time::Duration;

use serde_json::{Value, json};
use threadwright::host::{
    Arg, Call, Card, CardState, Choice, Command, Host, Message, NewCard, Plugin, Registry, Reply, Result,
    Text, Tier,
};

pub struct Proposals;

impl Plugin for Proposals {
    fn name(&self) -> &str {
        "proposals"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let command = Command::new("propose", "Put an idea to the owners", Tier::Member, propose);
        registry.command(command.arg(Arg::long_text("idea", "What you propose")).repeatable());
        let host = registry.host().clone();
        registry.card_handler("proposals.decided", move |card| decided(host.clone(), card));
        let host = registry.host().clone();
        registry.subscribe("push.landed", move |push| announce(host.clone(), push));
        let host = registry.host().clone();
        registry.task("proposals.tally", move || tally(host.clone()));
        Ok(())
    }
}

async fn propose(call: Call) -> Result<Reply> {
    let (idea, here) = (call.required("idea")?.to_owned(), call.caller().place.clone());
    let key = format!("proposal-{}", call.id());
    call.commit(move |tx| {
        let thread = tx.thread(&here, &key, &idea)?;
        let question = Message::new(Text::new().quote(&idea)).title("Shall we?");
        tx.open_card(
            NewCard::new(key, "proposal", &thread, question).action("proposals.decided", json!(idea)),
        )?;
        Ok(Reply::new(Message::new(Text::from("Proposed in ").place(&thread))))
    })
    .await
}

async fn decided(host: Host, card: Card) -> Result<()> {
    let is_approved = matches!(&card.state, CardState::Answered(answer) if answer.choice == Choice::APPROVE);
    host.write(move |tx| {
        if is_approved {
            tx.emit("proposal.approved", card.payload)?;
        }
        tx.archive(&card.place)
    })
    .await
}

async fn announce(host: Host, push: Value) -> Result<()> {
    let news = Message::new(Text::from("Shipped to ").code(push["repo"].as_str().unwrap_or_default()));
    host.write(move |tx| tx.post(&tx.configured_channel("news")?, news)).await
}

async fn tally(host: Host) -> Result<()> {
    loop {
        let open = host.open_cards().await?.iter().filter(|card| card.kind == "proposal").count();
        if open > 0 {
            let status = Message::new(format!("Open proposals: {open}"));
            host.write(move |tx| tx.progress(&tx.configured_channel("news")?, "proposals", status)).await?;
        }
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
}
