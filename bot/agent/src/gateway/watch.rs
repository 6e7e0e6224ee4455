//! Notices a step that fails after the provider has answered 200. Codex ends its turn normally after one.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Trouble, TroubleKind, Upstream};

/// Where the four formats say why an answer ended.
const STOP_REASONS: [&str; 3] =
    ["/choices/0/finish_reason", "/delta/stop_reason", "/candidates/0/finishReason"];

/// Follows one step's answer. An agent that stops listening is no trouble.
pub(super) struct Watch {
    latest: Arc<Mutex<Option<Trouble>>>,
    model: String,
    earlier_attempts: u32,
    has_ended: bool,
}

impl Watch {
    /// Clears the trouble of earlier steps.
    pub fn new(latest: &Arc<Mutex<Option<Trouble>>>, upstream: &Upstream) -> Self {
        let earlier_attempts = latest.lock().take().map_or(0, |earlier| earlier.attempts);
        Self { latest: Arc::clone(latest), model: upstream.name.clone(), earlier_attempts, has_ended: false }
    }

    /// Takes one event of a stream, or a whole body.
    pub fn read(&mut self, frame: &Value) {
        let found = |place: &&str| frame.pointer(place).filter(|value| !value.is_null());
        let bare = (frame["type"] == "error").then_some(frame);
        if let Some(error) = ["/error", "/response/error"].iter().find_map(found).or(bare) {
            self.fail(Trouble::in_answer(&self.model, error));
        } else if let Some(reason) = found(&"/response/incomplete_details/reason").and_then(Value::as_str) {
            let detail = format!("the answer is incomplete: {reason}");
            self.fail(Trouble::new(TroubleKind::Rejected, &self.model, &detail));
        }
        self.has_ended |=
            frame["type"] == "response.completed" || STOP_REASONS.iter().find_map(found).is_some();
    }

    /// The provider has sent all that there is to send.
    pub fn complete(&mut self) {
        self.has_ended = true;
    }

    /// Nothing more comes from the provider.
    pub fn close(&mut self) {
        if !self.has_ended {
            self.fail(Trouble::new(TroubleKind::Down, &self.model, "the stream broke off"));
        }
    }

    fn fail(&mut self, mut trouble: Trouble) {
        trouble.attempts += self.earlier_attempts;
        *self.latest.lock() = Some(trouble);
        self.has_ended = true;
    }
}
