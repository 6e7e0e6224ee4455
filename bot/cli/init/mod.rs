//! `init`: from a token to a short config.

mod draft;
mod forge;
mod questions;
mod workers;

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use threadwright_discord::{Application, DiscordConfig};
use threadwright_host::{Config, Error, Host, Result, SecretSource, Severity};

use crate::output::{say, say_finding};
use crate::wiring::Bot;
use draft::Draft;

const USUAL_VARIABLE: &str = "DISCORD_TOKEN";
/// Beside the config.
const TOKEN_FILE: &str = "discord-token";

#[derive(clap::Args, Default)]
pub(crate) struct InitOptions {
    /// The environment variable that holds the bot's token [default: DISCORD_TOKEN if it is set; else you are asked]
    #[arg(long, value_name = "NAME", conflicts_with = "token_file")]
    token_env: Option<String>,
    /// A file that holds the token
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// A user who owns the bot; may be repeated [default: the application's owner]
    #[arg(long, value_name = "ID")]
    owner: Vec<std::num::NonZeroU64>,
    /// A server to serve; may be repeated [default: the one that the bot is in]
    #[arg(long, value_name = "ID")]
    guild: Vec<std::num::NonZeroU64>,
    /// Where the bot keeps its data [default: `data`, beside the config]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// Where discord.com is reached, for a proxy
    #[arg(long, value_name = "IP:PORT")]
    connect_to: Option<SocketAddr>,
    /// An extra trust root for that, in PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    forge: forge::ForgeOptions,
    /// Ask nothing
    #[arg(long, short)]
    yes: bool,
}

/// Leads someone who starts `serve` at a terminal, with no config, through `init` first.
pub(crate) fn offer(path: &Path) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    if io::stdin().is_terminal() && io::stdout().is_terminal() {
        say("There is no config yet, so this sets one up first.\n")?;
        return set_up(path, &InitOptions::default());
    }
    match std::env::var_os(USUAL_VARIABLE) {
        Some(_) => Ok(()),
        None => Err(Error::user(format!(
            "There is no config at {}, and no {USUAL_VARIABLE}. Run `threadwright init` to set both up.",
            path.display()
        ))),
    }
}

pub(crate) fn run(path: &Path, options: &InitOptions) -> Result<()> {
    if path.exists() {
        let path = path.display();
        return Err(Error::user(format!(
            "{path} exists already. Edit it, move it away, or name a new file with `--config`."
        )));
    }
    set_up(path, options)?;
    say(
        "Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.",
    )
}

fn set_up(path: &Path, options: &InitOptions) -> Result<()> {
    let mut draft = Draft::new(options)?;
    let blank = Config::from_text(path, "")?;
    let given =
        draft.token.as_ref().map(|source| Host::new(blank.clone(), &[])?.secret("the Discord token", source));
    let discord: DiscordConfig = Config::from_text(path, &draft.to_string())?.section("discord")?;
    let find = |token: &str| crate::run::briefly(Application::find(&discord, token))?;
    let (token, mut application) = match given.transpose()? {
        Some(token) => find(&token).map(|application| (token, application))?,
        None if options.yes => {
            return Err(Error::user(format!(
                "There is no token. Set {USUAL_VARIABLE}, or give `--token-env` or `--token-file`."
            )));
        }
        None => questions::token(find)?,
    };

    say(format!("That is the token of {}.", application.name))?;
    application.findings().iter().filter(|it| it.severity != Severity::Ok).try_for_each(say_finding)?;
    say(format!(
        "This invites it to a server, with the least permissions that it needs:\n  {}",
        application.invite_link
    ))?;
    while application.guilds.is_empty()
        && draft.guilds.is_empty()
        && !options.yes
        && questions::has_invited()?
    {
        application = find(&token)?;
    }
    if draft.guilds.is_empty() {
        draft.guilds = questions::guilds(&application.guilds, options.yes)?;
    }
    if draft.owners.is_empty() {
        let unknown = || {
            Error::user("Discord does not say who owns the application. Give your user id with `--owner`.")
        };
        let owner = application.owner.ok_or_else(unknown)?;
        say(format!("Its owner, {}, will own the bot.", owner.name))?;
        draft.owners.push(owner.id);
    }
    let forge = forge::set_up(&options.forge, draft.owners[0], options.yes)?;
    draft.sections = forge.sections + &workers::detect()?;

    let is_typed = draft.token.is_none();
    draft.token.get_or_insert(SecretSource::File(TOKEN_FILE.into()));
    let text = draft.to_string();
    Bot::wire(Config::from_text(path, &text)?, &[])?;
    if is_typed {
        write(&blank.folder().join(TOKEN_FILE), &token, 0o600)?;
    }
    for (name, token) in &forge.tokens {
        write(&blank.folder().join(name), token, 0o600)?;
    }
    write(blank.path(), text.trim_end(), 0o644)
}

/// Never over another file, which could hold another bot's token.
fn write(path: &Path, text: &str, mode: u32) -> Result<()> {
    let create = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        writeln!(fs::File::options().write(true).create_new(true).mode(mode).open(path)?, "{text}")
    };
    match create() {
        Ok(()) => say(format!("Wrote {}.", path.display())),
        Err(_) if fs::read_to_string(path).is_ok_and(|there| there.trim() == text) => Ok(()),
        Err(error) => Err(Error::user(format!(
            "Could not write {} ({error}). Move away what is there, or name another folder with `--config`.",
            path.display()
        ))),
    }
}
