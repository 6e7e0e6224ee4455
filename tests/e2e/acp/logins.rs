//! Agents on a login of their own, with no `[models]` at all.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use forge_standin::Person::{Bot, Stranger};
use forge_standin::{Forge, Kind, Role};
use scripted_model::{Fault, ScriptedModel};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::*;

const TOKEN: &str = "a-refresh-token-0123456789-abcdefghij";

/// The puppet in Claude Code's place, whose token the gateway adds.
async fn outside(settings: &str) -> World {
    let body = json!({
        "model": "any", "stream": true, "max_tokens": 9, "messages": [{ "role": "user", "content": "Hello" }],
        "tools": [{ "name": "shell" }],
    });
    let headers = json!({ "anthropic-version": "2023-06-01", "anthropic-beta": "oauth-2025-04-20" });
    let plays = json!({ "Work": [{ "post": { "path": "/v1/messages", "body": body, "headers": headers } }, { "say": "Worked." }] });
    let world = World::new("").await;
    world.write("token", ScriptedModel::KEY);
    let login = format!(
        "preset = \"claude\"\nlogin_file = \"token\"\nlogin_url = {:?}\n{settings}",
        world.model.base_url()
    );
    world.configure_without_model(&format!("limits.host = 1\n{}", puppet(&world, &login, plays)));
    world
}

const INSIDE: &str = "login_file = \"auth.json\"\nlogin_path = \".puppet/auth.json\"\nlogin_retry = \"1h\"";

async fn inside(plays: Value) -> (World, Chat) {
    let world = World::new("").await;
    world.write("auth.json", &json!({ "tokens": { "refresh": TOKEN } }).to_string());
    world.configure_without_model(&puppet(&world, INSIDE, plays));
    let chat = world.chat_with_app().await;
    (world, chat)
}

async fn paused(chat: &mut Chat) -> Event {
    chat.wait("message", |message| message.data("paused_until").is_string()).await
}

#[tokio::test]
async fn with_only_a_login_tasks_and_questions_work_and_the_start_is_quiet() {
    let world = outside("").await;
    world.model.script("Hello").say("Hi.");
    assert!(!world.printed(&["chat"], "").contains("model is set up"));
    let mut chat = world.chat_with_app().await;
    chat.task("Work").await.assert_state("done");
    assert_snapshot!(chat.progress(1, "Done").await, @"
    Job 1 · acme/app
    @local: Work
    Done · <time> · <tokens>
    Worker: `puppet`, on its own login, which stays outside the sandbox.
    ");
    chat.ok("repo_ask", json!({ "repo": APP, "question": "Work" })).await.assert_has("Worked.");
    world.model.assert_no_violations();
}

#[tokio::test]
async fn a_usage_limit_pauses_a_job_which_frees_its_slot_and_survives_a_restart() {
    let world = outside("").await;
    let script =
        world.model.script("Hello").fault(Fault::rate_limit(3600)).fault(Fault::rate_limit(3600)).say("Hi.");
    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Work").await;
    let told = paused(&mut chat).await;
    assert_snapshot!(told, @"
    Job 1 paused · acme/app
    Worker `puppet` has reached the usage limit of its login.
    The job tries again by itself at <date>, and no paid key takes over. Its work is kept. To try sooner, Stop it and then Resume.
    ");
    let until: chrono::DateTime<chrono::Utc> = told.data("paused_until").as_str().unwrap().parse().unwrap();
    assert!((50..=60).contains(&(until - chrono::Utc::now()).num_minutes()));
    assert_snapshot!(chat.progress(job, "Paused").await, @"
    Job 1 · acme/app
    @local: Work
    Paused until <date>. Worker `puppet` has reached the usage limit of its login.
    Worker: `puppet`, on its own login, which stays outside the sandbox.
    [Stop]
    ");

    chat.kill().await;
    let mut chat = world.chat().await;
    chat.command("true").await.assert_state("done");
    chat.ok("job_list", json!({})).await.assert_has("Paused");
    assert_eq!(script.requests().len(), 1);
    assert_snapshot!(chat.run("repo_ask", json!({ "repo": APP, "question": "Work" })).await, @"(refused) There is no answer. Worker `puppet` has reached the usage limit of its login.");
    chat.ok("job_cancel", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("cancelled");
    chat.ok("job_resume", json!({ "job": job })).await;
    chat.ended(job).await.assert_state("done");
}

#[tokio::test]
async fn an_expired_login_pauses_a_job_until_it_is_renewed_and_no_key_takes_over() {
    let world = outside("login_retry = \"200ms\"").await;
    let (paid, config) =
        (ScriptedModel::start().await, std::fs::read_to_string(world.path("threadwright.toml")).unwrap());
    let config = config.replace("limits.host = 1", "worker = \"puppet\"");
    world.write(
        "threadwright.toml",
        &format!("{config}[models.default]\n{}", paid.config(scripted_model::Api::Anthropic)),
    );
    world.model.script("Hello").say("Hi.");
    world.model.expect_key(Some("the-renewed-token"));
    let mut chat = world.chat_with_app().await;
    let job = chat.start_task("Work").await;
    assert_snapshot!(paused(&mut chat).await, @"
    Job 1 paused · acme/app
    The login of worker `puppet` has expired or was refused. Run `claude setup-token`, and put the token in the file `<world>/token`.
    The job tries again by itself at <date>, and no paid key takes over. Its work is kept. To try sooner, Stop it and then Resume.
    ");
    until("it has tried again", || world.model.violations().len() > 1).await;
    world.write("token", "the-renewed-token\n");
    chat.ended(job).await.assert_state("done").assert_has("Worked.");
    assert_eq!(world.audited("job.paused").len(), 1);
    paid.assert_no_violations();
}

#[tokio::test]
async fn a_login_inside_the_sandbox_is_said_on_the_job_and_kept_out_of_the_record() {
    let limit = json!({ "fail": { "message": "You've hit your usage limit." } });
    let (world, mut chat) =
        inside(json!({ "Show": [{ "unasked": "cat ~/.puppet/auth.json" }], "Toil": [limit] })).await;
    chat.task("Show").await.assert_state("done");
    assert_snapshot!(chat.progress(1, "Done").await, @"
    Job 1 · acme/app
    @local: Show
    Done · <time> · <tokens>
        $ cat ~/.puppet/auth.json

    Worker: `puppet`. Its login is inside the sandbox, where any command can read it.
    ");
    assert!(
        transcript(&world, 1).contains(r#"{"tokens":{"refresh":"[redacted]"}}"#) && !world.store_holds(TOKEN)
    );
    chat.start_task("Toil").await;
    paused(&mut chat).await.assert_has("usage limit");
}

#[tokio::test]
async fn the_vendors_hosts_are_said_on_the_job() {
    let world = puppet_world(&format!("preset = \"codex\"\n{INSIDE}"), json!({})).await;
    world.write("auth.json", TOKEN);
    let mut chat = world.chat_with_app().await;
    chat.task("Rest").await.assert_state("done");
    chat.progress(1, "Done").await.assert_has("It may reach chatgpt.com:443, auth.openai.com:443.");
}

/// The form of the status is that of `codex-acp` 2.13.0.
#[tokio::test]
async fn an_error_that_codex_gives_as_its_last_message_is_a_failure() {
    let status = |kind: &str| {
        let meta = json!({ "codex": { "threadStatus": { "type": kind } } });
        json!({ "update": { "sessionUpdate": "session_info_update", "_meta": meta } })
    };
    let (_world, mut chat) = inside(json!({
        "Break": [status("active"), status("systemError"), { "say": "Overloaded." }],
        "Mend": [status("systemError"), status("active"), { "say": "Mended." }, status("idle")],
    }))
    .await;
    chat.task("Break").await.assert_state("failed").assert_has("Overloaded.");
    chat.task("Mend").await.assert_state("done");
}

fn access_token(hours_left: i64) -> String {
    let claims = json!({ "exp": chrono::Utc::now().timestamp() + hours_left * 3600 });
    format!("header.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
}

/// A stand-in for an OAuth token endpoint. It takes `TOKEN` once, and refuses all else.
async fn serve_tokens(listener: TcpListener) {
    let mut is_spent = false;
    loop {
        let mut stream = listener.accept().await.unwrap().0;
        let mut request = String::new();
        while !request.ends_with('}') {
            request.push(stream.read_u8().await.unwrap().into());
        }
        let asked: Value = serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap();
        let is_good = !is_spent && asked["grant_type"] == "refresh_token" && asked["refresh_token"] == TOKEN;
        is_spent |= is_good;
        let (status, body) = match is_good {
            true => (200, json!({ "access_token": access_token(240), "refresh_token": "the-next" })),
            false => (400, json!({ "error": "invalid_grant" })),
        };
        stream
            .write_all(format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}").as_bytes())
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn codexs_login_is_renewed_once_in_the_host_and_no_sandbox_can_spend_it() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/oauth/token", listener.local_addr().unwrap());
    tokio::spawn(serve_tokens(listener));
    let plays = json!({ "Show": [{ "unasked": "cat ~/.puppet/auth.json" }] });
    let world = puppet_world(&format!("preset = \"codex\"\nlogin_url = {url:?}\n{INSIDE}"), plays).await;
    let login = |hours_left| {
        let tokens =
            json!({ "access_token": access_token(hours_left), "refresh_token": TOKEN, "account_id": "a" });
        world.write("auth.json", &json!({ "tokens": tokens }).to_string())
    };
    let file = login(-1);
    let mut chat = world.chat_with_app().await;
    let jobs = [chat.start_task("Show").await, chat.start_task("Show").await];
    for job in jobs {
        chat.ended(job).await.assert_state("done");
        let seen = transcript(&world, job);
        assert!(
            seen.contains(r#""refresh_token":"""#) && seen.contains(r#""access_token":"[redacted]""#),
            "{seen}"
        );
    }
    let renewed: Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    assert_eq!([&renewed["tokens"]["refresh_token"], &renewed["tokens"]["account_id"]], ["the-next", "a"]);

    login(5);
    chat.task("Show").await.assert_state("done");
    login(-1);
    chat.start_task("Show").await;
    paused(&mut chat).await.assert_has("Run `codex login`");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_node_is_refused_and_an_old_agent_is_pointed_out() {
    let world = puppet_world(&format!("preset = \"codex\"\n{INSIDE}"), json!({})).await;
    world.write("auth.json", TOKEN);
    let install = |version: &str, node: &str| {
        let manifest = json!({ "name": "@agentclientprotocol/codex-acp", "version": version, "engines": { "node": node } });
        world.write("tools/node_modules/puppet/package.json", &manifest.to_string());
    };
    install("2.9.0", ">=18");
    assert!(world.printed(&["doctor"], "").contains("version 2.9.0 is older than the one that is tested"));
    install("99.0.0", ">=99");
    let refused = world.chat_with_app().await.run("repo_task", json!({ "repo": APP, "task": "Rest" })).await;
    refused.assert_has("needs Node.js 99 or later");
}

#[tokio::test(flavor = "multi_thread")]
async fn no_login_is_used_on_a_strangers_code() {
    let forge = Forge::start(Kind::GitHub).await;
    let world = puppet_world(&format!("{INSIDE}\n{}", forge.config()), json!({})).await;
    world.write("auth.json", TOKEN);
    let app = forge.repo("app").await;
    let fork = app.fork(Stranger, "app").await;
    fork.set_role(Bot, Role::Read).await;
    fork.commit(Stranger, "patch", "theirs.txt", "a stranger's\n").await;
    let pull = app.open_pull(Stranger, &fork, "patch", "A patch").await;
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": app.url(), "name": APP })).await;
    chat.ok("repo_task", json!({ "repo": APP, "task": "Look", "base": format!("#{pull}") })).await;
    chat.ended(1).await.assert_state("failed").assert_has("may not use its login");
    chat.task("Look").await.assert_state("done");
    let has_login =
        |job: i64| world.path(&format!("data/jobs/{job}/sandbox-0/home/.puppet/auth.json")).exists();
    assert_eq!([1, 2].map(has_login), [false, true]);
}
