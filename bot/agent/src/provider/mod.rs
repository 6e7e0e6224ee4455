//! One attempt at one model call. The only module that names the client library.

mod chat;
pub(crate) mod fault;
mod frames;
mod meter;
mod options;
mod remote;
mod request;

use async_trait::async_trait;

pub(crate) use fault::{Fault, FaultKind};
pub(crate) use meter::Meter;
pub(crate) use remote::Remote;
pub(crate) use request::Request;

use crate::Answer;

/// Takes each piece of an answer's text as it arrives.
pub(crate) type OnText<'a> = &'a mut (dyn FnMut(&str) + Send);

#[async_trait]
pub(crate) trait Provider: Send + Sync {
    /// Gives a complete answer that is not empty, with the usage and cost that the provider gave. Call keys are the caller's to set.
    async fn call(&self, request: &Request, on_text: OnText<'_>) -> Result<Answer, Fault>;
}
