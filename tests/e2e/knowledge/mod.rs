//! Discoveries, knowledge, memory and shared scripts.

mod collecting;
mod entries;
mod following;
mod issues;
mod nights;
mod privacy;
mod routes;
mod talking;

use scripted_model::{Call, Script};
use serde_json::Value;

use crate::support::*;

const FILE: &str = ".planning/discoveries/2026-01-05-worker.jsonl";

/// Runs a job that records these, each a category and a summary, and returns its card.
async fn discover(world: &World, chat: &mut Chat, task: &str, found: &[(&str, &str)]) -> Event {
    let record = |(category, summary): &(&str, &str)| {
        Call::new("record_discovery", json!({ "category": category, "summary": summary }))
    };
    world.model.script(task).parallel(found.iter().map(record)).say("Done.");
    chat.task(task).await.assert_state("done");
    chat.card("discoveries").await
}

/// Answers a card, and returns the message on what came of it.
async fn decide(chat: &mut Chat, card: &Event, choice: &str) -> Event {
    let settled = chat.answer(card, choice).await;
    assert_eq!(settled["event"], "card_settled", "{settled}");
    outcome(chat).await
}

async fn outcome(chat: &mut Chat) -> Event {
    chat.wait("message", |message| message.data("routed").is_array()).await
}

async fn route(chat: &mut Chat, discovery: i64, to: &str) -> Event {
    chat.run("discovery_route", json!({ "discovery": discovery, "to": to })).await
}

/// Runs a job that does nothing, to see what its model is given.
async fn briefed(world: &World, chat: &mut Chat, repo: &str, task: &str) -> Script {
    let script = world.model.script(task).say("Done.");
    let job = chat.ok("repo_task", json!({ "repo": repo, "task": task })).await.job();
    chat.ended(job).await.assert_state("done");
    script
}

/// What follows the commit subjects in the standing prompt.
fn notes(script: &Script) -> String {
    let prompt = script.system_prompt();
    let (_, subjects) = prompt.split_once("Recent commit subjects:").unwrap();
    subjects.split_once("\n\n").map_or("", |(_, notes)| notes).trim().to_owned()
}

/// One field of each item in a list in an event's data.
fn each(event: &Event, list: &str, field: &str) -> Vec<Value> {
    event.data(list).as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}
