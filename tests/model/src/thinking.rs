//! Signs thinking, and checks it when it comes back.
//!
//! Anthropic's "Preserved thinking" page gives the rules. A block is bound to the system prompt, the tools and all
//! messages before it, and to the thinking before it. Thinking may be removed from the start, but not the middle.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::parse::require;
use crate::request::{Item, Said};
use crate::{Api, Request};

const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// A block of thinking in a request.
#[derive(Clone, Debug)]
pub(crate) struct Thought {
    pub signature: String,
    /// How many of its answer's calls come before it.
    pub position: usize,
}

/// Where a conversation stands, for the thinking that comes next.
struct Binding {
    api: Api,
    prefix: DefaultHasher,
    /// The prefix of the latest answer that has its thinking.
    previous: Option<u64>,
}

impl Binding {
    fn new(request: &Request) -> Self {
        let mut prefix = DefaultHasher::new();
        (&request.system, &request.body["tools"]).hash(&mut prefix);
        Self { api: request.api, prefix, previous: None }
    }

    fn pass(&mut self, item: &Item) {
        if matches!(item, Item::Assistant(said) if !said.thoughts.is_empty()) {
            self.previous = Some(self.prefix.finish());
        }
        match item {
            Item::User(text) | Item::Image(_, text) => text.hash(&mut self.prefix),
            Item::Result { id, result } => (id, &result.text, result.is_error).hash(&mut self.prefix),
            Item::Assistant(said) => (&said.text, &said.calls).hash(&mut self.prefix),
        }
    }

    /// In hex, which is base 64 as well: the format, the place, the prefix and the previous prefix.
    fn sign(&self, position: usize, count: usize) -> String {
        let (prefix, previous) = (self.prefix.finish(), self.previous.unwrap_or(0));
        format!("{:04x}{position:04x}{count:04x}{prefix:016x}{previous:016x}", self.api as u8)
    }
}

/// The signatures of an answer with `count` blocks of thinking, one before each call.
pub(crate) fn signatures(request: &Request, count: usize) -> Vec<String> {
    let mut binding = Binding::new(request);
    request.items.iter().for_each(|item| binding.pass(item));
    (0..count).map(|position| binding.sign(position, count)).collect()
}

pub(crate) fn check(request: &Request) -> Result<(), String> {
    let mut binding = Binding::new(request);
    for item in &request.items {
        if let Item::Assistant(said) = item {
            check_answer(request, said, &binding)?;
        }
        binding.pass(item);
    }
    Ok(())
}

fn check_answer(request: &Request, said: &Said, binding: &Binding) -> Result<(), String> {
    let is_gemini = request.api == Api::Gemini;
    let must_be_signed = is_gemini && !said.calls.is_empty() && !request.model.contains("gemini-2");
    require(!must_be_signed || !said.thoughts.is_empty(), "missing thinking signature")?;
    let is_bound = (request.api == Api::Anthropic || request.is_routed()) && !request.model.contains("-4");
    for Thought { signature, position } in &said.thoughts {
        if is_gemini && signature == NO_SIGNATURE {
            continue;
        }
        let expected = binding.sign(*position, said.thoughts.len());
        let agrees = |range: std::ops::Range<usize>| signature.get(range.clone()) == expected.get(range);
        require(agrees(0..4), "invalid thinking signature")?;
        require(agrees(4..12), "`thinking` blocks cannot be modified")?;
        let fits = agrees(12..28) && (binding.previous.is_none() || agrees(28..44));
        require(fits || !is_bound, "the `thinking` block is bound to a different conversation")?;
    }
    Ok(())
}
