//! The `[policy]` section, and what can be wrong with it.

use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};

use crate::{Risk, Verdict};

/// The shell rules, which decide whether a worker's command runs, waits for a card or is refused. `threadwright policy
/// check` tries them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct PolicyConfig {
    /// Globs, relative to the workspace, of files that a worker may change only after a card. One without a slash
    /// matches at any depth, and a folder covers all in it. Reading is free.
    pub protected_paths: Vec<String>,
    /// The verdict for each kind of risk. The defaults are those in a sandbox.
    #[schemars(schema_with = "risks_schema")]
    pub risks: BTreeMap<Risk, Verdict>,
    /// Your own rules. The strictest match wins, so to relax a risk, use `risks`.
    pub rules: Vec<Rule>,
}

/// One key for each risk, with the risk's own description and default verdict.
fn risks_schema(generator: &mut SchemaGenerator) -> Schema {
    let risks = Risk::json_schema(generator).to_value();
    let mut keys = Map::new();
    for variant in risks["oneOf"].as_array().into_iter().flatten() {
        let Ok(risk) = Risk::deserialize(&variant["const"]) else { continue };
        let meaning = variant["description"].as_str().unwrap_or_default();
        let unconfined = risk.default_verdict(false);
        let mut key = Verdict::json_schema(generator).to_value();
        key["description"] = json!(format!("{meaning} With no sandbox, the default is `\"{unconfined}\"`."));
        key["default"] = json!(risk.default_verdict(true));
        keys.insert(risk.to_string(), key);
    }
    json_schema!({ "type": "object", "additionalProperties": false, "properties": keys })
}

/// A verdict for the commands that match a pattern.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// The words of a command, such as `"make deploy"`. Each is a glob, with `|` between alternatives.
    pub(crate) pattern: String,
    /// What happens to a command that matches.
    pub(crate) verdict: Verdict,
    /// Why, in words for the card or the worker.
    pub(crate) reason: String,
    /// Commands that the pattern must match. They are tried when the config is read.
    #[serde(default)]
    pub(crate) matches: Vec<String>,
    /// Commands that it must not match.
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
