//! Threadwright's models, transcript and tool loop. It knows no chat surface, store or sandbox:
//! [`Models`] turns config into a [`Model`], and a [`Run`] drives that model through a [`Driver`].

mod catalogue;
mod compact;
mod config;
mod driver;
mod error;
pub mod gateway;
mod history;
mod image;
mod models;
mod price;
mod provider;
mod repair;
mod retry;
mod run;
mod scale;
mod schema;
mod seal;
mod sight;
mod step;
mod text;
mod thinking;
mod transcript;

pub use config::{Api, ModelConfig};
pub use driver::{Driver, DriverError, Event, Prepared, Steering, ToolDefinition, ToolResult};
pub use error::{AgentError, ConfigError};
pub use image::Image;
pub use models::{Model, Models};
pub use price::{Money, Price};
pub use run::{Outcome, Run};
pub use thinking::{Effort, Thinking, ThinkingStyle};
pub use transcript::{Answer, Entry, Opaque, Spend, ToolCall, Usage};
