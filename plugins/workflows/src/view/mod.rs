//! What people see of a run.

pub(crate) mod result;
pub(crate) mod tree;
pub(crate) mod words;

use serde_json::{Value, json};
use threadwright_host::Result;
use threadwright_host::rusqlite::Connection;
use threadwright_usage::{Ledger, Work};

use crate::core::Core;
use crate::run::Run;

/// What a run's agents have used, in words and for scripts, if any has called a model.
fn used(core: &Core, sql: &Connection, run: &Run) -> Result<Option<(String, Value)>> {
    let Some(ledger) = core.host.service::<Ledger>() else { return Ok(None) };
    let total = ledger.total(sql, &Work::Run(run.id))?;
    Ok((!total.is_empty()).then(|| (total.to_string(), json!(total))))
}
