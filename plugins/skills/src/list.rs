//! `skill_list`, and `skill_forget` for skills that were accepted in chat.

use std::sync::Arc;

use serde_json::json;
use threadwright_host::words::first_line;
use threadwright_host::{
    Access, Arg, Audience, Call, Command, Error, Message, Registry, Reply, Result, Text, Tier, Via,
};

use crate::library::{Library, Source};

const LONGEST_SHOWN: usize = 140;

pub(crate) fn register(library: &Arc<Library>, registry: &mut Registry) {
    let library = Arc::clone(library);
    let list =
        Command::new("skill_list", "Show the skills that workers can be given", Tier::Owner, move |call| {
            list(Arc::clone(&library), call)
        });
    registry.command(list.access(whoever_starts_tasks).lookup().repeatable());
    let forget =
        Command::new("skill_forget", "Delete a skill that was accepted in chat", Tier::Owner, forget);
    registry.command(
        forget
            .arg(Arg::text("name", "The skill, as skill_list shows it"))
            .prepare(needs_speaker)
            .repeatable(),
    );
}

async fn whoever_starts_tasks(call: Call) -> Result<Access> {
    let starts = call.host().permits(call.caller(), "repo_task", &json!({})).await;
    Ok(if starts { Access::Also(Audience::user(&call.caller().person.id)) } else { Access::Tier })
}

async fn list(library: Arc<Library>, call: Call) -> Result<Reply> {
    library.fetch().await?;
    let catalogue = library.catalogue().await?;
    let may_see =
        async |repo: &str| call.host().permits(call.caller(), "job_list", &json!({ "repo": repo })).await;
    let mut text = Text::new();
    let mut listed = Vec::new();
    for skill in &catalogue.skills {
        if let Some(repo) = skill.source.repo()
            && !may_see(repo).await
        {
            continue;
        }
        let from = match &skill.source {
            Source::Folder(_) => "the skills folder".to_owned(),
            Source::Linked { repo, .. } => repo.clone(),
            Source::Saved { repo, .. } => {
                format!("accepted for {}", repo.as_deref().unwrap_or("all repositories"))
            }
        };
        text = text.line().strong(&skill.name).plain(format!(" · {from}")).line();
        text = match &skill.manifest {
            Ok(manifest) => text.plain(first_line(&manifest.description, LONGEST_SHOWN)),
            Err(problem) => text.then(Text::prose(&format!("⚠ It cannot be loaded: {problem}."))),
        };
        let description = skill.manifest.as_ref().ok().map(|it| &it.description);
        let problem = skill.manifest.as_ref().err();
        listed.push(
            json!({ "name": skill.name, "from": from, "description": description, "problem": problem }),
        );
    }
    if listed.is_empty() {
        text = Text::prose(
            "There are no skills. Put `NAME/SKILL.md` in the skills folder, or link a repository under `[skills]`.",
        );
    }
    for (repo, why) in &catalogue.unread {
        if may_see(repo).await {
            text = text.line().then(Text::prose(&format!("⚠ The skills of {repo} cannot be read. {why}")));
        }
    }
    Ok(Reply::new(Message::new(text).data(json!({ "skills": listed }))))
}

async fn needs_speaker(call: Call) -> Result<Call> {
    if !matches!(call.caller().via, Via::Live | Via::Agent) {
        return Err(Error::user(
            "`skill_forget` runs only when a person asks for it, not from a schedule or a job's result. \
             Ask a person to run it.",
        ));
    }
    Ok(call)
}

async fn forget(call: Call) -> Result<Reply> {
    let name = call.required("name")?.to_lowercase();
    let by = call.caller().person.clone();
    call.commit(move |tx| match tx.execute("DELETE FROM skills WHERE name = ?", [&name])? {
        0 => Err(Error::user(
            "No skill of that name was accepted in chat. To remove any other skill, delete its folder.",
        )),
        _ => {
            tx.audit(Some(&by), "skill.forgotten", json!({ "skill": name }))?;
            Ok(Reply::new(Message::new(Text::from("The skill ").code(&name).plain(" is forgotten."))))
        }
    })
    .await
}
