//! What a script may ask of the host.

use serde::{Deserialize, Serialize};
use serde_json::Value;

const LONGEST_PROMPT: usize = 100_000;
const LARGEST_OPTIONS: usize = 30_000;

/// This is stored: add fields with defaults, and rename nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Request {
    Agent { prompt: String, options: Box<Options> },
    Job(i64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Options {
    pub label: Option<String>,
    pub phase: String,
    pub repo: Option<String>,
    pub model: Option<String>,
    pub worker: Option<String>,
    pub skills: Vec<String>,
    pub tools: Option<Vec<String>>,
    pub write: bool,
    pub change: Option<Seen>,
    pub schema: Option<Value>,
}

/// The commit of a job that an agent is to look at.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Seen {
    pub job: i64,
    pub repo: String,
    pub sha: String,
}

impl Request {
    /// The error is for the script's author.
    pub(super) fn read(json: &str, default_repo: Option<&str>) -> Result<Self, String> {
        let parsed = serde_json::from_str::<Value>(json).and_then(Self::deserialize);
        let mut request = parsed.map_err(|error| format!("agent() has a wrong option: {error}."))?;
        let Self::Agent { prompt, options } = &mut request else { return Ok(request) };
        let seen = options.change.as_ref().map(|change| change.repo.as_str());
        options.repo = options.repo.as_deref().or(seen).or(default_repo).map(str::to_lowercase);
        let length = prompt.chars().count();
        let problem = if prompt.trim().is_empty() {
            "needs a prompt".to_owned()
        } else if length > LONGEST_PROMPT {
            format!("has a prompt of {length} characters, and the most is {LONGEST_PROMPT}")
        } else if serde_json::to_string(options).is_ok_and(|json| json.len() > LARGEST_OPTIONS) {
            format!("has more than {LARGEST_OPTIONS} bytes of options")
        } else if options.repo.is_none() {
            "needs a repository: give it `repo`, or give the run one".to_owned()
        } else if options.write && options.change.is_some() {
            "takes `change` or `write`, not both".to_owned()
        } else if options.schema.as_ref().is_some_and(|schema| !schema.is_object()) {
            "takes an object as its `schema`".to_owned()
        } else {
            return Ok(request);
        };
        Err(format!("agent() {problem}."))
    }
}
