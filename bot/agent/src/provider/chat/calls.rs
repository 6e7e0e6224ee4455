//! Joins the streamed pieces of tool calls. Servers number calls from one, give them all one number, or give
//! none; and they repeat, change or leave out ids.

use serde_json::{Map, Value, json};

use crate::ToolCall;
use crate::provider::reply::tool_call;
use crate::provider::text;

#[derive(Default)]
pub(super) struct Calls(Vec<Partial>);

#[derive(Default)]
struct Partial {
    index: Option<u64>,
    id: String,
    name: String,
    pieces: Vec<String>,
    /// Where Gemini's signature travels.
    extra: Map<String, Value>,
}

impl Calls {
    pub fn read(&mut self, piece: &Value) {
        let index = piece["index"].as_u64();
        let id = text(&piece["id"]);
        let name = text(&piece["function"]["name"]);
        let arguments = match &piece["function"]["arguments"] {
            Value::Null => String::new(),
            Value::String(more) => more.clone(),
            whole => whole.to_string(),
        };
        let fits = |call: &Partial| index.is_none() || call.index == index;
        let by_id = self.0.iter().rposition(|call| fits(call) && !id.is_empty() && call.id == id);
        let latest = by_id.or_else(|| self.0.iter().rposition(fits));
        // Some servers give each piece of one call a new number.
        let latest = latest.or(self.0.len().checked_sub(1).filter(|_| id.is_empty() && name.is_empty()));
        let at = match latest.filter(|&at| !self.0[at].is_ended_by(id, name, &arguments)) {
            Some(at) => at,
            None if id.is_empty() && name.is_empty() && arguments.is_empty() => return,
            None => {
                self.0.push(Partial { index, ..Partial::default() });
                self.0.len() - 1
            }
        };
        let call = &mut self.0[at];
        if call.id.is_empty() {
            call.id.push_str(id);
        }
        // A name may come in pieces, or again with every piece.
        if call.name.is_empty() || call.name != name && call.pieces.is_empty() {
            call.name.push_str(name);
        }
        call.pieces.extend(Some(arguments).filter(|more| !more.is_empty()));
        for field in ["extra_content", "provider_specific_fields"] {
            if piece[field].is_object() {
                call.extra.insert(field.into(), piece[field].clone());
            }
        }
    }

    /// Each call, and what stands for it in the message.
    pub fn finish(self) -> impl Iterator<Item = (ToolCall, Value)> {
        self.0.into_iter().map(|call| {
            let arguments = json!(call.arguments());
            let function = json!({"name": call.name, "arguments": arguments});
            let mut came = json!({"type": "function", "id": call.id, "function": function});
            call.extra.into_iter().for_each(|(field, value)| came[field] = value);
            (tool_call(&call.id, &call.name, &arguments), came)
        })
    }
}

impl Partial {
    /// Whether a piece in this call's place starts another call.
    fn is_ended_by(&self, id: &str, name: &str, arguments: &str) -> bool {
        if name.is_empty() || self.name.is_empty() {
            return false;
        }
        let so_far = self.arguments();
        let is_whole = is_object(&so_far);
        if !id.is_empty() && id != self.id {
            return is_whole || name != self.name || arguments.is_empty();
        }
        let adds_nothing = !id.is_empty() && (arguments.is_empty() || arguments == so_far || so_far == "{}");
        is_whole && (name != self.name || !adds_nothing)
    }

    /// The pieces in a row, unless the server began with a placeholder or ended by sending them all again.
    fn arguments(&self) -> String {
        let joined = self.pieces.concat();
        if is_object(&joined) {
            return joined;
        }
        let after_placeholder = joined.strip_prefix("{}");
        let resent = self.pieces.last().filter(|last| last.starts_with(&self.pieces[0])).map(String::as_str);
        after_placeholder.into_iter().chain(resent).find(|it| is_object(it)).unwrap_or(&joined).to_owned()
    }
}

fn is_object(arguments: &str) -> bool {
    arguments.trim_end().ends_with('}') && serde_json::from_str::<Map<String, Value>>(arguments).is_ok()
}
