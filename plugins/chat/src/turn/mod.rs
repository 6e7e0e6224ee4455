//! One turn: the model reads what has come, calls commands, and answers. After a restart it goes on from its
//! transcript.

mod driver;
mod shown;
mod tools;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use serde_json::json;
use threadwright_host::rusqlite::OptionalExtension;
use threadwright_host::{Caller, Error, Message, Result, Text, Tone, Tx, Via};
use threadwright_jobs::Jobs;
use threadwright_usage::Work;
use threadwright_worker::agent::{Entry, Image, Run, Steering};

use self::driver::ChatDriver;
use crate::config::Agent;
use crate::queue::Live;
use crate::store::{self, Prompt, Turn};
use crate::{Core, Said, calls};

/// A turn that starts this often without ending is taken to be what crashes the host.
const MOST_STARTS: u32 = 5;
/// How the host's own words to the model begin.
const FROM_THE_HOST: &str = "From the host:";

pub(crate) async fn run(core: &Arc<Core>, turn: &Turn, live: &Live) -> Result<()> {
    let (id, count) = (turn.id, "UPDATE chat_inbox SET starts = starts + 1 WHERE id = ? RETURNING starts");
    let starts =
        core.host.write(move |tx| Ok(tx.query_row(count, [id], |row| row.get::<_, u32>(0)).optional()?));
    let Some(starts) = starts.await? else { return Ok(()) };
    let agent = core.settings.get().agent_for(&turn.prompt.caller);
    let answer = match starts {
        ..=MOST_STARTS => {
            let is_writing = || !live.waits_for_a_person.load(Ordering::Relaxed);
            let conversation = Box::pin(converse(core, turn, live, &agent, starts > 1));
            core.host.while_typing(turn.place(), is_writing, conversation).await
        }
        _ => Err(Error::user(format!("The turn was cut off {MOST_STARTS} times in a row. Ask again."))),
    };
    let message = match answer {
        _ if core.host.is_stopping() => return Ok(()),
        Ok(answer) => answer.map(|answer| Message::new(Text::new().quote(answer))),
        Err(error) => {
            let text = Text::from("No answer for ").person(&turn.prompt.caller.person).plain(". ");
            Some(Message::new(text.then(Text::prose(&error.to_string()))).tone(Tone::Bad))
        }
    };
    let turn = turn.clone();
    let ledger = core.ledger.get()?;
    let conclude = move |tx: &Tx<'_>| {
        if !store::close(tx, &turn)? {
            return Ok(());
        }
        calls::abandon(tx, turn.conversation)?;
        let usage = ledger.total(tx, &Work::ChatTurn(turn.id))?;
        let data = json!({ "agent": agent.name, "user": turn.prompt.caller.person.id, "usage": usage });
        message.map_or(Ok(()), |message| tx.post(turn.place(), message.data(data)))
    };
    core.host.write_retrying(conclude).await
}

/// The model's answer, or `None` if the person may no longer chat.
async fn converse(
    core: &Arc<Core>,
    turn: &Turn,
    live: &Live,
    agent: &Agent,
    is_resumed: bool,
) -> Result<Option<String>> {
    let host = &core.host;
    let prompt = &turn.prompt;
    let mut caller = match is_resumed || prompt.depth > 0 {
        true => host.refreshed(&prompt.caller).await?,
        false => prompt.caller.clone(),
    };
    caller.via = if prompt.depth == 0 { Via::Agent } else { Via::Result };
    if !host.includes(&core.settings.get().may_chat, &caller.person) {
        return Ok(None);
    }
    let model = core.crew.get()?.models().get(agent.model()).map_err(Error::user)?.thinking(agent.thinking);
    let conversation = turn.conversation;
    let (transcript, notes) = host
        .read(move |sql| Ok((store::transcript(sql, conversation)?, store::notes(sql, conversation)?)))
        .await?;
    let has_begun = transcript.iter().any(|entry| entry.steering_id() == Some(&turn.id.to_string()));
    let mut unread = Vec::new();
    if !has_begun {
        unread.extend(
            notes
                .iter()
                .map(|(id, note)| Steering::new(id.to_string(), format!("{FROM_THE_HOST} {}", note.0.text))),
        );
        let mut briefings = briefings(core, prompt, agent, &transcript).await;
        briefings.extend(shown::unknown_to_the_model(host, prompt, &transcript, &unread).await?);
        if !prompt.is_own_words || !notes.is_empty() || !briefings.is_empty() {
            host.write(move |tx| store::note_others_words(tx, conversation)).await?;
        }
        unread.push(opening(core, turn.id, prompt, briefings).await);
    }
    let run = Run::new(&model, &caller.person.id)
        .system(standing_prompt(core, agent, &caller))
        .tools(tools::offered(host, &caller).await)
        .task(format!("{FROM_THE_HOST} this is your conversation with {}.", caller.person.name))
        // Calls that an earlier turn left open are not this one's to make.
        .stopped_earlier(!has_begun);
    let outcome = run.run(transcript, &ChatDriver::new(core, turn, live, agent, caller, unread)).await;
    Ok(Some(outcome.map_err(Error::user)?.text))
}

/// It holds nothing that changes from turn to turn, which would lose the provider's cache.
fn standing_prompt(core: &Core, agent: &Agent, caller: &Caller) -> String {
    let bound = core.host.service::<Jobs>().and_then(|jobs| jobs.bound_repo(caller));
    let bound = bound.map(|repo| format!("This channel is about the repository {repo}.")).unwrap_or_default();
    let sections = [include_str!("../prompt.md"), &bound, &agent.prompt].map(str::trim);
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What other plugins add to a person's message, but for what the model has in view already.
async fn briefings(core: &Core, prompt: &Prompt, agent: &Agent, transcript: &[Entry]) -> Vec<String> {
    if prompt.depth > 0 {
        return Vec::new();
    }
    let said = Said { caller: prompt.caller.clone(), agent: agent.name.clone(), text: prompt.text.clone() };
    let in_view = || transcript.iter().rev().take_while(|entry| !matches!(entry, Entry::Summary { .. }));
    let is_known = |briefing: &String| {
        in_view().any(|entry| matches!(entry, Entry::User { text, .. } if text.contains(briefing)))
    };
    core.chats.brief(&said).await.into_iter().filter(|briefing| !is_known(briefing)).collect()
}

async fn opening(core: &Core, id: i64, prompt: &Prompt, briefings: Vec<String>) -> Steering {
    if prompt.depth > 0 {
        return Steering::new(id.to_string(), format!("{FROM_THE_HOST} {}", prompt.text));
    }
    let mut context = vec![format!("it is {}.", prompt.at.format("%A %Y-%m-%d %H:%M UTC"))];
    let mut images = Vec::new();
    for file in &prompt.files {
        context.push(format!("{} is attached, and goes with the next task that you start.", file.name));
        if file.size <= Image::LARGEST {
            images.extend(Image::from_bytes(
                &tokio::fs::read(core.host.upload_path(file)).await.unwrap_or_default(),
            ));
        }
    }
    context.extend(briefings);
    Steering::new(
        id.to_string(),
        format!("{FROM_THE_HOST} {}\n\nThe person writes:\n{}", context.join("\n"), prompt.text),
    )
    .images(images)
}
