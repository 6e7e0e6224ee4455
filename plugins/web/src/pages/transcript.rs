//! The transcript: what the worker was told, said and ran. None of it is evidence.

use std::collections::HashMap;

use askama::Template;
use serde_json::Value;
use threadwright_jobs::{Entry, JobView, ToolCall};

use super::is_active;
use super::pager::Pager;
use crate::markdown::Markdown;
use crate::words::{Ink, Prose, Words, count};

const STEPS_A_PAGE: usize = 60;
/// The argument that says most about a call.
const SUBJECTS: [&str; 4] = ["command", "path", "question", "name"];

#[derive(Template)]
#[template(path = "transcript.html")]
struct Transcript {
    steps: Vec<Step>,
    /// How many steps follow this page.
    later: Option<String>,
    is_active: bool,
    pager: Pager,
}

enum Step {
    Told(Prose),
    /// With the label that says whose words they are.
    Said(&'static str, Markdown),
    Called(Call),
}

struct Call {
    tone: &'static str,
    tool: Words,
    subject: Words,
    arguments: Vec<(Words, Words)>,
    result: Words,
}

/// A step before it is made fit to show, which only those on the page are.
enum Raw<'a> {
    Told(&'a str),
    Said(&'static str, &'a str),
    Called(&'a ToolCall),
}

pub(super) fn render(
    job: &JobView,
    entries: &[Entry],
    page: Option<usize>,
    ink: &Ink,
) -> askama::Result<String> {
    let mut steps = Vec::new();
    let mut results = HashMap::new();
    for entry in entries {
        match entry {
            Entry::User { text, .. } => steps.push(Raw::Told(text)),
            Entry::Assistant(answer) => {
                steps.extend(
                    (!answer.text.trim().is_empty()).then_some(Raw::Said("The worker says", &answer.text)),
                );
                steps.extend(answer.calls.iter().map(Raw::Called));
            }
            Entry::Summary { text, .. } => {
                steps.push(Raw::Said("The worker sums up its earlier steps", text))
            }
            Entry::Result { key, text, is_error, .. } => _ = results.insert(*key, (text.as_str(), *is_error)),
            _ => {}
        }
    }
    let pages = steps.len().div_ceil(STEPS_A_PAGE);
    // Whoever opens a running job wants to see what it is doing now.
    let opening_page = if is_active(job) { pages } else { 1 };
    let pager = Pager::new("view=transcript".to_owned(), page.unwrap_or(opening_page), pages);
    let later = steps.len().saturating_sub(pager.current * STEPS_A_PAGE);
    let shown =
        steps.iter().skip((pager.current - 1) * STEPS_A_PAGE).take(STEPS_A_PAGE).map(|step| match step {
            Raw::Told(text) => Step::Told(ink.prose(text)),
            Raw::Said(label, text) => Step::Said(label, Markdown::new(text, ink)),
            Raw::Called(it) => Step::Called(call(it, results.get(&it.key).copied(), is_active(job), ink)),
        });
    Transcript {
        steps: shown.collect(),
        later: (later > 0).then(|| count(later, "later step")),
        is_active: is_active(job),
        pager,
    }
    .render()
}

fn call(call: &ToolCall, result: Option<(&str, bool)>, is_active: bool, ink: &Ink) -> Call {
    let subject = SUBJECTS.iter().find_map(|name| call.arguments[name].as_str());
    let argument = |(name, value): (&String, &Value)| match value {
        Value::String(text) => (ink.words(name), ink.words(text)),
        other => (ink.words(name), ink.words(&other.to_string())),
    };
    let (tone, result) = match result {
        // Never the tick of a passed check: the worker's own test run proves nothing.
        Some((text, is_error)) => (if is_error { "bad" } else { "neutral" }, text),
        None if is_active => ("working", "(not finished)"),
        None => ("attention", "(no result)"),
    };
    Call {
        tone,
        tool: ink.first_line(&call.name, 20).0,
        subject: ink.first_line(subject.unwrap_or_default(), 160).0,
        arguments: call.arguments.as_object().into_iter().flatten().map(argument).collect(),
        result: ink.output(result),
    }
}
