//! `mcp_status` and `mcp_restart`.

use std::sync::Arc;

use serde_json::{Value, json};
use threadwright_host::{
    Arg, Call, Command, Error, Message, Registry, Reply, Result, Suggestion, Text, Tier,
};

use crate::Servers;
use crate::server::{Catalogue, MOST_TOOLS, Server, State};

pub(crate) fn register(servers: &Servers, registry: &mut Registry) {
    let names: Vec<_> = servers.iter().map(|server| Suggestion::new(&server.name, &server.name)).collect();
    let which = Arg::text("server", "A server's name in the config").suggest(move |_, typed| {
        std::future::ready(Ok(names.iter().filter(|name| name.value.contains(&typed)).cloned().collect()))
    });
    let all = Arc::clone(servers);
    let show =
        Command::new("mcp_status", "Show the MCP servers, or the tools of one", Tier::Owner, move |call| {
            status(Arc::clone(&all), call)
        });
    let wait = Arg::flag("wait", "First wait for servers that are starting");
    registry.command(show.arg(which.clone().optional()).arg(wait).lookup().repeatable());
    let all = Arc::clone(servers);
    let again = Command::new(
        "mcp_restart",
        "Restart an MCP server, which ends its running calls",
        Tier::Owner,
        move |call| restart(Arc::clone(&all), call),
    );
    registry.command(again.arg(which));
}

fn named(servers: &Servers, name: &str) -> Result<Arc<Server>> {
    servers.iter().find(|server| server.name.eq_ignore_ascii_case(name)).cloned().ok_or_else(|| {
        let names: Vec<&str> = servers.iter().map(|server| server.name.as_str()).collect();
        Error::user(format!("There is no such server. The config has `{}`.", names.join("`, `")))
    })
}

async fn status(servers: Servers, call: Call) -> Result<Reply> {
    let one = call.args().text("server").map(|name| named(&servers, name)).transpose()?;
    let mut text = Text::new();
    let mut facts = Vec::new();
    for server in one.as_ref().map_or(&servers[..], std::slice::from_ref) {
        if call.args().flag("wait") {
            server.settled().await;
        }
        let (words, data) = describe(server, one.is_some());
        text = text.line().then(words);
        facts.push(data);
    }
    Ok(Reply::new(Message::new(text).title("MCP servers").data(json!({ "servers": facts }))))
}

async fn restart(servers: Servers, call: Call) -> Result<Reply> {
    let server = named(&servers, call.required("server")?)?;
    server.state.send_replace(State::Starting);
    server.restart.notify_one();
    let is_up = matches!(server.settled().await, State::Up(_));
    let (text, data) = describe(&server, false);
    let message = Message::new(text).data(data);
    Ok(if is_up { Reply::new(message) } else { Reply::failure(message) })
}

fn describe(server: &Server, lists_tools: bool) -> (Text, Value) {
    let (state, Catalogue { offers, left_out }) = (server.state.borrow().clone(), server.catalogue());
    let word = match state {
        State::Starting => "starting",
        State::Up(_) => "up",
        State::Down { .. } => "down",
    };
    let names: Vec<&str> = offers.iter().map(|offer| offer.name.as_str()).collect();
    let mut data = json!({ "server": server.name, "state": word, "commands": names });
    let mut text = Text::new().strong(&server.name).plain(format!(" is {word}. Tools: {}.", offers.len()));
    if let State::Down { why, printed, failures, retry_at } = &state {
        data["failures"] = json!(failures);
        text = text.line().then(Text::prose(why)).line().plain("Next try: ").time(*retry_at);
        text = if printed.trim().is_empty() { text } else { text.block("", printed) };
    }
    for offer in offers.iter().filter(|_| lists_tools) {
        let held = if offer.grant.is_held { ", held" } else { "" };
        text = text.line().code(&offer.name).plain(format!(" for {}s{held}", offer.grant.tier));
        if !offer.name.ends_with(&format!("_{}", offer.tool.name)) {
            text = text.plain(" · the tool ").code(&offer.tool.name);
        }
    }
    if !left_out.is_empty() {
        let some = left_out.iter().take(10).map(String::as_str).collect::<Vec<_>>().join(", ");
        let why = format!("Left out, as too large or beyond {MOST_TOOLS} (choose with `only`): ");
        text = text.line().then(Text::prose(&why)).code(some);
    }
    let is_up = matches!(state, State::Up(_));
    for name in server.config.tools.keys().chain(server.config.only.iter().flatten()) {
        if is_up && offers.iter().all(|offer| offer.tool.name != *name) {
            text =
                text.line().plain("⚠ The config names ").code(name).plain(", which is not among its tools.");
        }
    }
    (text, data)
}
