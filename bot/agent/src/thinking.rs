//! How hard a model thinks, and how each model is told.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Api, ModelConfig};

/// How hard a model thinks before it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Thinking {
    /// As little as the provider allows.
    Off,
    /// Hardly.
    Minimal,
    /// Briefly.
    Low,
    /// For a while.
    Medium,
    /// At length.
    High,
    /// Longer still.
    XHigh,
    /// As long as the provider allows.
    Max,
}

impl Thinking {
    /// As the config spells it. Providers spell all but `off` the same way.
    pub fn name(self) -> &'static str {
        match self {
            Self::Off => "off",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::XHigh => "xhigh",
            Self::Max => "max",
        }
    }
}

/// How a model is told to think in Anthropic's and Gemini's formats. OpenAI's have only levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ThinkingStyle {
    /// By the name of a level.
    Level,
    /// By a number of tokens.
    Budget,
}

/// What a request says about thinking, in terms that its model takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Anthropic's `disabled`, OpenAI's `none`, or a Gemini budget of 0.
    Off,
    /// Anthropic's adaptive thinking with this effort, OpenAI's effort, or Gemini's level. Never `Off`.
    Level(Thinking),
    /// So many tokens, which fit in the answer. Only in Anthropic's and Gemini's formats.
    Budget(u32),
}

impl ModelConfig {
    /// The most that this model has of `asked`, or else its least. `None` if it has no levels.
    pub fn nearest_thinking(&self, asked: Thinking) -> Option<Thinking> {
        let levels = || self.thinking_levels.iter().copied();
        // Someone who asks for a little thinking does not get none.
        let fits = |level: &Thinking| *level <= asked && (*level != Thinking::Off || asked == Thinking::Off);
        let least = || levels().filter(|level| *level != Thinking::Off).min();
        levels().filter(fits).max().or_else(least)
    }

    /// What to send for a level. `None`: say nothing about thinking.
    pub fn effort(&self, asked: Thinking) -> Option<Effort> {
        let level = self.nearest_thinking(asked)?;
        if level == Thinking::Off {
            return Some(Effort::Off);
        }
        if self.thinking_style == ThinkingStyle::Level || !matches!(self.api, Api::Anthropic | Api::Gemini) {
            return Some(Effort::Level(level));
        }
        let room = self.output_limit().unwrap_or(u32::MAX);
        let budgets = [(Thinking::High, 24_000), (Thinking::Medium, 8000), (Thinking::Minimal, 1024)];
        let fitting = budgets.into_iter().find(|&(from, tokens)| level >= from && tokens < room);
        fitting.map(|(_, tokens)| Effort::Budget(tokens))
    }
}
