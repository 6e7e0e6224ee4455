//! Discord's part of `threadwright doctor`: the token, the portal's switches, and the permissions in each channel.

use std::collections::BTreeMap;

use serenity::all::{ChannelType, GuildId, Permissions};
use threadwright_host::{Finding, Host, Result, Tier};

use crate::application::PERMISSIONS;
use crate::directory::{ALLOW_MENTIONS, unpingable};
use crate::gateway::NO_CONTENT;
use crate::rest::{Failure, Rest};
use crate::{Application, DiscordConfig};

impl Application {
    /// What its settings in the developer portal mean for the bot.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = vec![match self.reads_messages {
            true => Finding::ok("Intents", "Message Content is on"),
            false => Finding::warning("Intents", format!("{NO_CONTENT}.")),
        }];
        if self.has_endpoint {
            let fix = "commands and presses go to its Interactions Endpoint URL, and not to the bot. Clear that in the \
                       developer portal (General Information).";
            findings.push(Finding::failure("Application", fix));
        }
        if self.is_public {
            let fix = "anyone can invite the bot. In the developer portal, set Install Link to None (Installation), \
                       then switch off Public Bot (Bot).";
            findings.push(Finding::warning("Application", fix));
        }
        if self.needs_code_grant {
            let fix = "its invite link cannot work. \
                Switch off Requires OAuth2 Code Grant in the developer portal (Bot).";
            findings.push(Finding::failure("Application", fix));
        }
        findings
    }
}

/// Asks Discord about the token, the intents, and each channel of the configured servers. It posts nothing.
pub async fn checkup(host: &Host, config: &DiscordConfig) -> Vec<Finding> {
    examine(host, config.clone()).await.unwrap_or_else(|error| vec![Finding::failure("Discord", error)])
}

async fn examine(host: &Host, mut config: DiscordConfig) -> Result<Vec<Finding>> {
    config.ca_file = config.ca_file.map(|path| host.config().resolve(&path));
    let rest = Rest::new(&config, &host.secret("the Discord token", &config.token_source())?)?;
    let application = Application::ask(&rest).await?;
    let mut findings = vec![Finding::ok("Discord", format!("the token is that of {}", application.name))];
    findings.extend(application.findings());
    if !host.has_owner() {
        let id = application.owner.as_ref().map_or("YOUR_ID".to_owned(), |owner| owner.id.to_string());
        let fix = format!(
            "nobody owns the bot on Discord. Put `owner = {{ users = [\"{id}\"] }}` under `[tiers]`."
        );
        findings.push(Finding::failure("Owners", fix));
    }
    if config.guilds.is_empty() {
        let fix = "the bot serves direct messages only. List servers in `guilds` under `[discord]`.";
        findings.push(Finding::warning("Servers", fix));
    }
    for id in config.guilds {
        match application.guilds.iter().find(|guild| guild.id == id.get()) {
            Some(guild) => {
                let subject = format!("Server {}", guild.name);
                let found = examine_server(host, &rest, id.into(), &subject).await;
                findings.extend(found.unwrap_or_else(|failure| vec![Finding::failure(subject, failure)]));
            }
            None => {
                let fix = format!("the bot is not in it. Invite it: {}", application.invite_link);
                findings.push(Finding::failure(format!("Server {id}"), fix));
            }
        }
    }
    Ok(findings)
}

async fn examine_server(
    host: &Host,
    rest: &Rest,
    id: GuildId,
    subject: &str,
) -> Result<Vec<Finding>, Failure> {
    let user = rest.call(|| rest.http.get_current_user()).await?.id;
    let guild = rest.call(|| rest.http.get_guild(id)).await?;
    let member = rest.call(|| rest.http.get_member(id, user)).await?;
    let mut channels = rest.call(|| rest.http.get_channels(id)).await?;
    channels
        .retain(|channel| matches!(channel.kind, ChannelType::Text | ChannelType::News | ChannelType::Forum));

    let mut by_lack = BTreeMap::<Vec<&str>, Vec<String>>::new();
    let mut hidden = 0;
    for channel in &channels {
        let held = guild.user_permissions_in(channel, &member);
        let lacks = PERMISSIONS.iter().filter(|(needed, _)| !held.contains(*needed)).map(|(_, name)| *name);
        match held.contains(Permissions::VIEW_CHANNEL) {
            true => by_lack.entry(lacks.collect()).or_default().push(format!("#{}", channel.name)),
            false => hidden += 1,
        }
    }
    let hidden = if hidden > 0 { format!("; hidden from it: {hidden}") } else { String::new() };
    let mut findings = vec![match by_lack.remove(&Vec::new()) {
        Some(fit) => Finding::ok(subject, format!("the bot can work in {}{hidden}", fit.join(", "))),
        None => Finding::failure(
            subject,
            format!(
                "no channel gives the bot all that it needs{hidden}. \
                 Add its role to one, under Edit Channel, Permissions."
            ),
        ),
    }];
    for role in unpingable(&guild.roles, id, user, &host.holders_of(Tier::Member)) {
        let fix = format!("cards cannot ping the role {}: {ALLOW_MENTIONS}.", role.name);
        findings.push(Finding::warning(subject, fix));
    }
    findings.extend(by_lack.into_iter().map(|(lacks, channels)| {
        let fix = "To use it there, allow that under Edit Channel, Permissions.";
        Finding::warning(
            subject,
            format!("in {} the bot lacks {}. {fix}", channels.join(", "), lacks.join(", ")),
        )
    }));
    Ok(findings)
}
