//! Gives a sandbox the toolchains that a repository needs: the operator's own where they fit, and else ones that
//! the host installs into a store, without root.
//!
//! Make one [`Toolchains`], have it [`provide`](Toolchains::provide) a repository's needs, and
//! [`add`](Provided::add_to) the answer to each sandbox's spec. Of a repository, only names from a fixed list and
//! version numbers ever reach an installer.

mod catalog;
mod certificates;
mod install;
mod own;
mod provided;
mod store;
mod toolchains;
mod version;

pub use catalog::names;
pub use provided::{Origin, Provided, Tool};
pub use toolchains::{Finding, Needs, Progress, Toolchains};
