//! Small things that many of Threadwright's crates need. Nearly all of them wait for this one to build, so it
//! depends on little.

mod backoff;
mod errors;
mod machine;
mod paths;
pub mod schema;
mod secret;
pub mod text;
mod urls;

pub use backoff::backoff;
pub use errors::root_cause;
pub use machine::{DiskSpace, disk_space, find_on_path};
pub use paths::relative_path;
pub use secret::{SecretError, SecretSource};
pub use urls::is_loopback;
