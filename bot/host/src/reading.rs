//! Figures about the running bot, for `status` and the metrics.

use crate::{Host, Result};

/// One figure.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading {
    /// Its name as a metric, such as `jobs_running`. One that ends in `_bytes`, `_seconds` or `_dollars` is shown
    /// in that unit, and one that ends in `_total` only grows.
    pub name: &'static str,
    /// What people call it.
    pub label: &'static str,
    /// The figure.
    pub value: f64,
}

impl Reading {
    /// A figure under a name and a label.
    pub fn new(name: &'static str, label: &'static str, value: f64) -> Self {
        Self { name, label, value }
    }
}

impl Host {
    /// Every plugin's figures, and then the host's own. Those of a plugin that fails are left out.
    pub async fn readings(&self) -> Result<Vec<Reading>> {
        let mut readings = Vec::new();
        for read in futures::future::join_all(self.plugins().readings.iter().map(|read| read(()))).await {
            readings.extend(
                read.inspect_err(|error| tracing::warn!(%error, "some readings are missing"))
                    .unwrap_or_default(),
            );
        }
        let query = "SELECT (SELECT count(*) FROM cards WHERE open),
                            (SELECT count(*) FROM outbox WHERE sent_version < version AND class != 'progress'),
                            page_count * page_size FROM pragma_page_count, pragma_page_size";
        let (cards, unsent, store): (f64, f64, f64) =
            self.read(move |sql| Ok(sql.query_row(query, [], |row| row.try_into())?)).await?;
        readings.extend([
            Reading::new("cards_open", "Open cards", cards),
            Reading::new("messages_unsent", "Unsent messages", unsent),
            Reading::new("store_bytes", "Store", store),
            Reading::new("disk_free_bytes", "Free disk", self.free_disk()?.as_u64() as f64),
        ]);
        Ok(readings)
    }
}
