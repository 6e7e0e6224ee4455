//! The card that offers an environment, and its wording.

use serde_json::json;
use threadwright_host::{ButtonStyle, Choice, Message, NewCard, Text};

use super::decision::{ALLOW, HANDLER, READ, REPAIR};
use super::preparation::{Origin, Preparation};
use super::trial::Trial;
use crate::context::Core;
use crate::hooks::Moment;
use crate::model::WorkerChoice;
use crate::words;
use crate::workspace::recipe::RepoEnvironment;

const LONGEST_INLINE: usize = 1_200;

/// Adds the whole of a recipe to a message: inline if it is short, and else as a file.
pub(crate) fn show(mut message: Message, recipe: &RepoEnvironment) -> Message {
    let parts = recipe.parts();
    if parts.iter().map(|(_, text)| text.len()).sum::<usize>() > LONGEST_INLINE {
        message.text = message.text.line();
        return words::show_whole(message, "sh", &sheet(recipe), "environment.txt");
    }
    for (heading, text) in parts {
        message.text = message.text.line().strong(heading).block("sh", text);
    }
    message
}

pub(super) fn sheet(recipe: &RepoEnvironment) -> String {
    let parts: Vec<_> =
        recipe.parts().into_iter().map(|(heading, text)| format!("# {heading}\n{text}\n")).collect();
    parts.join("\n")
}

/// What came of a trial, without its output.
pub(super) fn verdict(trial: &Trial) -> Text {
    let mut text = match (&trial.shortfall, &trial.noticed) {
        (Some(shortfall), _) => {
            Text::new().strong("Not proven.").plain(" ").then(Text::prose(&shortfall.why))
        }
        (None, noticed) => Text::new()
            .strong("Proven.")
            .plain(format!(
                " From a clean checkout, {} passed, and a fault planted in ",
                words::count(trial.tests_passed, "test")
            ))
            .code(noticed.clone().unwrap_or_default())
            .plain(" turned the tests red."),
    };
    if let Some(setup) = trial.setup_time {
        let checks = words::span_of_time(trial.check_time);
        text = text.line().plain(match trial.recipe.setup {
            Some(_) => format!("Setup took {}, and the checks {checks}.", words::span_of_time(setup)),
            None => format!("The checks took {checks}."),
        });
    }
    if !trial.versions.is_empty() {
        let versions: Vec<_> =
            trial.versions.iter().map(|(name, version)| format!("{name} {version}")).collect();
        text = text.line().plain(format!("It ran on {}.", versions.join(", ")));
    }
    let failing = failing(trial);
    if !failing.is_empty() {
        text = text
            .line()
            .plain("⚠ These tests fail already, and will not fail a job: ")
            .then(words::names(&failing));
    }
    let why_not = trial.shortfall.as_ref().map_or("", |shortfall| &shortfall.why);
    for note in trial.notes.iter().filter(|note| !why_not.contains(note.as_str())) {
        text = text.line().then(Text::prose(&format!("⚠ {note}")));
    }
    if !trial.refused_hosts.is_empty() {
        let hosts = format!("⚠ It was refused these hosts: `{}`.", trial.refused_hosts.join("`, `"));
        text = text.line().then(Text::prose(&hosts));
    }
    text
}

fn failing(trial: &Trial) -> Vec<String> {
    trial.recipe.known_failures.values().flat_map(|known| known.failing.clone()).collect()
}

pub(super) fn offer(core: &Core, preparation: &Preparation, trial: &Trial) -> NewCard {
    let lead = match preparation.origin {
        Origin::Request => "",
        Origin::UpstreamChange => {
            "Upstream has changed its versions or tools. Jobs keep the old ones until you approve."
        }
        Origin::Worker => {
            "A worker wrote this, and the bot tried it. Read it all: it will run with what jobs are given."
        }
    };
    let lead = if lead.is_empty() { Text::new() } else { Text::from(lead).line() };
    let mut message = Message::new(lead.then(verdict(trial)));
    if let Some(output) = trial.shortfall.as_ref().and_then(|shortfall| shortfall.output.as_deref()) {
        message = words::show_output(message, &words::without_colour(output), "output.txt");
    }
    let failing = failing(trial);
    if failing.len() > 5 {
        message = message.file("failing-tests.txt", failing.join("\n"));
    }

    let mut data = trial.recipe.data();
    for (name, version) in &trial.versions {
        data["toolchains"][name] = json!(version);
    }
    data["repo"] = json!(preparation.repo);
    data["sha"] = json!(preparation.commit);
    data["proven"] = json!(trial.is_proven());
    data["why"] = json!(trial.shortfall.as_ref().map(|shortfall| &shortfall.why));
    data["tests"] = json!({ "passed": trial.tests_passed, "failing": failing });
    data["left_out"] = json!(trial.left_out);
    data["refused_hosts"] = json!(trial.refused_hosts);
    data["notes"] = json!(trial.notes);
    data["seconds"] = json!({
        "setup": trial.setup_time.map(|time| time.as_secs_f64()), "checks": trial.check_time.as_secs_f64(),
    });
    let message =
        show(message, &trial.recipe).title(format!("Use this environment for {}?", preparation.repo));
    NewCard::new(
        preparation.key(),
        "environment",
        &preparation.caller.place,
        core.worded(Moment::Card, message.data(data)),
    )
    .choices(choices(core, preparation, trial))
    .action(HANDLER, json!({ "preparation": preparation.id }))
}

fn choices(core: &Core, preparation: &Preparation, trial: &Trial) -> Vec<Choice> {
    if trial.is_proven() {
        return vec![Choice::approve(), Choice::decline()];
    }
    let mut choices = vec![Choice::new(Choice::APPROVE, "Use it anyway"), Choice::decline()];
    // What a worker tries runs with no card, which only a sandbox makes safe.
    if core.check_worker(&WorkerChoice::default(), &preparation.repo).is_ok()
        && core.crew().is_ok_and(|crew| crew.is_sandboxed())
    {
        choices.push(Choice::new(REPAIR, "Have a worker repair it").style(ButtonStyle::Go));
    }
    if !trial.refused_hosts.is_empty() {
        choices.push(Choice::new(READ, "Allow those hosts, read only"));
        choices.push(Choice::new(ALLOW, "Allow those hosts, with uploads"));
    }
    choices
}
