//! Applies `retention.transcripts` to conversations.

use std::time::Duration;

use chrono::Utc;
use threadwright_host::{Host, Result};

/// One with a turn to answer, or with work that will wake it, is not quiet.
const FORGET: &str = "DELETE FROM chat_conversations WHERE julianday(spoken) < julianday(?)
                      AND id NOT IN (SELECT conversation FROM chat_inbox WHERE is_turn)
                      AND id NOT IN (SELECT conversation FROM chat_calls)";

pub(crate) async fn apply_hourly(host: Host) -> Result<()> {
    loop {
        let reloaded = host.reloaded();
        if let Some(kept_for) = host.retention().transcripts {
            host.write(move |tx| Ok(tx.execute(FORGET, [Utc::now() - kept_for])?)).await?;
        }
        let _an_hour_has_passed = tokio::time::timeout(Duration::from_hours(1), reloaded).await;
    }
}
