//! What `init` asks. Answers come from standard input, so they can be piped.

use std::io::{self, IsTerminal, Write};

use threadwright_discord::{Application, Named};
use threadwright_host::{Error, Result};

use crate::output::say;

const TRIES: usize = 3;

/// `None` at the end of the input.
pub(super) fn ask(question: &str) -> Result<Option<String>> {
    print!("{question} ");
    io::stdout().flush()?;
    let mut line = Vec::new();
    let length = io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line)?;
    if !io::stdin().is_terminal() {
        say("")?;
    }
    Ok((length > 0).then(|| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned()))
}

/// `None` for an empty answer. `flag` is the option that names a file with the secret.
pub(super) fn ask_secret(request: &str, flag: &str) -> Result<Option<String>> {
    let typed = match io::stdin().is_terminal() {
        true => ask_unseen(request, flag)?,
        false => ask(&format!("{request}:"))?,
    };
    Ok(typed.filter(|secret| !secret.is_empty()))
}

/// This needs the process's controlling terminal, which it can lack though its input is a terminal.
fn ask_unseen(request: &str, flag: &str) -> Result<Option<String>> {
    match rpassword::prompt_password(format!("{request} (it is not shown): ")) {
        Ok(typed) => Ok(Some(typed.trim().to_owned())),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(_) => Err(Error::user(format!(
            "The token cannot be asked for, since this program has no terminal of its own, as under `su -c` or \
             `setsid`. Run it from a login shell, or put the token in a file and run `threadwright init {flag} FILE`."
        ))),
    }
}

pub(super) fn token(find: impl Fn(&str) -> Result<Application>) -> Result<(String, Application)> {
    say(
        "At https://discord.com/developers/applications, create an application. On its Installation page, set Install\n\
         Link to None. On its Bot page, switch on Message Content Intent, switch off Public Bot, \
         and choose Reset Token.",
    )?;
    let mut failure = Error::user(match io::stdin().is_terminal() {
        true => "No token was given. Paste one, or give `--token-env` or `--token-file`.",
        false => {
            "There is no terminal to ask in, and the input has no token. Run `threadwright init` in a terminal, or \
             give `--token-env` or `--token-file`."
        }
    });
    for tries_left in (0..TRIES).rev() {
        let Some(token) = ask_secret("Paste the token", "--token-file")? else { break };
        match find(&token) {
            Ok(application) => return Ok((token, application)),
            Err(error) => failure = error,
        }
        if tries_left > 0 && io::stdin().is_terminal() {
            say(&failure)?;
        }
    }
    Err(failure)
}

/// Whether to look for servers again.
pub(super) fn has_invited() -> Result<bool> {
    let answer = ask(
        "It is in no server yet. Open that link, then press Enter. Or type `skip` for direct messages only:",
    )?;
    Ok(answer.is_some_and(|answer| !answer.eq_ignore_ascii_case("skip")))
}

/// Of several, none is served unasked: a stranger may have invited the bot.
pub(super) fn guilds(found: &[Named], ask_nothing: bool) -> Result<Vec<u64>> {
    match found {
        [] => {
            return say("It will serve direct messages only, until `guilds` lists a server.")
                .map(|()| Vec::new());
        }
        [only] => return say(format!("It will serve {}.", only.name)).map(|()| vec![only.id]),
        _ => say("It is in several servers:")?,
    }
    for (number, guild) in (1..).zip(found) {
        say(format!("  {number}. {} ({})", guild.name, guild.id))?;
    }
    let chosen = |word: &str| {
        let number: u64 = word.parse().ok()?;
        (1..)
            .zip(found)
            .find(|(place, guild)| number == *place || number == guild.id)
            .map(|(_, guild)| guild.id)
    };
    while let Some(answer) =
        if ask_nothing { None } else { ask("Which should it serve? Give numbers, such as 1 2:")? }
    {
        match answer.split([' ', ',']).filter(|word| !word.is_empty()).map(chosen).collect::<Option<Vec<_>>>()
        {
            Some(ids) if !ids.is_empty() => return Ok(ids),
            _ => say(format!("Give numbers from 1 to {}.", found.len()))?,
        }
    }
    Err(Error::user("No server was chosen, and nothing was written. Give `--guild ID` for each."))
}
