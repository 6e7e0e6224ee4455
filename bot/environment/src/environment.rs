//! What is proposed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Requirement;

/// All that a repository needs in order to be built and tested. Every command is bash, started in the checkout's root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// By name: `node`, `npm`, `pnpm`, `yarn`, `bun`, `python`, `uv`, `poetry`, `pdm`, `go`, `rust`, `java`, `maven`,
    /// `gradle`, `ruby`, `cmake`, `meson`, `ninja`, `make`, `postgresql` or `redis`.
    pub toolchains: BTreeMap<String, Toolchain>,
    /// A script that installs the dependencies and stops at its first failure. Empty if there is nothing to install.
    pub setup: String,
    /// The files whose change calls for running `setup` again, sorted.
    pub inputs: Vec<String>,
    /// In the order in which to run them.
    pub checks: Vec<Check>,
    /// Servers that the tests expect.
    pub services: Vec<Service>,
    /// Variables for setup, workers and checks. Values are literal.
    pub env: BTreeMap<String, String>,
    /// How to serve its web app, if it has one.
    pub preview: Option<Preview>,
    /// What was left out or changed, and why, in plain sentences.
    pub notes: Vec<String>,
}

/// A runtime, build tool or package manager that must be on `PATH`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Toolchain {
    /// The versions that will do.
    pub version: Requirement,
    /// The path of the file that says so.
    pub source: String,
}

/// One command whose exit status judges a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// Short, and unique in its environment.
    pub name: String,
    /// The command.
    pub run: String,
    /// What it looks at.
    pub kind: CheckKind,
}

/// What a check looks at. Any kind but `Test` may be left out if it fails on the untouched base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    /// Compiles or bundles.
    Build,
    /// Lints, or checks the format.
    Lint,
    /// Checks types.
    Types,
    /// Runs tests.
    Test,
}

/// A server that runs inside the sandbox, beside the checks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Service {
    /// Starts it, and stays in the foreground.
    pub run: String,
    /// Succeeds once it answers.
    pub ready: String,
}

/// A web app to look at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preview {
    /// The command that serves it, after setup.
    pub run: String,
    /// Where it listens on `localhost`, 1024 or above.
    pub port: u16,
    /// The pages to take pictures of, at most ten. With none, that is `/`.
    #[serde(default)]
    pub paths: Vec<String>,
}
