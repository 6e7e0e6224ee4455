//! From a token to a bot that answers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use discord_standin::{GENERAL, TOKEN};

use super::{only_on_path, printed};
use crate::support::*;

/// A machine with no config and no token.
async fn newcomer() -> Guild {
    let mut guild = Guild::new("").await;
    fs::remove_file(guild.world.path("threadwright.toml")).unwrap();
    guild.world.env.clear();
    only_on_path(&mut guild.world, &["git", "git-upload-pack", "git-receive-pack", "bwrap", "sh"]);
    guild
}

fn init(guild: &Guild, flags: &[&str], typed: &str) -> String {
    let (address, ca) = (guild.discord.connect_to().to_string(), guild.discord.ca_file());
    let reach = ["init", "--connect-to", &address, "--ca-file", ca.to_str().unwrap()];
    printed(&guild.world, &[&reach, flags].concat(), typed)
}

fn written(guild: &Guild, path: &str) -> String {
    let text = fs::read_to_string(guild.world.path(path)).unwrap();
    stable(text.replace(guild.discord.ca_file().to_str().unwrap(), "<ca>"))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pasted_token_is_all_that_it_takes_to_land_a_commit() {
    let mut guild = newcomer().await;
    assert_snapshot!(printed(&guild.world, &["serve"], ""), @r"
    threadwright: There is no config at <world>/home/.threadwright/config.toml, and no DISCORD_TOKEN. Run `threadwright init` to set both up.
    (exit status: 1)
    ");
    assert_snapshot!(init(&guild, &[], &format!("a-wrong-one\n\u{feff} {TOKEN}\r\n")), @"
    At https://discord.com/developers/applications, create an application. On its Installation page, set Install
    Link to None. On its Bot page, switch on Message Content Intent, switch off Public Bot, and choose Reset Token.
    Paste the token:
    Paste the token:
    That is the token of bot.
    This invites it to a server, with the least permissions that it needs:
      https://discord.com/oauth2/authorize?client_id=900&scope=bot%20applications.commands&permissions=2252177770925120
    It will serve guild 100.
    Its owner, ada, will own the bot.
    For pull requests, which forge has your repositories? Type `github`, `gitlab` or its address, or press Enter to skip:
    No model key was found. For `repo_task` and chat, set one of these before you start: ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY.
    Wrote <world>/home/.threadwright/discord-token.
    Wrote <world>/home/.threadwright/config.toml.
    Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.
    ");
    assert_snapshot!(written(&guild, "home/.threadwright/config.toml"), @r#"
    # Threadwright's config. docs/reference/config.md has every key. `threadwright reload` applies a change.

    [discord]
    token_file = "discord-token"
    guilds = ["100"]
    connect_to = "<address>"
    ca_file = "<ca>"

    [tiers]
    owner = { users = ["200"] }
    "#);
    let token = guild.world.path("home/.threadwright/discord-token");
    assert_eq!(token.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    guild.start().await;
    let source = guild.world.app.bare.to_str().unwrap();
    guild
        .ada
        .command(GENERAL, "repo_add", &[("source", source), ("name", APP)])
        .await
        .reply_with("Added")
        .await;
    guild.ada.run(GENERAL, "repo_run", &[("repo", APP), ("command", "echo Hello > greeting.txt")]).await;
    let thread = guild.discord.wait_for_thread("echo Hello").await;
    guild.ada.press(&guild.offering(thread, "· job 1 ·", "Push").await, "Push").await;
    until("it has landed", || guild.world.app.file("greeting.txt").trim() == "Hello").await;
    assert_snapshot!(init(&guild, &[], ""), @r"
    threadwright: <world>/home/.threadwright/config.toml exists already. Edit it, move it away, or name a new file with `--config`.
    (exit status: 1)
    ");
}

#[tokio::test(flavor = "multi_thread")]
async fn flags_answer_every_question_and_keys_and_agents_are_found() {
    let mut guild = newcomer().await;
    for program in ["codex-acp", "gemini"] {
        guild.world.write(&format!("programs/{program}"), "#!/bin/sh\n");
    }
    let keys = [
        ("BOT_TOKEN", TOKEN),
        ("ANTHROPIC_API_KEY", "first-key-of-the-test"),
        ("OPENAI_API_KEY", "second-key-of-the-test"),
    ];
    guild.world.env.extend(keys.map(|(name, value)| (name.into(), value.into())));
    let flags = "--yes --config etc/bot.toml --token-env BOT_TOKEN --owner 201 --owner 202 --guild 100 \
        --data-dir st\"ate";
    assert_snapshot!(init(&guild, &flags.split(' ').collect::<Vec<_>>(), ""), @"
    That is the token of bot.
    This invites it to a server, with the least permissions that it needs:
      https://discord.com/oauth2/authorize?client_id=900&scope=bot%20applications.commands&permissions=2252177770925120
    ANTHROPIC_API_KEY is set, so the model `default` is claude-sonnet-5-6.
    OPENAI_API_KEY is set, so the model `openai` is gpt-6.2-sol.
    codex is installed, so a task can name it as its worker.
    gemini is installed, but has no key. docs/guides/agents.md says how to give it one, or a login.
    Wrote <world>/etc/bot.toml.
    Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.
    ");
    assert_snapshot!(written(&guild, "etc/bot.toml"), @r#"
    # Threadwright's config. docs/reference/config.md has every key. `threadwright reload` applies a change.
    data_dir = '<world>/st"ate'

    [discord]
    token_env = "BOT_TOKEN"
    guilds = ["100"]
    connect_to = "<address>"
    ca_file = "<ca>"

    [tiers]
    owner = { users = ["201", "202"] }

    [models.default]
    api = "anthropic"
    model = "claude-sonnet-5-6"
    key_env = "ANTHROPIC_API_KEY"

    [models.openai]
    api = "openai-responses"
    model = "gpt-6.2-sol"
    key_env = "OPENAI_API_KEY"

    [workers.codex]
    model = "openai"

    # It needs a model or a login; see docs/guides/agents.md.
    #[workers.gemini]
    "#);
    assert!(!guild.world.path("etc/discord-token").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn of_several_servers_none_is_served_unasked_and_a_failure_writes_nothing() {
    let mut guild = newcomer().await;
    guild.discord.add_guild(101);
    guild.discord.change_limits(|limits| limits.message_content = false);
    let last_line = |said: String| said.lines().rev().nth(1).unwrap().to_owned() + "\n";
    let mut said = last_line(init(&guild, &["--yes"], "")) + &last_line(init(&guild, &[], "not-the-token\n"));
    said += &last_line(init(&guild, &["--token-file", "missing"], ""));
    guild.world.env.push(("DISCORD_TOKEN".into(), TOKEN.into()));
    said += &last_line(init(&guild, &["--yes"], ""));
    assert_snapshot!(said, @r"
    threadwright: There is no token. Set DISCORD_TOKEN, or give `--token-env` or `--token-file`.
    threadwright: Discord refused the token (401, or close code 4004): reset it on the developer portal's Bot page and use the new one. The client secret and the public key are not the token
    threadwright: Put the Discord token in the file `<world>/missing`, which cannot be read (No such file or directory (os error 2)).
    threadwright: No server was chosen, and nothing was written. Give `--guild ID` for each.
    ");
    assert!(!guild.world.path("home/.threadwright").exists());

    assert_snapshot!(init(&guild, &[], "7\n2\n"), @"
    That is the token of bot.
    warn  Intents: the Message Content intent is off, so in threads the bot reads only messages that mention it or reply to it. To change that, switch it on in the developer portal (Bot, Privileged Gateway Intents) and restart.
    This invites it to a server, with the least permissions that it needs:
      https://discord.com/oauth2/authorize?client_id=900&scope=bot%20applications.commands&permissions=2252177770925120
    It is in several servers:
      1. guild 100 (100)
      2. guild 101 (101)
    Which should it serve? Give numbers, such as 1 2:
    Give numbers from 1 to 2.
    Which should it serve? Give numbers, such as 1 2:
    Its owner, ada, will own the bot.
    For pull requests, which forge has your repositories? Type `github`, `gitlab` or its address, or press Enter to skip:
    No model key was found. For `repo_task` and chat, set one of these before you start: ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY.
    Wrote <world>/home/.threadwright/config.toml.
    Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.
    ");
    assert!(written(&guild, "home/.threadwright/config.toml").contains("guilds = [\"101\"]"));
}

#[tokio::test(flavor = "multi_thread")]
async fn each_shell_gets_completions() {
    let world = World::new("").await;
    let script = world.write("completions.bash", &world.printed(&["completions", "bash"], ""));
    let complete = "source \"$0\"; COMP_WORDS=(threadwright re) COMP_CWORD=1; \
        _threadwright threadwright re threadwright; echo ${COMPREPLY[*]}";
    let offered = std::process::Command::new("bash").args(["-c", complete]).arg(script).output().unwrap();
    assert_eq!(String::from_utf8(offered.stdout).unwrap(), "reload restore\n");
    for shell in ["zsh", "fish"] {
        assert!(world.printed(&["completions", shell], "").contains("decisions"), "{shell}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_forge_is_tried_as_an_app_or_with_tokens_and_gives_commits_their_author() {
    let mut guild = newcomer().await;
    guild.world.env.push(("DISCORD_TOKEN".into(), TOKEN.into()));
    let forge = forge_standin::Forge::start(forge_standin::Kind::GitHub).await;
    forge.install_app(&["acme"]);
    let (url, key) = (forge.url(), forge.app_key_file().display().to_string());
    let about_the_forge =
        |text: String| text[text.find("For pull").unwrap()..text.find("No model").unwrap()].to_owned();
    let sections = |file: &str| written(&guild, file).split_once("[forges").unwrap().1.replace(&key, "<key>");

    let typed =
        format!("{url}\ngithub\ntoken\na-wrong-one\n\n\n{url}/\nGitHub\napp\n4242\n'{key}'\n@alice\n");
    assert_snapshot!(about_the_forge(init(&guild, &["--config", "app/bot.toml"], &typed)), @"
    For pull requests, which forge has your repositories? Type `github`, `gitlab` or its address, or press Enter to skip:
    Is that `github`, `gitlab`, `gitea` or `forgejo`?
    An App has its own identity and short-lived tokens. Log in with an `app` or a `token`?
    Make one with the scopes `repo` and `workflow` at http://<address>/settings/tokens.
    Paste the forge's token:
    A fine-grained token covers one owner. Name another owner to give a token for, or press Enter:
    Your own login there, to be co-author and reviewer of your jobs (Enter to skip):
    Forge github: The forge `github` does not accept the token. Put a new one in the file `forge-token`. It said: Bad credentials
    For pull requests, which forge has your repositories? Type `github`, `gitlab` or its address, or press Enter to skip:
    Is that `github`, `gitlab`, `gitea` or `forgejo`?
    An App has its own identity and short-lived tokens. Log in with an `app` or a `token`?
    Create it here, with any home page. Then generate a private key, and install it on your repositories:
      http://<address>/settings/apps/new?public=false&webhook_active=false&contents=write&pull_requests=write&issues=write&workflows=write&actions=read&checks=read&statuses=read
    Its App ID:
    The file with its private key:
    Your own login there, to be co-author and reviewer of your jobs (Enter to skip):
    ok    Forge github: it is the App wright[bot], installed on acme, and renews its tokens
    ");
    assert_snapshot!(sections("app/bot.toml"), @r#"
    .github]
    kind = "github"
    url = "http://<address>"
    app_id = "4242"
    app_key_file = "<key>"
    people = { "200" = "@alice" }

    [coding]
    forge = "http://<address>"
    author_name = "wright[bot]"
    author_email = "5+wright[bot]@users.noreply.127.0.0.1"
    "#);

    let acmes = fs::read_to_string(forge.owner_token("acme")).unwrap();
    let flags = ["--config", "tokens/bot.toml", "--forge", url, "--forge-kind", "github"];
    let said = init(&guild, &flags, &format!("token\n{}\nacme\n{acmes}\n\n", forge.token()));
    assert!(said.contains("logged in as bot, with the scopes repo, workflow, until 2"), "{said}");
    assert!(said.contains("Forge github for acme: its token expires on") && !said.contains(&acmes), "{said}");
    assert_snapshot!(sections("tokens/bot.toml"), @r#"
    .github]
    kind = "github"
    url = "http://<address>"
    token_file = "forge-token"
    owners.acme.token_file = "forge-token-acme"

    [coding]
    forge = "http://<address>"
    author_name = "bot"
    author_email = "2+bot@users.noreply.127.0.0.1"
    "#);
    let saved = guild.world.path("tokens/forge-token-acme");
    assert_eq!(fs::read_to_string(&saved).unwrap().trim(), acmes);
    assert_eq!(saved.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    let flags = format!(
        "--yes --forge {url} --forge-kind github --app-id 4242 --app-key-file {key} --forge-login nobody"
    );
    let said = init(&guild, &flags.split(' ').collect::<Vec<_>>(), "");
    assert!(said.contains("names nobody, who has no account there") && !said.contains("Wrote"), "{said}");
}

#[tokio::test]
async fn with_no_terminal_to_ask_in_it_names_the_cause_and_the_fix() {
    let world = World::new("").await;
    let said = world.printed(&["init", "--config", "new.toml"], "");
    assert!(said.contains("There is no terminal to ask in, and the input has no token. Run"), "{said}");

    // `script` makes the input a terminal, and `setsid` takes the controlling one away, as `su -c` does.
    for action in ["init", "serve"] {
        let line = format!("setsid --wait {:?} {action} --config new.toml", crate::program());
        let output = world.command_of("script".as_ref(), &["-qec", &line, "/dev/null"]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains("this program has no terminal of its own"), "{said}");
        assert!(said.contains("`threadwright init --token-file FILE`") && !output.status.success(), "{said}");
    }
    assert!(!world.path("new.toml").exists());
}
