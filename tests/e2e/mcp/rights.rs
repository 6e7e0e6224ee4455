//! Who may use a server's tools, and where its credentials go.

use discord_standin::GENERAL;
use forge_standin::Person::{Bot, Stranger};
use forge_standin::{Forge, Kind, Role};
use scripted_model::Gate;

use super::{KEY, guild_with_moody, received, up, with_moody};
use crate::support::*;

#[tokio::test]
async fn a_tool_is_for_owners_and_held_whatever_its_hints_say_until_config_opens_it() {
    let world = with_moody(
        "tools.refuse = { name = 'complain', tier = 'member', hold = false }\ntools.typo = {}",
        &[],
    )
    .await;
    let mut chat = world.chat().await;
    chat.ok("mcp_status", json!({ "server": "moody", "wait": true }))
        .await
        .assert_has("The config names `typo`");
    chat.as_user("300").run("moody_peek", json!({})).await.assert_has("is for owners");
    let call = chat.as_user("200").begin("moody_peek", json!({ "file_path": "a.txt" })).await;
    let card = chat.card("hold").await;
    assert_snapshot!(card, @"
    Allow moody_peek?
    @200 asks to run `moody_peek`.
    file_path: `a.txt`
    It runs on the MCP server `moody`, outside any sandbox.
    Card 1, open until <date>
    [Approve] [Decline]
    ");
    chat.answer(&card, "decline").await;
    chat.result(call).await.assert_has("was not run");
    assert_eq!(received(&world, "tools/call"), 0);
    chat.as_user("400").run("complain", json!({})).await;
    assert_eq!(received(&world, "tools/call refuse"), 1);
}

#[tokio::test]
async fn a_server_gets_only_its_own_credentials_and_nobody_gets_those() {
    let config = "hold = false\nenv = { MODE = 'test' }\nworkers = ['acme/app']\nprivate_files = ['moody/login']\n\
                  [sandbox]\nread_only = ['moody']";
    let mut world = with_moody(config, &["login"]).await;
    world.env.push(("DISCORD_TOKEN".into(), "the-bots-own-token".into()));
    let mut chat = up(world.chat_with_app().await).await;
    let seen = chat.ok("moody_environment", json!({})).await;
    let (names, key) = seen.data("text").as_str().unwrap().split_once('\n').unwrap();
    // Python sets `LC_CTYPE` itself.
    let names: Vec<_> = names.split(' ').filter(|name| !["LC_CTYPE", "TMPDIR"].contains(name)).collect();
    assert_eq!((names, key), (vec!["API_KEY", "HOME", "MODE", "PATH"], "[redacted]"));

    let work = world.model.script("Look").call("moody_environment", json!({}));
    let work = work.bash(&format!("ls {}", world.path("moody").display())).say("Done.");
    chat.task("Look").await;
    chat.progress(1, "Tools of the MCP server `moody`: 8.").await;
    assert!(work.tool_results()[0].text.ends_with("\n[redacted]"));
    assert_eq!(work.tool_results()[1].text, "received\nserver.py");
    assert!(!chat.transcript().contains(KEY) && !world.store_holds(KEY));
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_get_tools_only_in_named_repositories_at_their_askers_tier_and_never_with_a_strangers_code() {
    let forge = Forge::start(Kind::GitHub).await;
    let config = format!(
        "tools.peek.workers = ['Acme/App']\ntools.grow = {{ workers = ['*'], tier = 'member' }}\n\
         [coding.repos.'acme/app']\nship = 'pull_request'\nmay_start = {{ tier = 'member' }}\n{}",
        forge.config()
    );
    let (world, app) = (with_moody(&config, &[]).await, forge.repo("app").await);
    let fork = app.fork(Stranger, "app").await;
    fork.set_role(Bot, Role::Read).await;
    fork.commit(Stranger, "patch", "theirs.txt", "a stranger's\n").await;
    let pull = format!("#{}", app.open_pull(Stranger, &fork, "patch", "A patch").await);
    let mut chat = world.chat().await;
    chat.ok("repo_add", json!({ "source": app.url(), "name": APP })).await;
    chat.ok("repo_add", json!({ "source": world.app.bare, "name": "acme/other" })).await;

    let cases = [
        ("200", APP, None, "moody_grow moody_peek"),
        ("200", "acme/other", None, "moody_grow"),
        ("400", APP, None, "moody_grow"),
        ("200", APP, Some(&pull), ""),
    ];
    for (number, (user, repo, base, expected)) in cases.into_iter().enumerate() {
        let task = format!("Task {number}");
        let script = world.model.script(&task).say("Done.");
        let job = chat
            .as_user(user)
            .ok("repo_task", json!({ "repo": repo, "task": task, "base": base }))
            .await
            .job();
        chat.ended(job).await.assert_state("done");
        let mut tools = script.last_request().tools;
        tools.retain(|tool| tool.starts_with("moody"));
        assert_eq!(tools.join(" "), expected, "{task}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_members_words_do_not_reach_an_owners_tools_through_the_owners_job() {
    let guild = guild_with_moody(
        "hold = false\nworkers = ['acme/app']\ntools.refuse.tier = 'member'\n\
         [coding.repos.'acme/app']\nmay_start = { tier = 'member' }",
    )
    .await;
    let (di, gate) = (guild.discord.person(400, "di", &[]), Gate::new());
    assert_snapshot!(di.run(GENERAL, "moody_peek", &[]).await, @"bot (only to di): /more `moody_peek` is for owners, and your tier is member. An owner can add your id, `400`, under `[tiers]` in the config.");
    let work = guild.world.model.script("Look").call("moody_peek", json!({})).wait(&gate);
    let work = work.call("moody_peek", json!({})).call("moody_refuse", json!({})).say("Done.");
    let thread = guild.task("Look").await;
    gate.reached().await;
    let steer = di.say(thread, "Peek again");
    until("it is taken", || !guild.discord.message(&steer).unwrap().reactions.is_empty()).await;
    gate.release();
    guild.ended(thread, 1).await;
    assert_snapshot!(work.tool_results()[1].text, @"Nothing was run: this tool is for owners, and someone below that tier has had a say in this job.");
    assert_eq!(["peek", "refuse"].map(|tool| received(&guild.world, &format!("tools/call {tool}"))), [1, 1]);
}

#[tokio::test]
async fn a_wrong_section_is_explained_with_its_line() {
    let world = World::new("").await;
    let sections = [
        "[mcp.a]",
        "[mcp.a]\nurl = 'http://me:secret@127.0.0.1'",
        "[mcp.a]\ncommand = ['x']\nsecrets = { KEY = 'pasted-in-place' }",
        "[mcp.a]\ncommand = ['x']\ntoken_env = 'KEY'",
        "[mcp.a]\ncommand = ['x']\nworkers = ['app']",
        "[mcp.a]\ncommand = ['x']\ntools.b.name = 'Not Fit'",
        "[mcp.a-b]\ncommand = ['x']\n[mcp.ab]\ncommand = ['x']",
    ];
    let explained = sections.map(|section| {
        world.configure(section);
        world.printed(&["config", "check"], "").replace("\n(exit status: 1)", "")
    });
    assert_snapshot!(explained.join("\n"), @r#"
    threadwright: <world>/threadwright.toml, line 9: give either `command`, a program and its arguments, or `url`.
    threadwright: <world>/threadwright.toml, line 10: `url` must hold no credentials. Use `token_env`, `token_file` or `headers`.
    threadwright: <world>/threadwright.toml, line 11: say where the secret is, as { env = "NAME" } or { file = "path" }.
    threadwright: <world>/threadwright.toml, line 10: `token_env`, `token_file` and `headers` go with `url`. With `command`, use `secrets`.
    threadwright: <world>/threadwright.toml, line 11: `workers` lists repositories as `owner/name`, or has "*" for all.
    threadwright: <world>/threadwright.toml, line 11: `name` must be 1 to 32 lower-case letters, digits or `_`, and no other tool's.
    threadwright: <world>/threadwright.toml, line 11: a server's name starts its commands' names, so its letters and digits must start with a letter, be at most 16, and differ from every other's.
    "#);
}
