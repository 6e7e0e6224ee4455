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
    No model key was found. For `repo_task` and chat, set one of these before you start: ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY.
    Wrote <world>/home/.threadwright/discord-token.
    Wrote <world>/home/.threadwright/config.toml.
    Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.
    ");
    assert_snapshot!(written(&guild, "home/.threadwright/config.toml"), @r#"
    # Threadwright's config. docs/config.md has every key, and `threadwright reload` applies a change.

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
    let flags = "--yes --config etc/bot.toml --token-env BOT_TOKEN --owner 201 --owner 202 --guild 100 --data-dir st\"ate";
    assert_snapshot!(init(&guild, &flags.split(' ').collect::<Vec<_>>(), ""), @"
    That is the token of bot.
    This invites it to a server, with the least permissions that it needs:
      https://discord.com/oauth2/authorize?client_id=900&scope=bot%20applications.commands&permissions=2252177770925120
    ANTHROPIC_API_KEY is set, so the model `default` is claude-sonnet-5-6.
    OPENAI_API_KEY is set, so the model `openai` is gpt-6.2-sol.
    codex is installed, so a task can name it as its worker.
    gemini is installed, but has no key. docs/workers.md says how to give it one, or your login.
    Wrote <world>/etc/bot.toml.
    Next, `threadwright doctor` tries it all, and `threadwright serve` starts the bot. Then type /help in Discord.
    ");
    assert_snapshot!(written(&guild, "etc/bot.toml"), @r#"
    # Threadwright's config. docs/config.md has every key, and `threadwright reload` applies a change.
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

    # It needs a model or a login; see docs/workers.md.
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
    let complete = "source \"$0\"; COMP_WORDS=(threadwright re) COMP_CWORD=1; _threadwright threadwright re threadwright; echo ${COMPREPLY[*]}";
    let offered = std::process::Command::new("bash").args(["-c", complete]).arg(script).output().unwrap();
    assert_eq!(String::from_utf8(offered.stdout).unwrap(), "reload restore\n");
    for shell in ["zsh", "fish"] {
        assert!(world.printed(&["completions", shell], "").contains("decisions"), "{shell}");
    }
}
