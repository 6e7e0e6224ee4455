//! Sets up a forge: an App or tokens, tried before they are written, and the commit identity that goes with them.

use std::path::{Path, PathBuf};

use threadwright_forge::{Forge, Forges, Identity};
use threadwright_host::{Config, Error, Host, Result, Severity};
use toml::Value;

use super::questions::{ask, ask_secret};
use crate::output::{say, say_finding};

const GITHUB: &str = "https://github.com";
/// Fills in GitHub's form for a new App. The bot polls, so it needs no webhook.
const NEW_APP: &str = "settings/apps/new?public=false&webhook_active=false&contents=write&pull_requests=write\
                       &issues=write&workflows=write&actions=read&checks=read&statuses=read";

#[derive(clap::Args, Clone, Default)]
pub(super) struct ForgeOptions {
    /// The forge that has your repositories: github, gitlab, or a home page [default: you are asked]
    #[arg(long, value_name = "URL")]
    forge: Option<String>,
    /// What kind of forge that is, unless its address says so
    #[arg(long, value_name = "KIND", requires = "forge", value_parser = ["github", "gitlab", "gitea", "forgejo"])]
    forge_kind: Option<String>,
    /// The environment variable that holds the forge's token
    #[arg(long, value_name = "NAME", requires = "forge", conflicts_with_all = ["forge_token_file", "app_id"])]
    forge_token_env: Option<String>,
    /// A file that holds the forge's token
    #[arg(long, value_name = "FILE", requires = "forge", conflicts_with = "app_id")]
    forge_token_file: Option<PathBuf>,
    /// The id of a GitHub App to log in as
    #[arg(long, value_name = "ID", requires_all = ["forge", "app_key_file"])]
    app_id: Option<String>,
    /// The App's private key
    #[arg(long, value_name = "FILE", requires = "app_id")]
    app_key_file: Option<PathBuf>,
    /// Your own account there, which is linked to the first owner
    #[arg(long, value_name = "LOGIN", requires = "forge")]
    forge_login: Option<String>,
}

/// What goes in the config, and the pasted tokens that go in files beside it.
#[derive(Default)]
pub(super) struct Setup {
    pub sections: String,
    pub tokens: Vec<(String, String)>,
}

struct Answers {
    kind: String,
    url: String,
    /// Lines of config that name a login.
    keys: String,
    /// Each with the owner that it is for, if not for all.
    pasted: Vec<(Option<String>, String)>,
    link: Option<(u64, String)>,
}

/// A mistake in an answer leads back to the first question, so that what was typed for Discord is not lost.
pub(super) fn set_up(options: &ForgeOptions, owner: u64, ask_nothing: bool) -> Result<Setup> {
    if let Some(address) = &options.forge {
        return attempt(address, options, owner, ask_nothing);
    }
    let question = "For pull requests, which forge has your repositories? Type `github`, `gitlab` or its address, or \
                    press Enter to skip:";
    while let Some(address) = if ask_nothing { None } else { answer(question)? } {
        match attempt(&address, options, owner, false) {
            Err(Error::User(why)) => say(why)?,
            outcome => return outcome,
        }
    }
    Ok(Setup::default())
}

/// `None` for an empty answer.
fn answer(question: &str) -> Result<Option<String>> {
    Ok(ask(question)?.filter(|answer| !answer.is_empty()))
}

fn attempt(address: &str, options: &ForgeOptions, owner: u64, ask_nothing: bool) -> Result<Setup> {
    let url = match address.to_lowercase().as_str() {
        "github" => GITHUB.to_owned(),
        "gitlab" => "https://gitlab.com".to_owned(),
        _ if address.contains("://") => address.trim_end_matches('/').to_owned(),
        _ => format!("https://{}", address.trim_end_matches('/')),
    };
    let kind = match options.forge_kind.clone().or_else(|| kind_at(&url)) {
        None if !ask_nothing => answer("Is that `github`, `gitlab`, `gitea` or `forgejo`?")?,
        known => known,
    };
    let kind =
        kind.ok_or_else(|| Error::user("Say what kind of forge that is, as with `--forge-kind gitea`."))?;
    let mut answers = Answers {
        kind: kind.to_lowercase(),
        url,
        keys: given_login(options)?,
        pasted: Vec::new(),
        link: None,
    };
    if answers.keys.is_empty() && ask_nothing {
        return Err(Error::user(
            "The forge needs a login. Give `--forge-token-env`, `--forge-token-file`, or `--app-id` with \
             `--app-key-file`.",
        ));
    }
    if answers.keys.is_empty() {
        answers.ask_for_login()?;
    }
    let login = match options.forge_login.clone() {
        None if !ask_nothing => {
            answer("Your own login there, to be co-author and reviewer of your jobs (Enter to skip):")?
        }
        given => given,
    };
    answers.link = login.map(|login| (owner, login));
    let identity = answers.try_out()?;
    Ok(answers.into_setup(identity))
}

fn kind_at(url: &str) -> Option<String> {
    let known = [
        ("/github.com", "github"),
        (".ghe.com", "github"),
        ("/gitlab.com", "gitlab"),
        ("/codeberg.org", "forgejo"),
    ];
    known.into_iter().find(|(host, _)| url.to_lowercase().ends_with(host)).map(|(_, kind)| kind.to_owned())
}

/// Absolute, since the config's own paths start at its folder. A terminal quotes a file that is dropped on it.
fn file(path: &Path) -> Result<Value> {
    let typed = path.to_string_lossy();
    let typed = typed.trim_matches(['"', '\'']);
    let path = match (typed.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => std::path::absolute(typed)?,
    };
    Ok(path.to_string_lossy().as_ref().into())
}

fn app_keys(id: &str, key: &Path) -> Result<String> {
    Ok(format!("app_id = {}\napp_key_file = {}\n", Value::from(id), file(key)?))
}

fn given_login(options: &ForgeOptions) -> Result<String> {
    Ok(match options {
        ForgeOptions { forge_token_env: Some(name), .. } => {
            format!("token_env = {}\n", Value::from(name.as_str()))
        }
        ForgeOptions { forge_token_file: Some(path), .. } => format!("token_file = {}\n", file(path)?),
        ForgeOptions { app_id: Some(id), app_key_file: Some(key), .. } => app_keys(id, key)?,
        _ => String::new(),
    })
}

fn token_file(owner: Option<&String>) -> String {
    let owner = owner.map(|owner| format!("-{}", owner.replace(|c: char| !c.is_alphanumeric(), "-")));
    format!("forge-token{}", owner.unwrap_or_default())
}

impl Answers {
    fn ask_for_login(&mut self) -> Result<()> {
        let missing = |what: &str| Error::user(format!("No {what} was given."));
        let url = &self.url;
        let is_github = self.kind == "github";
        let question =
            "An App has its own identity and short-lived tokens. Log in with an `app` or a `token`?";
        if is_github && answer(question)?.is_some_and(|answer| answer.eq_ignore_ascii_case("app")) {
            say(format!(
                "Create it here, with any home page. Then generate a private key, and install it on your \
                 repositories:\n  {url}/{NEW_APP}"
            ))?;
            let id = answer("Its App ID:")?.ok_or_else(|| missing("id"))?;
            let key = answer("The file with its private key:")?.ok_or_else(|| missing("file"))?;
            self.keys = app_keys(&id, key.as_ref())?;
            return Ok(());
        }
        say(match self.kind.as_str() {
            "github" => format!("Make one with the scopes `repo` and `workflow` at {url}/settings/tokens."),
            "gitlab" => {
                format!("Make one with the scope `api` at {url}/-/user_settings/personal_access_tokens.")
            }
            _ => format!(
                "Make one that writes repositories and issues, and reads users, at {url}/user/settings/applications."
            ),
        })?;
        let paste = || {
            ask_secret("Paste the forge's token", "--forge URL --forge-token-file")?
                .ok_or_else(|| missing("token"))
        };
        self.pasted.push((None, paste()?));
        let question =
            "A fine-grained token covers one owner. Name another owner to give a token for, or press Enter:";
        while let Some(owner) = if is_github { answer(question)? } else { None } {
            self.pasted.push((Some(owner), paste()?));
        }
        Ok(())
    }

    fn section(&self) -> String {
        let name = &self.kind;
        let mut text = format!("\n[forges.{}]\nkind = {}\n", key(name), Value::from(name.as_str()));
        text += &format!("url = {}\n{}", Value::from(self.url.as_str()), self.keys);
        for (owner, _) in &self.pasted {
            let prefix = owner.as_ref().map(|owner| format!("owners.{}.", key(owner))).unwrap_or_default();
            text += &format!("{prefix}token_file = \"{}\"\n", token_file(owner.as_ref()));
        }
        if let Some((person, login)) = &self.link {
            text += &format!("people = {{ \"{person}\" = {} }}\n", Value::from(login.as_str()));
        }
        text
    }

    /// Does what `doctor` does, in a folder that is thrown away, and returns the bot's account.
    fn try_out(&self) -> Result<Option<Identity>> {
        let folder = tempfile::tempdir()?;
        for (owner, token) in &self.pasted {
            std::fs::write(folder.path().join(token_file(owner.as_ref())), token)?;
        }
        let config = Config::from_text(&folder.path().join("answers"), &self.section())?;
        let host = Host::new(config, &[&Forge::default()])?;
        let forges = host.service::<Forges>().ok_or_else(|| Error::fault("no plugin provides the forges"))?;
        crate::run::briefly(async {
            for finding in forges.examine().await {
                if finding.severity == Severity::Failure {
                    return Err(Error::user(format!("{}: {}", finding.subject, finding.text)));
                }
                say_finding(&finding)?;
            }
            Ok(forges.identity().await?)
        })?
    }

    fn into_setup(self, identity: Option<Identity>) -> Setup {
        let mut coding = String::new();
        if self.url != GITHUB {
            coding += &format!("forge = {}\n", Value::from(self.url.as_str()));
        }
        if let Some(Identity { login, email, .. }) = identity {
            coding +=
                &format!("author_name = {}\nauthor_email = {}\n", Value::from(login), Value::from(email));
        }
        let heading = if coding.is_empty() { "" } else { "\n[coding]\n" };
        let sections = format!("{}{heading}{coding}", self.section());
        let tokens = self.pasted.into_iter().map(|(owner, token)| (token_file(owner.as_ref()), token));
        Setup { sections, tokens: tokens.collect() }
    }
}

/// A name as a key in TOML.
fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if is_bare { name.to_owned() } else { Value::from(name).to_string() }
}
