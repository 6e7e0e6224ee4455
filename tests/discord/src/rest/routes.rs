//! The routes that the stand-in serves, under their names in the OpenAPI document.

use super::{Incoming, Outcome, application, interactions, messages, threads};
use crate::Call::{self, *};
use crate::world::World;

type Run = fn(&mut World, &Incoming) -> Outcome;

pub(crate) struct Route {
    pub method: &'static str,
    pub template: &'static str,
    pub call: Call,
    pub run: Run,
}

impl Route {
    /// Interactions and attachments carry their own credentials, and are outside the global limit.
    pub fn needs_token(&self) -> bool {
        !matches!(self.call, Answer | FollowUp | Download)
    }

    pub fn has_body(&self) -> bool {
        (matches!(self.method, "POST" | "PATCH") && self.call != Typing) || self.call == WriteCommands
    }
}

const fn route(method: &'static str, template: &'static str, call: Call, run: Run) -> Route {
    Route { method, template, call, run }
}

const GLOBAL_COMMANDS: &str = "/applications/{application_id}/commands";
const GUILD_COMMANDS: &str = "/applications/{application_id}/guilds/{guild_id}/commands";
const MESSAGE: &str = "/channels/{channel_id}/messages/{message_id}";
const REACTION: &str = "/channels/{channel_id}/messages/{message_id}/reactions/{emoji_name}/@me";
const ORIGINAL: &str = "/webhooks/{webhook_id}/{webhook_token}/messages/@original";
const FOLLOW_UP: &str = "/webhooks/{webhook_id}/{webhook_token}/messages/{message_id}";

/// Literal paths come before the templates that would also match them.
static ROUTES: &[Route] = &[
    route("GET", "/gateway", FindGateway, application::gateway),
    route("GET", "/gateway/bot", FindGateway, application::gateway),
    route("GET", "/users/@me", Other, |world, _| Ok(world.user_json(crate::BOT))),
    route("GET", "/applications/@me", Other, |world, _| Ok(world.application_json())),
    route("GET", "/oauth2/applications/@me", Other, |world, _| Ok(world.application_json())),
    route("GET", GLOBAL_COMMANDS, Other, application::commands),
    route("GET", GUILD_COMMANDS, Other, application::commands),
    route("PUT", GLOBAL_COMMANDS, WriteCommands, application::overwrite_commands),
    route("PUT", GUILD_COMMANDS, WriteCommands, application::overwrite_commands),
    route("GET", "/guilds/{guild_id}/members/{user_id}", Other, application::member),
    route("GET", "/users/@me/guilds", Other, application::guilds),
    route("GET", "/guilds/{guild_id}", Other, application::guild),
    route("GET", "/guilds/{guild_id}/channels", Other, application::channels),
    route("GET", "/guilds/{guild_id}/roles", Other, |world, request| Ok(world.roles_json(request.id(0)))),
    route("POST", "/users/@me/channels", Other, application::direct_channel),
    route("POST", "/channels/{channel_id}/typing", Typing, messages::show_typing),
    route("PUT", "/channels/{channel_id}/pins/{message_id}", Other, messages::pin),
    route("PUT", "/channels/{channel_id}/thread-members/{user_id}", Other, threads::add_member),
    route("GET", "/guilds/{guild_id}/threads/active", Other, threads::active),
    route("GET", "/channels/{channel_id}", Other, threads::channel),
    route("PATCH", "/channels/{channel_id}", Other, threads::change),
    route("POST", "/channels/{channel_id}/threads", OpenThread, threads::open),
    route("POST", "/channels/{channel_id}/messages/{message_id}/threads", OpenThread, threads::open),
    route("GET", "/channels/{channel_id}/messages", History, messages::history),
    route("POST", "/channels/{channel_id}/messages", Post, messages::post),
    route("GET", MESSAGE, Other, messages::get),
    route("PATCH", MESSAGE, Edit, messages::edit),
    route("DELETE", MESSAGE, Other, messages::delete),
    route("PUT", REACTION, Other, messages::react),
    route(
        "POST",
        "/interactions/{interaction_id}/{interaction_token}/callback",
        Answer,
        interactions::answer,
    ),
    route("POST", "/webhooks/{webhook_id}/{webhook_token}", FollowUp, interactions::follow_up),
    route("GET", ORIGINAL, FollowUp, interactions::get),
    route("PATCH", ORIGINAL, FollowUp, interactions::edit),
    route("PATCH", FOLLOW_UP, FollowUp, interactions::edit),
    route("DELETE", ORIGINAL, FollowUp, interactions::delete),
    route("DELETE", FOLLOW_UP, FollowUp, interactions::delete),
    // Not JSON, so it is served before `run` is reached.
    route("GET", "/attachments/{channel_id}/{file_id}/{name}", Download, |_, _| Ok(().into())),
];

pub(crate) fn find(method: &str, path: &str) -> Option<(&'static Route, Vec<String>)> {
    let path = if path.starts_with("/attachments/") { path } else { path.strip_prefix("/api/v10")? };
    let given: Vec<_> = path.split('/').collect();
    ROUTES.iter().filter(|it| it.method == method).find_map(|route| {
        let wanted: Vec<_> = route.template.split('/').collect();
        let pairs = || wanted.iter().zip(&given);
        let fits = wanted.len() == given.len() && pairs().all(|(a, b)| a.starts_with('{') || a == b);
        fits.then(|| (route, pairs().filter(|it| it.0.starts_with('{')).map(|it| decode(it.1)).collect()))
    })
}

fn decode(segment: &str) -> String {
    let mut pieces = segment.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for (hex, rest) in pieces.filter_map(|it| it.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(hex, 16));
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
