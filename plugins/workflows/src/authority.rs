//! A run may do only what whoever started it could do by a command, from where they asked, with no card.

use serde_json::{Value, json};
use threadwright_host::{Caller, Error, Host, Result};

/// A command that stands for what an agent does.
pub(crate) struct RequiredPermission {
    command: &'static str,
    args: Value,
}

impl RequiredPermission {
    pub fn agent(repo: Option<&str>, writes: bool, prompt: &str) -> Self {
        match writes {
            true => Self { command: "repo_task", args: json!({ "repo": repo, "task": prompt }) },
            false => Self { command: "repo_ask", args: json!({ "repo": repo, "question": prompt }) },
        }
    }

    pub fn see_job(job: i64) -> Self {
        Self { command: "job_show", args: json!({ "job": job }) }
    }

    pub async fn check(&self, host: &Host, caller: &Caller) -> Result<()> {
        let (Self { command, args }, name) = (self, &caller.person.name);
        if host.permits_unheld(caller, command, args).await {
            return Ok(());
        }
        let subject = match (args["repo"].as_str(), args["job"].as_i64()) {
            (Some(repo), _) => format!(" on {repo}"),
            (_, Some(job)) => format!(" on job {job}"),
            _ => String::new(),
        };
        Err(Error::user(match host.permits(caller, command, args).await {
            true => format!(
                "`{command}`{subject} is held or denied for {name}, and a workflow cannot go round that."
            ),
            false => {
                format!("{name} may not use `{command}`{subject} from there, so neither may their workflow.")
            }
        }))
    }
}
