//! The `[policy]` section, and what can be wrong with it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Risk, Verdict};

/// The `[policy]` section of the config.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PolicyConfig {
    /// Globs, relative to the workspace, of files that are written only after asking.
    pub protected_paths: Vec<String>,
    /// Verdicts that replace the defaults.
    pub risks: BTreeMap<Risk, Verdict>,
    /// Further rules. Plugins append theirs before the policy is built.
    pub rules: Vec<Rule>,
}

/// A verdict for the commands that match a pattern.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub(crate) pattern: String,
    pub(crate) verdict: Verdict,
    pub(crate) reason: String,
    #[serde(default)]
    pub(crate) matches: Vec<String>,
    #[serde(default)]
    pub(crate) not_matches: Vec<String>,
}

impl Rule {
    /// A rule such as `Rule::new("make deploy", Verdict::Ask, "This deploys to staging.")`.
    pub fn new(pattern: impl Into<String>, verdict: Verdict, reason: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), verdict, reason: reason.into(), matches: vec![], not_matches: vec![] }
    }

    /// Adds a command that the pattern must match, checked when the policy is built.
    #[must_use]
    pub fn matches(mut self, example: impl Into<String>) -> Self {
        self.matches.push(example.into());
        self
    }

    /// Adds a command that the pattern must not match, checked when the policy is built.
    #[must_use]
    pub fn not_matches(mut self, example: impl Into<String>) -> Self {
        self.not_matches.push(example.into());
        self
    }
}

/// Why a policy could not be built.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// A rule's pattern, reason or example is wrong.
    #[error("policy rule {number} (`{pattern}`): {problem}")]
    Rule {
        /// Its place among the rules, from 1.
        number: usize,
        /// Its pattern.
        pattern: String,
        /// What is wrong, and the fix.
        problem: String,
    },
    /// An entry of `protected_paths` is wrong.
    #[error("policy.protected_paths: `{glob}` cannot be used: {problem}")]
    ProtectedPath {
        /// The entry.
        glob: String,
        /// What is wrong with it.
        problem: String,
    },
}
