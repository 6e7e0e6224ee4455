//! Threadwright's usage plugin: what models cost, and budgets.

mod ledger;

use std::sync::Arc;

pub use ledger::{Bill, Ledger, Total, Work};
use threadwright_host::{Plugin, Registry, Result};

/// The usage plugin. It provides the [`Ledger`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Usage;

impl Plugin for Usage {
    fn name(&self) -> &str {
        "usage"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.migrations(&["CREATE TABLE usage (work TEXT NOT NULL, run TEXT, tokens INTEGER NOT NULL)"]);
        registry.provide(Arc::new(Ledger {}));
        Ok(())
    }
}
