//! What makes a history valid. Where providers differ, the strictest one's rule applies to all.

use std::collections::HashSet;

use crate::parse::require;
use crate::request::Item;
use crate::{Request, fields, thinking};

pub(crate) fn check(request: &Request) -> Result<(), String> {
    let items = &request.items;
    require(matches!(items.first(), Some(Item::User(_))), "the history must start with a user message")?;
    require(!matches!(items.last(), Some(Item::Assistant(_))), "the history ends with the model's turn")?;
    let (mut ids, mut waiting) = (HashSet::new(), HashSet::new());
    for (position, item) in items.iter().enumerate() {
        match item {
            Item::Result { id, result } => {
                require(waiting.remove(id), &format!("orphan result `{id}`"))?;
                require(!result.text.is_empty(), "a result has empty content")?;
            }
            Item::Image(media_type, data) => {
                let known = ["image/png", "image/jpeg", "image/gif", "image/webp"];
                require(known.contains(&media_type.as_str()) && !data.is_empty(), "a picture is malformed")?;
            }
            _ if !waiting.is_empty() => break,
            Item::User(text) => require(!text.trim().is_empty(), "a user message has empty content")?,
            Item::Assistant(said) => {
                require(!matches!(items[position - 1], Item::Assistant(_)), "roles must alternate")?;
                require(
                    !said.text.trim().is_empty() || !said.calls.is_empty(),
                    "an answer has empty content",
                )?;
                for call in &said.calls {
                    require(!call.id.is_empty(), "a call has no id")?;
                    require(ids.insert(&call.id), &format!("duplicate call id `{}`", call.id))?;
                    require(is_identifier(&call.name), "a call's name is malformed")?;
                    require(call.arguments.is_object(), "a call's arguments are no JSON object")?;
                    waiting.insert(&call.id);
                }
            }
        }
    }
    require(waiting.is_empty(), &format!("call without result: {waiting:?}"))?;
    thinking::check(request)?;
    fields::check(request)
}

pub(crate) fn is_identifier(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}
