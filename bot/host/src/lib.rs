//! The plugin host: commands and their gate, tiers, cards, the outbox, the store and the audit record.
//!
//! It knows no Discord, git or model. A [`Plugin`] contributes through a [`Registry`]; a
//! [`surface::Surface`] carries what people say and see.
//!
//! ```
//! use threadwright_host::{Arg, Command, Message, Plugin, Registry, Reply, Result, Tier};
//!
//! struct Greeter;
//!
//! impl Plugin for Greeter {
//!     fn name(&self) -> &str {
//!         "greeter"
//!     }
//!
//!     fn register(&self, registry: &mut Registry) -> Result<()> {
//!         let greet = Command::new("greet", "Say hello", Tier::Member, async |call| {
//!             Ok(Reply::new(Message::new(format!("Hello, {}.", call.required("name")?))))
//!         });
//!         registry.command(greet.arg(Arg::text("name", "Whom to greet")));
//!         Ok(())
//!     }
//! }
//! ```

mod arrival;
pub mod audit;
mod backup;
mod builtin;
mod card;
mod checkup;
mod command;
mod config;
mod error;
mod events;
mod gate;
mod guard;
mod help;
mod host;
mod listen;
mod material;
mod message;
mod outbox;
mod people;
mod place;
mod plugin;
mod presence;
mod reading;
mod redact;
mod sharing;
mod shown;
mod store;
pub mod surface;
mod surfaces;
mod text;
pub mod typed;
pub mod words;

pub use backup::{Archive, Backup};
pub use card::{Answer, Approvers, Card, CardId, CardState, Choice, NewCard};
pub use checkup::{Finding, Severity};
pub use command::{Access, Arg, ArgKind, Args, Call, Command, Reply, Suggestion};
pub use config::{Config, ConfigError, Reloaded, Retention, SecretSource, Settings};
pub use error::{Error, Result};
pub use events::Event;
pub use gate::{Admitted, CallFinished, Hold, Invocation, Invoked, Outcome, Press, Refusal, WorkEnded};
pub use host::Host;
pub use listen::{Heard, Hearing, InboundMessage};
pub use material::{Material, Upload};
pub use message::{Button, ButtonStyle, File, Message, Tone};
pub use people::{Audience, Caller, ChannelInfo, Id, Mention, Person, Tier, Via};
pub use place::PlaceId;
pub use plugin::{Plugin, Registry, Service};
pub use reading::Reading;
pub use redact::Redactor;
pub use rusqlite;
pub use sharing::Share;
pub use store::{Json, Tx};
pub use surfaces::Attachment;
pub use text::{Span, Text, reveal_hidden};
pub use threadwright_support::schema;
