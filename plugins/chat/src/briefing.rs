//! What other plugins add to a person's message before the model reads it.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::RwLock;
use threadwright_host::{Caller, Result};

/// A person's message to an agent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Said {
    /// Who wrote it, and where.
    pub caller: Caller,
    /// The agent's name in the config, or `default`.
    pub agent: String,
    /// What they wrote.
    pub text: String,
}

/// Adds what the agent should know to answer a message. Others in the channel will read its answer.
#[async_trait]
pub trait Briefing: Send + Sync {
    /// The text to add, if any. It stays in the conversation, and is not repeated while the model has it. An
    /// error is logged, and the turn goes on.
    async fn brief(&self, said: &Said) -> Result<Option<String>>;
}

/// The service. Ask for it with `registry.require::<Chats>()`.
#[derive(Default)]
pub struct Chats(RwLock<Vec<Arc<dyn Briefing>>>);

impl Chats {
    /// Has every turn briefed from now on. Call it when the plugin starts.
    pub fn brief_with(&self, briefing: Arc<dyn Briefing>) {
        self.0.write().push(briefing);
    }

    pub(crate) async fn brief(&self, said: &Said) -> Vec<String> {
        let briefings = self.0.read().clone();
        let mut texts = Vec::new();
        for briefing in briefings {
            match briefing.brief(said).await {
                Ok(text) => texts.extend(text),
                Err(error) => tracing::warn!(%error, "a turn goes without a briefing"),
            }
        }
        texts
    }
}
