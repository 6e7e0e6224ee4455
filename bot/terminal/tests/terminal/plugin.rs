//! The commands that the tests type. Between them, they make every kind of message.

use std::sync::Arc;

use serde_json::json;
use threadwright_host::{
    Arg, Button, Call, Choice, Command, Error, Hearing, Message, NewCard, PlaceId, Plugin, Registry, Reply,
    Result, Suggestion, Text, Tier, Tone,
};
use tokio::sync::Semaphore;

pub struct TestPlugin;

impl Plugin for TestPlugin {
    fn name(&self) -> &str {
        "test"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        let say = Command::new("say", "Repeat some words", Tier::Member, async |call| {
            let (to, words) = (call.required("to")?, call.required("words")?);
            Ok(Reply::new(Message::new(format!("{to}: {words}")).data(json!(call.args()))))
        });
        let to = Arg::text("to", "Who is told").suggest(async |_, typed| {
            let names = ["cats", "crows", "guinea pigs"].into_iter().filter(|name| name.starts_with(&typed));
            Ok(names.map(|name| Suggestion::new(name, name)).collect())
        });
        let to = to.implied(|caller| (caller.place.as_str() == "hutch").then(|| "guinea pigs".into()));
        let echo = Command::new("with_json", "Show a value", Tier::Owner, async |call| {
            Ok(Reply::new(Message::new(json!(call.args().value("value")).to_string())))
        });
        registry.command(echo.arg(Arg::json("value", "Any", json!({}))).arg(Arg::flag("loud", "Shout")));
        registry.command(say.arg(to).arg(Arg::long_text("words", "What")).arg(Arg::flag("loud", "Shout")));

        registry.command(Command::new("offer", "Offer to say something", Tier::Member, async |_| {
            let tell = Button::command("Tell them", "say", json!({ "to": "cats" }));
            Ok(Reply::new(Message::new("The cats are listening.").button(tell)))
        }));

        let deploy = Command::new("deploy", "Ask first", Tier::Admin, async |call| {
            call.commit(|tx| tx.retire("report", "It is deployed.").map(|()| done("Deployed."))).await
        });
        registry.command(deploy.hold("It goes live."));
        registry.command(Command::new("ask", "Put a question", Tier::Owner, ask));
        registry.command(Command::new("report", "Attach a diff", Tier::Owner, report));
        let step = Command::new("step", "Move a job's progress on", Tier::Owner, step);
        registry
            .command(step.arg(Arg::text("state", "Its state")).arg(Arg::integer("count", "Steps so far")));

        let releases = Arc::new(Semaphore::new(0));
        let awaited = releases.clone();
        registry.command(Command::new("wait", "Run until released", Tier::Member, move |call| {
            wait(call, awaited.clone())
        }));
        let release = Command::new("release", "Let one wait end", Tier::Member, move |_| {
            releases.add_permits(1);
            async { Ok(done("Released.")) }
        });
        registry.command(release.urgent());

        registry.listener(async |heard| {
            let (place, text) = (heard.caller.place.clone(), Text::from("Heard:").quote(&heard.text));
            if place.as_str() != "job-1" {
                return Ok(Hearing::Ignored);
            }
            heard.commit(move |tx| tx.post(&place, Message::new(text)).map(|()| Hearing::Taken)).await
        });
        Ok(())
    }
}

fn done(text: &str) -> Reply {
    Reply::new(Message::new(text).tone(Tone::Good))
}

async fn ask(call: Call) -> Result<Reply> {
    let question = Message::new("Tabs or spaces?").title("A question");
    let choices =
        vec![Choice::new("tabs", "Tabs"), Choice::new("answer", "Write an answer").written("Answer")];
    let card = NewCard::new(format!("ask:{}", call.id()), "question", &call.caller().place, question);
    call.commit(move |tx| tx.open_card(card.choices(choices)).map(|_| done("Asked."))).await
}

async fn report(_: Call) -> Result<Reply> {
    let message = Message::new(Text::from("One file changed:").block("", "a.txt | 2 +-")).title("Report");
    let message = message.file("change.diff", "@@ -1 +1 @@\n-old\n+new \x1b[2J\n").tag("report");
    Ok(Reply::new(message.button(Button::command("Deploy", "deploy", json!({})).approving("command"))))
}

async fn step(call: Call) -> Result<Reply> {
    let (state, count) = (call.required("state")?.to_owned(), call.args().integer("count").unwrap_or(0));
    let steps: Vec<String> = ((count - 2).max(1)..=count).map(|number| format!("step {number}")).collect();
    let text = steps.iter().fold(Text::from(state.as_str()), |text, step| text.line().plain(step));
    let data = json!({ "job": 1, "state": state, "steps": steps, "step_count": count });
    let progress = Message::new(text).title("Job 1").data(data);
    let progress = match state.as_str() {
        "done" => progress.tone(Tone::Good),
        _ => progress.tone(Tone::Working).button(Button::command("Release", "release", json!({}))),
    };
    let parent = call.caller().place.clone();
    call.commit(move |tx| {
        let place =
            if state == "queued" { tx.thread(&parent, "job-1", "Job 1")? } else { PlaceId::channel("job-1") };
        tx.progress(&place, "job-1", progress)?;
        Ok(Reply::new(Message::new(Text::from("See ").place(&place).plain("."))))
    })
    .await
}

async fn wait(call: Call, releases: Arc<Semaphore>) -> Result<Reply> {
    let place = call.caller().place.clone();
    call.host().write(move |tx| tx.post(&place, Message::new("Waiting."))).await?;
    tokio::select! {
        release = releases.acquire() => release.map_err(Error::fault)?.forget(),
        () = call.host().stopping() => return Err(Error::user("Cut short.")),
    }
    Ok(done("Waited."))
}
