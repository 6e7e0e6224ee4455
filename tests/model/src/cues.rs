//! Answers for real agents, which rewrite their histories too freely for steps to be counted.
//!
//! The answer is the one whose cue comes last in the conversation. A call's cue for the next answer is what it prints.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::script::Step;
use crate::server::Admitted;
use crate::{Api, Script, parse};

const SIDE_ANSWER: &str = "A side answer.";

pub(crate) fn look_up(
    cues: &HashMap<String, Script>,
    api: Api,
    model: Option<&str>,
    body: Value,
) -> Result<Admitted, String> {
    let history = ["messages", "input", "contents"]
        .iter()
        .find_map(|name| body[name].as_array())
        .ok_or("no messages")?;
    let history: String = history.iter().map(Value::to_string).collect();
    let plain = json!({
        "model": body["model"], "stream": true, "max_tokens": 1,
        "messages": [{"role": "user", "content": history}],
        "input": [{"role": "user", "content": history}],
        "contents": [{"role": "user", "parts": [{"text": history}]}],
    });
    let mut request = parse::parse(api, model, &plain)?;
    request.body = body;
    let lists = [&request.body["tools"], &request.body["input"][0]["tools"]];
    if lists.iter().all(|tools| tools.as_array().is_none_or(Vec::is_empty)) {
        let step = Some(Step { text: SIDE_ANSWER.into(), calls: Vec::new() });
        return Ok(Admitted { request, step, gate: None, fault: None });
    }
    let found =
        cues.iter().filter_map(|(cue, script)| Some((history.rfind(cue)?, script))).max_by_key(|(at, _)| *at);
    let mut lines = found.ok_or_else(|| format!("no cue in {history}"))?.1.0.lock();
    lines.requests.push(request.clone());
    let mut step = lines.steps.first().cloned();
    for call in step.iter_mut().flat_map(|step| &mut step.calls).filter(|_| api != Api::Gemini) {
        call.id = Some(format!("call_{:08x}", fastrand::u32(..)));
    }
    let fault = lines.faults.get_mut(&0).and_then(|faults| faults.pop_front());
    Ok(Admitted { request, step, gate: lines.gates.get(&0).cloned(), fault })
}
