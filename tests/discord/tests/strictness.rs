//! Controls: a careless bot is refused and recorded, so an empty list of violations means something.
#![allow(clippy::unwrap_used)]

use std::time::Duration;

use discord_standin::{Call, Discord, Fault, GENERAL, Limits, TOKEN};
use serde_json::{Value, json};
use serenity_reqwest::{Certificate, Client, Method, Response};

const MESSAGES: &str = "/channels/110/messages";

async fn request(discord: &Discord, method: Method, path: &str, body: Value) -> Option<Response> {
    let ca = Certificate::from_pem(&std::fs::read(discord.ca_file()).unwrap()).unwrap();
    let client = Client::builder().no_proxy().tls_built_in_root_certs(false).add_root_certificate(ca);
    let client = client.resolve("discord.com", discord.connect_to()).build().unwrap();
    let request = client.request(method, format!("https://discord.com/api/v10{path}"));
    request.header("authorization", format!("Bot {TOKEN}")).body(body.to_string()).send().await.ok()
}

async fn call(discord: &Discord, method: Method, path: &str, body: Value) -> Value {
    let bytes = request(discord, method, path, body).await.unwrap().bytes().await.unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

fn quiet(mut body: Value) -> Value {
    body["allowed_mentions"] = json!({"parse": []});
    body
}

#[tokio::test]
async fn bad_bodies_are_refused_and_recorded() {
    let discord = Discord::start_with(Limits { route_requests: 100, ..Limits::default() });
    let row =
        |id: &str| json!({"type": 1, "components": [{"type": 2, "style": 1, "label": "x", "custom_id": id}]});
    let embed = json!({"description": "x".repeat(3001)});
    let cases = [
        (json!({"content": "x".repeat(2001)}), 50035),
        (json!({"embeds": [embed, embed]}), 50035),
        (json!({"components": (["a", "b", "c", "d", "e", "f"].map(row))}), 50035),
        (json!({"components": [row("same"), row("same")]}), 50035),
        (json!({"components": [row(&"x".repeat(101))]}), 50035),
        (json!({"content": "x", "nonce": "n".repeat(26)}), 50035),
        (json!({"content": "x", "embed": {}}), 50035),
        (json!({"content": TOKEN}), 50035),
        (json!({"content": " "}), 50006),
    ];
    for (count, (body, code)) in cases.into_iter().enumerate() {
        assert_eq!(call(&discord, Method::POST, MESSAGES, quiet(body.clone())).await["code"], code, "{body}");
        assert_eq!(discord.violations().len(), count + 1);
    }
    assert_eq!(discord.show(GENERAL), "");
    call(&discord, Method::POST, MESSAGES, quiet(json!({"content": "字".repeat(2000)}))).await;
    assert_eq!(discord.messages(GENERAL).len(), 1);
}

#[tokio::test]
#[ignore = "needs Discord's OpenAPI document; `tests/run` runs it where there is one"]
async fn bodies_are_checked_against_discords_own_document() {
    let discord = Discord::start();
    call(&discord, Method::POST, MESSAGES, quiet(json!({"content": 7}))).await;
    let violations = discord.violations().concat();
    assert!(violations.contains("the OpenAPI document rejects"), "is it at ../shared/discord? {violations}");
}

#[tokio::test]
async fn an_edit_does_not_inherit_allowed_mentions() {
    let discord = Discord::start();
    discord.person(200, "owner", &[300]);
    discord.allow_mentions(300);
    let content = "@everyone <@200> <@&300>";
    let body = json!({"content": content, "allowed_mentions": {"users": ["200"]}});
    let posted = call(&discord, Method::POST, MESSAGES, body).await;
    assert_eq!(discord.show(GENERAL), "bot (pings @owner): @everyone @owner @role-300");
    discord.assert_no_violations();

    let path = format!("{MESSAGES}/{}", posted["id"].as_str().unwrap());
    call(&discord, Method::PATCH, &path, json!({"content": content})).await;
    assert_eq!(discord.messages(GENERAL)[0].pings.len(), 3);
    assert_eq!(discord.violations().len(), 1);
}

#[tokio::test]
async fn a_nonce_covers_a_lost_answer_only_while_it_is_remembered() {
    let discord = Discord::start();
    let body = quiet(json!({"content": "once", "nonce": "n", "enforce_nonce": true}));
    discord.fail(Call::Post, 1, Fault::DropAfter);
    assert!(request(&discord, Method::POST, MESSAGES, body.clone()).await.is_none());
    call(&discord, Method::POST, MESSAGES, body.clone()).await;
    assert_eq!(discord.show(GENERAL), "bot: once");

    discord.change_limits(|limits| limits.nonce_life = Duration::ZERO);
    call(&discord, Method::POST, MESSAGES, body).await;
    assert_eq!(discord.show(GENERAL), "bot: once\nbot: once");
}

#[tokio::test]
async fn archived_threads_refuse_edits_and_locked_ones_posts() {
    let discord = Discord::start();
    let thread = discord.add_thread(GENERAL, "job");
    let (messages, body) = (format!("/channels/{thread}/messages"), quiet(json!({"content": "x"})));
    let posted = call(&discord, Method::POST, &messages, body.clone()).await;
    let message = format!("{messages}/{}", posted["id"].as_str().unwrap());

    discord.archive(thread);
    assert_eq!(call(&discord, Method::PATCH, &message, body.clone()).await["code"], 50083);
    call(&discord, Method::POST, &messages, body.clone()).await;
    assert!(!discord.threads()[0].archived);
    discord.set_locked(thread, true);
    assert_eq!(call(&discord, Method::POST, &messages, body).await["code"], 160005);
}

#[tokio::test]
async fn a_spent_bucket_gives_a_429_with_headers() {
    let route_window = Duration::from_secs(600);
    let discord = Discord::start_with(Limits { route_requests: 1, route_window, ..Limits::default() });
    let post = || request(&discord, Method::POST, MESSAGES, quiet(json!({"content": "x"})));
    assert_eq!(post().await.unwrap().headers()["x-ratelimit-remaining"], "0");
    let refused = post().await.unwrap();
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (429, true));
    assert_eq!((discord.provoked_rate_limits(), discord.messages(GENERAL).len()), (1, 1));
}
