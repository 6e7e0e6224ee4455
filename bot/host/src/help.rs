//! `help`: the first steps, the topics, and each command.

use std::collections::BTreeMap;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use crate::builtin::also_if;
use crate::{Access, Arg, Button, Call, Command, Error, Message, Reply, Result, Text, Tier};

/// So many commands fit on a phone's screen. With more, it shows their topics.
const ONE_SCREEN: usize = 10;

pub(crate) fn command() -> Command {
    Command::new("help", "Show how to begin, and the commands that you can use", Tier::Member, help)
        .arg(Arg::text("command", "One command or topic to explain").optional())
        .under("general")
        .access(anyone_with_a_command)
        .routine()
        .private()
        .repeatable()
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
    let mut topics = BTreeMap::<&str, Vec<&Command>>::new();
    for command in &usable {
        topics.entry(command.topic()).or_default().push(command);
    }
    let has_room = usable.len() <= ONE_SCREEN || call.host.is_on_a_stream(&call.caller.place).await?;
    let text = match call.args.text("command").map(|name| name.trim_start_matches('/')) {
        None if has_room || call.caller.is_agent() => first_steps(&usable).line().then(by_topic(&topics)),
        None => first_steps(&usable).line().plain("Choose a topic for more."),
        Some(name) => match (
            usable.iter().find(|command| command.name() == name),
            topics.get(name.to_lowercase().as_str()),
        ) {
            (Some(command), _) => explain(command),
            (None, Some(commands)) if has_room => list(Text::new().strong(heading(name)), commands),
            (None, Some(commands)) => list_narrowly(Text::new().strong(heading(name)), commands),
            (None, None) => {
                return Err(Error::user("You have no command or topic of that name. `help` lists yours."));
            }
        },
    };
    let tier = call.host.tier_of(&call.caller.person);
    let title = tier.map_or("Your commands".to_owned(), |tier| format!("Your commands ({tier})"));
    let names: Vec<&str> = usable.iter().map(|command| command.name()).collect();
    let mut message = Message::new(text).title(title).data(json!({ "tier": tier, "commands": names }));
    for topic in topics.keys().filter(|_| !has_room) {
        let entry = Button::command(heading(topic), "help", json!({ "command": topic }));
        message = message.button(entry.in_menu("Topics").in_place());
    }
    Ok(Reply::new(message))
}

/// The [first steps](Command::first_step) among these commands, numbered.
pub(crate) fn first_steps(commands: &[&Command]) -> Text {
    let mut steps: Vec<_> =
        commands.iter().filter_map(|command| Some((command.step.as_ref()?, command.name()))).collect();
    steps.sort();
    (1..).zip(steps).fold(Text::new(), |text, (number, ((_, does), name))| {
        text.line().strong(format!("{number}.")).plain(" ").code(name).plain(format!(" {does}."))
    })
}

fn by_topic(topics: &BTreeMap<&str, Vec<&Command>>) -> Text {
    let is_mixed =
        topics.values().filter(|commands| commands[0].plugin() != crate::builtin::NAME).count() > 1;
    topics.iter().fold(Text::new(), |text, (topic, commands)| {
        list(if is_mixed { text.line().strong(heading(topic)) } else { text }, commands)
    })
}

fn heading(topic: &str) -> String {
    topic.chars().take(1).flat_map(char::to_uppercase).chain(topic.chars().skip(1)).collect()
}

fn list(text: Text, commands: &[&Command]) -> Text {
    commands.iter().fold(text, |text, command| {
        text.line().code(command.usage()).plain(format!(" {}", command.description()))
    })
}

fn list_narrowly(text: Text, commands: &[&Command]) -> Text {
    commands
        .iter()
        .fold(text, |text, command| text.line().code(command.name()).small().plain(command.description()))
}

fn explain(command: &Command) -> Text {
    let details = command.details.iter().fold(list(Text::new(), &[command]), Text::quote);
    command
        .args()
        .iter()
        .fold(details, |text, arg| text.line().strong(arg.name()).plain(format!(": {}", arg.description())))
}
