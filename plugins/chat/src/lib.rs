//! Threadwright's chat plugin: conversation with an agent whose tools are the speaker's own commands.
//!
//! Each person has a conversation of their own in each place, so nobody's words are ever in a turn that runs at
//! another's tier.

mod briefing;
mod calls;
mod commands;
mod config;
mod listen;
mod queue;
mod retention;
mod store;
mod turn;

use std::sync::Arc;

pub use briefing::{Briefing, Chats, Said};
use threadwright_host::{Host, Plugin, Registry, Result, Service, Settings, Share};
use threadwright_usage::Ledger;
use threadwright_worker::Crew;

use crate::config::ChatConfig;
use crate::queue::Queue;

/// The chat plugin. It reads the `[chat]` section, and provides [`Chats`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Chat;

/// What all parts of the plugin share.
struct Core {
    host: Host,
    settings: Settings<ChatConfig>,
    crew: Service<Crew>,
    ledger: Service<Ledger>,
    chats: Arc<Chats>,
    queue: Queue,
}

impl Plugin for Chat {
    fn name(&self) -> &str {
        "chat"
    }

    fn register(&self, registry: &mut Registry) -> Result<()> {
        registry.describe_settings::<ChatConfig>("chat");
        let core = Arc::new(Core {
            host: registry.host().clone(),
            settings: registry.settings("chat", ChatConfig::parse)?,
            crew: registry.require(),
            ledger: registry.require(),
            chats: Arc::default(),
            queue: Queue::default(),
        });
        registry.migrations(&[include_str!("0001_chat.sql"), include_str!("0002_others_words.sql")]);
        registry.provide(Arc::clone(&core.chats));
        registry.listener(core.with(listen::listen));
        registry.on_event(core.with(calls::on_finished));
        registry.on_event(core.with(calls::on_work_ended));
        commands::register(&core, registry);
        registry.task("chat.retention", core.host.alone(retention::apply_hourly));
        registry.task("chat.turns", core.alone(queue::dispatch));
        registry.busy_while(core.alone(queue::is_busy));
        Ok(())
    }
}
