//! Threadwright's shell rules: text in, risks out. Nothing here runs a command or touches a file.
//!
//! The rules make better questions; the sandbox is the boundary.
//!
//! ```
//! use std::path::Path;
//! use threadwright_policy::{Policy, PolicyConfig, Risk, Verdict};
//!
//! let policy = Policy::new(&PolicyConfig::default(), true)?;
//! let found = policy.check_command("cargo test && git reset --hard", Path::new("/workspace"));
//! assert_eq!(found.risks(), [Risk::Destructive]);
//! assert_eq!(found.verdict(), Verdict::Ask);
//! assert_eq!(found.grants()[0].key(), "git reset --hard");
//! # Ok::<(), threadwright_policy::PolicyError>(())
//! ```

mod args;
mod assessment;
mod config;
mod paths;
mod pattern;
mod policy;
mod programs;
mod risk;
mod scan;
mod shell;

pub use assessment::{Assessment, Finding, Grant};
pub use config::{PolicyConfig, PolicyError, Rule};
pub use policy::{Policy, files_written};
pub use risk::{Risk, Verdict};
