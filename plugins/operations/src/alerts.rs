//! Tells a channel of the bot's own errors: the first at once, and then one summary in each interval.

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use threadwright_host::{Host, Id, Message, Result, Text, Tone};

use crate::errors::{ErrorLog, Untold, shown};

/// The time of the last alert is stored, so that a bot which keeps restarting is held to the interval too.
pub(crate) const MIGRATIONS: &[&str] =
    &["CREATE TABLE operations_alert (id INTEGER PRIMARY KEY, at TEXT NOT NULL)"];

pub(crate) async fn tell(host: Host, errors: Arc<ErrorLog>, channel: Id, interval: Duration) -> Result<()> {
    let query = "SELECT max(at) FROM operations_alert";
    let mut last: Option<DateTime<Utc>> =
        host.read(move |sql| Ok(sql.query_row(query, [], |row| row.get(0))?)).await?;
    loop {
        errors.grew.notified().await;
        let left = last.and_then(|last| (last + interval - Utc::now()).to_std().ok());
        tokio::time::sleep(left.unwrap_or_default().min(interval)).await;
        let untold = errors.take_untold();
        if untold.errors.is_empty() {
            continue;
        }
        let message = alert(&host, &untold);
        let channel = channel.clone();
        let now = Utc::now();
        last = Some(now);
        host.write_retrying(move |tx| {
            tx.execute("INSERT OR REPLACE INTO operations_alert VALUES (1, ?)", [now])?;
            tx.post(&tx.configured_channel(channel.as_str())?, message)
        })
        .await?;
    }
}

fn alert(host: &Host, untold: &Untold) -> Message {
    let mut text = Text::new();
    for (error, times) in &untold.errors {
        if *times > 1 {
            text = text.plain(format!("{times} times:"));
        }
        text = text.block("", shown(host, error));
    }
    if untold.others > 0 {
        text = text.plain(format!("And {} more. ", untold.others));
    }
    Message::new(text.plain("The bot's log has the details."))
        .title("The bot ran into errors")
        .tone(Tone::Attention)
}
