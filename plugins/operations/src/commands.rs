//! `status` and `config_reload`.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value, json};
use threadwright_host::{
    Call, Command, Message, Reading, Registry, Reloaded, Reply, Result, Text, Tier, Tone,
};

use crate::errors::{ErrorLog, shown};
use crate::health;

pub(crate) fn register(registry: &mut Registry, errors: &Arc<ErrorLog>) {
    let errors = Arc::clone(errors);
    let show = Command::new("status", "Show how the bot is doing", Tier::Owner, move |call| {
        status(call, Arc::clone(&errors))
    });
    registry.command(show.private().urgent().repeatable());
    let reload = Command::new("config_reload", "Read the config file again", Tier::Owner, reload);
    registry.command(reload.private().repeatable());
}

async fn status(call: Call, errors: Arc<ErrorLog>) -> Result<Reply> {
    let host = call.host();
    let problems = health::problems(host).await;
    let readings = match host.readings().await {
        // The problems say why.
        Err(_) if !problems.is_empty() => Vec::new(),
        readings => readings?,
    };
    let mut text = problems.iter().fold(Text::new(), |text, problem| text.line().then(Text::prose(problem)));
    for reading in readings.iter().filter(|reading| reading.name != health::CONNECTED) {
        text = text.line().plain(format!("{}: ", reading.label)).strong(figure(reading));
    }
    if let Some((at, error)) = errors.latest() {
        text = text.line().plain("Latest error, ").time(at).plain(":").block("", shown(host, &error));
    }
    let figures: Map<_, _> = readings.iter().map(|it| (it.name.to_owned(), Value::from(it.value))).collect();
    let (verdict, tone) =
        if problems.is_empty() { ("is well", Tone::default()) } else { ("needs a look", Tone::Attention) };
    let message =
        Message::new(text).title(format!("Threadwright {} {verdict}", env!("CARGO_PKG_VERSION"))).tone(tone);
    Ok(Reply::new(message.data(json!({ "problems": problems, "readings": figures }))))
}

fn figure(&Reading { name, value, .. }: &Reading) -> String {
    match name.rsplit('_').next() {
        Some("bytes") => bytesize::ByteSize::b(value as u64).to_string(),
        Some("dollars") => format!("${value:.2}"),
        Some("seconds") => {
            let whole = humantime::format_duration(Duration::from_secs(value as u64)).to_string();
            whole.split(' ').take(2).collect::<Vec<_>>().join(" ")
        }
        _ => value.to_string(),
    }
}

async fn reload(call: Call) -> Result<Reply> {
    let reloaded = call.host().reload(Some(&call.caller().person)).await?;
    Ok(Reply::new(Message::new(Text::prose(&describe(&reloaded))).data(json!(reloaded))))
}

pub(crate) fn describe(reloaded: &Reloaded) -> String {
    let mut said = match reloaded.applied.is_empty() {
        true => "Reloaded.".to_owned(),
        false => format!("Reloaded. Now in force: `{}`.", reloaded.applied.join("`, `")),
    };
    if !reloaded.needs_restart.is_empty() {
        said += &format!(" Only after a restart: `{}`.", reloaded.needs_restart.join("`, `"));
    }
    said
}
