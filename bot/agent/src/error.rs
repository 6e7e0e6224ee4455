//! What can go wrong, worded for the person who has to fix it.

use crate::DriverError;

/// A model cannot be set up or used as configured.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field appears in its variant's message")]
pub enum ConfigError {
    /// A section contradicts itself or lacks something.
    #[error("[models.{name}]: {problem}")]
    Invalid { name: String, problem: String },
    /// The config has no models and the environment no usual key.
    #[error(
        "No model is set up. Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY \
         in the bot's environment, or add [models.default] to the config, then restart."
    )]
    NoModel,
    /// No section has that name.
    #[error("The config has no [models.{name}]. Add it, or use one of: {}.", known.join(", "))]
    NotConfigured { name: String, known: Vec<String> },
    /// The model's key could not be read.
    #[error("Model `{name}` has no usable key: {problem}. Fix that, then restart.")]
    NoKey { name: String, problem: String },
}

/// Why a run ended without an answer. `model` is the name in the config, and `detail` holds the
/// provider's own words, shortened and redacted. The transcript can be resumed after any of these.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each field appears in its variant's message")]
pub enum AgentError {
    /// The provider did not accept the key.
    #[error("Model `{model}` did not accept the key. Check `key_env` or `key_file` for it. ({detail})")]
    BadKey { model: String, detail: String },
    /// The provider has no such model, or no such route.
    #[error(
        "The provider does not know model `{model}`. Check its `model`, `api` and `base_url`. ({detail})"
    )]
    UnknownModel { model: String, detail: String },
    /// The account has no credit or quota left.
    #[error("Model `{model}` is out of quota or credit. Top up the account or use another model. ({detail})")]
    Quota { model: String, detail: String },
    /// The model or a content filter declined.
    #[error("Model `{model}` refused, or a content filter stopped it. Reword the task. ({detail})")]
    Refused { model: String, detail: String },
    /// The model kept answering with nothing.
    #[error("Model `{model}` gave an empty answer. Try again, or use another model.")]
    Empty { model: String },
    /// Answer after answer hit the token limit.
    #[error(
        "The answer of model `{model}` was cut off by the token limit, so none of it was used. \
         Raise its `max_output`, or ask for smaller steps."
    )]
    CutOff { model: String },
    /// The model kept writing its calls into its words.
    #[error(
        "Model `{model}` writes its tool calls as plain text, so its server parses no tool calls. Turn that on \
         in the server (llama.cpp: `--jinja`; vLLM: `--enable-auto-tool-choice`), or use a model that has tools."
    )]
    CallsAsText { model: String },
    /// Retries did not help.
    #[error("Model `{model}` is unavailable (attempts: {attempts}). Try again later. ({detail})")]
    Unavailable { model: String, attempts: u32, detail: String },
    /// Compacting could not make the history fit.
    #[error(
        "The task does not fit in the context of model `{model}`. Shorten it, or use a model with a \
         larger context. ({detail})"
    )]
    ContextFull { model: String, detail: String },
    /// The request failed in a way that no retry or repair changed.
    #[error("The request to model `{model}` failed. Check its section in the config. ({detail})")]
    Rejected { model: String, detail: String },
    /// The model is going round in circles.
    #[error("Stopped: the same `{tool}` call failed {times} times. Say how to go on. (Last error: {detail})")]
    Repeating { tool: String, times: usize, detail: String },
    /// [`Driver::before_model_call`](crate::Driver::before_model_call) said no, with this sentence.
    #[error("{0}")]
    Halted(String),
    /// There is no user message to answer.
    #[error("There is no task to work on. Say what to do.")]
    NoTask,
    /// [`Driver::record`](crate::Driver::record) failed.
    #[error("Stopped, because the transcript could not be saved: {0}")]
    Record(#[source] DriverError),
}
