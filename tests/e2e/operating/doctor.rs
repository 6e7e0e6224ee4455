//! `doctor` on a machine that is well, and on one where everything is wrong.

use discord_standin::{GENERAL, Permission};
use regex::Regex;
use scripted_model::Fault;

use super::{only_on_path, printed};
use crate::support::*;

const PROGRAMS: [&str; 5] = ["git", "git-upload-pack", "git-receive-pack", "bwrap", "sh"];

fn doctor(world: &World) -> String {
    let said = printed(world, &["doctor"], "");
    let said = Regex::new(r"(?m)^(ok  |warn)  Disk: .*").unwrap().replace(&said, "<disk>");
    // These depend on what the machine has installed, and have a test of their own.
    let said = Regex::new(r"(?m)^.{6}(Environments|Pictures): .*\n").unwrap().replace_all(&said, "");
    Regex::new(r"(run inside: git).*").unwrap().replace(&said, "$1 <and others>").into_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn all_is_tried_beside_a_running_bot_and_nothing_is_changed() {
    let mut guild = Guild::with_app("").await;
    only_on_path(&mut guild.world, &PROGRAMS);
    let asked = guild
        .world
        .model
        .script("test of the connection")
        .call("look_up", json!({ "name": "status" }))
        .say("ready");
    let before = guild.discord.show_all();
    assert_snapshot!(doctor(&guild.world), @r"
    ok    Config: <world>/threadwright.toml is valid
    ok    Discord: the token is that of bot
    ok    Intents: Message Content is on
    ok    Server guild 100: the bot can work in #general
    <disk>
    ok    Store: it is sound
    ok    Git: it runs, and so does the push guard
    ok    Remote acme/app: it can be read, and takes a dry run of a push
    ok    Sandbox: it starts, and runs commands
    ok    Toolchains: these run inside: git <and others>
    ok    Model default: scripted answers, and calls tools. It has no known `price`
    Nothing failed.
    ");
    assert_eq!((asked.requests().len(), guild.discord.show_all()), (2, before));
    assert_eq!(guild.world.app.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert!(guild.ada.run(GENERAL, "repo_list", &[]).await.contains(APP));

    let lines = printed(&guild.world, &["doctor", "--json"], "");
    let lines: Vec<serde_json::Value> =
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.contains(&json!({ "severity": "ok", "subject": "Model default", "text": "scripted answers, and calls tools. It has no known `price`" }))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn each_failure_comes_with_its_fix() {
    let mut guild = Guild::with_app("[coding.repos.\"acme/site\"]\n[workers.opencode]").await;
    guild.kill().await;
    let config = std::fs::read_to_string(guild.world.path("threadwright.toml")).unwrap();
    let config = config
        .replace("owner = { users = [\"200\", \"201\"] }", "")
        .replace("[\"100\"]", "[\"100\", \"999\"]");
    guild.world.write("threadwright.toml", &config);
    guild.discord.change_limits(|limits| limits.message_content = false);
    guild.discord.revoke(GENERAL, Permission::EmbedLinks);
    guild.discord.revoke(GENERAL, Permission::CreatePublicThreads);
    guild.discord.revoke(guild.discord.add_channel("private"), Permission::ViewChannel);
    std::fs::remove_dir_all(&guild.world.app.bare).unwrap();
    guild.world.model.script("test of the connection").say("ok");
    guild.world.model.set_outage(Some(Fault::status(503, "Overloaded")));
    only_on_path(&mut guild.world, &PROGRAMS);
    // It works outside, by a file that no sandbox is shown.
    let needed = guild.world.write("home/bun-library", "");
    guild.world.write("programs/bun", &format!("#!/bin/sh\n. {needed:?}\n"));
    assert_snapshot!(doctor(&guild.world), @r#"
    ok    Config: <world>/threadwright.toml is valid
    ok    Discord: the token is that of bot
    warn  Intents: the Message Content intent is off, so in threads the bot reads only messages that mention it or reply to it. To change that, switch it on in the developer portal (Bot, Privileged Gateway Intents) and restart.
    FAIL  Owners: nobody owns the bot on Discord. Put `owner = { users = ["200"] }` under `[tiers]`.
    FAIL  Server guild 100: no channel gives the bot all that it needs; hidden from it: 1. Add its role to one, under Edit Channel, Permissions.
    warn  Server guild 100: in #general the bot lacks Create Public Threads, Embed Links. To use it there, allow that under Edit Channel, Permissions.
    FAIL  Server 999: the bot is not in it. Invite it: https://discord.com/oauth2/authorize?client_id=900&scope=bot%20applications.commands&permissions=2252177770925120
    <disk>
    ok    Store: it is sound
    ok    Git: it runs, and so does the push guard
    FAIL  Remote acme/app: The remote repository was not found. Check the address; if it is private, give the bot access. Git said: fatal: '<world>/forge/acme/app.git' does not appear to be a git repository
          fatal: Could not read from remote repository.
    warn  Remote acme/site: the config names it, but it is not on the shelf. `repo_add` adds it.
    ok    Sandbox: it starts, and runs commands
    ok    Toolchains: these run inside: git <and others>
    warn  Toolchains: `bun` works on this machine, but not in the sandbox (<world>/programs/bun: 2: .: cannot open <world>/home/bun-library: No such file). Add the folder that it is installed in to `sandbox.read_only`. If the bot is root, every user must be able to read it.
    FAIL  Model default: HTTP 503: Overloaded. Check its `base_url`, its account, and this machine's network.
    FAIL  Worker opencode: Worker `opencode` is not installed: `opencode` is not on the bot's PATH. Install it with `npm install -g opencode-ai@1.19.5`, or set `command` under `[workers.opencode]`.
    threadwright: 6 checks failed. Their lines give the fixes.
    (exit status: 1)
    "#);

    guild.world.env.push(("DISCORD_TOKEN".into(), "an-old-token".into()));
    guild.world.model.set_outage(Some(Fault::status(401, "Bad key")));
    std::fs::remove_file(guild.world.path("programs/bwrap")).unwrap();
    guild.world.write(
        "programs/bwrap",
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n",
    );
    let said = doctor(&guild.world);
    for words in [
        "FAIL  Discord: Discord refused the token",
        "FAIL  Model default: Model `default` did not accept the key",
        "FAIL  Sandbox: The sandbox cannot start: bwrap: No permissions",
    ] {
        assert!(said.contains(words), "{words}: {said}");
    }
    guild.world.model.set_outage(None);
    assert!(
        doctor(&guild.world).contains("FAIL  Model default: scripted answers, but did not call the tool")
    );
    guild.world.write("threadwright.toml", "[tier]");
    assert_snapshot!(doctor(&guild.world), @"
    FAIL  Config: <world>/threadwright.toml, line 1: unknown key `tier`. Did you mean `tiers`?
    threadwright: 1 check failed. Its line gives the fix.
    (exit status: 1)
    ");
}

#[tokio::test(flavor = "multi_thread")]
async fn it_says_how_to_get_what_environments_and_pictures_need() {
    let mut world = World::new("").await;
    world.configure_without_model("");
    only_on_path(&mut world, &PROGRAMS);
    let said = printed(&world, &["doctor"], "");
    assert!(said.contains("ok    Environments: the bot fetches micromamba from GitHub"), "{said}");
    // A sandbox sees the system's folders whatever the PATH is.
    let is_installed = |name: &str| std::path::Path::new("/usr/bin").join(name).exists();
    let has_browser = ["chromium", "chromium-browser", "google-chrome"].into_iter().any(is_installed);
    assert!(has_browser || said.contains("warn  Pictures: the sandbox has no browser"), "{said}");

    world.write("programs/micromamba", "#!/bin/sh\n");
    world.write("programs/chromium", "#!/bin/sh\necho Chromium 1\n");
    let said = printed(&world, &["doctor"], "");
    assert!(said.contains("ok    Environments: micromamba is here"), "{said}");
    assert!(said.contains("ok    Pictures: Chromium "), "{said}");
}
