//! A scripted model server that is as strict as the real providers, in four wire formats.
//!
//! It answers by what a request holds, never by when it arrives. The script is the one whose phrase is in
//! the first user message (or else the system prompt), and the step is the number of answers that the
//! history has so far. So concurrent jobs, retries, restarts, follow-ups and compaction all just work.
//!
//! ```no_run
//! # async fn example() {
//! use scripted_model::{Fault, Gate, ScriptedModel};
//!
//! let model = ScriptedModel::start().await;
//! let gate = Gate::new();
//! let script = model.script("fix the typo").read("README.md").fault(Fault::Dropped).bash("make");
//! let script = script.wait(&gate).say("Done.");
//! // Start a job against `model.base_url()`, then:
//! gate.reached().await;
//! gate.release();
//! assert_eq!(script.tool_results().len(), 2);
//! model.assert_no_violations();
//! # }
//! ```

#![allow(clippy::unwrap_used, clippy::expect_used, reason = "a broken test server should fail its test")]

mod cues;
mod fault;
mod fields;
mod parse;
mod request;
mod rules;
mod script;
mod server;
mod stream;
mod thinking;

pub use fault::Fault;
pub use request::{Api, Request, ToolResult};
pub use script::{Call, Gate, Script};
pub use server::ScriptedModel;
