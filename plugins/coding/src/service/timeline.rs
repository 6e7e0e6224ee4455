//! A job's part of the audit record, in words.

use serde_json::Value;
use threadwright_host::{Result, Text, Tone, audit};
use threadwright_jobs::Happening;

use crate::context::Core;
use crate::model::Job;

pub(super) async fn of(core: &Core, job: Job) -> Result<Vec<Happening>> {
    let (id, thread) = (job.id, job.thread.place.clone());
    let entries = core.host.read(move |sql| audit::about_job(sql, id, thread.as_ref())).await?;
    let happening =
        |entry: &audit::Entry| tell(entry).map(|(tone, text)| Happening { at: entry.at, tone, text });
    Ok(entries.iter().filter(|entry| is_about(entry, &job)).filter_map(happening).collect())
}

fn is_about(audit::Entry { at, action, detail, .. }: &audit::Entry, job: &Job) -> bool {
    let named = [&detail["job"], &detail["about"]["job"], &detail["args"]["job"]];
    let is_in_thread = || job.thread.place.as_ref().is_some_and(|place| detail["place"] == place.as_str());
    *at >= job.created_at
        && match named.into_iter().find_map(Value::as_i64) {
            Some(id) => id == job.id,
            None => action == "command" && is_in_thread(),
        }
}

fn tell(entry: &audit::Entry) -> Option<(Tone, Text)> {
    let detail = &entry.detail;
    let field = |name: &str| detail[name].as_str().unwrap_or_default();
    let short = |sha: &Value| sha.as_str().unwrap_or_default().chars().take(10).collect::<String>();
    let person =
        |did: &str| Text::new().strong(entry.name.as_deref().unwrap_or("Someone")).plain(format!(" {did}"));
    Some(match entry.action.as_str() {
        "job.started" => (Tone::Neutral, person("started the job")),
        "repo.adopted" => (Tone::Neutral, "Adopted from an existing clone".into()),
        "job.message" => (Tone::Neutral, person("wrote to the worker").quote(field("text"))),
        "command" => (Tone::Neutral, person(request(field("command"))?)),
        "job.refused" => {
            (Tone::Attention, Text::from(format!("Not run: {}", field("why"))).block("", field("what")))
        }
        "job.checked" => match detail["passed"] == true {
            true => (Tone::Good, Text::from("No check failed on ").code(short(&detail["sha"]))),
            false => (Tone::Bad, Text::from("Checks failed on ").code(short(&detail["sha"]))),
        },
        "job.tests_replayed" => (
            Tone::Neutral,
            Text::from("Compared the tests of ").code(short(&detail["sha"])).plain(" with the base's"),
        ),
        "job.pictured" => {
            (Tone::Neutral, Text::from("Looked at the web app of ").code(short(&detail["sha"])))
        }
        "job.ended" => match field("state") {
            // Never green: that a job is done says nothing of its work.
            "done" => match detail["verdict"].as_str() {
                Some(verdict) => (Tone::Neutral, format!("The work ended. {verdict}").into()),
                None => (Tone::Neutral, "The work ended".into()),
            },
            "failed" => (Tone::Bad, "The job failed".into()),
            _ => (Tone::Neutral, "The job was stopped".into()),
        },
        "job.reported" => (Tone::Neutral, Text::from("Reported ").code(short(&detail["push"]["sha"]))),
        "button.approved" => (Tone::Good, about(person("approved"), detail)),
        "card.answered" => {
            let (tone, text) = match field("choice") {
                "approve" => (Tone::Good, person("approved")),
                "decline" => (Tone::Bad, person("declined")),
                "read" | "read_repo" => (Tone::Good, person("allowed, read only,")),
                choice if choice.starts_with("allow") => (Tone::Good, person("allowed")),
                choice if choice.parse::<u8>().is_ok() => {
                    (Tone::Neutral, person(&format!("chose {choice} for")))
                }
                _ => (Tone::Neutral, person("answered")),
            };
            let text = about(text, detail);
            (tone, detail["note"].as_str().into_iter().fold(text, Text::quote))
        }
        "card.expired" => (Tone::Attention, about("Nobody answered about".into(), detail)),
        "push.refused" => (Tone::Bad, Text::from("Not pushed. ").then(Text::prose(field("why")))),
        "push.landed" => {
            (Tone::Good, person("pushed ").code(short(&detail["sha"])).plain(" to ").code(field("branch")))
        }
        "job.found_upstream" => (Tone::Good, Text::from("Its commits were found on ").code(field("branch"))),
        "job.discarded" => (Tone::Neutral, person("discarded the job")),
        _ => return None,
    })
}

/// A command is recorded whether or not it then works, so it is told as a request.
fn request(command: &str) -> Option<&'static str> {
    Some(match command {
        "job_cancel" => "asked to stop the job",
        "job_resume" => "asked to resume the job",
        "job_update" => "asked for a rebase",
        "job_check" => "asked for the checks",
        _ => return None,
    })
}

/// Adds what a card asked about.
fn about(text: Text, detail: &Value) -> Text {
    let fact = |name: &str| detail["about"][name].as_str();
    if let Some(call) = fact("call") {
        text.plain(" a held call").block("", call)
    } else if let Some(question) = fact("question") {
        text.plain(" the worker's question").quote(question)
    } else if let Some(host) = fact("host") {
        text.plain(" a connection to ").code(host)
    } else if let Some(secret) = fact("secret") {
        text.plain(" the secret ").code(secret)
    } else if let Some(sha) = fact("sha").filter(|_| detail["kind"] == "push") {
        text.plain(" the push of ").code(sha.chars().take(10).collect::<String>())
    } else {
        text.plain(" a card")
    }
}
