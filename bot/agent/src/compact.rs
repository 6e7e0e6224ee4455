//! Decides when older steps give way to a summary, which ones, and how it is asked for. No I/O.

use crate::history::{self, Turn};
use crate::text::{BYTES_PER_TOKEN, clip};
use crate::{Entry, ModelConfig};

pub(crate) const SYSTEM: &str = include_str!("summary.md");
const ASK: &str = "Write the handover notes now.";
const NO_SUMMARY: &str = "No summary could be written, so this is only a list of the steps. Check the current state \
before you go on.";

/// Whether the next request would leave too little room. `fixed` is the bytes sent with every request.
pub(crate) fn is_due(entries: &[Entry], fixed: usize, config: &ModelConfig) -> bool {
    let window = config.context_window as usize;
    let reserve = (config.output_limit().unwrap_or(0) as usize).clamp(window / 5, window / 2);
    let summarised_at = entries.iter().rposition(|entry| matches!(entry, Entry::Summary { .. }));
    let mut tokens = fixed / BYTES_PER_TOKEN;
    for turn in history::turns(entries) {
        // The provider's own count beats an estimate, unless it was of a history since summarised.
        if let Turn::Step(step) = &turn
            && Some(step.index) > summarised_at
            && let Some(usage) = step.answer.spend.usage
        {
            tokens = usage.input as usize;
        }
        tokens += turn.bytes() / BYTES_PER_TOKEN;
    }
    tokens > window - reserve
}

/// The window to plan for when the provider takes less than it was just sent. Each overflow in a row halves it.
pub(crate) fn smaller_window(entries: &[Entry], config: &ModelConfig, overflows: u32) -> usize {
    let sent: usize = history::turns(entries).iter().map(Turn::bytes).sum();
    let tokens = (config.context_window as usize).min(sent / BYTES_PER_TOKEN);
    (tokens >> overflows.saturating_sub(1)).max(512)
}

/// A cut through the history, and the request to summarise what comes before it.
pub(crate) struct Plan {
    pub keep_from: usize,
    pub request: String,
    /// The request with nothing but people's words and the tools' names, for a provider that refuses the rest.
    pub outline: String,
    /// What stands in for a summary that cannot be had.
    pub step_list: String,
}

/// Plans for a window of `tokens`. `None` when there is no step left to summarise.
pub(crate) fn plan(entries: &[Entry], tokens: usize, keeps_latest: bool) -> Option<Plan> {
    let room = tokens * BYTES_PER_TOKEN;
    let turns = history::turns(entries);
    let mut kept: usize = turns.iter().map(Turn::bytes).sum();
    // Reasoning and the prompt fill the window unseen here. A cut that freed little would be due
    // again at once, so most of the steps go however small they look, but not the latest.
    let enough = kept / 3;
    let mut cut = None;
    let mut steps_left = turns.iter().filter(|turn| matches!(turn, Turn::Step(_))).count();
    for (position, turn) in turns.iter().enumerate() {
        kept -= turn.bytes();
        if let Turn::Step(step) = turn {
            cut = Some((position, step.index + 1));
            steps_left -= 1;
            if keeps_latest && kept <= room / 4 && (kept <= enough || steps_left == 1) {
                break;
            }
        }
    }
    let (last, keep_from) = cut?;
    let older = &turns[..=last];
    let most = room * 2 / 3;
    let mut each = most / 4;
    let mut request = render(entries, older, each);
    while request.len() > most && each > 200 {
        each /= 2;
        request = render(entries, older, each);
    }
    let outline = render(entries, older, 0);
    Some(Plan {
        keep_from,
        request: clip(&(request + ASK), most),
        step_list: format!("{NO_SUMMARY}\n\n{}", clip(&outline, (most / 3).max(2000))),
        outline: clip(&(outline + ASK), most),
    })
}

/// Plain text and no tools, so that any model can take it and none answers with a call. People's
/// words stay whole; everything else is cut to `each` bytes.
fn render(entries: &[Entry], turns: &[Turn], each: usize) -> String {
    let mut record = String::new();
    for turn in turns {
        match turn {
            Turn::User(text, images) => {
                record += &format!("## User\n{text}\n{}\n", "[A picture.]\n".repeat(images.len()));
            }
            Turn::Step(step) => {
                let number = entries[..=step.index].iter().filter_map(Entry::answer).count();
                record += &format!("## Assistant, step {number}\n{}\n", clip(&step.answer.text, each));
                for settled in &step.results {
                    let arguments = clip(&settled.call.arguments.to_string(), each);
                    let label = if settled.is_error { "Error" } else { "Result" };
                    let output = clip(settled.text, each);
                    record += &format!("Called {} {arguments}\n{label}: {output}\n\n", settled.call.name);
                }
            }
        }
    }
    record
}
