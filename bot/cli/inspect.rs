//! Commands that only read: `config check` and `policy check`.

use std::io::{self, BufRead, Read, Write};
use std::path::Path;

use serde_json::{Value, json};
use threadwright_agent::Models;
use threadwright_host::{Error, Result, reveal_hidden};
use threadwright_policy::Assessment;

use crate::output::written;
use crate::wiring::Bot;

const WORKSPACE: &str = "/workspace";

/// Wiring the bot has checked it all, so what is left is to say what it means.
pub(crate) fn config(bot: &Bot) -> Result<()> {
    let config = bot.host.config();
    let verdict = if config.path().exists() { "is valid" } else { "does not exist, so the defaults apply" };
    let model = match bot.crew.models().get(Models::DEFAULT) {
        Ok(model) => model.config().model.clone(),
        Err(error) => error.to_string(),
    };
    let token = match bot.host.secret("the Discord token", &bot.discord.token_source()) {
        Ok(_) => format!("the token is in {}", bot.discord.token_source()),
        Err(error) => format!("only `serve` needs it. {error}"),
    };
    let sandbox = match (bot.crew.is_sandboxed(), bot.crew.sandboxes().is_remote()) {
        (false, _) => "none: workers can reach all that the bot can",
        (true, true) => "bubblewrap, on a Nomad cluster",
        (true, false) => "bubblewrap",
    };
    let path = config.path().display();
    let data = bot.host.data_dir().display();
    written(writeln!(
        io::stdout(),
        "{path} {verdict}.\nData: {data}\nModel: {model}\nSandbox: {sandbox}\nDiscord: {token}"
    ))
}

pub(crate) fn policy(bot: &Bot, as_json: bool, words: &[String]) -> Result<()> {
    let policy = bot.crew.policy();
    let check = |command: &str| policy.check_command(command, Path::new(WORKSPACE));
    let mut out = io::stdout().lock();
    if as_json && words.is_empty() {
        for line in io::stdin().lock().split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim_start_matches('\u{feff}').trim().to_owned();
            let answer = match serde_json::from_str::<Value>(&line)
                .as_ref()
                .map(|fields| fields["command"].as_str())
            {
                _ if line.is_empty() => continue,
                Ok(Some(command)) => json!(check(command)),
                // Each line gets its answer, so that a script's lines stay in step.
                _ => {
                    let why = r#"The line was not read. Send one object a line, such as {"command":"ls"}."#;
                    json!({ "risks": ["opaque"], "verdict": "deny", "reason": why, "error": why })
                }
            };
            if let Err(error) = writeln!(out, "{answer}") {
                return written(Err(error));
            }
        }
        return Ok(());
    }
    let command = match words {
        [] => {
            let mut bytes = Vec::new();
            io::stdin().read_to_end(&mut bytes)?;
            String::from_utf8_lossy(&bytes).into_owned()
        }
        [whole] => whole.clone(),
        _ => shlex::try_join(words.iter().map(String::as_str)).map_err(Error::user)?,
    };
    let assessment = check(&command);
    written(writeln!(out, "{}", if as_json { json!(assessment).to_string() } else { explain(&assessment) }))
}

fn explain(assessment: &Assessment) -> String {
    let word = |verdict| json!(verdict).as_str().unwrap_or_default().to_owned();
    let mut text = format!("{}: {}", word(assessment.verdict()), assessment.reason());
    for finding in assessment.findings() {
        let risk = finding.risk().map_or("rule", |risk| risk.as_str());
        text += &format!("\n  {risk} ({}): {}", word(finding.verdict()), finding.piece());
        if finding.reason() != assessment.reason() {
            text += &format!("\n    {}", finding.reason());
        }
    }
    reveal_hidden(&text)
}
