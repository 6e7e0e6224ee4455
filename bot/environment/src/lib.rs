//! Works out how a repository is built and tested, from what its files already say. Does no I/O.
//!
//! Fill a [`Tree`] with every path and the texts that [`wanted`] asks for, and call [`propose`]. A proposal is only a
//! guess, and it holds the repository's own text: run it in a sandbox. [`read_test_output`] and [`faults`] are what it
//! takes to prove one. [`TestResults`], [`Parting`] and [`Findings`] are what it takes to judge a change by its tests.

mod causes;
mod ci;
mod ecosystems;
mod environment;
mod faults;
mod parting;
mod project;
mod propose;
mod requirement;
mod results;
mod services;
mod shell;
mod test_output;
mod text;
mod tree;
mod unreached;
mod versions;

pub use causes::cause_of_failure;
pub use environment::{Check, CheckKind, Environment, Preview, Service, Toolchain};
pub use faults::{Fault, faults};
pub use parting::{ChangedFile, Graft, Parting, is_test_file, names_tests, only_lints};
pub use propose::propose;
pub use requirement::{BadRequirement, Requirement};
pub use results::{BadResults, Findings, Names, Run, Status, TestResults};
pub use test_output::{TestRun, read_test_output};
pub use tree::{LONGEST_TEXT, Tree, wanted};
pub use unreached::{Unreached, unreached};
