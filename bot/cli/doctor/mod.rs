//! `doctor`: tries each thing that the bot needs, and gives the fix for what fails.

mod extras;
mod models;
mod sandbox;

use std::io::{self, Write};

use serde_json::json;
use threadwright_host::{Error, Finding, Result, Severity};

use crate::output::{say, say_finding, written};
use crate::wiring::Bot;

pub(crate) fn run(bot: Result<Bot>, as_json: bool) -> Result<()> {
    let findings = match bot {
        Ok(bot) => crate::run::briefly(examine(&bot))?,
        Err(error) => vec![Finding::failure("Config", error)],
    };
    for finding in &findings {
        if as_json { written(writeln!(io::stdout(), "{}", json!(finding))) } else { say_finding(finding) }?;
    }
    match findings.iter().filter(|finding| finding.severity == Severity::Failure).count() {
        0 if as_json => Ok(()),
        0 => say("Nothing failed."),
        1 => Err(Error::user("1 check failed. Its line gives the fix.")),
        failed => Err(Error::user(format!("{failed} checks failed. Their lines give the fixes."))),
    }
}

async fn examine(bot: &Bot) -> Vec<Finding> {
    let config = bot.host.config();
    let path = config.path().display();
    let read = match config.path().exists() {
        true => Finding::ok("Config", format!("{path} is valid")),
        false => Finding::warning("Config", format!("there is no {path}. `threadwright init` writes one.")),
    };
    let (host, discord, sandbox, models) =
        tokio::join!(bot.host.checkup(), discord(bot), sandbox::examine(bot), models::examine(bot));
    let mut findings = [vec![read], discord, host, sandbox, models].concat();
    for finding in &mut findings {
        finding.text = bot.host.redactor().redact(&finding.text);
    }
    findings
}

/// Someone who only uses the terminal has nothing to fix here.
async fn discord(bot: &Bot) -> Vec<Finding> {
    match bot.host.secret("the Discord token", &bot.discord.token_source()) {
        Err(_) if bot.discord.guilds.is_empty() && bot.discord.token_file.is_none() => {
            let text = "it is not set up, so only the terminal works. docs/guides/discord.md has the steps.";
            vec![Finding::warning("Discord", text)]
        }
        _ => threadwright_discord::checkup(&bot.host, &bot.discord).await,
    }
}
