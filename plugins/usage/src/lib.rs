//! Threadwright's usage plugin: what models cost, and budgets.

mod bill;
mod config;
mod ledger;
mod report;
mod scope;
mod standing;
mod store;
mod total;

use std::sync::Arc;

pub use bill::{Bill, Work};
pub use ledger::Ledger;
use threadwright_host::{Call, Card, Command, Host, Message, Plugin, Reading, Registry, Reply, Result, Tier};
pub use total::Total;

/// The usage plugin. It provides the [`Ledger`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Usage;

impl Plugin for Usage {
    fn name(&self) -> &str {
        "usage"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<config::Written>("budgets");
        registry.migrations(store::MIGRATIONS);
        let host = registry.host().clone();
        let budgets = registry.settings("budgets", config::Budgets::read)?;
        registry.provide(Arc::new(Ledger { host: host.clone(), budgets: budgets.clone() }));
        registry.card_handler(ledger::CARD, move |Card { id, payload, state, .. }| {
            let host = host.clone();
            async move {
                host.write_retrying(move |tx| {
                    ledger::act_on(tx, payload.as_str().unwrap_or_default(), id, &state)
                })
                .await
            }
        });
        let host = registry.host().clone();
        let today = budgets.clone();
        registry.readings(move || readings(host.clone(), scope::Scope::day(&today.get()).key));
        registry.command(report::command(budgets));
        let reopen = Command::new(
            "usage_reopen",
            "Reopen a shared budget at which an owner chose Stop",
            Tier::Owner,
            reopen,
        );
        registry.command(reopen.repeatable());
        Ok(())
    }
}

async fn reopen(call: Call) -> Result<Reply> {
    call.commit(|tx| {
        Ok(Reply::new(Message::new(match store::reopen(tx)? {
            true => "Reopened. The next work to reach such a budget asks an owner to raise it.",
            false => "No budget is stopped.",
        })))
    })
    .await
}

async fn readings(host: Host, today: String) -> Result<Vec<Reading>> {
    let total = host.read(move |sql| store::total(sql, &today)).await?;
    Ok(vec![
        Reading::new("tokens_today", "Tokens today", total.tokens() as f64),
        Reading::new("cost_today_dollars", "Known cost today", total::dollars(total.cost)),
        Reading::new("unpriced_tokens_today", "Tokens today at an unknown price", total.unpriced as f64),
    ])
}
