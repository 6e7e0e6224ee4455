//! Sandboxes on other machines. A [`cluster`] starts the [`runner`] somewhere, the runner dials the [`host`], and
//! from then on the two speak the [`protocol`], in which the helper's stream is one channel.
//!
//! A node keeps nothing of a sandbox. Between sandboxes its files are [`layer`]s in its state folder on the host.

mod cluster;
mod config;
mod host;
mod layer;
mod nomad;
mod protocol;
mod runner;
mod store;
mod ticket;

pub use config::NomadConfig;
pub use host::News;
pub(crate) use host::{Listener, Node, Remote};
pub(crate) use nomad::{Nomad, TokenSource};
pub(crate) use protocol::{Order, Reply};
pub use runner::run_runner;
pub(crate) use store::bring_home;
pub use store::pack_state;
